// Package advice proposes join indexes for the queries that a log has seen.
//
// The log's text of a query may be cut, and never has its parameters. So a query that needs a worker is summed up as it
// runs, by the shapes of the indexes that could serve its parts, and the log keeps that. A shape has none of the values
// that the query sought. A proposal is bound as CREATE JOIN INDEX would bind it, and is dropped unless the role may
// create it and it means what the shape did. The package does no I/O.
package advice

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/joinindex"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const (
	maxReadsBytes = 4 << 10 // Of one query's summary.
	maxGroupKeys  = 12
	maxColumns    = 64 // That an index takes from its tables.
)

// shape is an index without a name.
type shape struct {
	Tables   []schema.ID `json:"t"`           // Ascending.
	Joins    []term      `json:"j,omitempty"` // Equalities between fields.
	Keys     []term      `json:"k,omitempty"` // The fields whose values are given.
	Values   []term      `json:"v,omitempty"` // The rest of the select list or, if there are Measures, of GROUP BY.
	Measures []term      `json:"m,omitempty"`
	// Else has the rows that are grouped, for when their groups are not worth keeping.
	Else *shape `json:"e,omitempty"`
}

// reads is the summary of a query. It is stored as JSON, in the query log's format.
type reads struct {
	Scans  []schema.ID `json:"t"`
	Shapes []*shape    `json:"s"`
}

// ReadsOf sums up a bound query in one line, which is empty if no index could serve it. A grouping key or a
// measure may have constants. Unless shown is [AnyConstant], one with a constant that is not in that text is left out.
func ReadsOf(q *plan.Query, shown string) string {
	var r reads
	plan.EachScan(q.Input, func(scan *plan.Scan) { r.Scans = append(r.Scans, scan.Table.ID) })
	if r.Scans == nil {
		return ""
	}
	q = plan.Rewriter{}.Query(q)
	planner.Prune(q)
	if r.find(q.Input, shown); r.Shapes == nil {
		return ""
	}
	line, _ := json.Marshal(r) // It is plain data.
	if len(line) > maxReadsBytes {
		return ""
	}
	return string(line)
}

// find adds the largest parts of a plan that a join index could stand for.
func (r *reads) find(n plan.Node, shown string) {
	var found *shape
	switch n := n.(type) {
	case *plan.Aggregate:
		if found = groupsOf(n, shown); found != nil {
			found.Else = lookupOf(n.Input, shown)
		}
	case *plan.Project, *plan.Filter, *plan.Join:
		found = lookupOf(n, shown)
	}
	if found != nil {
		r.Shapes = append(r.Shapes, found)
		return
	}
	for _, s := range plan.Subqueries(n) {
		r.find(s.Input, shown)
	}
	for _, input := range plan.Inputs(n) {
		r.find(input, shown)
	}
}

// define returns nil unless a join index could have the rows of n.
func define(n plan.Node, columns []*plan.Column) *plan.JoinIndex {
	tables, read, stored := 0, 0, true
	plan.EachScan(n, func(scan *plan.Scan) {
		tables, read, stored = tables+1, read+len(scan.Columns), stored && scan.Table.IsTable() && !scan.Table.Temporary
	})
	if !stored || tables > joinindex.MaxTables || read > maxColumns {
		return nil
	}
	d, err := joinindex.Define(&plan.Query{Branch: plan.Branch{Input: n, Columns: columns}})
	if err != nil {
		return nil
	}
	return d.JoinIndex
}

// groupsOf also groups by each column that the query tests, so that the index serves any other values too.
func groupsOf(n *plan.Aggregate, shown string) *shape {
	finest := *n
	finest.Sets, finest.Groupings = nil, nil
	d := define(&finest, nil)
	if d == nil {
		return nil
	}
	d.Values = d.Values[:len(n.Keys)] // The definition adds the others by itself.
	s, tested := shapeOf(d, shown)
	s.add(tested...)
	if len(s.Keys)+len(s.Values) > maxGroupKeys || slices.ContainsFunc(slices.Concat(s.Values, s.Measures), func(t term) bool { return t.Text == "" }) {
		return nil
	}
	return s
}

