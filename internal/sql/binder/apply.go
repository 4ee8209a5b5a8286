package binder

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// SystemCatalog is a [Catalog] that knows who holds the privileges that are on no object.
type SystemCatalog interface {
	SystemGuard() (schema.Guard, error)
}

func (x *expansion) NeedScripts() {
	system, ok := x.Catalog.(SystemCatalog)
	if !ok {
		panic(unsupported(x.call, "APPLY in this place"))
	}
	guard, err := system.SystemGuard()
	check(err, x.call)
	if !x.rights().Has(guard, schema.ExecuteScript) {
		check(sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to use APPLY").WithDetail("It needs %s.", schema.ExecuteScript), x.call)
	}
}

func (x *expansion) Environment(text string) *operator.Table {
	name, err := parser.ParseNameIn(x.Dialect, text)
	if err != nil {
		panic(errorAt(x.call, sqlerr.InvalidName, "APPLY: ENVIRONMENT must be the name of a table, not %q", text))
	}
	pos := x.call.Pos
	name.Pos = pos
	all := &ast.Select{Pos: pos, Items: []ast.SelectItem{{Expr: &ast.Star{Pos: pos}}}, From: []ast.TableExpr{&ast.TableRef{Name: name}}}
	return x.Bind(&ast.Query{Pos: pos, Body: all})
}
