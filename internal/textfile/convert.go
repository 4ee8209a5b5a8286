package textfile

import (
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// converter respells a column's values as SQL has them, and leaves their meaning to [copyio.Column].
type converter struct {
	copyio.Column
	name          string
	typ           types.Type
	spelling      Spelling
	rules         dateRules
	pointPresumed bool
	typePresumed  bool
}

func (l *Layout) newConverter(to *Target, column int, spelling Spelling, out *copyio.Output) converter {
	def := to.Columns[column]
	c := converter{copyio.NewColumn(out.Vector(column), def.Type, to.Env), def.Name, def.Type, spelling, l.dateRules(), l.pointPresumed(), to.Presumed}
	c.ISO, c.Exact = true, to.Inferred
	return c
}

// readsPoint reports whether a number that SQL reads means the same here.
func (c *converter) readsPoint() bool {
	return c.spelling.Decimal == "point" || c.spelling.Decimal == "" && c.pointPresumed
}

// append adds a value that is not NULL as a field. Part says that text was checked with its block.
func (c *converter) append(text string, part bool) (err error) {
	t := c.typ
	switch {
	case t.IsString() && part:
		return orNotUTF8(c.AppendPart(text), text)
	case t.IsString():
	case isMissing(trim(text)) && (!t.Is(types.JSON) && !t.Is(types.JSONB) || text == ""):
		c.AppendNull()
		return nil
	case c.typePresumed && !c.isUsual(trim(text)):
		err = sqlerr.New(sqlerr.InvalidTextRepresentation, "%s is unlike the values of the first rows", chrono.Quote(text))
	case t.IsInteger() || t.IsFloat() || t.Is(types.Numeric):
		text, err = c.respellNumber(trim(text))
	case t.Is(types.Date) || t.Is(types.Timestamp) || t.Is(types.Timestamptz):
		text, err = c.respellMoment(trim(text))
	case t.Is(types.Bool) && c.Exact && len(trim(text)) < len("true"):
		err = c.misfit(text)
	}
	if err == nil {
		err = c.Append(text)
	}
	return orNotUTF8(err, text)
}

func orNotUTF8(err error, text string) error {
	if err != nil && !utf8.ValidString(text) {
		return notUTF8()
	}
	return err
}

func (c *converter) misfit(text string) error {
	return sqlerr.New(sqlerr.InvalidTextRepresentation, "%s would not stay as it is in the type that was inferred, %s", chrono.Quote(text), c.typ).
		WithHint("Declare the column with a type that holds it.")
}

func (c *converter) respellNumber(text string) (string, error) {
	if _, places, ok := isPlainNumber(text); ok && (places == 0 || c.readsPoint() && !c.typ.IsInteger() && !c.Exact) {
		return text, nil
	}
	n, isPoint := readNumber(text, '.')
	comma, isComma := readNumber(text, ',')
	switch decimal := c.spelling.Decimal; {
	case !isPoint && !isComma:
		if strings.Trim(text, "+-0123456789.,") == "" || c.Exact && !isNotFinite(text) || strings.Contains(text, "_") {
			return "", sqlerr.New(sqlerr.InvalidTextRepresentation, "%s is not a number", chrono.Quote(text))
		}
		return text, nil
	case decimal == "" && isPoint && isComma && (comma.marked || n.marked && !c.pointPresumed):
		return "", ambiguousNumber(text)
	case decimal == "comma" && !isComma, c.readsPoint() && !isPoint:
		return "", sqlerr.New(sqlerr.InvalidTextRepresentation, "%s has another decimal mark than the one expected", chrono.Quote(text)).
			WithHint("Set the option decimal to point or comma.")
	case decimal == "comma" || !isPoint:
		n = comma
	}
	return c.spell(&n, text)
}

// spell gives a number in the form that the column's type reads.
func (c *converter) spell(n *number, text string) (string, error) {
	whole, isWhole := n.integer()
	_, places := n.digits()
	places -= len(n.fraction) - len(strings.TrimRight(n.fraction, "0"))
	switch {
	case c.Exact && (n.code || c.typ.IsFloat() && !n.fitsFloat() || c.typ.Is(types.Numeric) && places > int(c.typ.Scale)):
		return "", c.misfit(text)
	case c.typ.IsInteger() && isWhole:
		return whole, nil
	}
	return n.String(), nil
}

func (c *converter) respellMoment(text string) (string, error) {
	if startsISO(text) && !c.Exact || isInfinite(text) {
		return text, nil
	}
	if clock, far := readFarMoment(text); far && (!c.Exact || c.holdsClock(clock)) {
		return text, nil
	}
	m, ok := readMoment(text, c.rules.yearFirst)
	switch order := c.spelling.DateOrder; {
	case !ok && c.Exact:
		return "", c.misfit(text)
	case !ok:
		return text, checkOtherMoment(text)
	case m.shortYear && !c.rules.shortYears:
		return "", ambiguous("the year in %s has two digits, and could come first or last", chrono.Quote(text)).
			WithHint("Set the option date_order to dmy, mdy or ymd.")
	case !m.either || order == "dmy":
	case order == "mdy" || !m.exists():
		m = m.swapped()
	case m.day != m.month && m.swapped().exists():
		return "", ambiguousDate(text)
	}
	if !m.exists() {
		err := sqlerr.New(sqlerr.DatetimeFieldOverflow, "there is no date %s", chrono.Quote(text))
		if m.either && m.swapped().exists() {
			return "", err.WithDetail("The order of the column's dates is %s.", c.spelling.DateOrder)
		}
		return "", err
	}
	if c.Exact && !c.holdsClock(m.clock) {
		return "", c.misfit(text)
	}
	return m.String(), nil
}

func (c *converter) holdsClock(clock string) bool {
	if clock == "" {
		return !c.typ.Is(types.Timestamptz)
	}
	zoned, ok := readClock(clock)
	return ok && !c.typ.Is(types.Date) && zoned == c.typ.Is(types.Timestamptz)
}

// checkOtherMoment refuses the spellings in which SQL would presume an order.
func checkOtherMoment(text string) error {
	first, rest := cutDigits(text)
	switch {
	case len(first) == 5 && strings.Trim(rest, ".0123456789") == "":
		return sqlerr.New(sqlerr.InvalidDatetimeFormat, "%s is not a date", chrono.Quote(text)).
			WithHint("It may be a spreadsheet's count of days. Format the column as dates before saving it.")
	case first == "" || len(first) == 4 || len(first) == 8, len(first) > 4 && strings.HasPrefix(rest, "-"):
		return nil
	case strings.ContainsFunc(text, func(r rune) bool { return r > '9' }) && monthNamed(strings.Trim(rest[:min(4, len(rest))], " -")) > 0:
		return nil
	}
	return sqlerr.New(sqlerr.InvalidDatetimeFormat, "%s is not a date", chrono.Quote(text)).WithHint("Write it as 2024-01-31.")
}
