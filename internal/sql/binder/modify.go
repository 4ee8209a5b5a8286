package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// change is a data-changing statement before its RETURNING clause is bound.
type change struct {
	action plan.Action
	table  *schema.Relation
	ref    *ast.TableRef
	views  []*layer // Those through which ref reaches the table, innermost first.
	sentry *sentry  // Nil if a definition is behind the change.
	input  plan.Node
	row    []plan.Expr // The new row, or the old one if it is deleted.
	old    []plan.Expr // The row before the change; nil for INSERT.
	keys   []plan.Expr // The row id and the row's action, where the statement has them.
	others names       // The other tables, which RETURNING can read.

	supplied []int             // See [plan.Modify].
	assigned []int             // The places of the columns that SET names.
	drops    bool              // See [plan.Modify.DropsDuplicates].
	repeats  bool              // A join can find a row twice.
	returned schema.Privileges // Select, if RETURNING reads the table.
}

// Modify binds INSERT, UPDATE, DELETE or MERGE.
func (b *Binder) Modify(statement ast.Statement) (_ *plan.Modify, err error) {
	defer catch(&err)
	b.parts = nil
	m := b.change(statement, nil)
	b.complete(m.Source)
	return m, nil
}

// change binds a data-changing statement, which is in WITH if it has a parent.
func (b *Binder) change(statement ast.Statement, parent *scope) *plan.Modify {
	bind := func(with *ast.With, ref *ast.TableRef, body func(*scope) *plan.Modify) *plan.Modify {
		if parent == nil {
			b.outermost = with
		}
		done := b.qualify(ref.Temporal)
		s, wrap := b.with(with, parent)
		m := body(s)
		done()
		if m.Overwrites() {
			b.claimRows(m.Target.Table, ref)
		}
		for _, p := range b.parts {
			if p.Change != nil {
				p.Change.Followed, m.Follows = true, true
			}
		}
		m.Source.Input = wrap(m.Source.Input)
		return m
	}
	switch st := statement.(type) {
	case *ast.Insert:
		return bind(st.With, st.Table, func(s *scope) *plan.Modify {
			c := b.insert(b.writable(plan.Insert, st.Table), st, s)
			switch {
			case st.OnConflict == nil:
				return b.modify(c, st.Returning, s)
			case c.table.Foreign != nil:
				panic(unsupported(st.OnConflict, "ON CONFLICT on a foreign table"))
			case c.table.IsTemporal():
				panic(unsupported(st.OnConflict, "ON CONFLICT on a temporal table").hint("Use MERGE."))
			}
			c.refuseViews("ON CONFLICT", st.OnConflict)
			return b.onConflict(c, st, s)
		})
	case *ast.Update:
		return bind(st.With, st.Table, func(s *scope) *plan.Modify {
			c, within := b.matching(b.writable(plan.Update, st.Table), st.From, st.Where, st.Set, s)
			c.row = b.assignments(&c, c.row, st.Set, within.in("UPDATE", 0))
			m := b.modify(c, st.Returning, s)
			if m.MatchesOnce = b.Dialect.Teradata(); st.Else != nil {
				c.refuseViews("ELSE INSERT", st.Else)
				m.Else = b.orElseInsert(m, st, parent)
			}
			return m
		})
	case *ast.Delete:
		return bind(st.With, st.Table, func(s *scope) *plan.Modify {
			c, _ := b.matching(b.writable(plan.Delete, st.Table), st.Using, st.Where, nil, s)
			return b.modify(c, st.Returning, s)
		})
	default:
		merge := st.(*ast.Merge)
		return bind(merge.With, merge.Table, func(s *scope) *plan.Modify { return b.modify(b.merge(merge, s), merge.Returning, s) })
	}
}

// Fill binds the insertion of a query's rows into a table that the caller holds.
func (b *Binder) Fill(t *schema.Relation, q *ast.Query) (_ *plan.Modify, err error) {
	defer catch(&err)
	b.outermost, b.parts, b.copying = q.With, nil, true
	m := b.modify(b.insert(ownChange(plan.Insert, t), &ast.Insert{Table: refTo(t), Source: q, Overriding: "system value"}, nil), nil, nil)
	b.complete(m.Source)
	return m, nil
}

// Assign binds the update of one column in every row of a table that the caller holds.
func (b *Binder) Assign(t *schema.Relation, column string, value ast.Expr) (_ *plan.Modify, err error) {
	defer catch(&err)
	set := []ast.Assignment{{Columns: []ast.Ident{{Name: column}}, Value: value}}
	c, s := b.matching(ownChange(plan.Update, t), nil, nil, nil, nil)
	c.row = b.assignments(&c, c.row, set, s.in("UPDATE", 0))
	return b.modify(c, nil, nil), nil
}

