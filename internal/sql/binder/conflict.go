package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// onConflict binds an insert that has ON CONFLICT.
func (b *Binder) onConflict(c change, st *ast.Insert, parent *scope) *plan.Modify {
	on := st.OnConflict
	if on.Set == nil && on.AnyKey {
		return b.replacing(c, st, parent)
	} else if on.Set == nil {
		c.sentry.read = on.Keys != nil || on.Constraint.Name != ""
		m := b.modify(c, st.Returning, parent)
		m.Conflict = &plan.Conflict{Arbiters: b.arbiters(c, m.Target, on)}
		return m
	}
	if on.Keys == nil && on.Constraint.Name == "" && !on.AnyKey {
		panic(errorAt(on, sqlerr.SyntaxError, "ON CONFLICT DO UPDATE must name a key or a constraint").hint("For example, ON CONFLICT (id)."))
	}
	b.generate(&c)
	t, proposed := c.table, b.project(c.input, c.row)
	k := &plan.Conflict{Proposed: proposed.Columns, Existing: b.rowOf(t), Stored: b.rowOf(t), Revisits: on.AnyKey}
	visible := aliased(c.ref.Last(), c.ref.Alias, c.targetFields(k.Existing)).beside(single("excluded", c.targetFields(k.Proposed)), on)
	s := &scope{names: visible, parent: parent, clause: "ON CONFLICT DO UPDATE"}
	row := b.assignments(&c, asExprs(k.Existing), on.Set, s)
	b.regenerate(&c, k.Existing, row, on)
	m := &plan.Modify{Action: plan.Insert, Conflict: k, Assigned: c.assigned, Target: b.linkedTarget(t, effect{inserts: true, assigned: c.assigned})}
	k.Arbiters = b.arbiters(c, m.Target, on)
	var where plan.Expr
	if on.Where != nil {
		where = b.condition(on.Where, s, "WHERE")
	}
	supplied := asExprs(k.Proposed)
	if c.sentry.filtered {
		where = b.policeConflict(c, k, supplied, row, where, on)
	}

	source := b.extend(proposed.Input)
	for _, place := range c.assigned {
		k.Set = append(k.Set, b.hoist(row[place], k, source, on))
	}
	if where != nil {
		k.Where = b.hoist(where, k, source, on)
	}
	c.old = asExprs(k.Existing)
	returned := b.returning(&c, st.Returning, k.Stored, parent)
	var placeholders []plan.Expr
	for _, f := range returned {
		e := b.typed(f.expr, textType)
		k.Returning, placeholders = append(k.Returning, b.hoist(e, k, source, on)), append(placeholders, &plan.Const{Of: e.Type()})
	}
	outputs := slices.Concat(supplied, asExprs(k.Given))
	m.Returning = len(returned)
	m.Source = b.finish(relation{source.node(), append(make([]string, len(outputs)), fieldNames(returned)...), append(outputs, placeholders...)})
	return m
}

// policeConflict vets, in place, the proposed row and the updated one. It returns a condition,
// in place of where, that first vets the stored row, which may be one that the policies hide.
func (b *Binder) policeConflict(c change, k *plan.Conflict, proposed, updated []plan.Expr, where plan.Expr, at ast.Node) plan.Expr {
	s, first := c.sentry, c.assigned[0]
	if slices.ContainsFunc(updated, func(e plan.Expr) bool { return plan.Contains(e, plan.IsVolatile) }) {
		panic(unsupported(at, "a volatile value in DO UPDATE, on a table whose policies apply,").hint("Give it through excluded."))
	}
	proposed[0] = b.vetted(proposed[0], b.allowed(s, schema.Select, schema.Insert, c.table, proposed), s)
	updated[first] = b.vetted(updated[first], b.allowedOnConflict(c, k, schema.Select, schema.Update, updated), s)
	if where == nil {
		where = boolean(true)
	}
	return b.vetted(where, b.allowedOnConflict(c, k, schema.Select|schema.Update, 0, asExprs(k.Existing)), s)
}

