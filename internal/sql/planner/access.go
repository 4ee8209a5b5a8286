package planner

import (
	"math"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
)

// outlook is the share of a table that a range of unknown width is taken to hold.
type outlook struct{ closed, open float64 }

var (
	// hopeful suits the row executor, whose budget soon ends a wrong guess.
	hopeful = outlook{closed: 0.005, open: 0.02}
	// wary suits the feeding of a worker, which cannot turn back.
	wary = outlook{closed: 0.1, open: rangeShare}
)

// candidate is one way to read a table.
type candidate struct {
	access      *plan.Access
	residual    []plan.Expr // The conditions that are still to be tested.
	rows, seeks float64
	loose       bool // What it reads grows with the table.
}

// narrowed reports whether c leaves out any row of the table.
func (c *candidate) narrowed() bool {
	a := c.access
	return a.Keyed() || a.Index.Condition != nil || len(a.Matches) > 0 && a.Matches[0].Value != nil
}

func (c *candidate) cost() float64 {
	if c.access.Fetch {
		return (c.seeks+c.rows)*seekCost + c.rows
	}
	return c.seeks*seekCost + c.rows
}

// chooser finds the ways to read the rows of a scan that meet some conditions.
type chooser struct {
	scan         *plan.Scan
	conditions   []plan.Expr
	restrictions []restriction
	outlook      outlook
	// needs reports whether a column is read by anything but the conditions that an access settles.
	needs func(c *plan.Column, settled []plan.Expr) bool
}

func newChooser(scan *plan.Scan, conditions []plan.Expr, o outlook) *chooser {
	return &chooser{
		scan: scan, conditions: conditions, restrictions: restrictor{scan.Columns}.all(conditions), outlook: o,
		needs: func(*plan.Column, []plan.Expr) bool { return true },
	}
}

// candidates returns one for each index that holds all the rows and can give all the columns.
func (ch *chooser) candidates() (all []*candidate) {
	for _, index := range ch.scan.Paths.Indexes {
		if index.Condition != nil && !Implies(ch.conditions, index.Condition) {
			continue
		}
		if c := ch.through(index); !c.access.Fetch || ch.scan.Table.InBFS() {
			all = append(all, c)
		}
	}
	return all
}

func (ch *chooser) through(index *plan.Index) *candidate {
	a := &plan.Access{Index: index}
	c := &candidate{access: a, rows: plannedRows(ch.scan), seeks: 1, loose: true}
	settled := plan.Conjuncts(index.Condition)
	if index.Condition != nil {
		c.rows *= ch.outlook.open
	}
	lists := 0
	for i, key := range index.Keys {
		if key.Partition {
			ch.eliminate(c)
			lists++
			continue
		}
		subject := withoutHarmlessCasts(index.Exprs[i])
		m, whole := ch.match(subject, key.Type)
		if m == nil {
			ch.bound(c, subject, key)
			break
		}
		a.Matches = append(a.Matches, *m)
		if m.Any {
			lists++
		}
		// The executor may leave a second list, and all after it, to the filters.
		if whole != nil && lists < 2 {
			settled = append(settled, whole)
		}
		c.seeks *= countOf(*m)
		c.rows, c.loose = min(c.rows, ch.perValue(c.rows, key)*countOf(*m)), false
	}
	if a.Unique() {
		c.rows = min(c.seeks, plannedRows(ch.scan))
	} else {
		// However few it expects, more keys are better than fewer, and worse than a unique one.
		c.rows = max(c.rows, 1) + 1/float64(len(a.Matches)+1)
	}
	a.Rows = max(min(int64(c.rows), storedRows(ch.scan)), 1)
	settled, c.residual = split(ch.conditions, func(e plan.Expr) bool {
		return slices.ContainsFunc(settled, func(s plan.Expr) bool { return plan.Equal(e, s) })
	})
	a.Fetch = lacksColumn(ch.scan, index, func(column *plan.Column) bool { return ch.needs(column, settled) })
	return c
}

