package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

func callsCoordinator(e plan.Expr) bool {
	call, ok := e.(*plan.Call)
	return ok && call.Func.OnCoordinator
}

// NeedsCoordinator reports whether anything at or under root is work that no worker can do.
func NeedsCoordinator(root plan.Node) bool { return locks(root) || plan.Uses(root, callsCoordinator) }

// coordinatorCall returns the first such call in exprs, outside their subqueries, or nil.
func coordinatorCall(exprs ...plan.Expr) *plan.Call {
	for _, e := range exprs {
		if callsCoordinator(e) {
			return e.(*plan.Call)
		}
		if call := coordinatorCall(plan.Args(e)...); call != nil {
			return call
		}
	}
	return nil
}

// postponeCalls moves a select list's calls of nextval and its like past ORDER BY and LIMIT,
// so that the values rise in the order of the rows, and none is drawn for a row that is not returned.
func postponeCalls(n plan.Node) plan.Node {
	sort, ok := n.(*plan.Sort)
	if !ok {
		return n
	}
	project, ok := sort.Input.(*plan.Project)
	if !ok || coordinatorCall(project.Exprs...) == nil {
		return n
	}
	early := &plan.Project{Input: project.Input, Columns: project.Input.Output()}
	early.Columns, early.Exprs = slices.Clone(early.Columns), plan.AsExprs(early.Columns)
	late := &plan.Project{Input: sort, Columns: project.Columns, Exprs: plan.AsExprs(project.Columns)}
	for i, c := range project.Columns {
		sorts := slices.ContainsFunc(sort.Keys, func(key plan.SortKey) bool { return plan.Reads(key.Expr, []*plan.Column{c}) })
		if !sorts && coordinatorCall(project.Exprs[i]) != nil {
			late.Exprs[i] = project.Exprs[i]
		} else if project.Exprs[i] != plan.Expr(c) {
			early.Columns, early.Exprs = append(early.Columns, c), append(early.Exprs, project.Exprs[i])
		}
	}
	sort.Input = early
	return late
}

// Stage is a query whose rows later stages read as a part.
type Stage struct {
	*plan.Part
	ByRow bool  // It is ready for the row executor. Otherwise it is yet to be planned, and may need cutting itself.
	Most  int64 // If not 0, more rows than this show that the query had better not have been cut.
}

// Cut divides a query that needs the coordinator into stages, of which the last gives its result. Each
// does either such work alone, over the rows of the one before, or less of it than q.
//
//	before: Sort(limit, Lock(Sort(by a, Scan)))
//	after:  Sort(by a, Scan), and then Sort(limit, Lock(its rows))
//
// It fails with 0A000 if that work cannot be parted from what only a worker can do.
func Cut(q *plan.Query, supports func(plan.Node) bool) ([]Stage, error) {
	q = workingCopy(q)
	Prune(q)
	c := &cutter{supports: supports, readers: map[plan.Node]plan.Node{}}
	c.survey(q.Input)
	switch {
	case c.with != nil:
		return c.cutCommonTable(q)
	case c.lowest == nil:
		return c.finish(q, false), nil
	}
	top := c.lowest
	for c.follows(c.readers[top]) {
		top = c.readers[top]
	}
	if plan.Correlated(top) || readsCommonTable(top) {
		return nil, c.refusal("in a correlated subquery that is not keyed")
	}
	last := c.lower()
	if last == nil {
		return nil, c.refusal("beside work that only a worker can do")
	}
	chain := plan.Rewriter{Before: replacing(c.lowest, last)}.Node(top)
	if top == q.Input {
		q.Input = chain
		return c.finish(q, true), nil
	}
	return c.finish(plan.Rewriter{Before: replacing(top, c.stage(chain, true))}.Query(q), false), nil
}