// Load binds COPY FROM.
func (b *Binder) Load(ref *ast.TableRef, columns []ast.Ident) (_ *plan.Load, err error) {
	defer catch(&err)
	c := b.writable(plan.Insert, ref)
	c.refuseViews("COPY FROM", ref)
	if c.table.Foreign != nil {
		panic(unsupported(ref, "COPY FROM into a foreign table").hint("Use INSERT."))
	}
	t := c.table
	supplied, defaults := b.timedLoad(c, b.copiedPlaces(t, columns), columns != nil)
	if c.need(supplied, schema.Insert, ref); c.sentry.filtered {
		panic(unsupported(ref, "COPY FROM into a table whose policies apply").hint("Use INSERT."))
	}
	load := &plan.Load{Target: b.linkedTarget(t, effect{inserts: true}), Supplied: supplied, Defaults: defaults}
	for i, c := range t.Columns {
		if !slices.Contains(load.Supplied, i) && defaults[i] == nil {
			load.Defaults[i] = b.defaultOf(c)
		}
	}
	if slices.ContainsFunc(t.Columns, isGenerated) {
		load.Generated = b.generated(t, load.Target.Row, nil)
	}
	b.loadEmptyAsNull(load)
	// COPY cannot run again once it has asked for its input, so it holds now every definition that it will need.
	for _, r := range load.Target.Parents {
		check(b.Catalog.Writable(r.ParentTable), ref)
	}
	for _, u := range load.Target.Upkeep {
		for _, scan := range u.Index.Tables {
			check(b.Catalog.Writable(scan.Table), ref)
		}
		check(b.Catalog.Writable(u.Index.Relation), ref)
	}
	return load, nil
}

func refTo(t *schema.Relation) *ast.TableRef {
	return &ast.TableRef{Name: ast.Name{Parts: []string{t.Name}}}
}

// ownChange starts a change that a definition makes to its own table. No privilege or policy limits it.
func ownChange(action plan.Action, t *schema.Relation) change {
	return change{action: action, table: t, ref: refTo(t)}
}

// neededFor holds the privileges of which each action needs one on some column, before its clauses say which.
var neededFor = [...]schema.Privileges{
	plan.Insert: schema.Insert, plan.Update: schema.Update, plan.Delete: schema.Delete,
	plan.Merge: schema.Insert | schema.Update | schema.Delete | schema.Select,
}

// writable starts a statement's change to the table that it names.
func (b *Binder) writable(action plan.Action, ref *ast.TableRef) change {
	t := b.relation(ref, b.recordedSource(ref))
	switch {
	case t.System:
		panic(errorAt(ref, sqlerr.InsufficientPrivilege, "%q is part of the system, and cannot be changed", t.Name))
	case t.Materialized != nil:
		panic(errorAt(ref, sqlerr.WrongObjectType, "materialized view %q cannot be changed", t.Name).hint("REFRESH it."))
	case t.View != nil:
		return b.throughView(action, t, ref)
	case t.Foreign != nil:
		return b.writableForeign(action, t, ref)
	case !t.IsTable():
		panic(errorAt(ref, sqlerr.WrongObjectType, "%q is not a table", t.Name))
	case ref.AsOf != nil:
		panic(errorAt(ref.AsOf, sqlerr.WrongObjectType, "the past cannot be changed").hint("RESTORE TABLE brings it back."))
	}
	c := change{action: action, table: t, ref: ref, sentry: b.newSentry(t, ref)}
	if c.sentry.needOnSomeColumn(neededFor[action], ref); !b.Describing {
		check(b.Catalog.Writable(t), ref)
	}
	return c
}

