package binder

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Type resolves a type's name.
func (b *Binder) Type(name ast.TypeName) (_ types.Type, err error) {
	defer catch(&err)
	if name.FromField != "" && name.LeadingDigits == 0 {
		panic(unsupported(name, "a column of an interval type with fields"))
	}
	return b.declared(resolveType(name), name), nil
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
	if name.Floating {
		t.Form = types.Trimmed
	}
	if name.LeadingDigits > 0 {
		t = t.WithFields(types.FieldNamed(name.FromField), types.FieldNamed(name.ToField), name.LeadingDigits)
	}
	return withStatedCase(t, name)
}

func typeOf(e plan.Expr) plan.Expr {
	return &plan.Const{Of: types.Of(types.RegType), Value: types.NewReg(e.Type().OID(), e.Type().Name())}
}

// makeReg casts to regclass or a sibling, or to an array of one, which takes the catalog.
func (b *Binder) makeReg(e plan.Expr, to types.Type, at ast.Node) plan.Expr {
	from := types.Type{Kind: types.OID, Array: to.Array}
	if e.Type().Element().IsString() {
		from.Kind = types.Text
	}
	if e.Type().FirstIndex() == 0 {
		to.ArrayForm = types.FromZero
	}
	e = b.cast(e, from, function.Explicit, at)
	call := b.resolve(function.RegMaker(to.Kind, from.Kind), []plan.Expr{e}, nil, at)
	made := b.fold(call)
	if constant, ok := e.(*plan.Const); ok && made == plan.Expr(call) && b.Env.Catalog != nil {
		// As with any other literal, a name that means nothing is an error even if no row needs it.
		_, err := call.Body()(b.Env, []types.Value{constant.Value})
		check(err, at)
	}
	return b.convert(made, to, at)
}

// regLiteral gives a string literal a reg type. In stored text, a regclass stays tied to the relation that it first named.
func (b *Binder) regLiteral(e plan.Expr, to types.Type) plan.Expr {
	var at ast.Node
	literal, ok := e.(*plan.Const)
	if ok && literal.Value.IsNull() {
		return &plan.Const{Of: to}
	} else if ok {
		at = ast.Pos(literal.Position)
	}
	if !ok || b.view == nil || !to.Is(types.RegClass) || strings.Trim(literal.Value.Str(), "-0123456789") == "" {
		return b.makeReg(b.typed(e, types.Type{Kind: types.Text, Array: to.Array}), to, at)
	}
	place := &ast.TableRef{Name: ast.Name{Pos: ast.Pos(literal.Position)}}
	source := b.recordedSource(place)
	if source == nil {
		found, err := schema.FindSpelled(literal.Value.Str(), b.Catalog.Relation)
		check(err, at)
		if source = (&schema.ViewSource{Relation: found.ID}); b.view.defining {
			b.view.record(place, found, nil)
		}
	}
	return b.makeReg(integer(int64(source.Relation)), to, at)
}

// lookedUp completes an argument of a reg type, which holds only the name or the number that the client sent.
func (b *Binder) lookedUp(arg plan.Expr, at ast.Node) plan.Expr {
	t := arg.Type()
	if !t.Kind.IsReg() {
		return arg
	}
	return b.makeReg(b.convert(arg, types.Type{Kind: types.Text, Array: t.Array}, at), t, at)
}
