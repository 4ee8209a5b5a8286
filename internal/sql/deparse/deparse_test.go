package deparse

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// printAs prints an expression over a table whose columns a and s have been renamed since.
func printAs(style Style, sql string) string {
	table := &schema.Relation{Name: "t"}
	table.AddColumn(schema.Column{Name: "order", Type: types.Of(types.Int4)})
	table.AddColumn(schema.Column{Name: `x" or "y`, Type: types.Of(types.Text)})
	return Printer{Style: style}.Expression(table, &schema.Expression{SQL: sql, Columns: map[string]schema.FieldID{"a": 1, "s": 2}})
}

func TestStyles(t *testing.T) {
	for written, want := range map[string][3]string{
		"old.a - (1 - a) * 2 > 0": {`"order" - (1 - "order") * 2 > 0`, `"order" - (1 - "order") * 2 > 0`, `(("order" - ((1 - "order") * 2)) > 0)`},
		"s like 'it''s'":          {`"x"" or ""y" LIKE 'it''s'`, `"x"" or ""y" ~~ 'it''s'::text`, `("x"" or ""y" ~~ 'it''s'::text)`},
		"not a in (1, 2)":         {`NOT "order" IN (1, 2)`, `NOT ("order" = ANY (ARRAY[1, 2]))`, `(NOT ("order" = ANY (ARRAY[1, 2])))`},
		"- -a ^ (-1)::int8":       {`- (- "order") ^ (-1)::bigint`, `- (- "order") ^ '-1'::integer::bigint`, `((- (- "order")) ^ ('-1'::integer)::bigint)`},
	} {
		for style, text := range want {
			require.Equal(t, text, printAs(Style(style), written))
		}
	}
}

func TestWhatHasNoFormIsPrintedAsStored(t *testing.T) {
	const stored = "case_n(a > 1, no case)"
	require.Equal(t, stored, printAs(Full, stored))
}

func TestNestingCostsNoMoreThanItsText(t *testing.T) {
	for _, wrapper := range []string{"true in (%s)", "(%s) between true and true", "case when %s then true end"} {
		sql := "true"
		for range 100 {
			sql = strings.Replace(wrapper, "%s", sql, 1)
		}
		require.Less(t, len(printAs(Full, sql)), 2*len(sql))
	}
}
