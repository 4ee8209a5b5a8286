package types

import (
	"fmt"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// Literal returns engine SQL for v, of exactly the type t.Engine(), which the engine folds to a
// constant. It is safe as an operand without parentheses, whatever v holds.
func Literal(t Type, v Value) string {
	return "CAST(" + untypedLiteral(t, v) + " AS " + t.Engine() + ")"
}

func untypedLiteral(t Type, v Value) string {
	if v.IsNull() {
		return "NULL"
	}
	if t.Array {
		elements := make([]string, len(v.Elements()))
		for i, element := range v.Elements() {
			elements[i] = Literal(t.Element(), element)
		}
		return "[" + strings.Join(elements, ", ") + "]"
	}
	switch t.Kind.Held() {
	case Bool:
		return fmt.Sprint(v.Bool())
	case Int2, Int4, Int8:
		return fmt.Sprint(v.low)
	case Bytea:
		return fmt.Sprintf("from_hex('%x')", v.text)
	case Interval:
		span := v.Interval()
		return fmt.Sprintf("to_months(%d) + to_days(%d) + to_microseconds(%d)", span.Months, span.Days, span.Micros)
	case Timestamp, Timestamptz:
		if !chrono.IsInfinite(v.low) {
			return fmt.Sprintf("make_%s(%d)", t.Kind.InternalName(), v.low)
		}
	case Unknown, Char, Varchar, Text, JSON, JSONB:
		if CheckEncoding(v.text) != nil {
			return fmt.Sprintf("decode(from_hex('%x'))", v.text)
		}
		return "'" + strings.ReplaceAll(v.text, "'", "''") + "'"
	}
	return "'" + strings.Replace(string(AppendText(nil, t, v, nil)), " BC", " (BC)", 1) + "'"
}