// CutKeyed makes a stage of each keyed input of an operator that only a worker can run, where the worker
// would otherwise be fed a large table for a few of its rows. It returns nil if there is none.
//
//	before: Window(Join(Scan(a) where id = 1, Scan(b)))
//	after:  Join(Scan(a) by its key, Scan(b) by its key), and then Window(its rows)
func CutKeyed(q *plan.Query, supports func(plan.Node) bool) []Stage {
	if !feedsMany(q) {
		return nil
	}
	q = workingCopy(q)
	Prune(q)
	c := &cutter{supports: supports, readers: map[plan.Node]plan.Node{}}
	c.survey(q.Input)
	q = plan.Rewriter{Before: func(n plan.Node) plan.Node {
		if reader := c.readers[n]; reader != nil && !supports(reader) && gainsByKey(n, supports) {
			return c.stage(n, false)
		}
		return nil
	}}.Query(q)
	if c.stages == nil {
		return nil
	}
	return c.finish(q, false)
}

// feedsMany reports whether q's tables in BFS are large enough to be worth sparing a worker.
func feedsMany(q *plan.Query) bool {
	var fed int64
	plan.EachScan(q.Input, func(scan *plan.Scan) {
		if scan.Table.InBFS() {
			fed += storedRows(scan)
		}
	})
	return float64(fed)*feedRowCost >= workerCost/fewRows
}

// gainsByKey reports whether the row executor would read far less for n than a worker would be fed.
func gainsByKey(n plan.Node, supports func(plan.Node) bool) bool {
	if plan.Correlated(n) {
		return false
	}
	_, byRow, onWorker := forRows(&plan.Query{Branch: plan.Branch{Input: n, Columns: n.Output()}}, supports)
	return byRow > 0 && byRow < (onWorker-workerCost)/fewRows
}

type cutter struct {
	supports func(plan.Node) bool
	readers  map[plan.Node]plan.Node
	lowest   plan.Node  // It needs the coordinator, and nothing under it does.
	with     *plan.With // The first whose first table can run on its own.
	lastID   int
	stages   []Stage
}

func (c *cutter) survey(n plan.Node) {
	switch n := n.(type) {
	case *plan.With:
		if c.with == nil && len(n.Tables) > 0 && !plan.Correlated(n.Tables[0].Body.Input) {
			c.with = n
		}
	case *plan.PartScan:
		c.lastID = max(c.lastID, n.Part.ID)
	}
	for _, column := range n.Output() {
		c.lastID = max(c.lastID, column.ID)
	}
	for _, input := range plan.Inputs(n) {
		c.readers[input] = n
		c.survey(input)
	}
	for _, s := range plan.Subqueries(n) {
		c.survey(s.Input)
	}
	if _, isLock := n.(*plan.Lock); c.lowest == nil && (isLock || coordinatorCall(plan.Exprs(n)...) != nil) {
		c.lowest = n
	}
}

// follows reports whether n can take the rows of its input as they come, in the row executor.
func (c *cutter) follows(n plan.Node) bool {
	switch n := n.(type) {
	case *plan.Sort:
		if len(n.Keys) > 0 {
			return false
		}
	case *plan.Project, *plan.Filter, *plan.Lock:
	default:
		return false
	}
	return plan.Subqueries(n) == nil && c.supports(n)
}

func (c *cutter) refusal(where string) error {
	what := "FOR UPDATE or FOR SHARE"
	if call := coordinatorCall(plan.Exprs(c.lowest)...); call != nil {
		what = call.Func.Name
	}
	return sqlerr.Unsupported("%s %s", what, where).WithHint("Move it to the outermost select list, or to a table of WITH.")
}

