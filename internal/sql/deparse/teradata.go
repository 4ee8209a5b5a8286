package deparse

import (
	"fmt"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var teradataTypes = map[types.Kind]string{types.Float4: "float4", types.Float8: "FLOAT", types.Text: "CLOB", types.Bytea: "BLOB"}

// columnType prints the type of one of r's columns, with the way in which it compares, as the reader writes it.
func (p Printer) columnType(r *schema.Relation, c schema.Column) string {
	t := c.Type
	switch {
	case p.Reader.Teradata():
		return teradataType(t) + CaseAttributes(t) + when(t.Collatable() && !t.IsCollated(), " COLLATE "+Ident(types.Bytewise.String()))
	case t.OneByte:
		return "byteint"
	}
	return ColumnType(r, c)
}

func teradataType(t types.Type) string {
	switch {
	case t.Array:
		return teradataType(t.Element()) + "[]"
	case t.OneByte:
		return "BYTEINT"
	case teradataTypes[t.Kind] != "":
		return teradataTypes[t.Kind]
	case t.Is(types.Numeric) && t.Form == types.Declared:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case t.Is(types.Numeric):
		return "NUMBER"
	case t.Is(types.Interval) && t.Fields != 0:
		return teradataInterval(t)
	}
	return strings.NewReplacer("CHARACTER VARYING", "VARCHAR", "CHARACTER", "CHAR", " WITHOUT TIME ZONE", "").Replace(strings.ToUpper(Type(t)))
}

func teradataInterval(t types.Type) string {
	first, last := strings.ToUpper(t.Fields.First().String()), strings.ToUpper(t.Fields.Last().String())
	places := when(t.SecondDigits > 0 && last == "SECOND", fmt.Sprint(t.SecondDigits-1))
	if first == last {
		return fmt.Sprintf("INTERVAL %s(%d%s)", first, t.Precision, when(places != "", ","+places))
	}
	return fmt.Sprintf("INTERVAL %s(%d) TO %s%s", first, t.Precision, last, when(places != "", "("+places+")"))
}

func attributes(c schema.Column) string {
	return when(c.Format != "", " FORMAT "+String(c.Format)) + when(c.Title != "", " TITLE "+String(c.Title))
}

func choose(first bool, a, b string) string { return when(first, a) + when(!first, b) }