func (b *Binder) modify(c change, returning []ast.SelectItem, parent *scope) *plan.Modify {
	b.generate(&c)
	merges := c.action == plan.Merge || c.action == plan.Update && c.table.IsTemporal()
	m := &plan.Modify{
		Action: c.action, Assigned: c.assigned, Supplied: c.supplied, Repeats: c.repeats, DropsDuplicates: c.drops,
		Target: b.linkedTarget(c.table, effect{inserts: c.action == plan.Insert || merges, deletes: c.action == plan.Delete || merges, assigned: c.assigned}),
	}
	portion := b.timedChange(&c, m)
	row := b.project(c.input, slices.Concat(c.row, c.keys))
	outputs := asExprs(row.Columns)
	if c.action == plan.Delete {
		outputs = outputs[len(c.row):]
	}
	if m.Portioned || m.Versioned {
		m.Old, outputs = b.places(c.table, nil), slices.Concat(outputs, c.old, portion)
	} else if c.action != plan.Insert {
		for _, place := range watchedPlaces(m.Target, c.action == plan.Delete) {
			if c.action == plan.Delete || slices.Contains(c.assigned, place) {
				m.Old, outputs = append(m.Old, place), append(outputs, c.old[place])
			}
		}
	}
	if returning != nil && len(c.views) == 0 {
		markOrigins(tableFields(c.table, row.Columns), c.table, c.table.Columns)
	}
	returned := b.returning(&c, returning, row.Columns, parent)
	b.checkOptions(&c, asExprs(row.Columns), outputs)
	b.police(c, asExprs(row.Columns[:len(c.row)]), outputs) // Its test wraps theirs, and so comes first.
	resultNames := append(make([]string, len(outputs)), fieldNames(returned)...)
	for _, f := range returned {
		outputs = append(outputs, f.expr)
	}
	m.Returning, m.Source = len(returned), b.finish(relation{row.Input, resultNames, outputs})
	return m
}

// returning binds RETURNING, and notes in c whether it reads the table.
func (b *Binder) returning(c *change, items []ast.SelectItem, columns []*plan.Column, parent *scope) []field {
	if items == nil {
		return nil
	}
	earlier := c.sentry.read
	c.sentry.read = false
	returned := b.selectItems(items, b.returningScope(*c, columns, parent))
	c.returned, c.sentry.read = c.sentry.reading(), c.sentry.read || earlier
	return returned
}

// returningScope is where RETURNING stands. The columns hold c's row and then its keys.
func (b *Binder) returningScope(c change, columns []*plan.Column, parent *scope) *scope {
	target, others := aliased(c.ref.Last(), c.ref.Alias, b.asSeen(&c, c.targetFields(columns))), c.others.sealed()
	s := &scope{names: target.beside(others, c.ref), parent: parent, clause: "RETURNING"}
	deleted := boolean(c.action == plan.Delete)
	if c.action == plan.Merge {
		is := func(a plan.Action) plan.Expr { return b.apply("=", c.ref, columns[len(columns)-1], integer(int64(a))) }
		s.names, deleted = others.beside(target, c.ref), is(plan.Delete)
		s.mergeAction = choose([]plan.Expr{is(plan.Insert), deleted}, []plan.Expr{text("INSERT"), text("DELETE")}, text("UPDATE"))
	}
	before, after := c.targetFields(columns), c.targetFields(columns)
	for i, f := range after {
		null := &plan.Const{Of: f.expr.Type()}
		before[i].expr, after[i].expr = null, choose([]plan.Expr{deleted}, []plan.Expr{null}, f.expr)
		if c.old != nil && f.denied == nil {
			before[i].expr = c.old[i]
		}
	}
	// These come last, so that a table of either name hides them.
	s.tables = append(s.tables, table{name: "old", fields: b.asSeen(&c, before)}, table{name: "new", fields: b.asSeen(&c, after)})
	return s
}

// places returns where the named columns are in t, or all places if none is named.
func (b *Binder) places(t *schema.Relation, columns []ast.Ident) []int {
	var result []int
	for _, name := range columns {
		at := b.placeOf(t, name)
		if slices.Contains(result, at) {
			panic(errorAt(name, sqlerr.DuplicateColumn, "column %q is named more than once", name.Name))
		}
		result = append(result, at)
	}
	if len(columns) == 0 {
		for i := range t.Columns {
			result = append(result, i)
		}
	}
	return result
}

func (b *Binder) placeOf(t *schema.Relation, name ast.Ident) int {
	at := b.columnPlace(t, name.Name)
	if at < 0 {
		var known []string
		for _, c := range t.Columns {
			if b.rights().SeesColumn(t, c.ID) {
				known = append(known, c.Name)
			}
		}
		panic(suggest(errorAt(name, sqlerr.UndefinedColumn, "table %q has no column named %q", t.Name, name.Name), name.Name, known))
	}
	return at
}

// insertedPlaces returns the places that an INSERT's n values go to.
func (b *Binder) insertedPlaces(t *schema.Relation, columns []ast.Ident, n int, at ast.Node) []int {
	result := b.timedPlaces(t, b.places(t, columns), len(columns) > 0, n, at)
	if n > len(result) || n < len(columns) {
		panic(errorAt(at, sqlerr.SyntaxError, "INSERT has %d values for %d columns", n, len(result)))
	}
	return result[:n]
}