func lacksColumn(scan *plan.Scan, index *plan.Index, needed func(*plan.Column) bool) bool {
	if index.Index == scan.Table.Primary {
		return false
	}
	for i, c := range scan.Columns {
		if !index.Holds(scan.Fields[i]) && !inRowID(scan.Table, scan.Fields[i]) && needed(c) {
			return true
		}
	}
	return false
}

// inRowID reports whether a field can be read from a row's id, which every entry has.
func inRowID(t *schema.Relation, field schema.FieldID) bool {
	return t.InBFS() && slices.ContainsFunc(t.Primary.Keys, func(k schema.IndexKey) bool {
		return k.Expression == nil && !k.Partition && k.Column == field && keys.Readable(k.Type)
	})
}

// eliminate matches the partition key with the partitions that can hold a wanted row.
func (ch *chooser) eliminate(c *candidate) {
	partitions := ch.scan.Paths.Partitions
	own, _ := split(ch.conditions, func(e plan.Expr) bool { return !plan.Contains(e, plan.IsSubquery) && !ch.readsOutside(e) })
	all := float64(max(partitions.Count(), 1))
	m, surviving := plan.Match{Value: partitions.Surviving(own)}, all
	if m.Value != nil {
		m.Any, surviving = true, math.Ceil(all*ch.outlook.closed)
		if _, known := m.Value.(*plan.Const); known {
			surviving = countOf(m)
		}
	}
	c.access.Matches = append(c.access.Matches, m)
	c.rows *= surviving / all
	c.seeks *= min(surviving, plannedRows(ch.scan)) // Skipping visits only the partitions that have rows.
}

func (ch *chooser) readsOutside(e plan.Expr) bool {
	own := slices.Clone(ch.scan.Columns)
	return plan.Contains(e, func(part plan.Expr) bool {
		if form, ok := part.(*plan.Form); ok && form.Var != nil {
			own = append(own, form.Var)
		}
		column, ok := part.(*plan.Column)
		return ok && !slices.Contains(own, column)
	})
}

// match returns the fewest values that subject can have, and the condition that says just that, if one does.
func (ch *chooser) match(subject plan.Expr, t types.Type) (best *plan.Match, whole plan.Expr) {
	if !t.Array && rejectsAll(ch.conditions) {
		return &plan.Match{Value: &plan.Const{Of: t.ArrayOf(), Value: types.NewArray(nil)}, Any: true}, nil
	}
	for _, r := range ch.restrictions {
		if !r.matches() || !plan.Equal(r.subject, subject) {
			continue
		}
		if m := r.asMatch(t); m != nil && (best == nil || countOf(*m) < countOf(*best)) {
			best, whole = m, r.whole
		}
	}
	return best, whole
}

func countOf(m plan.Match) float64 {
	if !m.Any {
		return 1
	}
	return lengthOf(m.Value)
}

// perValue estimates how many of some rows share one value of a key.
func (ch *chooser) perValue(rows float64, key schema.IndexKey) float64 {
	if distinct := distinctValues(ch.scan, key.Column); distinct > 0 {
		return rows / distinct
	}
	return min(rows/fewRows, fewRows)
}

// bound narrows c by the range of the key that follows its matches.
func (ch *chooser) bound(c *candidate, subject plan.Expr, key schema.IndexKey) {
	a := c.access
	for _, r := range ch.restrictions {
		if hasKeyOrder(key.Type) && plan.Equal(r.subject, subject) {
			a.Low, a.High = tighter("greatest", a.Low, r.low, key.Type), tighter("least", a.High, r.high, key.Type)
		}
	}
	switch {
	case a.Low != nil && a.High != nil:
		c.loose = false
		ends, constant := plan.Constants([]plan.Expr{a.Low.Value, a.High.Value})
		if !constant || !key.Type.IsInteger() || !a.Low.Value.Type().IsInteger() || !a.High.Value.Type().IsInteger() {
			c.rows *= ch.outlook.closed
			return
		}
		each := ch.perValue(c.rows, key)
		if a.Index.Unique && len(a.Matches) == len(a.Index.Keys)-1 {
			each = c.seeks
		}
		c.rows = min(c.rows, each*(float64(ends[1].Int())-float64(ends[0].Int())+1))
	case a.Low != nil || a.High != nil:
		c.rows *= ch.outlook.open
	}
}