// allowedOnConflict is [Binder.allowed] for the stored row or the updated one. No subquery can read a table for
// those, so a correlated one reads the proposed row, and the two rows must agree in what it reads.
func (b *Binder) allowedOnConflict(c change, k *plan.Conflict, reach, write schema.Privileges, row []plan.Expr) plan.Expr {
	var correlated []plan.Expr
	plan.Contains(b.allowed(c.sentry, reach, write, c.table, asExprs(k.Existing)), func(part plan.Expr) bool {
		if s, ok := part.(*plan.Subquery); ok && plan.Correlated(s.Input) {
			correlated = append(correlated, s)
		}
		return false
	})
	row = slices.Clone(row)
	var all []plan.Expr
	for _, place := range plan.PlacesRead(k.Existing, correlated...) {
		all = append(all, logic(plan.Not, b.apply("is distinct from", nil, row[place], k.Proposed[place])))
		row[place] = k.Proposed[place]
	}
	return combine(plan.And, append(all, b.allowed(c.sentry, reach, write, c.table, row)))
}

// hoist leaves to the source those parts of e that may need a worker, unless they read what the source lacks.
func (b *Binder) hoist(e plan.Expr, k *plan.Conflict, source *extension, at ast.Node) plan.Expr {
	e = plan.Replace(e, func(part plan.Expr) plan.Expr { return b.overArray(part, slices.Concat(k.Existing, k.Stored)) })
	return plan.Replace(e, func(part plan.Expr) plan.Expr {
		call, isCall := part.(*plan.Call)
		subquery, isSubquery := part.(*plan.Subquery)
		if !isSubquery && (!isCall || call.Body() != nil) {
			return nil
		}
		inner := variablesOf(part)
		outer := slices.DeleteFunc(variablesOf(e), func(v *plan.Column) bool { return slices.Contains(inner, v) })
		switch {
		case len(plan.PlacesRead(slices.Concat(k.Existing, k.Stored, outer), part)) == 0:
			k.Given = append(k.Given, source.add("given", part))
			return k.Given[len(k.Given)-1]
		case isCall:
			panic(unsupported(at, "function %s of the stored row in ON CONFLICT DO UPDATE", call.Func.Name))
		}
		plan.Walk(subquery.Input, func(n plan.Node) {
			switch n.(type) {
			case *plan.Scan, *plan.PartScan, *plan.CommonScan:
				panic(unsupported(at, "a subquery that reads both a table and the stored row in ON CONFLICT DO UPDATE").
					hint("Use MERGE, or read the key through excluded."))
			}
		})
		return nil
	})
}

// overArray spells x IN (query) as x = ANY (ARRAY(query)) if only x reads a row. It returns nil for anything else.
func (b *Binder) overArray(e plan.Expr, row []*plan.Column) plan.Expr {
	in, ok := e.(*plan.Subquery)
	if !ok || in.Kind != plan.Any || len(in.Args) != 1 || in.Columns[0].Of.Array || !plan.Reads(in.Args[0], row) {
		return nil
	}
	array := &plan.Subquery{Kind: plan.Collect, Input: in.Input, Columns: in.Columns, Of: in.Columns[0].Of.ArrayOf()}
	if plan.Reads(array, row) {
		return nil
	}
	return b.anyElement(in.Args[0], in.Comparison, false, array, nil)
}

func variablesOf(e plan.Expr) (variables []*plan.Column) {
	plan.Contains(e, func(part plan.Expr) bool {
		if form, ok := part.(*plan.Form); ok && form.Var != nil {
			variables = append(variables, form.Var)
		}
		return false
	})
	return variables
}

