package joinindex

import (
	"cmp"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// match is an index that holds every row of some of a block's tables that the block needs.
type match struct {
	Candidate
	block      *block
	tables     []*plan.Scan // The leaves that the index stands for.
	others     []plan.Node
	scan       *plan.Scan  // Of the index.
	conditions []plan.Expr // What remains to be tested, over scan and others.
	keyed      keyUse

	own    map[*plan.Column]*plan.Column // The query's column for each of the definition's that it reads.
	alike  classes                       // The query's columns that are identical in the index's rows.
	equal  classes                       // Those that are equal there, though their types may differ.
	values []plan.Expr                   // The definition's, made comparable.
	gone   []*plan.Column                // The block's columns that scan does not have.
}

// match returns nil if the index lacks rows, or a column of a condition, or would make a keyed read a scan.
func (r *rewriter) match(b *block, index Candidate, all outlook) *match {
	m := &match{Candidate: index, block: b, others: slices.Clone(b.leaves), own: map[*plan.Column]*plan.Column{}}
	if !m.takeTables() {
		return nil
	}
	var promised []plan.Expr
	for _, e := range index.Conditions {
		promised = append(promised, substitute(e, m.own))
	}
	given, kept := factsOf(b.conditions), factsOf(promised)
	if slices.ContainsFunc(promised, func(e plan.Expr) bool { return !given.imply(e) }) {
		return nil
	}
	m.alike, m.equal = kept.identical, kept.equal
	m.makeScan(&r.builder)
	for _, e := range b.conditions {
		if kept.imply(e) {
			continue
		}
		if e = m.translate(e); e == nil {
			return nil
		}
		m.conditions = append(m.conditions, e)
	}
	var translated outlook
	for _, e := range all.conditions {
		if e = m.translate(e); e != nil {
			translated.conditions = append(translated.conditions, e)
		}
	}
	if all.order != nil {
		translated.order = m.translate(all.order)
	}
	m.keyed = translated.keyUse([]*plan.Scan{m.scan}, m.others)
	if lost := all.keyUse(m.tables, m.others); m.keyed < lost && (lost == byValue || !m.condenses()) {
		return nil
	}
	return m
}

// condenses reports whether all of an aggregate index is likely to cost less than a range of its tables.
func (m *match) condenses() bool {
	const rowsPerGroup = 10
	return m.IsAggregate() && slices.ContainsFunc(m.tables, func(scan *plan.Scan) bool {
		return scan.Statistics != nil && scan.Statistics.Rows > m.Rows*rowsPerGroup
	})
}

func (m *match) takeTables() bool {
	for _, defined := range m.Tables {
		at := slices.IndexFunc(m.others, func(leaf plan.Node) bool {
			scan, ok := leaf.(*plan.Scan)
			// Targets and locked tables are read with their rows' ids.
			return ok && scan.Table.ID == defined.Table.ID && scan.AsOf == 0 && !slices.Contains(scan.Fields, schema.RowIDField)
		})
		if at < 0 {
			return false
		}
		scan := m.others[at].(*plan.Scan)
		m.tables, m.others = append(m.tables, scan), slices.Delete(m.others, at, at+1)
		for i, field := range defined.Fields {
			if at := slices.Index(scan.Fields, field); at >= 0 {
				m.own[defined.Columns[i]] = scan.Columns[at]
			}
		}
	}
	return true
}

// makeScan lets a stored column of a table keep its identity, by which subqueries know it.
func (m *match) makeScan(b *builder) {
	for _, scan := range m.tables {
		m.gone = append(m.gone, scan.Columns...)
	}
	m.scan = &plan.Scan{Table: m.Relation}
	for i, stored := range m.Relation.Columns {
		column := b.column(stored.Name, stored.Type)
		if i < len(m.Values) {
			m.values = append(m.values, m.comparable(m.Values[i]))
			plain, _ := substitute(m.Values[i], m.own).(*plan.Column)
			if at := slices.Index(m.gone, plain); at >= 0 {
				column, m.gone = plain, slices.Delete(m.gone, at, at+1)
			}
		}
		m.scan.Columns, m.scan.Fields = append(m.scan.Columns, column), append(m.scan.Fields, stored.ID)
	}
	for column := range m.block.computed {
		m.gone = append(m.gone, column)
	}
	primary := &plan.Index{Index: m.Relation.Primary}
	for _, key := range primary.Keys {
		primary.Exprs = append(primary.Exprs, m.scan.Columns[m.Relation.IndexOfField(key.Column)])
	}
	m.scan.Paths = &plan.Paths{Row: slices.Clone(m.scan.Columns), Indexes: []*plan.Index{primary}}
}

// comparable writes an expression of the definition or of the block so that the two can be compared.
func (m *match) comparable(e plan.Expr) plan.Expr {
	return substitute(substitute(m.block.expand(e), m.own), m.alike)
}

// translate returns an expression of the block over the index and the other leaves, or nil.
func (m *match) translate(e plan.Expr) plan.Expr {
	if e = plan.Replace(m.comparable(e), m.fromIndex); reads(e, m.gone) {
		return nil
	}
	return e
}

// fromIndex returns what stands for a comparable expression, or nil if its parts must be tried.
func (m *match) fromIndex(e plan.Expr) plan.Expr {
	if _, constant := e.(*plan.Const); constant {
		return e
	}
	if column := m.holder(e); column != nil {
		return cast(column, e.Type())
	}
	// A wider column is compared as it is, since no key is sought through a cast that narrows it.
	call, ok := e.(*plan.Call)
	if !ok || comparisons[call.Func.Name] == unkeyed || !call.Args[0].Type().IsInteger() || !call.Args[1].Type().IsInteger() {
		return nil
	}
	args := make([]plan.Expr, len(call.Args))
	for i, arg := range call.Args {
		if column := m.holder(arg); column != nil {
			args[i] = column
		} else {
			args[i] = plan.Replace(arg, m.fromIndex)
		}
	}
	return apply(call.Func.Name, args...)
}

// holder returns the index's column that has the value of e, or nil. Of several it takes the one in the primary index.
func (m *match) holder(e plan.Expr) (found *plan.Column) {
	for i, v := range m.values {
		if !plan.Equal(v, e) && !m.equal.sameInteger(v, e) {
			continue
		}
		if slices.Contains(m.Relation.Distribution.Columns, m.scan.Fields[i]) {
			return m.scan.Columns[i]
		}
		found = cmp.Or(found, m.scan.Columns[i])
	}
	return found
}

// project returns the block's rows with the given columns, or nil if the index lacks one.
func (m *match) project(columns []*plan.Column) *plan.Project {
	p := &plan.Project{Input: joined(append([]plan.Node{m.scan}, m.others...), m.conditions)}
	for _, c := range columns {
		e := m.translate(c)
		if e == nil {
			return nil
		}
		if slices.Contains(m.scan.Columns, c) {
			e = c // Its value may be stored twice, and a column has one definition.
		}
		if !slices.Contains(p.Columns, c) {
			define(p, c, e)
		}
	}
	return p
}

// classes maps columns that are equal to the one that stands for them all.
type classes map[*plan.Column]*plan.Column

func (c classes) merge(a, b *plan.Column) {
	for _, column := range []*plan.Column{a, b} {
		if c[column] == nil {
			c[column] = column
		}
	}
	from, to := c[b], c[a]
	for column, leader := range c {
		if leader == from {
			c[column] = to
		}
	}
}

// sameInteger reports whether two expressions are, but for their width, integer columns of one class.
func (c classes) sameInteger(x, y plan.Expr) bool {
	a, _ := unwidened(x).(*plan.Column)
	b, _ := unwidened(y).(*plan.Column)
	return c[a] != nil && c[a] == c[b] && a.Of.IsInteger() && b.Of.IsInteger()
}

// facts is conditions that hold, and the equalities between columns that follow from them.
type facts struct {
	conditions []plan.Expr // With one column for each class of identical ones.
	equal      classes
	identical  classes // One can take another's place.
}

func factsOf(conditions []plan.Expr) facts {
	f := facts{equal: classes{}, identical: classes{}}
	for _, e := range conditions {
		if a, b := equalColumns(e); a != nil {
			f.equal.merge(a, b)
			if a.Of == b.Of && identicalIfEqual(a.Of) {
				f.identical.merge(a, b)
			}
		}
	}
	for _, e := range conditions {
		f.conditions = append(f.conditions, substitute(e, f.identical))
	}
	return f
}

// equalColumns returns nil unless e says that two columns are equal.
func equalColumns(e plan.Expr) (_, _ *plan.Column) {
	left, right, _ := equality(e)
	a, _ := unwidened(left).(*plan.Column)
	b, _ := unwidened(right).(*plan.Column)
	if a == nil || b == nil {
		return nil, nil
	}
	return a, b
}

func (f facts) imply(goal plan.Expr) bool {
	if a, b := equalColumns(goal); a != nil {
		return f.equal[a] != nil && f.equal[a] == f.equal[b]
	}
	goal = substitute(goal, f.identical)
	left, right, isEquality := equality(goal)
	return planner.Implies(f.conditions, goal) || isEquality && slices.ContainsFunc(f.conditions, func(e plan.Expr) bool {
		a, b, _ := equality(e)
		return plan.Equal(a, right) && plan.Equal(b, left)
	})
}
