package binder

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"slices"
)

// speak changes the dialect until its result is called.
func (b *Binder) speak(d dialect.Dialect) (restore func()) {
	outer := b.Dialect
	b.Dialect = d
	return func() { b.Dialect = outer }
}

func (b *Binder) enclosed(e *ast.Enclosed, s *scope) plan.Expr {
	defer b.speak(e.Dialect)()
	return b.expr(e.Operand, s)
}

// storedExpr parses an expression that the catalog keeps. Its dialect is not its reader's.
func storedExpr(text string) ast.Expr {
	e, err := parser.ParseExpr(text)
	check(err, nil)
	return &ast.Enclosed{Pos: ast.Pos(e.Position()), Enclosure: ast.Enclosure{Text: text}, Operand: e}
}

// storedQuery does the same for a query.
func storedQuery(text string) *ast.Query {
	q, err := parser.ParseQuery(text)
	check(err, nil)
	if q.Enclosure == nil {
		q.Enclosure = &ast.Enclosure{Text: text}
	}
	return q
}

// Knows reports whether a function of a call's name is built into the dialect, whatever its arguments.
func (b *Binder) Knows(e *ast.Call) bool {
	name := functionName(e)
	if b.rules().syntax[name] != nil || b.rules().calls[name] != nil || everywhere.calls[name] != nil {
		return true
	}
	bare := &ast.Call{Name: e.Name, Args: slices.Repeat([]ast.Expr{&ast.Literal{Kind: ast.NullLiteral}}, len(e.Args))}
	_, err := b.Query(&ast.Query{Body: &ast.Select{Items: []ast.SelectItem{{Expr: bare}}}})
	return err == nil || sqlerr.From(err).Cause != sqlerr.NoFunctionOfName
}
