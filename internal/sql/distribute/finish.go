package distribute

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// trim leaves each step only the columns that a later one reads, and drops a step that none reads.
func (p *global) trim() {
	last := p.steps[len(p.steps)-1]
	readers := map[*Step][]*Read{}
	for _, s := range slices.Backward(p.steps) {
		if s != last && readers[s] == nil {
			continue
		}
		if _, fixed := s.Query.Input.(*plan.Operate); s != last && !fixed {
			p.narrow(s, readers[s])
		}
		used := planner.Prune(s.Query)
		s.Shares = map[*plan.Scan]*schema.PartitionKey{}
		plan.Walk(s.Query.Input, func(n plan.Node) {
			switch n := n.(type) {
			case *plan.PartScan:
				if read := p.reads[n.Part]; read != nil {
					read.scan, read.used = n, used
					s.Reads, readers[read.From] = append(s.Reads, read), append(readers[read.From], read)
				}
			case *plan.Scan:
				if key, shared := p.shares[n]; shared {
					if s.Shares[n] = key; key != nil && !slices.Contains(n.Fields, key.Column) {
						s.Shares[n] = nil // Nothing relied on it.
					}
				}
			}
		})
	}
	p.steps = slices.DeleteFunc(p.steps, func(s *Step) bool { return s != last && readers[s] == nil })
}

func (p *global) narrow(s *Step, readers []*Read) {
	count := len(readers[0].scan.Columns)
	var kept []int
	for i := range count {
		if slices.ContainsFunc(readers, func(r *Read) bool { return r.used[r.scan.Columns[i]] }) {
			kept = append(kept, i)
		}
	}
	pick := func(columns []*plan.Column) (picked []*plan.Column) {
		for _, i := range kept {
			picked = append(picked, columns[i])
		}
		if picked == nil { // Rows need a column, even if they are only counted.
			picked = append(picked, p.newColumn("present", types.Of(types.Bool)))
		}
		return picked
	}
	s.Query.Columns = append(pick(s.Query.Columns), s.Query.Columns[count:]...)
	if rows := s.Query.Input.(*plan.Project); kept == nil {
		rows.Columns, rows.Exprs = append(rows.Columns, s.Query.Columns[0]), append(rows.Exprs, plan.Boolean(true))
	}
	for _, r := range readers {
		r.scan.Columns = pick(r.scan.Columns)
	}
}

// annotate finds what may be decided about a step once its inputs are known.
func (p *global) annotate(s *Step) {
	keptInPlace := slices.ContainsFunc(p.steps, func(later *Step) bool {
		return slices.ContainsFunc(later.Reads, func(r *Read) bool { return r.From == s && r.Of == Own })
	})
	for _, read := range s.Reads {
		read.Divisible = read.Of == Routed && !keptInPlace && p.isLinear(s.Query.Input, read.scan)
	}
	plan.Walk(s.Query.Input, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Join:
			for _, key := range pairsIn(plan.Conjuncts(n.On), n.Left.Output(), n.Right.Output()) {
				if n.Kind == ast.InnerJoin || n.Kind == ast.RightJoin {
					p.addFilter(s, n.Left, key.near, n.Right, key.far)
				}
				if n.Kind == ast.InnerJoin || n.Kind == ast.LeftJoin {
					p.addFilter(s, n.Right, key.far, n.Left, key.near)
				}
			}
		case *plan.Filter:
			for _, e := range plan.Conjuncts(n.Condition) {
				if in, ok := e.(*plan.Subquery); ok && in.Kind == plan.Any && in.Comparison == "=" {
					p.addFilter(s, n.Input, in.Args[0], in.Input, in.Columns[0])
				}
			}
		}
	})
}

// isLinear reports whether n treats each row of a scan without regard to the others.
func (p *global) isLinear(n plan.Node, scan *plan.PartScan) bool {
	switch n := n.(type) {
	case *plan.PartScan:
		return n == scan
	case *plan.Join:
		return (n.Kind == ast.InnerJoin || n.Kind == ast.LeftJoin) && p.isLinear(n.Left, scan) ||
			(n.Kind == ast.InnerJoin && !n.Lateral || n.Kind == ast.RightJoin) && p.isLinear(n.Right, scan)
	case *plan.Aggregate:
		// Only its place ensures that a partial DISTINCT counts each value once.
		return p.partial[n] && !slices.ContainsFunc(n.Measures, func(m *plan.Measure) bool { return m.Distinct }) && p.isLinear(n.Input, scan)
	case *plan.Project, *plan.Filter, *plan.Unnest:
		return p.isLinear(plan.Inputs(n)[0], scan)
	}
	return (p.partial[n] || plan.IsScreen(n)) && p.isLinear(plan.Inputs(n)[0], scan)
}

// addFilter notes that the rows of probe matter only where a key equals one of build's, if those come from a scan and a read.
func (p *global) addFilter(s *Step, probe plan.Node, key plan.Expr, build plan.Node, value plan.Expr) {
	from, field := origin(probe, key)
	scan, isScan := from.(*plan.Scan)
	from, column := origin(build, value)
	part, isPart := from.(*plan.PartScan)
	if _, alike := pairOf(key, value); isScan && isPart && alike && inSharedLake(scan) && hasBounds(key.Type()) {
		if read := p.reads[part.Part]; read != nil && read.From.Site != Primary && scan.Table.IndexOfField(scan.Fields[field]) >= 0 {
			s.Filters = append(s.Filters, Filter{Scan: scan, Field: scan.Fields[field], Read: read, Column: column})
		}
	}
}

func hasBounds(t types.Type) bool {
	return t.IsInteger() || t.Is(types.Date) || t.Is(types.Timestamp) || t.Is(types.Timestamptz)
}

// origin returns the leaf under n whose column e is, and its place there, if each row of n is made from one of the leaf's.
func origin(n plan.Node, e plan.Expr) (leaf plan.Node, at int) {
	column, _ := bare(e).(*plan.Column)
	if at = slices.Index(n.Output(), column); at < 0 {
		return nil, 0
	}
	switch n := n.(type) {
	case *plan.Scan, *plan.PartScan:
		return n, at
	case *plan.Project:
		return origin(n.Input, n.Exprs[at])
	case *plan.Filter:
		return origin(n.Input, column)
	case *plan.Join:
		if at >= len(n.Left.Output()) && n.Kind == ast.InnerJoin {
			return origin(n.Right, column)
		}
		if n.Kind == ast.InnerJoin || n.Kind == ast.LeftJoin {
			return origin(n.Left, column)
		}
	}
	return nil, 0
}
