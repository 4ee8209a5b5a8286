package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file binds changes of temporal tables. It finds the rows, their new values and the portion of
// each that changes; package dml closes and splits the old rows.

// changeQualifier returns what holds for a dimension of the table that a statement changes.
func (b *Binder) changeQualifier(c *change, d ast.Dimension) qualifier {
	if own := c.ref.Temporal; own != nil && own[d].Form == ast.ForPortion {
		return b.qualifierFor(d, own, nil)
	}
	q := b.qualifierFor(d, nil, nil)
	switch {
	case d == ast.TransactionTime && q.Form > ast.Current && q.met != nil:
		panic(historyIsFixed(c.table, q.Pos))
	case d == ast.TransactionTime && q.Form > ast.Current: // The session's is for reading.
		return qualifier{}
	case q.Form == ast.AtInstant, q.Form == ast.Nonsequenced && q.at != nil:
		panic(errorAt(c.ref, sqlerr.WrongObjectType, "a change is CURRENT, SEQUENCED or NONSEQUENCED in valid time, and only a sequenced one has a period"))
	case q.Form == ast.Sequenced && c.action == plan.Merge:
		panic(unsupported(c.ref, "a sequenced MERGE"))
	}
	return q
}

func historyIsFixed(t *schema.Relation, at ast.Node) failure {
	return errorAt(at, sqlerr.WrongObjectType, "the history of table %q cannot be changed", t.Name)
}

// timedTarget keeps the rows that a statement's change can reach, and returns the fields by which it reads them.
func (b *Binder) timedTarget(c *change, fields []field) []field {
	if own := c.ref.Temporal; own != nil && own[ast.ValidTime].Form == ast.ForPortion {
		refuseLacking(c.table, own)
	}
	if c.table.Periods == nil || c.sentry == nil {
		return fields
	}
	c.input, fields = b.timedRows(c.input, fields, c.table, c.old, func(d ast.Dimension) qualifier { return b.changeQualifier(c, d) })
	return fields
}

// timedChange completes a change's new row with its times, and returns the portion of the old one that changes, if that is not all.
func (b *Binder) timedChange(c *change, m *plan.Modify) []plan.Expr {
	t := c.table
	valid, recorded := t.Time(schema.ValidTime), t.Time(schema.TransactionTime)
	if c.sentry == nil {
		if recorded != nil && c.action == plan.Delete {
			panic(historyIsFixed(t, nil))
		}
		return nil
	}
	if valid == nil && len(b.validTimes) > 0 {
		panic(unsupported(c.ref, "a sequenced change of a table that has no valid time"))
	}
	if c.action == plan.Insert {
		m.FromNow = valid != nil && b.qualifierFor(ast.ValidTime, nil, nil).formOver(valid) == ast.Current
		return nil
	}
	assigns := func(p *schema.Period) bool { return effect{assigned: c.assigned}.assigns(t.PlacesOf(p.Columns)) }
	if m.Versioned = recorded != nil; m.Versioned {
		if assigns(recorded) {
			panic(errGivenTransactionTime(c.ref))
		}
		if c.action != plan.Delete {
			c.row = slices.Clone(c.row)
			b.setPeriod(c.row, t, recorded, b.fromNow(recorded.Type))
		}
	}
	if valid == nil {
		return nil
	}
	q, old := b.changeQualifier(c, ast.ValidTime), b.periodValue(spanOf(t, valid, c.old))
	var portion plan.Expr
	switch q.formOver(valid) {
	case ast.Nonsequenced:
		return nil
	case ast.Current:
		m.FromNow, portion = true, b.apply("p_intersect", c.ref, old, b.fromNow(valid.Type))
	case ast.ForPortion:
		portion = b.apply("p_intersect", c.ref, old, b.applicability(q, valid.Type))
	default:
		c.input, portion = b.sharedValidTime(c.input, 0, c.ref)
	}
	if assigns(valid) {
		panic(unsupported(c.ref, "assigning the valid time in a change of only a part of it").hint("Use NONSEQUENCED VALIDTIME UPDATE."))
	}
	x := b.extend(c.input)
	m.Portioned, portion = true, x.add("portion", b.convert(portion, valid.Type, c.ref))
	if c.input = x.node(); c.action == plan.Update {
		c.row = slices.Clone(c.row)
		b.setPeriod(c.row, t, valid, portion)
	}
	return []plan.Expr{portion}
}

func errGivenTransactionTime(at ast.Node) failure {
	return errorAt(at, sqlerr.GeneratedAlways, "only the system sets transaction time").hint("Leave its columns out.")
}

// fromNow returns the period from the transaction's time to the end of time.
func (b *Binder) fromNow(t types.Type) plan.Expr {
	defer b.speak(dialect.Postgres)()
	return b.convert(b.apply("period_until_changed", nil, b.presentIn(t)), t, nil)
}

// partsOf returns the values that the columns of p have for a period.
func (b *Binder) partsOf(p *schema.Period, value plan.Expr) []plan.Expr {
	defer b.speak(dialect.Postgres)()
	if value = b.convert(value, p.Type, nil); len(p.Columns) == 1 {
		return []plan.Expr{value}
	}
	begin, end := b.periodBounds(value)
	return []plan.Expr{begin, end}
}