// withDefaults returns a whole row, given the values at some places.
func (b *Binder) withDefaults(t *schema.Relation, given []int, values []plan.Expr) []plan.Expr {
	row := make([]plan.Expr, len(t.Columns))
	for i, at := range given {
		row[at] = values[i]
	}
	b.timedDefaults(t, row)
	for i, c := range t.Columns {
		if row[i] == nil {
			row[i] = b.defaultOf(c)
		}
	}
	return row
}

func (b *Binder) columnValues(t *schema.Relation, given []int, written []ast.Expr, overriding string, s *scope) []plan.Expr {
	values := make([]plan.Expr, len(written))
	for i, e := range written {
		c := t.Columns[given[i]]
		if values[i] = b.columnValue(e, c, s); !isDefault(e) {
			values[i] = b.overridden(values[i], c, overriding, e)
		}
	}
	return values
}

func isDefault(e ast.Expr) bool {
	_, is := e.(*ast.Default)
	return is
}

// overridden returns what a column gets when an insert gives it a value.
func (b *Binder) overridden(value plan.Expr, c schema.Column, overriding string, at ast.Node) plan.Expr {
	switch {
	case isGenerated(c):
		panic(errorAt(at, sqlerr.GeneratedAlways, "column %q is generated, so INSERT cannot give it a value", c.Name).hint("Leave it out."))
	case c.Identity != "" && overriding == "user value", c.Identity == "always" && overriding == "" && b.Dialect.Teradata():
		return b.defaultOf(c)
	case c.Identity == "by default" && overriding == "" && (b.Dialect.Teradata() || b.Dialect == dialect.Oracle):
		return &plan.Form{Op: plan.Coalesce, Args: []plan.Expr{value, b.defaultOf(c)}, Of: c.Type}
	case c.Identity == "always" && overriding == "":
		panic(errorAt(at, sqlerr.GeneratedAlways, "column %q is GENERATED ALWAYS, so INSERT cannot give it a value", c.Name).
			hint("Leave it out, or write OVERRIDING SYSTEM VALUE."))
	}
	return b.autoIncremented(value, c, at)
}

func (b *Binder) insert(c change, st *ast.Insert, parent *scope) change {
	t := c.table
	c.input, c.drops = plan.OneRow(), b.dropsDuplicates(st)
	var given []int
	var values []plan.Expr
	if list := plainValues(st.Source); list != nil {
		// Each value goes straight to its column's type, and may be DEFAULT.
		checkRowLengths(list)
		given = c.inTable(b.insertedPlaces(c.named(), st.Columns, len(list.Rows[0]), list), schema.Insert, st.Table)
		c.need(given, schema.Insert, st.Table) // Before any error in a value can name its column.
		node, s := &plan.Values{}, &scope{parent: parent, clause: "VALUES"}
		for _, at := range given {
			node.Columns = append(node.Columns, b.newColumn(t.Columns[at].Name, t.Columns[at].Type))
		}
		for _, row := range list.Rows {
			node.Rows = append(node.Rows, b.columnValues(t, given, row, st.Overriding, s))
		}
		c.input, values = node, asExprs(node.Columns)
	} else if st.Source != nil {
		source, columns := b.timedSource(t, b.query(st.Source, parent), st.Columns, st.Source)
		given = c.inTable(b.insertedPlaces(c.named(), columns, len(source.outputs), st.Source), schema.Insert, st.Table)
		c.need(given, schema.Insert, st.Table)
		for i, e := range source.outputs {
			column := t.Columns[given[i]]
			values = append(values, b.overridden(b.stored(e, column, st.Source), column, st.Overriding, st.Source))
		}
		c.input = source.node
	}
	if t.Foreign != nil && t.Foreign.Kind == serverKind {
		c.supplied = remotePlaces(st, given)
	}
	c.row = b.withDefaults(t, given, values)
	return c
}

func plainValues(q *ast.Query) *ast.Values {
	if q == nil || q.With != nil || q.OrderBy != nil || q.Limit != nil || q.Offset != nil {
		return nil
	}
	list, _ := q.Body.(*ast.Values)
	return list
}

// scanTarget reads the table that a statement changes, with its row ids.
func (b *Binder) scanTarget(c *change) names {
	scan := b.scan(c.table)
	c.input, c.row, c.old = scan, asExprs(scan.Columns), asExprs(scan.Columns)
	c.keys = []plan.Expr{b.rowID(scan)}
	if c.sentry != nil {
		c.input = b.guard(c.sentry, scan)
	}
	visible := aliased(c.ref.Last(), c.ref.Alias, b.timedTarget(c, b.asSeen(c, c.targetFields(scan.Columns))))
	visible = b.housed(visible, c.ref, c.named().ID)
	if c.sentry != nil {
		if b.narrowToViews(c); c.views != nil || !c.sentry.rights.Has(c.table.Guard, schema.Select) {
			return visible
		}
	}
	return visible.partitioned(scan)
}

