package report

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// untitled is the name of a result column that has none, or whose TITLE is empty.
const untitled = "?column?"

// widths are those of Teradata's usual formats.
var widths = map[types.Kind]int{
	types.Bool: 1, types.Int2: 6, types.Int4: 11, types.Int8: 20, types.Float4: 22, types.Float8: 22, types.Date: 10,
	types.Time: 15, types.Timestamp: 26, types.Timestamptz: 32, types.UUID: 36,
}

type column struct {
	types.Type
	place    int // In the result, from 0.
	title    []string
	width    int
	measured bool // Its type has no width, so it takes that of the first rows.
	right    bool
	fold     bool
	suppress bool
	skip     bool
	above    []byte
}

func newColumn(l *Layout, place int, field pgconn.FieldDescription) *column {
	t, _ := types.FromOID(field.DataTypeOID)
	c := &column{Type: t.WithModifier(field.TypeModifier), place: place, fold: l.Fold.has(place + 1), suppress: l.Suppress.has(place + 1), skip: l.Skip.has(place + 1)}
	switch c.right = c.IsInteger() || c.IsFloat() || c.Is(types.Numeric); {
	case c.Array:
	case c.OneByte:
		c.width = len("-128")
	case c.Is(types.Numeric) && c.Form == types.Declared:
		c.width = int(c.Precision) + len("-.")
	case c.SecondDigits == 1:
		c.width = widths[c.Kind] - len(".000000")
	case c.SecondDigits > 0:
		c.width = widths[c.Kind] - 7 + int(c.SecondDigits)
	default:
		c.width = max(widths[c.Kind], int(c.Length))
	}
	if c.measured = c.width == 0; field.Name != untitled && field.Name != "" {
		c.title = strings.Split(field.Name, "//")
	}
	for _, line := range c.title {
		if !l.SideTitles {
			c.width = max(c.width, utf8.RuneCountInString(line))
		}
	}
	return c
}

// spell returns a value that is not NULL as Teradata prints it.
func (c *column) spell(text []byte) []byte {
	switch {
	case c.Is(types.Numeric):
		if zero := bytes.Index(text, []byte("0.")); zero == 0 || zero == 1 && text[0] == '-' {
			return append(text[:zero:zero], text[zero+1:]...)
		} else if c.Form == types.Declared && c.Scale == 0 {
			return append(text[:len(text):len(text)], '.')
		}
	case c.IsFloat():
		f, _ := strconv.ParseFloat(string(text), 64)
		if digits, exponent, finite := strings.Cut(strconv.FormatFloat(f, 'E', 14, 64), "E"); finite {
			power, _ := strconv.Atoi(exponent)
			return fmt.Appendf(nil, "%sE% 04d", digits, power)
		}
	}
	return text
}

// appendPadded lets a value that is too wide push the rest along, as cutting it would lose data.
func (c *column) appendPadded(line, text []byte) []byte {
	gap := max(c.width-utf8.RuneCount(text), 0)
	if c.right {
		return append(appendBlanks(line, gap), text...)
	}
	return appendBlanks(append(line, text...), gap)
}

var blanks = bytes.Repeat([]byte{' '}, 256)

func appendBlanks(line []byte, count int) []byte {
	for ; count > 0; count -= len(blanks) {
		line = append(line, blanks[:min(count, len(blanks))]...)
	}
	return line
}
