package textfile

import "github.com/tarn-db/tarn/internal/copyio"

// mould is the usual spelling of a column's values so far, in a form that can be checked eight bytes at a time.
// A field that fits it would not change the column's profile. Any other is left to the profile, so moulds decide no type.
type mould struct {
	kind          mouldKind
	whole, places int // The most digits of a number.
}

type mouldKind uint8

const (
	emptyMould mouldKind = iota // An empty field fits every mould, and nothing else fits this one.
	numberMould
	dateMould
	textMould
)

// mould admits no more than [profile.fitting] does, unless the column is looked at no more.
func (p *profile) mould() mould {
	switch can := anyhow &^ p.barred; {
	case p.texts > settledTexts:
		return mould{kind: textMould}
	case p.typed < settledValues || p.texts > 0:
	case can == asMoment && p.traits&withoutZone != 0:
		return mould{kind: dateMould}
	case can == asPoint:
		return mould{numberMould, min(p.point.whole, sureDigits), p.point.places}
	case can == asNumber:
		return mould{numberMould, min(p.point.whole, p.comma.whole, sureDigits), 0}
	}
	return mould{}
}

// mouldReach is more than how far past its start a number or a date is read. Rows so near the end of a block fit no moulds.
const mouldReach = 48

// passMouldedRow passes a row of one line if each of its fields fits its mould.
func (s *splitter) passMouldedRow(moulds []mould) bool {
	data, pos := s.Data, s.Pos
	for i := range moulds {
		if pos+mouldReach > len(data) {
			return false
		}
		switch m := &moulds[i]; m.kind {
		case emptyMould:
		case numberMould:
			start := pos
			if data[start] == '-' {
				start++
			}
			whole := copyio.LeadingDigits(copyio.WordAt(data, start))
			if whole == copyio.WordBytes {
				whole += copyio.LeadingDigits(copyio.WordAt(data, start+copyio.WordBytes))
			}
			if whole == 0 || whole > m.whole || data[start] == '0' && whole > 1 {
				break
			}
			if pos = start + whole; data[pos] != '.' {
				break
			}
			places := copyio.LeadingDigits(copyio.WordAt(data, pos+1))
			if places == copyio.WordBytes {
				places += copyio.LeadingDigits(copyio.WordAt(data, pos+1+copyio.WordBytes))
			}
			if places == 0 || places > m.places || whole+places > sureDigits {
				return false
			}
			pos += 1 + places
		case dateMould:
			if _, _, _, ok := copyio.ISODate(copyio.WordAt(data, pos), data[pos+8], data[pos+9]); ok {
				pos += isoDateLength
			}
		case textMould:
			if data[pos] != s.Quote || !s.CSV {
				pos = nextMark(data, pos, s.Delimiter, s.Quote)
			} else if pos = nextMark(data, pos+1, s.Quote, s.Escape) + 1; data[pos-1] != s.Quote {
				return false
			}
			if pos+copyio.WordBytes > len(data) {
				return false
			}
		}
		if i < len(moulds)-1 {
			if data[pos] != s.Delimiter {
				return false
			}
			pos++
		}
	}
	if pos = s.RowEnd(pos); pos < 0 {
		return false
	}
	s.Pos, s.Line = pos, s.Line+1
	return true
}

// nextMark returns the position of the first a, b or byte up to CR from pos on. If it finds none, that is in the data's last word.
func nextMark(data string, pos int, a, b byte) int {
	for ; pos+copyio.WordBytes < len(data); pos += copyio.WordBytes {
		if n := copyio.BeforeMark(copyio.WordAt(data, pos), a, b); n < copyio.WordBytes {
			return pos + n
		}
	}
	return len(data) - 1
}