// hasKeyOrder reports whether plans rely on the order of keys of a type, and not only on their equality.
func hasKeyOrder(t types.Type) bool { return !t.Array && t.Kind != types.JSONB }

// tighter combines two bounds on the same side of a key, either of which may be nil.
func tighter(extreme string, a, b *plan.Bound, key types.Type) *plan.Bound {
	switch {
	case b == nil || !seekable(key, b.Value.Type()):
		return a
	case a == nil:
		return b
	case a.Value.Type() != b.Value.Type():
		return a
	}
	return &plan.Bound{Value: plan.Apply(extreme, a.Value, b.Value), Inclusive: a.Inclusive || b.Inclusive}
}

// arrange sets the direction in which c gives its rows in an order, and reports whether there is one.
func (ch *chooser) arrange(c *candidate, order []plan.SortKey) bool {
	a := c.access
	if a.Unique() && !slices.ContainsFunc(a.Matches, func(m plan.Match) bool { return m.Any || m.Value == nil }) {
		return true
	}
	keys, exprs := a.Index.Keys, a.Index.Exprs
	if primary := ch.scan.Paths.Indexes[0]; ch.scan.Table.InBFS() && a.Index != primary && !a.Index.Unique {
		// Entries with equal keys lie in the order of their rows' ids.
		keys, exprs = slices.Concat(keys, primary.Keys), slices.Concat(exprs, primary.Exprs)
	}
	order = ch.varying(order)
	for i, key := range keys {
		subject := withoutHarmlessCasts(exprs[i])
		switch {
		case len(order) == 0:
			return true
		case ch.fixed(subject), key.Partition && i == 0 && isOneValue(a.Matches[0]):
			continue
		case !hasKeyOrder(key.Type) || !plan.Equal(withoutHarmlessCasts(order[0].Expr), subject):
			return false
		case !a.Ordered:
			a.Reverse, a.Ordered = key.Descending != order[0].Descending, true
		}
		if (key.Descending != a.Reverse) != order[0].Descending || (key.NullsFirst != a.Reverse) != order[0].NullsFirst && ch.nullable(subject) {
			return false
		}
		order = order[1:]
	}
	// Nothing is left to decide between rows whose keys are all different.
	return len(order) == 0 || a.Index.Unique && !slices.ContainsFunc(exprs, ch.nullable)
}

func isOneValue(m plan.Match) bool {
	_, known := m.Value.(*plan.Const)
	return known && countOf(m) <= 1
}

// varying returns the keys of an order in which the wanted rows can differ.
func (ch *chooser) varying(order []plan.SortKey) []plan.SortKey {
	keys, _ := split(order, func(key plan.SortKey) bool { return !ch.fixed(withoutHarmlessCasts(key.Expr)) })
	return keys
}

// fixed reports whether all the wanted rows have one value of subject.
func (ch *chooser) fixed(subject plan.Expr) bool {
	return slices.ContainsFunc(ch.restrictions, func(r restriction) bool { return len(r.values) == 1 && plan.Equal(r.subject, subject) })
}

// nullable reports whether subject can be NULL in a wanted row.
func (ch *chooser) nullable(subject plan.Expr) bool {
	if column, ok := subject.(*plan.Column); ok {
		if at := slices.Index(ch.scan.Paths.Row, column); at >= 0 && ch.scan.Table.Columns[at].NotNull {
			return false
		}
	}
	return !Implies(ch.conditions, plan.Logic(plan.Not, plan.Logic(plan.IsNull, subject))) &&
		!slices.ContainsFunc(ch.restrictions, func(r restriction) bool { return !r.null && plan.Equal(r.subject, subject) })
}
