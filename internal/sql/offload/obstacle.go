package offload

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlgen"
)

// obstacle says why Trino cannot run n and all that is under it. It is empty if it can.
func (c *cutter) obstacle(n plan.Node) string {
	why, known := c.obstacles[n]
	if known {
		return why
	}
	why = c.ownObstacle(n)
	inputs := plan.Inputs(n)
	for _, s := range plan.Subqueries(n) {
		inputs = append(inputs, s.Input)
	}
	for i := 0; why == "" && i < len(inputs); i++ {
		why = c.obstacle(inputs[i])
	}
	c.obstacles[n] = why
	return why
}

func (c *cutter) conditionObstacle(e plan.Expr) string {
	return c.obstacle(&plan.Filter{Input: plan.OneRow(), Condition: e})
}

// ownObstacle is obstacle for n alone.
func (c *cutter) ownObstacle(n plan.Node) string {
	if scan, ok := n.(*plan.Scan); ok {
		return c.scanObstacle(scan)
	}
	if plan.IsScreen(n) { // Whether Trino failed shows, and it might have done so on a row that is hidden.
		return "an expression that can fail stands over rows that a view or a policy hides"
	}
	what := c.unlikeOperator(n)
	for _, s := range plan.Subqueries(n) {
		what = cmp.Or(what, unlikeSubquery(n, s))
	}
	if what == "" {
		what = sqlgen.NotInTrino(n, c.env)
	}
	if what == "" {
		return ""
	}
	return what + " is not known to mean the same there"
}

func (c *cutter) scanObstacle(scan *plan.Scan) string {
	switch t := scan.Table; {
	case t.Foreign != nil || t.IsFed():
		return fmt.Sprintf("table %s is not a column table", t.Name)
	case scan.ReadsTree():
		return fmt.Sprintf("table %s is read through an index", t.Name)
	}
	for i, column := range scan.Columns {
		if scan.Table.IndexOfField(scan.Fields[i]) < 0 {
			return fmt.Sprintf("the ids of the rows of table %s are needed", scan.Table.Name)
		}
		if function.TrinoType(column.Of) == "" {
			return fmt.Sprintf("column %s of table %s has type %s", column.Name, scan.Table.Name, column.Of.Name())
		}
	}
	_, why := c.Locate(scan)
	return why
}

// unlikeOperator names what keeps n, apart from its expressions, from being sent.
func (c *cutter) unlikeOperator(n plan.Node) string {
	switch n := n.(type) {
	case *plan.Filter, *plan.CommonScan:
		return ""
	case *plan.Project:
		return untyped(n.Columns)
	case *plan.Values:
		return cmp.Or(untyped(n.Columns), onlyIf(len(n.Rows) > plan.LongList, "a long list of rows"))
	case *plan.Join:
		return onlyIf(n.Lateral, "a lateral join")
	case *plan.Aggregate:
		return uncompared("grouping by", plan.AsExprs(n.Keys))
	case *plan.Window:
		for _, m := range n.Measures {
			if what := c.unlikeWindow(m, n.Input); what != "" {
				return what
			}
		}
		return ""
	case *plan.Sort:
		switch {
		case !isCount(n.Limit) || !isCount(n.Offset):
			return "this LIMIT or OFFSET"
		case len(n.Keys) == 0 && c.isSorted(n.Input):
			return "a limit on the order of a subquery"
		}
		return uncompared("sorting by", keysOf(n.Keys))
	case *plan.SetOp:
		if n.Op == "union" && n.All {
			return ""
		}
		return uncompared("matching rows by", plan.AsExprs(n.Columns))
	case *plan.With:
		for _, t := range n.Tables {
			if t.Recursive || t.Readers > 1 && !isRepeatable(t.Body.Input) { // Trino computes it anew for each reader.
				return "table " + t.Name + " of WITH"
			}
		}
		return ""
	case *plan.Unnest:
		return "a function that returns rows"
	case *plan.PartScan:
		return "reading the rows of an earlier step"
	}
	return "a table operator"
}

func (c *cutter) unlikeWindow(m *plan.Measure, input plan.Node) string {
	f, w := m.Call.Func, m.Over
	framed := f.Kind == function.Aggregate || f.Name == "first_value" || f.Name == "last_value"
	switch frame := w.Frame; {
	case len(w.OrderBy) == 0 && (f.Shift != 0 || f.Name == "ntile" || c.isSorted(input)):
		return "this window without ORDER BY"
	case frame == nil:
	case !framed, frame.Exclude != "", frame.Unit == "groups", !isCount(frame.StartOffset), !isCount(frame.EndOffset),
		frame.Unit != "rows" && (frame.StartOffset != nil || frame.EndOffset != nil),
		slices.ContainsFunc([]plan.Expr{frame.StartOffset, frame.EndOffset}, isNull):
		return "this frame of a window"
	}
	return cmp.Or(uncompared("partitioning by", w.PartitionBy), uncompared("sorting by", keysOf(w.OrderBy)))
}