// matching finds the rows that UPDATE or DELETE is for.
func (b *Binder) matching(c change, from []ast.TableExpr, where ast.Expr, set []ast.Assignment, parent *scope) (change, *scope) {
	visible := b.scanTarget(&c)
	if joined := ast.JoinedIn(from); joined != nil {
		visible = b.joinTarget(&c, visible, joined, parent)
	} else if c.repeats = from != nil; c.repeats {
		var others plan.Node
		others, c.others = b.from(from, nil, names{}, parent)
		c.input, visible = &plan.Join{Left: c.input, Right: others}, visible.beside(c.others, from[0])
	}
	s := &scope{names: b.joinImplied(&c, visible, parent, where, set), parent: parent}
	c.input = b.where(c.input, where, s)
	return c, s
}

// assignments returns the row that SET makes of old, and notes in c which columns it names.
func (b *Binder) assignments(c *change, old []plan.Expr, set []ast.Assignment, s *scope) []plan.Expr {
	t, row := c.table, slices.Clone(old)
	assigned, replaced := make([]bool, len(row)), make([]bool, len(row))
	for _, a := range set {
		var selected []plan.Expr
		if q, ok := a.Value.(*ast.Subquery); ok && a.Subscripts == nil {
			if selected = b.subqueryRow(q, s); len(selected) != len(a.Columns) {
				panic(errorAt(q, sqlerr.SyntaxError, "SET has %d values for %d columns", len(selected), len(a.Columns)))
			}
		}
		for i, name := range a.Columns {
			at := c.inTable([]int{b.placeOf(c.named(), name)}, schema.Update, name)[0]
			if replaced[at] || assigned[at] && a.Subscripts == nil {
				panic(errorAt(name, sqlerr.SyntaxError, "column %q is assigned more than once", name.Name))
			}
			c.need([]int{at}, schema.Update, name)
			assigned[at], replaced[at] = true, a.Subscripts == nil
			if !slices.Contains(c.assigned, at) {
				c.assigned = append(c.assigned, at)
			}
			value := a.Value
			if len(a.Columns) > 1 && selected == nil { // The parser has checked that it is a row of that length.
				value = a.Value.(*ast.Row).Fields[i]
			}
			switch {
			case (t.Columns[at].Identity == "always" || isGenerated(t.Columns[at])) && !isDefault(value) && c.sentry != nil:
				panic(errorAt(name, sqlerr.GeneratedAlways, "column %q is GENERATED ALWAYS, so it can only be set to DEFAULT", name.Name))
			case a.Subscripts != nil:
				c.inTable([]int{b.placeOf(c.named(), name)}, schema.Select, name)
				c.need([]int{at}, schema.Select, name) // Its errors tell of the old value.
				if c.sentry != nil {
					c.sentry.read = true
				}
				row[at] = b.withElement(row[at], t.Columns[at], a, s)
			case selected != nil:
				row[at] = b.afterEarlier(b.stored(selected[i], t.Columns[at], a.Value), old, row, name)
			default:
				row[at] = b.afterEarlier(b.columnValue(value, t.Columns[at], s), old, row, name)
			}
		}
	}
	b.touch(c, old, row, assigned)
	return row
}

// withElement returns old, a value of column c, with the element that a names replaced.
func (b *Binder) withElement(old plan.Expr, c schema.Column, a ast.Assignment, s *scope) plan.Expr {
	at, part := a.Columns[0], c
	switch {
	case !c.Type.Array && !c.Type.Is(types.JSONB):
		panic(errorAt(at, sqlerr.DatatypeMismatch, "a value of type %s has no subscripts", c.Type.Name()))
	case isDefault(a.Value):
		panic(unsupported(a.Value, "DEFAULT for an element"))
	case c.Type.Array && len(a.Subscripts) > 1:
		panic(unsupported(at, "an array of several dimensions"))
	}
	part.Type = c.Type.Element()
	args := []plan.Expr{old, b.columnValue(a.Value, part, s)}
	for _, written := range a.Subscripts {
		index := b.expr(written, s)
		if t := index.Type(); c.Type.Array || t.IsInteger() {
			index = b.assignable(index, intType, "a subscript", written)
		} else if !t.IsString() && !isUntyped(index) {
			panic(errorAt(written, sqlerr.DatatypeMismatch, "a subscript of jsonb must be an integer or text, not %s", t.Name()))
		}
		args = append(args, index)
	}
	return b.convert(b.apply(function.AssignElement, at, args...), c.Type, at)
}
