package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var defaultCollations = map[dialect.Dialect]types.Collation{
	dialect.TeradataBTET: types.CaseBlind, dialect.TeradataANSI: types.PadSpace, dialect.MySQL: types.CaseBlind,
}

// DefaultCollation is that of the dialect's literals, and of its columns that state none.
func (b *Binder) DefaultCollation() types.Collation { return defaultCollations[b.Dialect] }

// declared gives a type that states no collation the dialect's.
func (b *Binder) declared(t types.Type, name ast.TypeName) types.Type {
	if name.Collation == "" {
		return t.Collated(b.DefaultCollation())
	}
	return t
}

// withStatedCase gives a type the collation and the UPPERCASE that were written with its name.
func withStatedCase(t types.Type, name ast.TypeName) types.Type {
	if name.Collation != "" {
		t = withCollation(t, name.Collation, name)
	}
	if name.Uppercase && (!t.Collatable() || t.Array) {
		panic(errorAt(name, sqlerr.DatatypeMismatch, "UPPERCASE applies to strings, not to type %s", t.Name()))
	}
	t.Uppercase = name.Uppercase
	return t
}

func withCollation(t types.Type, name string, at ast.Node) types.Type {
	c, known := types.CollationNamed(name)
	switch {
	case !known:
		panic(unsupported(at, "collation %q", name).hint(`The collations are "C", pad_space and case_blind.`))
	case c != types.Bytewise && !t.Collatable():
		panic(errorAt(at, sqlerr.DatatypeMismatch, "type %s has no collation or case", t.Name()))
	}
	return t.Collated(c)
}

// withCaseAttributes binds x (CASESPECIFIC) and its like, which name no type.
func (b *Binder) withCaseAttributes(operand plan.Expr, attributes ast.TypeName, at ast.Node) plan.Expr {
	if attributes.Collation == "" && !attributes.Uppercase {
		return operand
	}
	operand = b.typed(operand, textType)
	if operand.Type().Kind.Truncates() {
		operand = b.convert(operand, textType, at)
	}
	return b.convert(operand, withStatedCase(operand.Type(), attributes), at)
}

// collate binds COLLATE, which overrides the collation of whatever its operand meets.
func (b *Binder) collate(e *ast.Collate, s *scope) plan.Expr {
	operand := b.expr(e.Operand, s)
	c := withCollation(textType, e.Collation, e).Collation
	if c != types.Bytewise && (isUntyped(operand) || operand.Type().Kind.Truncates()) {
		operand = b.convert(operand, textType, e)
	}
	stated := operand
	if !isUntyped(operand) {
		stated = b.convert(operand, withCollation(operand.Type(), e.Collation, e), e)
	}
	// The expression is known by its address, so it must be one that nothing else shares.
	switch shared := stated.(type) {
	case *plan.Const:
		stated = new(*shared)
	case *plan.Param:
		stated = new(*shared)
	default:
		if stated == operand && c == types.Bytewise { // It prevails anyway.
			return stated
		}
		if stated == operand {
			relabel, err := function.Cast(stated.Type(), stated.Type(), function.Implicit)
			check(err, e)
			stated = &plan.Call{Call: relabel, Args: []plan.Expr{operand}}
		}
	}
	if b.collations == nil {
		b.collations = map[plan.Expr]types.Collation{}
	}
	b.collations[stated] = c
	return stated
}

// statedCollation finds a COLLATE among some strings, or among those that they are made of.
func (b *Binder) statedCollation(exprs []plan.Expr) (c types.Collation, stated bool) {
	for i := 0; i < len(exprs) && len(b.collations) > 0 && !stated; i++ {
		if c, stated = b.collations[exprs[i]]; !stated && exprs[i].Type().Collatable() {
			c, stated = b.statedCollation(plan.Args(exprs[i]))
		}
	}
	return c, stated
}

// mayCollate reports whether some values can share any collation but the bytewise one.
func (b *Binder) mayCollate(exprs []plan.Expr) bool {
	return b.DefaultCollation() != types.Bytewise || slices.ContainsFunc(exprs, func(e plan.Expr) bool { return e.Type().IsCollated() })
}