// arbiters returns the places of the unique indexes that ON CONFLICT means.
func (b *Binder) arbiters(c change, target plan.Target, on *ast.OnConflict) (places []int) {
	t := target.Table
	matches := func(*plan.Index) bool { return true }
	if name := on.Constraint; name.Name != "" {
		matches = func(x *plan.Index) bool { return x.Name == name.Name && x.Kind != schema.PlainIndex }
	} else if on.Keys != nil {
		matches = b.inference(target, on, c.ref)
	}
	if target.Paths != nil {
		for i, x := range target.Paths.Indexes {
			if x.Unique && matches(x) {
				if places = append(places, i); on.Keys != nil || on.Constraint.Name != "" || on.AnyKey {
					c.need(plan.PlacesRead(target.Row, x.Exprs...), schema.Select, on)
				}
			}
		}
	}
	switch name := on.Constraint; {
	case places != nil:
	case on.Keys != nil:
		panic(errorAt(on, sqlerr.InvalidColumnReference, "table %q has no enforced unique key that matches ON CONFLICT", t.Name))
	case name.Name == "":
	case slices.ContainsFunc(t.Checks, func(c schema.Check) bool { return c.Name == name.Name }),
		slices.ContainsFunc(t.ForeignKeys, func(k schema.ForeignKey) bool { return k.Name == name.Name }),
		slices.ContainsFunc(t.DeclaredKeys, func(k schema.DeclaredKey) bool { return k.Name == name.Name }):
		panic(errorAt(name, sqlerr.WrongObjectType, "constraint %q is not an enforced unique key", name.Name))
	default:
		panic(errorAt(name, sqlerr.UndefinedObject, "table %q has no constraint named %q", t.Name, name.Name))
	}
	return places
}

// inference accepts the indexes that have just the stated keys, in any order, and whose conditions follow from the stated one.
func (b *Binder) inference(target plan.Target, on *ast.OnConflict, ref *ast.TableRef) func(*plan.Index) bool {
	if reuse := b.Reuse; reuse != nil { // The plan depends on the values of these literals.
		for _, literal := range Literals(&ast.Insert{OnConflict: &ast.OnConflict{Keys: on.Keys, IndexWhere: on.IndexWhere}}) {
			if input, ok := reuse.Literals[literal]; ok {
				reuse.Pinned[input] = true
			}
		}
	}
	s := &scope{names: aliased(ref.Last(), ref.Alias, tableFields(target.Table, target.Row)), clause: "ON CONFLICT", noSubqueries: true}
	var keys, conditions []plan.Expr
	for _, key := range on.Keys {
		if key.Expr != nil {
			keys = append(keys, b.typed(b.expr(key.Expr.Expr, s), textType))
		} else {
			keys = append(keys, target.Row[b.placeOf(target.Table, key.Column)])
		}
	}
	if on.IndexWhere != nil {
		conditions = plan.Conjuncts(b.condition(on.IndexWhere, s, "WHERE"))
	}
	return func(x *plan.Index) bool {
		own := x.Exprs
		if len(own) > 0 && x.Keys[0].Partition {
			own = own[1:]
		}
		return allAmong(own, keys) && allAmong(keys, own) && (x.Condition == nil || planner.Implies(conditions, x.Condition))
	}
}

func allAmong(some, all []plan.Expr) bool {
	return !slices.ContainsFunc(some, func(e plan.Expr) bool {
		return !slices.ContainsFunc(all, func(other plan.Expr) bool { return plan.Equal(e, other) })
	})
}

