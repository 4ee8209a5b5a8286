package textfile

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// Foretells reports whether the types that [Columns] gives for the start of a file are those of all of it,
// provided that all of it converts as [Target.Presumed]. Converting it then takes the place of looking at it first.
func (f *File) Foretells() bool {
	for i, p := range f.profiles {
		p, doubt := p.under(f.Fields[i].Spelling, f.pointPresumed())
		switch t := p.narrowest(); {
		case doubt != nil:
			return false
		case t.Is(types.Text) && f.profiles[i].barred == anyhow, t.Is(types.Bool), t.Is(types.Int8):
		case t.Is(types.Date), t.Is(types.Timestamp), t.Is(types.Timestamptz):
		case t.Is(types.Numeric) && t.Precision == shortPrecision && f.profiles[i].shown&asNumber == asPoint:
		default:
			return false
		}
	}
	return f.Form == CSV
}

// isUsual reports whether a value is spelled so that it could change neither its column's type nor how the file is read.
// What it leaves open, such as a time in a column of dates, is refused as in any type that was inferred.
func (c *converter) isUsual(text string) bool {
	switch t := c.typ; {
	case t.Is(types.Bool):
		return strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
	case t.Is(types.Int8), t.Is(types.Numeric):
		whole, places, plain := isPlainNumber(text)
		return plain && places <= int(t.Scale) && whole+int(t.Scale) <= shortPrecision
	}
	return startsISO(text)
}
