package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
)

// RowPlan is a query of the row executor.
type RowPlan struct {
	Query *plan.Query
	// The rest is set if it has run.
	Actual  func(plan.Node) (rows, loops int64)
	Took    time.Duration
	GaveWay bool
}

// ByRow adds the steps of a query that runs in the row executor.
func (w *Writer) ByRow(p RowPlan) {
	if w.Discreet {
		p.Actual = nil
	}
	root := p.Query.Input
	t := &teller{Writer: w, RowPlan: p, print: w.printer(root), sizes: planner.NewEstimator(root), told: map[plan.Node]*step{}, commons: map[int]string{}}
	spellOut(t.print, root)
	t.print.Rows = func(s *plan.Subquery) string { return "the result of " + t.told[s.Input].rows() }
	first, last := len(w.steps)+1, t.tell(root, "")
	switch {
	case p.GaveWay:
		last.say("That attempt proved too large%s and gave way to a worker; its rows were discarded.", w.in(p.Took))
	case p.Actual == nil || !w.Times:
	case first == last.number:
		last.say("The step ran%s.", w.in(p.Took))
	default:
		last.say("Steps %d to %d ran together%s.", first, last.number, w.in(p.Took))
	}
}

// teller makes steps of the operators of one query.
type teller struct {
	*Writer
	RowPlan
	print   plan.Printer
	sizes   *planner.Estimator
	told    map[plan.Node]*step // By the input of each subquery.
	commons map[int]string      // The rows of each table of WITH.
}

// chain is an operator and those above it that need no step of their own, lowest first.
type chain struct {
	base  plan.Node
	above []plan.Node
}

func chainOf(n plan.Node) chain {
	sort, isSort := n.(*plan.Sort)
	switch n.(type) {
	case *plan.Filter, *plan.Project, *plan.Sort:
		if !isSort || len(sort.Keys) == 0 {
			c := chainOf(plan.Inputs(n)[0])
			c.above = append(c.above, n)
			return c
		}
	}
	return chain{base: n}
}

// tell adds the steps of n, and returns the last. Each starts with when, which is empty or says how often it runs.
func (t *teller) tell(n plan.Node, when string) *step {
	c := chainOf(n)
	inputs := plan.Inputs(c.base)
	join, isJoin := c.base.(*plan.Join)
	if isJoin && join.Merge == nil {
		return t.nestedJoin(join, c, when)
	}
	if with, ok := c.base.(*plan.With); ok {
		return t.with(with, c, when)
	}
	union, _ := c.base.(*plan.SetOp)
	recurs := union != nil && union.Recurs != 0
	sources := make([]string, len(inputs))
	for i, input := range inputs {
		if recurs && i > 0 {
			sources[i] = t.tell(input, "For each round").rows()
		} else if !plan.IsOneRow(input) {
			sources[i] = t.tell(input, when).rows()
		}
	}
	t.subqueries(c)
	var s *step
	does := func(format string, args ...any) { s = t.open(when, fmt.Sprintf(format, args...)) }
	switch n := c.base.(type) {
	case *plan.Scan:
		does("does %s", retrieve(n))
		c = t.sayRetrieve(s, c)
	case *plan.Values:
		does("makes %s from the statement's own values.", counted(int64(len(n.Rows)), "row"))
	case *plan.PartScan:
		does("reads %s.", t.parts[n.Part])
	case *plan.Join:
		does("does a %smerge join of %s and %s, which come in the same order,", outer(n), sources[0], sources[1])
		s.say("on %s.", t.print.Expr(n.On))
	case *plan.Sort:
		does("sorts the rows of %s in memory, by %s.", sources[0], strings.Join(each(n.Keys, t.print.SortKey), ", "))
		t.sayLimit(s, n)
	case *plan.Aggregate:
		does("%s.", t.aggregation(n, sources[0]))
	case *plan.SetOp:
		if recurs {
			does("takes the rows of %s, and then those of %s until a round adds none.", sources[0], sources[1])
		} else {
			does("takes the rows of %s, in turn.", listed(sources))
		}
	case *plan.CommonScan:
		does("reads %s, from %s.", n.Table.Name, t.commons[n.Table.ID])
	case *plan.Window:
		does("computes over the rows of %s: %s.", cmp.Or(sources[0], "the statement"), listed(each(n.Measures, t.print.Measure)))
	case *plan.Unnest:
		does("lists the rows of %s%s.", listed(each(n.Series, func(s plan.Series) string { return t.print.Expr(s.Call) })), prefixed(" for each row of ", sources[0]))
	case *plan.Lock:
		does("locks what is behind each row of %s:", sources[0])
		s.say("%s.", listed(each(n.Rows, lockedRow)))
	}
	return t.close(s, c, n, when)
}

// with tells the tables of a WITH, and then their reader with the chain above it.
func (t *teller) with(n *plan.With, c chain, when string) *step {
	for _, table := range n.Tables {
		t.commons[table.ID] = "the round before"
		t.commons[table.ID] = t.tell(table.Body.Input, when).rows()
	}
	s := t.tell(n.Input, when)
	if len(c.above) == 0 {
		return s
	}
	t.subqueries(c)
	return t.close(t.open(when, fmt.Sprintf("takes the rows of %s.", s.rows())), c, c.top(), when)
}

func (t *teller) open(when, action string) *step {
	if when == "" {
		return t.begin("The row executor %s", action)
	}
	return t.begin("%s, the row executor %s", when, action)
}

func outer(n *plan.Join) string {
	if n.Kind == ast.LeftJoin {
		return "left outer "
	}
	return ""
}