// orElseInsert binds the second half of UPDATE ... ELSE INSERT, given the first.
func (b *Binder) orElseInsert(update *plan.Modify, st *ast.Update, parent *scope) *plan.Modify {
	t, insert := update.Target.Table, st.Else
	switch list := plainValues(insert.Source); {
	case parent != nil || st.With != nil || st.From != nil || insert.With != nil || insert.OnConflict != nil:
		panic(unsupported(insert, "ELSE INSERT together with WITH, FROM or ON CONFLICT"))
	case b.relation(insert.Table, nil).ID != t.ID:
		panic(errorAt(insert.Table, sqlerr.InvalidColumnReference, "both halves of an upsert must name table %q", t.Name))
	case list == nil || len(list.Rows) != 1:
		panic(errorAt(insert, sqlerr.SyntaxError, "the INSERT of an upsert must have one row of VALUES"))
	}
	c := b.insert(b.writable(plan.Insert, st.Table), insert, nil)
	m := b.modify(c, st.Returning, nil)

	// The condition is bound again, over the row to be inserted.
	var fixed []int
	var equalities []plan.Expr
	if st.Where != nil {
		s := &scope{names: aliased(st.Table.Last(), st.Table.Alias, tableFields(t, m.Target.Row)), clause: "an upsert", noSubqueries: true}
		for _, condition := range plan.Conjuncts(b.condition(st.Where, s, "WHERE")) {
			if place := fixedPlace(condition, m.Target.Row); place >= 0 {
				fixed, equalities = append(fixed, place), append(equalities, condition)
			}
		}
	}
	at, needed := upsertIndex(m.Target, fixed, st)
	var agree []plan.Expr
	for _, place := range needed {
		if slices.Contains(update.Assigned, place) {
			panic(errorAt(st, sqlerr.InvalidColumnReference, "an upsert cannot assign column %q, by which it finds its row", t.Columns[place].Name))
		}
		agree = append(agree, equalities[slices.Index(fixed, place)])
	}
	m.Upsert = &plan.Upsert{Index: at, Places: needed, Agrees: logic(plan.And, agree...)}
	return m
}

// fixedPlace returns the place of the column that a condition holds equal to one value, or -1.
func fixedPlace(condition plan.Expr, row []*plan.Column) int {
	call, ok := condition.(*plan.Call)
	if !ok || call.Func.Name != "=" || plan.Contains(condition, plan.IsVolatile) {
		return -1
	}
	for i, side := range call.Args {
		if cast, ok := side.(*plan.Call); ok && cast.Func.Name == function.CastName {
			side = cast.Args[0]
		}
		if column, ok := side.(*plan.Column); ok && len(plan.PlacesRead(row, call.Args[1-i])) == 0 {
			return slices.Index(row, column)
		}
	}
	return -1
}

// upsertIndex returns the primary index, or else a unique key, whose columns are all fixed, and their places.
// The primary index of a column table has no tree, so its place is -1.
func upsertIndex(target plan.Target, fixed []int, at ast.Node) (int, []int) {
	t := target.Table
	areFixed := func(places []int) bool {
		return !slices.ContainsFunc(places, func(place int) bool { return !slices.Contains(fixed, place) })
	}
	if target.Paths != nil {
		for i, x := range target.Paths.Indexes {
			if needed := plan.PlacesRead(target.Row, x.Exprs...); (x.Index == t.Primary || x.IsKey()) && len(x.Columns()) > 0 && areFixed(needed) {
				return i, needed
			}
		}
	}
	primary := t.ImpliedPrimaryIndex()
	if t.Distribution.PrimaryIndex {
		primary = t.Distribution.Columns
	}
	switch needed := t.PlacesOf(primary); {
	case !t.InOFS():
	case len(needed) > 0 && areFixed(needed):
		return -1, needed
	case len(needed) == 0 && (target.Paths == nil || !slices.ContainsFunc(target.Paths.Indexes, func(x *plan.Index) bool { return x.IsKey() && len(x.Columns()) > 0 })):
		panic(errorAt(at, sqlerr.FeatureNotSupported, "an upsert on column table %q, which has no unique key, is not supported", t.Name).
			hint("Add a unique key, or use MERGE."))
	}
	panic(errorAt(at, sqlerr.InvalidColumnReference, "the WHERE of an upsert must fix the whole primary index of table %q", target.Table.Name).
		hint("Hold each column of the primary index and of the partitioning, or of a unique key, equal to a value."))
}