// sharedCollation returns that under which some values meet: the strictest of theirs. A literal has the
// dialect's, and so has any bytewise string that comes from no column. PostgreSQL's gives way to any other.
func (b *Binder) sharedCollation(exprs []plan.Expr) types.Collation {
	if !b.mayCollate(exprs) {
		return types.Bytewise
	}
	if c, stated := b.statedCollation(exprs); stated {
		return c
	}
	var own []types.Collation
	for _, e := range exprs {
		constant, isConstant := e.(*plan.Const)
		switch t := e.Type(); {
		case isUntyped(e) && isConstant && constant.Value.IsNull(), !isUntyped(e) && !t.Element().IsString():
		case t.IsCollated() || readsString(e):
			own = append(own, t.Collation)
		case b.DefaultCollation() != types.Bytewise:
			own = append(own, b.DefaultCollation())
		}
	}
	if own == nil {
		return b.DefaultCollation()
	}
	return slices.Min(own)
}

// readsString reports whether e is a string that is made from a column's.
func readsString(e plan.Expr) bool {
	_, isColumn := e.(*plan.Column)
	return e.Type().Element().IsString() && (isColumn || plan.IsSubquery(e) || slices.ContainsFunc(plan.Args(e), readsString))
}

// asLiteral returns the type that a literal takes where one of type t is wanted.
func (b *Binder) asLiteral(t types.Type) types.Type {
	if own := b.DefaultCollation(); own != types.Bytewise && (!t.IsCollated() || own < t.Collation) {
		return t.Collated(own)
	}
	return t
}

// namesAsText lets a name, such as USER, meet other strings under a collation, which its own type cannot have.
func (b *Binder) namesAsText(exprs []plan.Expr, at ast.Node) []plan.Expr {
	isName := func(e plan.Expr) bool { return e.Type().Kind.Truncates() && !e.Type().Array }
	if !slices.ContainsFunc(exprs, isName) || b.sharedCollation(exprs) == types.Bytewise {
		return exprs
	}
	exprs = slices.Clone(exprs)
	for i, e := range exprs {
		if isName(e) {
			exprs[i] = b.convert(e, textType, at)
		}
	}
	return exprs
}

// amongStrings is value IN (list) where collations matter, and otherwise nil. The value keeps its type, and so its indexes.
func (b *Binder) amongStrings(all []plan.Expr, at ast.Node) plan.Expr {
	isOther := func(e plan.Expr) bool { return !isUntyped(e) && (!e.Type().Collatable() || e.Type().Array) }
	if all = b.namesAsText(all, at); len(all) < 3 || !b.mayCollate(all) || slices.ContainsFunc(all, isOther) {
		return nil
	}
	c := b.sharedCollation(all)
	value := b.typed(all[0], textType)
	t := value.Type().Collated(c)
	args := []plan.Expr{b.convert(value, t, at)}
	for _, item := range all[1:] {
		args = append(args, b.convert(item, unmodified(t), at))
	}
	return logic(plan.In, args...)
}

// collateFound gives the dialect's collation to the strings of a foreign relation for which nobody has declared one.
func (b *Binder) collateFound(scan *plan.Scan) {
	opened := scan.Table.Opened()
	if opened == nil {
		return
	}
	for i, c := range scan.Columns {
		if !opened.Declared(scan.Fields[i]) {
			c.Of = c.Of.Collated(b.DefaultCollation())
		}
	}
}

// dropCollations makes a query's strings bytewise, so that rows which are arranged by one keep its spelling.
func (b *Binder) dropCollations(q *plan.Query, at ast.Node) {
	if !slices.ContainsFunc(q.Types(), types.Type.IsCollated) {
		return
	}
	values := make([]plan.Expr, len(q.Columns))
	for i, c := range q.Columns {
		values[i] = b.convert(c, c.Of.Collated(types.Bytewise), at)
	}
	q.Branch = b.project(q.Input, values)
}
