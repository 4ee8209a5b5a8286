package differential

import (
	"fmt"
	"slices"
	"strings"
)

// probe is one expression of a query, to be computed by itself.
type probe struct {
	expr     *node
	guarded  *node   // It, for just the rows that take its branches of CASE, COALESCE and FILTER.
	contexts []*node // The clauses around it, outermost first.
}

// raises reports whether a server fails with code when it computes some expression of the query by itself.
// If wide, that is for any rows of the tables, and otherwise only for those that reach the expression.
func (p *pair) raises(q *trial, postgres bool, code string, without []allowance, wide bool) bool {
	try := func(item *node, contexts []*node, wide bool) string {
		for _, c := range slices.Backward(contexts) {
			query := c.context(item, wide)
			// A correlated subquery needs the enclosing one around it, and can run for any of that one's rows.
			if got := p.ask(q, query, postgres, without).code; got != "42P01" {
				return got
			}
			item, wide = sql("(SELECT max(length(CAST(c AS text))) FROM ({}) AS probe(c))", query), true
		}
		return ""
	}
	var masked []probe
	for _, pr := range q.root.probes(nil, unguarded) {
		got := try(pr.guarded, pr.contexts, false)
		// Constants are folded, and uncorrelated subqueries run, ahead of any guard.
		if got != code && (wide || pr.expr.isConstant()) {
			pr.guarded = pr.expr
			got = try(pr.expr, pr.contexts, true)
		}
		// A condition of the enclosing query can be tested ahead of the WHERE of a subquery.
		if got != code && !wide && len(pr.contexts) > 1 {
			got = try(pr.guarded, pr.contexts, true)
		}
		if got == code {
			return true
		}
		if isDataError(got) && !pr.expr.holds(isAggregate) {
			masked = append(masked, pr)
		}
	}
	// One row's error hides that of another, so the rows are tried a few at a time.
	return slices.ContainsFunc(masked, func(pr probe) bool {
		return slices.ContainsFunc(slicesOfRows(pr.expr), func(test *node) bool {
			return try(sql("CASE WHEN {} THEN {} END", test, pr.guarded), pr.contexts, wide) == code
		})
	})
}

// foldsAcrossQueries reports whether PostgreSQL fails while it plans, on no constant of the query by itself.
// It has then carried one from a subquery to where no row need go.
func (p *pair) foldsAcrossQueries(q *trial, code string, without []allowance) bool {
	return p.ask(q, sql("EXPLAIN {}", q.root), true, without).code == code && !slices.ContainsFunc(q.root.probes(nil, unguarded), func(pr probe) bool {
		return pr.expr.isConstant() && p.ask(q, sql("SELECT {}", pr.expr), true, without).code == code
	})
}

// refusesTheOperand reports whether PostgreSQL's error can come of an infinite interval, which Tarn
// refuses when it is made to compute that part, and so cannot be made to fail in the same way.
func (p *pair) refusesTheOperand(q *trial, postgres outcome, without []allowance) bool {
	return postgres.code == "22008" && strings.HasPrefix(postgres.message, "interval out of range") &&
		p.raises(q, false, "0A000", without, true) && p.raises(q, true, rangeCode, append(slices.Clone(without), narrowerRange), true)
}

func (n *node) isConstant() bool { return len(n.columnsRead()) == 0 }

func unguarded(item *node) *node { return item }

// probes returns the expressions in n that compute something, innermost first.
func (n *node) probes(contexts []*node, guard func(*node) *node) (found []probe) {
	own := probe{n, guard(n), contexts}
	if n.context != nil {
		contexts = append(slices.Clip(contexts), n)
	}
	if n.context != nil || n.aggregate || n.window { // What they hold is computed whether or not their results are used.
		guard = unguarded
	}
	for i, arg := range n.args {
		inner := guard
		if n.guard != nil {
			inner = func(item *node) *node { return guard(n.guard(i, item)) }
		}
		found = append(found, arg.probes(contexts, inner)...)
	}
	if n.typ == nil || n.column || n.value != nil || n.isWrapper() {
		return found
	}
	return append(found, own)
}

func (n *node) isWrapper() bool { return len(n.args) == 1 && n.parts[0] == "" && n.parts[1] == "" }

// columnsRead returns the columns that come from outside an expression.
func (n *node) columnsRead() (columns []*node) {
	words := strings.FieldsFunc(n.String(), func(c rune) bool { return c == ' ' || c == '(' || c == ')' })
	for part := range n.all() {
		if alias, _, _ := strings.Cut(strings.Join(part.parts, ""), "."); part.column && !slices.Contains(words, alias) {
			columns = append(columns, part)
		}
	}
	return columns
}

const rowSlices = 32

// slicesOfRows returns conditions that divide the rows by the values that n reads.
func slicesOfRows(n *node) (tests []*node) {
	columns := n.columnsRead()
	for slice := 0; slice < rowSlices && columns != nil; slice++ {
		tests = append(tests, sql(fmt.Sprintf("get_byte(sha256(convert_to(concat_ws(',', {}), 'UTF8')), 0) %% %d = %d", rowSlices, slice), list(columns)))
	}
	return tests
}