func (t *teller) nestedJoin(join *plan.Join, c chain, when string) *step {
	top := c.top()
	left, right := t.tell(join.Left, when).rows(), chainOf(join.Right)
	forEach := "For each row of " + left
	scan, simple := right.base.(*plan.Scan)
	if !simple {
		inner := t.tell(join.Right, forEach).rows()
		t.subqueries(c)
		return t.close(t.open(when, fmt.Sprintf("does a %snested join of %s and %s.", outer(join), left, inner)), c, top, when)
	}
	t.subqueries(right)
	t.subqueries(c)
	s := t.open(when, fmt.Sprintf("does a %snested join:", outer(join)))
	s.say("for each row of %s, %s", left, retrieve(scan))
	t.sayChain(s, t.sayRetrieve(s, right))
	if t.Actual != nil {
		rows, loops := t.Actual(scan)
		s.say("The retrieve ran %s and read %s.", counted(loops, "time"), counted(rows, "row"))
	}
	return t.close(s, c, top, when)
}

func (c chain) top() plan.Node {
	if len(c.above) == 0 {
		return c.base
	}
	return c.above[len(c.above)-1]
}

// subqueries tells those of a chain, which come before the step that needs them.
func (t *teller) subqueries(c chain) {
	for _, n := range append([]plan.Node{c.base}, c.above...) {
		for _, s := range plan.Subqueries(n) {
			if t.told[s.Input] != nil {
				continue
			}
			when := "Once"
			if plan.Correlated(s.Input) {
				when = "For each row that needs it"
			}
			t.told[s.Input] = t.tell(s.Input, when)
		}
	}
}

// sayRetrieve ends the sentence about a chain's scan, and returns what is left to say of the chain.
func (t *teller) sayRetrieve(s *step, c chain) chain {
	scan := c.base.(*plan.Scan)
	var conditions []plan.Expr
	for len(c.above) > 0 {
		filter, ok := c.above[0].(*plan.Filter)
		if !ok {
			break
		}
		conditions, c.above = append(conditions, plan.Conjuncts(filter.Condition)...), c.above[1:]
	}
	sayPath(s, t.print, scan)
	s.say("%s.", residualPhrase(t.print, residual(t.print, scan, conditions)))
	return c
}

func (t *teller) sayChain(s *step, c chain) {
	for _, n := range c.above {
		switch n := n.(type) {
		case *plan.Filter:
			s.say("It keeps the rows where %s.", t.print.Expr(n.Condition))
		case *plan.Sort:
			t.sayLimit(s, n)
		case *plan.Project:
			if computed := slices.DeleteFunc(slices.Clone(n.Exprs), isQuiet); len(computed) > 0 {
				s.say("It computes %s.", strings.Join(each(computed, t.print.Expr), ", "))
			}
		}
	}
}

// isQuiet reports whether an expression of a select list is too plain to mention.
func isQuiet(e plan.Expr) bool {
	return !plan.Contains(e, func(part plan.Expr) bool { return plan.IsSubquery(part) || plan.IsVolatile(part) })
}

func (t *teller) sayLimit(s *step, n *plan.Sort) {
	if n.Offset != nil && t.print.Expr(n.Offset) != "0" {
		s.say("It skips the first %s.", t.print.Expr(n.Offset))
	}
	switch {
	case n.Limit == nil:
	case t.print.Expr(n.Limit) == "1" && len(n.Keys) == 0:
		s.say("It stops after the first row.")
	case len(n.Keys) > 0:
		s.say("It keeps only the first %s.", t.print.Expr(n.Limit))
	default:
		s.say("It stops after the first %s.", t.print.Expr(n.Limit))
	}
}

// close says the rest of a step, whose rows are those of top.
func (t *teller) close(s *step, c chain, top plan.Node, when string) *step {
	t.sayChain(s, c)
	eachTime := ""
	if strings.HasPrefix(when, "For") {
		eachTime = " each time"
	}
	t.expect(s, t.sizes.Of(top), eachTime)
	if t.Actual == nil {
		return s
	}
	rows, loops := t.Actual(top)
	outcome := "It gave " + counted(rows, "row")
	if read, _ := t.Actual(c.base); read != rows && len(plan.Inputs(c.base)) == 0 {
		outcome += fmt.Sprintf(" of the %d that it read", read)
	}
	switch loops {
	case 0:
		s.say("It never ran.")
	case 1:
		s.say("%s.", outcome)
	default:
		s.say("%s, in %d loops.", outcome, loops)
	}
	return s
}

func (t *teller) aggregation(n *plan.Aggregate, source string) string {
	keys := strings.Join(each(n.Keys, func(c *plan.Column) string { return t.print.Expr(c) }), ", ")
	if len(n.Measures) == 0 && keys != "" {
		return fmt.Sprintf("keeps the distinct values of %s among the rows of %s", keys, source)
	}
	return fmt.Sprintf("aggregates the rows of %s%s%s",
		source, prefixed(" by ", keys), prefixed(", for ", strings.Join(each(n.Measures, t.print.Measure), ", ")))
}

func lockedRow(r plan.LockedRow) string {
	strength := [...]string{ast.ForKeyShare: "key share", ast.ForShare: "share", ast.ForNoKeyUpdate: "no key update", ast.ForUpdate: "update"}
	wait := [...]string{ast.NoWait: " without waiting", ast.SkipLocked: " unless another holds it"}
	return fmt.Sprintf("the row of %s for %s%s", r.Table.Name, strength[r.Strength], wait[r.Wait])
}