// lookupOf returns nil unless the rows of n are found by the values of some columns.
func lookupOf(n plan.Node, shown string) *shape {
	if !isBlock(n) {
		return nil
	}
	d := define(n, n.Output())
	if d == nil {
		return nil
	}
	computed := d.Values
	d.Values = nil
	s, tested := shapeOf(d, shown)
	if s.Keys == nil {
		return nil
	}
	for _, e := range computed {
		s.add(newSpeller(d.Tables, shown).fieldsOf(e)...)
	}
	s.add(tested...)
	return s
}

func isBlock(n plan.Node) bool {
	switch n.(type) {
	case *plan.Scan, *plan.Project, *plan.Filter, *plan.Join:
		return !slices.ContainsFunc(plan.Inputs(n), func(input plan.Node) bool { return !isBlock(input) })
	}
	return false
}

// shapeOf also returns the fields of those conditions that are not joins.
func shapeOf(d *plan.JoinIndex, shown string) (_ *shape, tested []term) {
	s, spelling := &shape{}, newSpeller(d.Tables, shown)
	for _, scan := range d.Tables {
		s.Tables = append(s.Tables, scan.Table.ID)
	}
	slices.Sort(s.Tables)
	for _, condition := range d.Conditions {
		fields := spelling.fieldsOf(condition)
		switch compared := spelling.equated(condition); {
		case len(compared) == 2 && len(fields) == 2 && compared[0].Fields[0].Table != compared[1].Fields[0].Table:
			s.Joins = with(s.Joins, compose("%s = %s", sorted(compared)))
			continue
		case len(compared) == 1 && len(fields) == 1:
			s.Keys = with(s.Keys, compared...)
		}
		tested = append(tested, fields...)
	}
	s.Joins, s.Keys = sorted(s.Joins), sorted(s.Keys)
	for _, e := range d.Values {
		s.add(spelling.term(e))
	}
	for _, m := range d.Measures {
		s.Measures = with(s.Measures, spelling.measure(m))
	}
	return s, tested
}

// sorted orders terms by their first fields.
func sorted(terms []term) []term {
	slices.SortFunc(terms, func(a, b term) int {
		return cmp.Or(cmp.Compare(a.Fields[0].Table, b.Fields[0].Table), cmp.Compare(a.Fields[0].ID, b.Fields[0].ID), cmp.Compare(a.Mark, b.Mark))
	})
	return terms
}

func (s *shape) add(values ...term) {
	for _, t := range values {
		if !has(s.Keys, t) {
			s.Values = with(s.Values, t)
		}
	}
}

// equated returns the operands of an equality, or the first of IN, that are columns by which rows can be found.
func (s speller) equated(condition plan.Expr) (fields []term) {
	var operands []plan.Expr
	switch e := condition.(type) {
	case *plan.Form:
		if e.Op == plan.AnyElement {
			return s.equated(e.Args[1])
		}
		if e.Op == plan.In {
			operands = e.Args[:1]
		}
	case *plan.Call:
		if e.Func.Name == "=" {
			operands = e.Args
		}
	}
	for _, e := range operands {
		if c, ok := uncast(e).(*plan.Column); ok && !c.Of.Array && !c.Of.Is(types.JSONB) {
			fields = append(fields, s.fieldsOf(c)...)
		}
	}
	return fields
}

// uncast looks through the casts between integers, and between strings.
func uncast(e plan.Expr) plan.Expr {
	if call, ok := e.(*plan.Call); ok && call.Func.Name == function.CastName {
		if from := call.Args[0].Type(); from.IsInteger() && call.Result.IsInteger() || from.IsString() && call.Result.IsString() {
			return uncast(call.Args[0])
		}
	}
	return e
}

func (s *shape) isGrouped() bool { return s.Measures != nil }

// isLike reports whether two shapes are of one kind, and of one join.
func (s *shape) isLike(other *shape) bool {
	return slices.Equal(s.Tables, other.Tables) && s.isGrouped() == other.isGrouped() && len(s.Joins) == len(other.Joins) && hasAll(s.Joins, other.Joins)
}

// covers reports whether an index of this shape could serve what one of the other does.
func (s *shape) covers(other *shape) bool {
	if !s.isLike(other) || !hasAll(s.Measures, other.Measures) || !s.isGrouped() && !hasAll(other.Keys, s.Keys) {
		return false
	}
	stored := slices.Concat(s.Keys, s.Values)
	return !slices.ContainsFunc(slices.Concat(other.Keys, other.Values), func(t term) bool {
		return !has(stored, t) && slices.ContainsFunc(t.Fields, func(f field) bool { return !has(stored, fieldTerm(f)) })
	})
}
