package copyio

import (
	"math"
	"strings"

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
	timestampShortcut
)

// maxShortDigits is how many digits always fit in 64 bits.
const maxShortDigits = 18

// columnParser fills one column of a block.
type columnParser struct {
	vector                  *batch.Vector
	typ                     types.Type
	shortcut                shortcut
	follower                byte // The delimiter, or for the last column the newline.
	forceNull, forceNotNull bool
	// A number has at most wholeDigits digits before its point, and at most places after it.
	wholeDigits, places int
	maxBytes            int // Of a string that is sure to fit.
}

func (c *columnParser) isNull(text string, spelledNull bool, null string) bool {
	if spelledNull {
		return !c.forceNotNull
	}
	return c.forceNull && text == null
}

func (c *columnParser) chooseShortcut(d *dialect) {
	switch t := c.typ; {
	case t.IsString() && !t.Kind.Truncates():
		if c.shortcut, c.maxBytes = stringShortcut, int(t.Length); t.Length == 0 {
			c.maxBytes = math.MaxInt
		}
	case t.Is(types.Date):
		c.shortcut = dateShortcut
	case (t.Is(types.Timestamp) || t.Is(types.Timestamptz)) && t.SecondDigits == 0:
		c.shortcut = timestampShortcut
	case strings.ContainsAny(string([]byte{d.delimiter, d.quote})+d.null[:min(1, len(d.null))], "-.0123456789"):
		// What looks like a number may then be several fields, or NULL.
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

// shortcut appends the field at pos if it can, and returns the position after its follower, or else 0.
func (p *textParser) shortcut(c *columnParser) int {
	switch c.shortcut {
	case noShortcut:
		return 0
	case numberShortcut:
		return c.appendNumber(p.data, p.pos)
	}
	end := p.plainEnd(p.pos)
	text := p.data[p.pos:end]
	if !p.at(end, c.follower) || text == p.null {
		return 0
	}
	var n int64
	var err error
	switch c.shortcut {
	case stringShortcut:
		if !c.appendString(text) {
			return 0
		}
		return end + 1
	case dateShortcut:
		n, err = chrono.ParseDate(text, p.setting)
	default:
		n, err = chrono.ParseTimestamp(text, c.typ.Kind == types.Timestamptz, p.setting)
	}
	if err != nil {
		return 0
	}
	c.appendInt(n)
	return end + 1
}

// appendNumber reads digits as it finds the end of the field, and returns what shortcut does.
func (c *columnParser) appendNumber(data string, pos int) int {
	negative := pos < len(data) && data[pos] == '-'
	if negative {
		pos++
	}
	n, end := readDigits(0, data, pos)
	if uint(end-pos-1) >= uint(c.wholeDigits) {
		return 0
	}
	if c.places > 0 {
		missing := c.places
		if end < len(data) && data[end] == '.' {
			pos = end + 1
			n, end = readDigits(n, data, pos)
			if missing -= end - pos; missing < 0 {
				return 0
			}
		}
		for range missing {
			n *= 10
		}
	}
	if end == len(data) || data[end] != c.follower {
		return 0
	}
	if negative {
		n = -n
	}
	c.appendInt(n)
	return end + 1
}

// readDigits appends the digits at pos to n, which may wrap, and returns where they end.
func readDigits(n int64, data string, pos int) (int64, int) {
	for ; uint(pos) < uint(len(data)) && data[pos]-'0' <= 9; pos++ {
		n = n*10 + int64(data[pos]-'0')
	}
	return n, pos
}

// appendInt spells out the bytes so that each append updates only the length in place.
func (c *columnParser) appendInt(n int64) {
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

// appendString appends valid UTF-8 if it is sure to fit the type.
func (c *columnParser) appendString(text string) bool {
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