// lower makes a stage of the lowest operator's input, and of the parts of its expressions that
// need a worker. It returns the operator over that stage, or nil if it still cannot run by row.
func (c *cutter) lower() plan.Node {
	inputs := plan.Inputs(c.lowest)
	if len(inputs) > 1 {
		return nil
	}
	below := &plan.Project{Input: plan.OneRow()}
	if inputs != nil {
		below.Input = inputs[0]
	}
	below.Columns = slices.Clone(below.Input.Output())
	below.Exprs = plan.AsExprs(below.Columns)
	passed := len(below.Columns)
	n := plan.Rebuild(c.lowest, inputs, func(e plan.Expr) plan.Expr {
		return plan.Replace(e, func(part plan.Expr) plan.Expr {
			if coordinatorCall(part) != nil {
				return nil
			}
			if !plan.Contains(part, plan.IsSubquery) && c.supports(&plan.Values{Columns: []*plan.Column{{Of: part.Type()}}, Rows: [][]plan.Expr{{part}}}) {
				return part
			}
			column := c.newColumn(part)
			below.Columns, below.Exprs = append(below.Columns, column), append(below.Exprs, part)
			return column
		})
	})
	switch {
	case plan.Subqueries(n) != nil || !c.supports(n) || plan.Correlated(below):
		return nil
	case len(below.Columns) == passed && plan.IsOneRow(below.Input):
		return n
	case inputs == nil:
		return &plan.Join{Left: c.stage(below, false), Right: n, Lateral: true}
	}
	return plan.Rebuild(n, []plan.Node{c.stage(below, false)}, func(e plan.Expr) plan.Expr { return e })
}

func (c *cutter) newColumn(e plan.Expr) *plan.Column {
	c.lastID++
	return &plan.Column{ID: c.lastID, Name: "value", Of: e.Type()}
}

// stage makes n a stage, and returns what reads its rows.
func (c *cutter) stage(n plan.Node, byRow bool) *plan.PartScan {
	if len(n.Output()) == 0 {
		n = &plan.Project{Input: n, Columns: []*plan.Column{c.newColumn(plan.Boolean(true))}, Exprs: []plan.Expr{plan.Boolean(true)}}
	}
	c.lastID++
	part := &plan.Part{ID: c.lastID, Read: true, Query: &plan.Query{Branch: plan.Branch{Input: n, Columns: slices.Clone(n.Output())}}}
	c.stages = append(c.stages, Stage{Part: part, ByRow: byRow})
	return &plan.PartScan{Part: part, Columns: slices.Clone(n.Output())}
}

func (c *cutter) finish(q *plan.Query, byRow bool) []Stage {
	return append(c.stages, Stage{Part: &plan.Part{Query: q}, ByRow: byRow})
}

// cutCommonTable makes a stage of one common table, so that its readers see the same rows in whichever stage they end.
func (c *cutter) cutCommonTable(q *plan.Query) ([]Stage, error) {
	t := c.with.Tables[0]
	body := &plan.Project{Input: t.Body.Input, Exprs: plan.AsExprs(t.Body.Columns)}
	for _, source := range t.Body.Columns {
		body.Columns = append(body.Columns, c.newColumn(source))
	}
	if t.Recursive {
		if NeedsCoordinator(t.Body.Input) {
			return nil, c.refusal("in a recursive query")
		}
		read := &plan.CommonScan{Table: t, Columns: body.Columns, Sources: t.Body.Columns}
		body.Input, body.Exprs = &plan.With{Tables: []*plan.CommonTable{t}, Input: read}, plan.AsExprs(body.Columns)
	}
	part := c.stage(body, false).Part
	part.Name = t.Name
	c.with.Tables = c.with.Tables[1:]
	return c.finish(plan.Rewriter{Before: func(n plan.Node) plan.Node {
		read, ok := n.(*plan.CommonScan)
		if !ok || read.Table.ID != t.ID {
			return nil
		}
		rows := &plan.PartScan{Part: part}
		for _, column := range part.Query.Columns {
			rows.Columns = append(rows.Columns, c.newColumn(column))
		}
		renamed := &plan.Project{Input: rows, Columns: read.Columns}
		for _, source := range read.Sources {
			renamed.Exprs = append(renamed.Exprs, rows.Columns[slices.Index(t.Body.Columns, source)])
		}
		return renamed
	}}.Query(q), false), nil
}

func replacing(old, replacement plan.Node) func(plan.Node) plan.Node {
	return func(n plan.Node) plan.Node {
		if n == old {
			return replacement
		}
		return nil
	}
}

func readsCommonTable(root plan.Node) bool { return plan.OuterCommons(root) != nil }
