package textfile

import (
	"encoding/binary"
	"math/bits"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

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

// surveyMoulded finds what [Layout.surveyCSV] does, and sooner, since it splits only the rows that fit no moulds.
func (l *Layout) surveyMoulded(b copyio.Block, turn *copyio.Turn) findings {
	s := l.newSplitter(b.Data, b.Line)
	if !s.plainly || len(l.Fields) == 0 {
		return l.surveyCSV(b, turn)
	}
	profiles, moulds, rules := make([]profile, len(l.Fields)), make([]mould, len(l.Fields)), l.dateRules()
	for s.passEmptyRows(); s.Pos < len(b.Data); s.passEmptyRows() {
		line := s.Line
		if line%copyio.PacedRows == 0 {
			turn.Step()
		}
		if s.passMouldedRow(moulds) || s.passFittingRow(profiles) {
			continue
		}
		if cells, err := s.row(); err == nil && l.checkShape(cells) == nil {
			for i, cell := range cells[:min(len(cells), len(profiles))] {
				profiles[i].add(anyhow, cell, line, rules)
				moulds[i] = profiles[i].mould()
			}
		}
	}
	return findings{profiles: profiles}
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
			whole := leadingDigits(wordAt(data, start))
			if whole == wordBytes {
				whole += leadingDigits(wordAt(data, start+wordBytes))
			}
			if whole == 0 || whole > m.whole || data[start] == '0' && whole > 1 {
				break
			}
			if pos = start + whole; data[pos] != '.' {
				break
			}
			places := leadingDigits(wordAt(data, pos+1))
			if places == wordBytes {
				places += leadingDigits(wordAt(data, pos+1+wordBytes))
			}
			if places == 0 || places > m.places || whole+places > sureDigits {
				return false
			}
			pos += 1 + places
		case dateMould:
			if isISODate(wordAt(data, pos), data[pos+8], data[pos+9]) {
				pos += isoDateLength
			}
		case textMould:
			if data[pos] != s.Quote || !s.CSV {
				pos = nextMark(data, pos, s.Delimiter, s.Quote)
			} else if pos = nextMark(data, pos+1, s.Quote, s.Escape) + 1; data[pos-1] != s.Quote {
				return false
			}
			if pos+wordBytes > len(data) {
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

const (
	wordBytes = 8
	// Every byte of a word set to 0x01, and to 0x80.
	lowBits, highBits = 0x0101010101010101, 0x8080808080808080
)

// wordAt returns eight bytes, with the first as the lowest.
func wordAt(data string, pos int) uint64 {
	return binary.LittleEndian.Uint64([]byte(data[pos : pos+wordBytes]))
}

func leadingDigits(word uint64) int {
	// A digit becomes its value, and adding 0x76 sets the high bit of anything more. A carry only reaches later bytes.
	word ^= '0' * lowBits
	return bits.TrailingZeros64((word+0x76*lowBits|word)&highBits) / 8
}

// isISODate reports whether a word such as "2024-01-" and the two bytes after it are a date that exists.
func isISODate(word uint64, tens, units byte) bool {
	// As in leadingDigits, with "0000-00-" for the zeros, and no room above a hyphen.
	word ^= 0x2d30302d30303030
	if (word+0x7f76767f76767676|word)&highBits != 0 || !isDigit(tens) || !isDigit(units) {
		return false
	}
	pairs := word*10 + word>>8 // Each byte is now the number that starts there, of two digits.
	year := int(byte(pairs))*100 + int(byte(pairs>>16))
	return year > 0 && chrono.ValidCivil(year, int(byte(pairs>>40)), int(tens-'0')*10+int(units-'0'))
}

// nextMark returns the position of the first a, b or byte up to CR from pos on. If it finds none, that is in the data's last word.
func nextMark(data string, pos int, a, b byte) int {
	for ; pos+wordBytes < len(data); pos += wordBytes {
		// (x - n) &^ x sets the high bit of the first byte of x that is below n.
		word := wordAt(data, pos)
		x, y := word^uint64(a)*lowBits, word^uint64(b)*lowBits
		if found := ((x-lowBits)&^x | (y-lowBits)&^y | (word-('\r'+1)*lowBits)&^word) & highBits; found != 0 {
			return pos + bits.TrailingZeros64(found)/8
		}
	}
	return len(data) - 1
}