func (b *Binder) setPeriod(row []plan.Expr, t *schema.Relation, p *schema.Period, value plan.Expr) {
	for i, part := range b.partsOf(p, value) {
		place := t.IndexOfField(p.Columns[i])
		row[place] = b.stored(part, t.Columns[place], nil)
	}
}

func without(places []int, t *schema.Relation, p *schema.Period) []int {
	if p == nil {
		return places
	}
	return slices.DeleteFunc(slices.Clone(places), func(place int) bool { return slices.Contains(p.Columns, t.Columns[place].ID) })
}

// timedPlaces returns those of an insert's places that its n values are for. Without a list of columns they skip
// transaction time, and also a valid time that the qualifier gives, unless there are values enough for it.
func (b *Binder) timedPlaces(t *schema.Relation, places []int, named bool, n int, at ast.Node) []int {
	if t.Periods == nil || b.copying {
		return places
	}
	valid, recorded := t.Time(schema.ValidTime), t.Time(schema.TransactionTime)
	open := without(places, t, recorded)
	switch {
	case recorded != nil && recorded.Name != "" && b.Dialect.Teradata() && (named || n == len(places)):
		return places // Teradata takes values for the bounds of SYSTEM_TIME, and replaces them.
	case named && len(open) < len(places):
		panic(errGivenTransactionTime(at))
	case !named && n < len(open) && valid != nil && b.qualifierFor(ast.ValidTime, nil, nil).formOver(valid) != ast.Nonsequenced:
		return without(open, t, valid)
	}
	return open
}

// timedDefaults gives a new row its transaction time, and its valid time unless the statement does. Places with no value are nil.
func (b *Binder) timedDefaults(t *schema.Relation, row []plan.Expr) {
	if t.Periods == nil || b.copying {
		return
	}
	if recorded := t.Time(schema.TransactionTime); recorded != nil {
		b.setPeriod(row, t, recorded, b.fromNow(recorded.Type))
	}
	valid := t.Time(schema.ValidTime)
	if valid == nil {
		return
	}
	q, places := b.qualifierFor(ast.ValidTime, nil, nil), t.PlacesOf(valid.Columns)
	form, given := q.formOver(valid), slices.ContainsFunc(places, func(place int) bool { return row[place] != nil })
	switch stated := form == ast.Sequenced && q.at != nil; {
	case stated && given: // A value that a sequenced query gives is already within the period.
		if !slices.ContainsFunc(places, func(place int) bool { return row[place] != nil && plan.Contains(row[place], b.isTimeline) }) {
			panic(errorAt(q.Pos, sqlerr.SyntaxError, "INSERT cannot have both a period of applicability and a value for the valid time"))
		}
	case stated:
		b.setPeriod(row, t, valid, b.applicability(q, valid.Type))
	case !given && form != ast.Nonsequenced && (form != ast.Sequenced || t.Columns[places[0]].Default == ""):
		b.setPeriod(row, t, valid, b.fromNow(valid.Type))
	}
}

func (b *Binder) isTimeline(e plan.Expr) bool { return b.timelines[e] }

// timedSource sends the valid time of a sequenced query to that of the table, and returns the source and the columns that it is for.
func (b *Binder) timedSource(t *schema.Relation, source relation, columns []ast.Ident, at ast.Node) (relation, []ast.Ident) {
	valid := t.Time(schema.ValidTime)
	if valid == nil || !b.isSequenced(source) {
		return source, columns
	}
	named := func(places []int) (all []ast.Ident) {
		for _, place := range places {
			all = append(all, ast.Ident{Pos: ast.Pos(at.Position()), Name: t.Columns[place].Name})
		}
		return all
	}
	last := len(source.outputs) - 1
	if len(columns) == 0 {
		others := without(without(b.places(t, nil), t, valid), t, t.Time(schema.TransactionTime))
		columns = named(others[:min(last, len(others))])
	}
	source.outputs = append(source.outputs[:last:last], b.partsOf(valid, source.outputs[last])...)
	return source, slices.Concat(columns, named(t.PlacesOf(valid.Columns)))
}

// timedLoad makes COPY FROM stamp its rows. Only the owner's may name the transaction time, as that of a dump does.
func (b *Binder) timedLoad(c change, supplied []int, named bool) (_ []int, defaults []plan.Expr) {
	t := c.table
	defaults = make([]plan.Expr, len(t.Columns))
	valid, recorded := t.Time(schema.ValidTime), t.Time(schema.TransactionTime)
	if valid != nil && valid.Name == "" && !slices.Contains(supplied, t.IndexOfField(valid.Columns[0])) {
		b.setPeriod(defaults, t, valid, b.fromNow(valid.Type))
	}
	if recorded == nil {
		return supplied, defaults
	}
	open := without(supplied, t, recorded)
	if !named || len(open) == len(supplied) {
		b.setPeriod(defaults, t, recorded, b.fromNow(recorded.Type))
		return open, defaults
	}
	if !b.rights().Owns(t.Guard) {
		panic(errGivenTransactionTime(c.ref))
	}
	return supplied, defaults
}
