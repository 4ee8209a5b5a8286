package binder

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Type resolves a type's name.
func (b *Binder) Type(name ast.TypeName) (_ types.Type, err error) {
	defer catch(&err)
	if name.FromField != "" {
		panic(unsupported(name, "a column of an interval type with fields"))
	}
	return resolveType(name), nil
}

func resolveType(name ast.TypeName) types.Type {
	if name.Name == "jsonpath" {
		name.Name = "text" // A path is checked when it is used.
	}
	if name.Array {
		name.Name += "[]"
	}
	t, err := types.Named(name.Name, name.Modifiers)
	check(err, name)
	return t
}

// relationNumber binds a cast to regclass, which gives the bigint that pg_class has for a name.
func (b *Binder) relationNumber(name plan.Expr, at ast.Node) plan.Expr {
	if name.Type().IsInteger() {
		return b.convert(name, bigintType, at)
	}
	spelled := b.constants("a cast to regclass", []plan.Expr{name}, at, textType)[0]
	if spelled.IsNull() {
		return &plan.Const{Of: bigintType}
	}
	if b.view != nil {
		panic(unsupported(at, "a cast to regclass in a definition"))
	}
	found, err := schema.FindSpelled(spelled.Str(), b.Catalog.Relation)
	check(err, at)
	return &plan.Const{Of: bigintType, Value: types.NewInt(int64(found.ID))}
}
