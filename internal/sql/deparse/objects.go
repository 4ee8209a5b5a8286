package deparse

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// Sequence prints CREATE SEQUENCE, with the options that are not the defaults.
func (p Printer) Sequence(r *schema.Relation) string {
	return "CREATE " + when(r.Temporary, "TEMPORARY ") + "SEQUENCE " + p.newName(r) + " AS " + Type(r.Sequence.Type) + sequenceOptions(r.Sequence) + ";"
}

// sequenceOptions puts a blank before each option.
func sequenceOptions(s *schema.Sequence) string {
	greatest := int64(math.MaxInt64) >> (64 - 8*s.Type.Size())
	low, high, start := int64(1), greatest, s.Min
	if s.Increment < 0 {
		low, high, start = -greatest-1, -1, s.Max
	}
	option := func(words string, value, usual int64) string {
		return when(value != usual, fmt.Sprint(" ", words, " ", value))
	}
	return option("START WITH", s.Start, start) + option("INCREMENT BY", s.Increment, 1) +
		option("MINVALUE", s.Min, low) + option("MAXVALUE", s.Max, high) + when(s.Cycle, " CYCLE")
}

// Macro prints CREATE MACRO. Its statements are as they were written, since their names are resolved when they run.
func (p Printer) Macro(r *schema.Relation) string {
	params := list(r.Macro.Params, func(param schema.MacroParam) string {
		of := choose(p.Reader.Teradata(), teradataType(param.Type), Type(param.Type)) + CaseAttributes(param.Type)
		of += attributes(schema.Column{Format: param.Format})
		return Ident(param.Name) + " " + of + when(param.NotNull, " NOT NULL") + when(param.Default != "", " DEFAULT "+p.forReader(param.Default))
	})
	return "CREATE MACRO " + p.Name(r) + when(params != "", " ("+params+")") + " AS (\n" + p.forReader(r.Macro.Body) + "\n);"
}

// View prints CREATE VIEW or CREATE MATERIALIZED VIEW.
func (p Printer) View(r *schema.Relation) string {
	if r.Materialized != nil {
		return "CREATE MATERIALIZED VIEW " + p.Name(r) + " AS\n" + p.Query(&r.Materialized.Query, r.Columns) +
			when(!r.Materialized.Populated, "\nWITH NO DATA") + ";"
	}
	names := list(r.Columns, func(c schema.Column) string { return Ident(c.Name) })
	return "CREATE " + when(r.Temporary, "TEMPORARY ") + "VIEW " + p.newName(r) + " (" + names + ")" +
		when(r.View.Invoker, " WITH (security_invoker = true)") + " AS\n" + p.Query(r.View, r.Columns) +
		when(r.View.CheckOption != "", "\nWITH "+strings.ToUpper(r.View.CheckOption)+" CHECK OPTION") + ";"
}

// JoinIndex prints the CREATE JOIN INDEX of a multi-table or aggregate one.
func (p Printer) JoinIndex(r *schema.Relation) string {
	query := p.Query(&r.JoinIndex.Query, nil)
	// A primary index that the select list cannot name is the one that is chosen by default.
	nameable := !slices.ContainsFunc(r.PlacesOf(r.Distribution.Columns), func(place int) bool { return outputsNamed(query, r.Columns[place].Name) != 1 })
	return "CREATE JOIN INDEX " + p.Name(r) + " AS\n" + query + when(nameable, "\nPRIMARY INDEX ("+Columns(r, r.Distribution.Columns)+")") + ";"
}

func outputsNamed(query, name string) (count int) {
	q, err := parser.ParseQuery(query)
	if err != nil {
		return 0
	}
	if block, ok := q.Body.(*ast.Select); ok {
		for _, item := range block.Items {
			if column, isColumn := item.Expr.(*ast.ColumnRef); item.Alias == name || item.Alias == "" && isColumn && column.Last() == name {
				count++
			}
		}
	}
	return count
}

// SingleTableJoinIndex prints the columns that one holds, from which the expressions of its first select list follow.
func (p Printer) SingleTableJoinIndex(t *schema.Relation, index *schema.Index) string {
	text := "CREATE JOIN INDEX " + qualified(when(!t.Temporary, p.Qualifier(t)), index.Name) + " AS\nSELECT " +
		Columns(t, slices.Concat(index.Columns(), index.Include)) + " FROM " + p.Name(t)
	if index.Where != nil {
		text += " WHERE " + p.Expression(t, index.Where)
	}
	return text + "\n" + when(index.Unique, "UNIQUE ") + "PRIMARY INDEX (" + Columns(t, index.Columns()) + ");"
}
