package binder

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// splitters are Teradata's table functions that take a key and a string, and give the key with each token and its number.
var splitters = map[string]struct {
	tokens string // The function that gives them as an array.
	args   int
}{
	"strtok_split_to_table": {function.Tokens, 3},
	"regexp_split_to_table": {function.Perl + "regexp_split_to_array", 4},
}

func init() {
	teradata.onSyntax("strtok_split_to_table", func(_ *Binder, e *ast.Call, _ *scope) plan.Expr {
		panic(errorAt(e, sqlerr.SyntaxError, "STRTOK_SPLIT_TO_TABLE stands in FROM, as TABLE (call RETURNS (columns))"))
	})
}

// splitRows returns the query that a call of a splitter stands for, or nil. That query joins the tables that the arguments imply.
func (b *Binder) splitRows(f *ast.TableFunction) *ast.DerivedTable {
	splitter, ok := splitters[f.Call.Name.Last()]
	if !ok || f.Types == nil || !b.Dialect.Teradata() {
		return nil
	}
	if len(f.Call.Args) != splitter.args || len(f.Types) != 3 {
		panic(errorAt(f, sqlerr.UndefinedFunction, "%s takes %d arguments and returns a key, a number and a token",
			strings.ToUpper(f.Call.Name.Last()), splitter.args))
	}
	name := func(name string) ast.Name { return ast.Name{Pos: f.Pos, Parts: []string{name}} }
	lateral := func(s *ast.Select, alias ast.Alias) *ast.DerivedTable {
		return &ast.DerivedTable{Pos: f.Pos, Lateral: true, Query: &ast.Query{Pos: f.Pos, Body: s}, Alias: alias}
	}
	input := &ast.Select{Pos: f.Pos, Items: []ast.SelectItem{
		{Expr: f.Call.Args[0]}, {Expr: &ast.Call{Pos: f.Pos, Name: name(splitter.tokens), Args: f.Call.Args[1:]}},
	}}
	rows := &ast.Select{Pos: f.Pos, From: []ast.TableExpr{
		lateral(input, ast.Alias{Name: "input", Columns: []ast.Ident{{Name: "key"}, {Name: "tokens"}}}),
		&ast.TableFunction{
			Pos: f.Pos, Call: &ast.Call{Pos: f.Pos, Name: name("unnest"), Args: []ast.Expr{&ast.ColumnRef{Name: name("tokens")}}},
			Ordinality: true, Alias: ast.Alias{Name: "split", Columns: []ast.Ident{{Name: "token"}, {Name: "number"}}},
		},
	}}
	for i, column := range []string{"key", "number", "token"} {
		rows.Items = append(rows.Items, ast.SelectItem{Expr: &ast.Cast{Pos: f.Pos, Operand: &ast.ColumnRef{Name: name(column)}, Type: f.Types[i]}})
	}
	return lateral(rows, f.Alias)
}