// unlikeSubquery lets pass the subqueries that Trino can make joins of.
func unlikeSubquery(owner plan.Node, s *plan.Subquery) string {
	switch owner := owner.(type) {
	case *plan.Filter, *plan.Project:
	case *plan.Join:
		if owner.Kind != ast.InnerJoin || plan.Correlated(s.Input) {
			return "a subquery in the condition of a join"
		}
	default:
		return "a subquery in that place"
	}
	switch {
	case s.Kind == plan.Collect, s.Kind == plan.Any && (s.Comparison != "=" || len(s.Args) > 1):
		return "this kind of subquery"
	case s.Kind == plan.Any:
		if a, b := s.Args[0].Type(), s.Columns[0].Of; a.Scale != b.Scale {
			return "IN between numbers of two scales"
		}
		return cmp.Or(uncompared("IN of", []plan.Expr{s.Args[0], s.Columns[0]}), onlyIf(plan.Correlated(s.Input), "a correlated IN"))
	case !plan.Correlated(s.Input):
		return ""
	}
	// Only a filter may read the enclosing query, under an EXISTS or under one plain aggregate of all rows.
	aggregated := false
	for n := s.Input; ; n = plan.Inputs(n)[0] {
		switch n := n.(type) {
		case *plan.Project:
		case *plan.Aggregate:
			if aggregated || !plan.AtMostOneRow(n) || slices.ContainsFunc(n.Measures, func(m *plan.Measure) bool { return m.Distinct || m.Filter != nil }) {
				return correlated
			}
			aggregated = true
		case *plan.Filter:
			joinable := aggregated == (s.Kind == plan.Scalar) && !plan.Correlated(n.Input) && plan.Subqueries(n) == nil
			return onlyIf(!joinable, correlated)
		default:
			return correlated
		}
		if !readsOnly(plan.Exprs(n), plan.Inputs(n)[0].Output()) {
			return correlated
		}
	}
}

const correlated = "this correlated subquery"

// readsOnly reports whether expressions have no subquery, and no column but some.
func readsOnly(exprs []plan.Expr, columns []*plan.Column) bool {
	return !slices.ContainsFunc(exprs, func(e plan.Expr) bool {
		return plan.Contains(e, func(part plan.Expr) bool {
			column, ok := part.(*plan.Column)
			return ok && !slices.Contains(columns, column) || plan.IsSubquery(part)
		})
	})
}

func isOrdering(n plan.Node) bool {
	sort, ok := n.(*plan.Sort)
	return ok && len(sort.Keys) > 0
}

// isSorted reports whether n's rows have an order here. Trino keeps only that of a query's last operator.
func (c *cutter) isSorted(n plan.Node) bool {
	switch n := n.(type) {
	case *plan.Sort, *plan.Project, *plan.Filter, *plan.Window, *plan.SetOp:
		return isOrdering(n) || slices.ContainsFunc(plan.Inputs(n), c.isSorted)
	case *plan.With:
		return c.isSorted(n.Input)
	case *plan.CommonScan:
		t := c.tables[n.Table.ID]
		return t != nil && !t.Recursive && c.isSorted(t.Body.Input)
	}
	return false
}

// isRepeatable reports whether n gives the same rows in whatever order it meets those of its tables.
func isRepeatable(root plan.Node) bool {
	repeatable := true
	plan.Walk(root, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Window:
			repeatable = false
		case *plan.Sort:
			repeatable = repeatable && n.Limit == nil && n.Offset == nil
		case *plan.Aggregate:
			repeatable = repeatable && !slices.ContainsFunc(n.Measures, func(m *plan.Measure) bool { return m.Column.Of.IsFloat() })
		}
	})
	return repeatable
}

// isCount reports whether e is absent, NULL, or a constant that Trino takes as a number of rows.
func isCount(e plan.Expr) bool {
	c, ok := e.(*plan.Const)
	return e == nil || ok && c.Of.IsInteger() && (c.Value.IsNull() || c.Value.Int() >= 0 && c.Value.Int() < 1<<30)
}

func isNull(e plan.Expr) bool {
	c, ok := e.(*plan.Const)
	return ok && c.Value.IsNull()
}

func keysOf(keys []plan.SortKey) (exprs []plan.Expr) {
	for _, key := range keys {
		exprs = append(exprs, key.Expr)
	}
	return exprs
}

func untyped(columns []*plan.Column) string {
	for _, c := range columns {
		if function.TrinoType(c.Of) == "" {
			return "a value of type " + c.Of.Name()
		}
	}
	return ""
}

func uncompared(use string, keys []plan.Expr) string {
	for _, key := range keys {
		if !function.TrinoCompares(key.Type()) {
			return use + " type " + sqlgen.DescribeType(key.Type())
		}
	}
	return ""
}

func onlyIf(condition bool, what string) string {
	if condition {
		return what
	}
	return ""
}
