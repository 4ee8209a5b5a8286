package copyio

import (
	"cmp"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// A shortcut takes the usual spelling of a type straight from the input to the column. It never
// fails: any other field is left to types.ParseText, which alone defines what a field means.
type shortcut uint8

const (
	noShortcut shortcut = iota
	numberShortcut
	stringShortcut
	dateShortcut
	isoDateShortcut // A dateShortcut where no date of ISO 8601 could be several fields, or NULL.
	timestampShortcut
)

const (
	// maxShortDigits is how many digits always fit in 64 bits.
	maxShortDigits = 18
	isoDateLength  = len("2024-01-31")
)

var powersOfTen = func() (powers [maxShortDigits + 1]int64) {
	powers[0] = 1
	for i := range maxShortDigits {
		powers[i+1] = powers[i] * 10
	}
	return powers
}()

// Column converts the fields of one column of a block.
type Column struct {
	// ISO keeps the shortcut to dates that start with their year. Exact also keeps it from numbers with leading
	// zeros, and from dates and times with more parts than their type. They are for callers that judge the rest.
	ISO, Exact bool

	vector                  *batch.Vector
	typ                     types.Type
	env                     *types.Env
	setting                 chrono.Setting
	shortcut                shortcut
	follower                byte // The delimiter, or for the last column the newline.
	last                    bool
	forceNull, forceNotNull bool
	// A number has at most wholeDigits digits before its point, and at most places after it.
	wholeDigits, places int
	maxBytes            int // Of a string that is sure to fit.
}

// NewColumn returns a column that appends values of type t to v.
func NewColumn(v *batch.Vector, t types.Type, env *types.Env) Column {
	return Column{vector: v, typ: t, env: env, setting: chrono.Setting{Zone: cmp.Or(env.Zone, time.UTC), Now: env.Now}}
}

// IsValidText reports whether any whole characters of data could be stored as text.
func IsValidText(data string) bool { return utf8.ValidString(data) && strings.IndexByte(data, 0) < 0 }

// Append adds the value that text spells.
func (c *Column) Append(text string) error {
	value, err := types.ParseText(c.typ, text, c.env)
	if err == nil {
		c.vector.Append(value)
	}
	return err
}

// AppendPart is Append for a part of the block, which need not be checked again.
func (c *Column) AppendPart(text string) error {
	if c.shortcut == stringShortcut && c.appendString(text) {
		return nil
	}
	return c.Append(text)
}

// AppendNull adds NULL.
func (c *Column) AppendNull() { c.vector.Append(types.Null) }

func (c *Column) isNull(text string, spelledNull bool, null string) bool {
	if spelledNull {
		return !c.forceNotNull
	}
	return c.forceNull && text == null
}

// AllowShortcut prepares for [Scanner.Shortcuts] in a block that passes [IsValidText]; in any other, the input
// functions must find the field that has the bad bytes. Last says that the column's field ends its row.
func (c *Column) AllowShortcut(d *Punctuation, last bool) {
	if c.follower, c.last = d.Delimiter, last; last {
		c.follower = d.Newline
	}
	// Unless the marks are plain, what looks like a number may be several fields, or NULL.
	plainly := !strings.ContainsAny(string([]byte{d.Delimiter, d.Quote})+d.Null[:min(1, len(d.Null))], "-.0123456789")
	switch t := c.typ; {
	case d.DelimiterRest != "":
	case t.IsString() && !t.Kind.Truncates() && !t.Uppercase:
		if c.shortcut, c.maxBytes = stringShortcut, int(t.Length); t.Length == 0 {
			c.maxBytes = math.MaxInt
		}
	case t.Is(types.Date) && plainly:
		c.shortcut = isoDateShortcut
	case t.Is(types.Date):
		c.shortcut = dateShortcut
	case (t.Is(types.Timestamp) || t.Is(types.Timestamptz)) && t.SecondDigits == 0:
		c.shortcut = timestampShortcut
	case !plainly:
	case t.Is(types.Int2):
		c.shortcut, c.wholeDigits = numberShortcut, 4
	case t.Is(types.Int4):
		c.shortcut, c.wholeDigits = numberShortcut, 9
	case t.Is(types.Int8):
		c.shortcut, c.wholeDigits = numberShortcut, maxShortDigits
	case t.Is(types.Numeric) && t.Precision <= maxShortDigits:
		c.shortcut, c.wholeDigits, c.places = numberShortcut, int(t.Precision-t.Scale), int(t.Scale)
	}
}

// Shortcuts appends a field to each of some columns, from Pos on, for as long as it can and they are not nil.
// It passes those fields and what ends them, and counts them.
func (s *Scanner) Shortcuts(columns []*Column) (done int) {
	pos := s.Pos
	for _, c := range columns {
		end := -1
		switch {
		case c == nil:
		case c.shortcut == numberShortcut:
			end = c.appendNumber(s.Data, pos)
		case c.shortcut == isoDateShortcut:
			if end = c.appendISODate(s.Data, pos); end < 0 {
				end = s.appendPlainField(c, pos)
			}
		case c.shortcut != noShortcut:
			end = s.appendPlainField(c, pos)
		}
		if end < 0 {
			break
		}
		if pos, done = end, done+1; c.last {
			s.Line++
		}
	}
	s.Pos = pos
	return done
}

// appendPlainField appends a string or a moment, and returns the position after its follower, or -1.
func (s *Scanner) appendPlainField(c *Column, pos int) int {
	// The word that ends most fields is found here, without a call.
	data, end := s.Data, pos
	for n := WordBytes; n == WordBytes && end+WordBytes <= len(data); end += n {
		n = BeforeMark(WordAt(data, end), s.Delimiter, s.opener)
	}
	next := c.after(data, end)
	if next < 0 {
		end = s.plainEnd(end)
		next = c.after(data, end)
	}
	switch text := data[pos:end]; {
	case next < 0 || text == s.Null:
		return -1
	case c.shortcut != stringShortcut:
		if !c.appendMoment(text) {
			return -1
		}
	case !c.appendShortString(data[pos:], len(text)) && !c.appendString(text):
		return -1
	}
	return next
}

// appendISODate returns the position after the date's follower, or -1.
func (c *Column) appendISODate(data string, pos int) int {
	end := c.after(data, pos+isoDateLength)
	if end < 0 {
		return -1
	}
	year, month, day, ok := ISODate(WordAt(data, pos), data[pos+WordBytes], data[pos+WordBytes+1])
	if !ok {
		return -1
	}
	c.appendInt(chrono.DateOf(year, month, day))
	return end
}

// after returns the position after the column's follower, if that is at pos, and else -1.
func (c *Column) after(data string, pos int) int {
	switch {
	case pos < len(data) && data[pos] == c.follower:
		return pos + 1
	case c.follower == '\n' && pos+1 < len(data) && data[pos] == '\r' && data[pos+1] == '\n':
		return pos + 2
	}
	return -1
}

func (c *Column) appendMoment(text string) bool {
	const date, timestamp = isoDateLength, len("2024-01-31 13:45:00")
	if c.ISO && (len(text) < date || text[4] != '-' || text[7] != '-' || text[1]-'0' > 9 || text[2]-'0' > 9) {
		return false
	}
	var n int64
	var err error
	switch {
	case c.shortcut != timestampShortcut && (!c.Exact || len(text) == date):
		n, err = chrono.ParseDate(text, c.setting)
	case c.shortcut == timestampShortcut && (!c.Exact || len(text) == timestamp && text[timestamp-3] == ':' &&
		(text[date] == ' ' || text[date] == 'T') && c.typ.Kind == types.Timestamp):
		n, err = chrono.ParseTimestamp(text, c.typ.Kind == types.Timestamptz, c.setting)
	default:
		return false
	}
	if err == nil {
		c.appendInt(n)
	}
	return err == nil
}

// appendNumber reads digits as it finds the end of the field, and returns the position after its follower, or -1.
func (c *Column) appendNumber(data string, pos int) int {
	negative := pos < len(data) && data[pos] == '-'
	if negative {
		pos++
	}
	word := wordOrRest(data, pos)
	whole := LeadingDigits(word)
	n, end := valueOfDigits(word, whole), pos+whole
	if whole == WordBytes {
		n, end = readDigits(n, data, end)
	}
	if uint(end-pos-1) >= uint(c.wholeDigits) || c.Exact && byte(word) == '0' && whole > 1 {
		return -1
	}
	if c.places > 0 {
		missing := c.places
		if end < len(data) && data[end] == '.' {
			pos = end + 1
			n, end = readDigits(n, data, pos)
			if missing -= end - pos; missing < 0 || end == pos {
				return -1
			}
		}
		n *= powersOfTen[missing]
	}
	if end = c.after(data, end); end < 0 {
		return -1
	}
	if negative {
		n = -n
	}
	c.appendInt(n)
	return end
}

// readDigits appends the digits at pos to n, which may wrap, and returns where they end.
func readDigits(n int64, data string, pos int) (int64, int) {
	for ; uint(pos) < uint(len(data)) && data[pos]-'0' <= 9; pos++ {
		n = n*10 + int64(data[pos]-'0')
	}
	return n, pos
}

// appendInt spells out the bytes so that each append updates only the length in place.
func (c *Column) appendInt(n int64) {
	v := c.vector
	switch v.Rows++; v.Layout {
	case batch.Int64:
		v.Data = append(v.Data, byte(n), byte(n>>8), byte(n>>16), byte(n>>24), byte(n>>32), byte(n>>40), byte(n>>48), byte(n>>56))
	case batch.Int32:
		v.Data = append(v.Data, byte(n), byte(n>>8), byte(n>>16), byte(n>>24))
	default:
		v.Data = append(v.Data, byte(n), byte(n>>8))
	}
}

// appendShortString is appendString for the first bytes of data, if they can be copied as one piece of fixed size.
func (c *Column) appendShortString(data string, length int) bool {
	const piece = 4 * WordBytes
	v := c.vector
	at := len(v.Data)
	if length > min(piece, c.maxBytes) || len(data) < piece || cap(v.Data)-at < piece || c.typ.Kind == types.Char {
		return false
	}
	*(*[piece]byte)(v.Data[at : at+piece]) = [piece]byte([]byte(data[:piece]))
	v.Rows++
	v.Data = v.Data[:at+length]
	v.Offsets = append(v.Offsets, int32(at+length))
	return true
}

// appendString appends valid UTF-8 if it is sure to fit the type.
func (c *Column) appendString(text string) bool {
	for c.typ.Kind == types.Char && text != "" && text[len(text)-1] == ' ' {
		text = text[:len(text)-1]
	}
	if len(text) > c.maxBytes {
		return false
	}
	v := c.vector
	v.Rows++
	v.Data = append(v.Data, text...)
	v.Offsets = append(v.Offsets, int32(len(v.Data)))
	return true
}
