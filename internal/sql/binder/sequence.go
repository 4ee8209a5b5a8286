package binder

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func namesSequence(function string) bool {
	return function == "nextval" || function == "currval" || function == "setval"
}

// seeksSequence reports whether a call finds its sequence only as it runs, and so with the session's rights.
func seeksSequence(call *plan.Call) bool {
	return namesSequence(call.Func.Name) && call.Args[0].Type().IsString()
}

// sequenceCall binds the functions whose first argument names a sequence. It returns nil for others.
func (b *Binder) sequenceCall(e *ast.Call, s *scope) plan.Expr {
	name := functionName(e)
	if name == function.SequenceValue || name == function.SequenceCalled { // They take an id, and ask for no privilege.
		panic(errorAt(e, sqlerr.UndefinedFunction, "there is no function named %q", name))
	}
	if !namesSequence(name) || len(e.Args) == 0 {
		return nil
	}
	args := append([]plan.Expr{b.sequenceNamed(e.Args[0], name, s)}, b.exprs(e.Args[1:], s)...)
	return b.resolve(name, args, e.ArgNames, e)
}

// sequenceNamed returns a sequence's id or, if that cannot be known yet, its name.
func (b *Binder) sequenceNamed(e ast.Expr, caller string, s *scope) plan.Expr {
	if cast, ok := e.(*ast.Cast); ok && cast.Type.Name == "regclass" && !cast.Type.Array {
		e = cast.Operand
	}
	name := b.expr(e, s)
	if t := name.Type(); t.Is(types.OID) || t.IsInteger() {
		name = b.convert(name, types.Of(types.RegClass), e)
	}
	name = b.assignable(name, textType, caller, e)
	constant, known := name.(*plan.Const)
	if !known || constant.Value.IsNull() {
		return name
	}
	// As in PostgreSQL, stored text is tied to a sequence only by a bare literal.
	_, tied := e.(*ast.Literal)
	if b.view != nil && !tied {
		return name
	}
	place := &ast.TableRef{Name: ast.Name{Pos: ast.Pos(e.Position())}}
	if source := b.recordedSource(place); source != nil {
		b.need(b.relation(place, source), schema.SequenceNeeds(caller), e)
		return sequenceID(source.Relation)
	}
	found, err := schema.FindSpelled(constant.Value.Str(), b.Catalog.Relation)
	check(err, e)
	check(found.NeedSequence(), e)
	b.need(found, schema.SequenceNeeds(caller), e)
	if b.view != nil && b.view.defining {
		b.view.record(place, found, nil)
	}
	return sequenceID(found.ID)
}

func sequenceID(id schema.ID) plan.Expr {
	return &plan.Const{Of: bigintType, Value: types.NewInt(int64(id))}
}

// nextValue returns the default of a column that draws from a sequence, and nil for any other.
func (b *Binder) nextValue(c schema.Column) (value plan.Expr) {
	if c.Sequence != 0 {
		return b.stored(b.apply("nextval", nil, sequenceID(c.Sequence)), c, nil)
	}
	if c.DefaultSources == nil {
		return nil
	}
	defer func(outer *viewContext) { b.view = outer }(b.view)
	b.view = &viewContext{sources: c.DefaultSources}
	c.DefaultSources = nil
	return b.defaultOf(c)
}

// DefaultSources returns the sequences that the text of a default names.
func (b *Binder) DefaultSources(text string) (_ []schema.ViewSource, err error) {
	defer catch(&err)
	b.view = &viewContext{defining: true}
	elsewhere(nil, func() { b.expr(storedExpr(text), &scope{clause: "DEFAULT", noSubqueries: true}) })
	return b.view.sources, nil
}

// sequenceRow reads a sequence as a table, with the columns of [schema.SequenceColumns].
func (b *Binder) sequenceRow(r *schema.Relation) (plan.Node, []field) {
	id := sequenceID(r.ID)
	row := b.project(plan.OneRow(), []plan.Expr{
		b.apply(function.SequenceValue, nil, id), &plan.Const{Of: bigintType, Value: types.NewInt(0)}, b.apply(function.SequenceCalled, nil, id),
	})
	return row.Input, tableFields(r, row.Columns)
}
