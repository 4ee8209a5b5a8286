package differential

import (
	"fmt"
	"slices"
)

// maxShrinkSteps bounds the queries that are tried in place of one that differs.
const maxShrinkSteps = 150

// shrink makes a query smaller for as long as the servers differ on it in the same way.
func (p *pair) shrink(q *trial, v verdict) verdict {
	steps := 0
	stillDiffers := func() bool {
		if steps++; steps > maxShrinkSteps {
			return false
		}
		if p.ask(q, q.root, true, nil).code != v.postgres.code || p.ask(q, q.root, false, nil).code != v.tarn.code {
			return false
		}
		next := p.judge(q)
		if !next.agree {
			v = next
		}
		return !next.agree
	}
	if q.extended && !q.describeOnly {
		attempt(&q.protocol, protocol{}, stillDiffers)
	}
	for _, n := range slices.Backward(slices.Collect(q.root.all())) {
		if n.query && n != q.root && attempt(&q.root, n, stillDiffers) {
			break
		}
	}
	for n := range q.root.all() {
		for slices.ContainsFunc(n.simpler(), func(other node) bool { return attempt(n, other, stillDiffers) }) {
			continue
		}
	}
	return v
}

// attempt keeps a change only if the test passes.
func attempt[T any](place *T, value T, test func() bool) bool {
	was := *place
	if *place = value; !test() {
		*place = was
		return false
	}
	return true
}

// simpler returns smaller nodes that can stand in n's place.
func (n *node) simpler() (others []node) {
	switch {
	case n.optional:
		return []node{*nothing()}
	case n.typ == nil || n.value != nil || n.column || n.fixed && n.rewrite == nil && n.typ.canonical == "":
		return nil
	}
	others = []node{{typ: n.typ, value: &literal{text: n.typ.usual[1]}}}
	var collect func(part *node)
	collect = func(part *node) {
		for _, arg := range part.args {
			if arg.typ == n.typ && arg.value == nil {
				others = append(others, *arg)
			} else if !arg.query {
				collect(arg)
			}
		}
	}
	if !n.fixed && !n.isWrapper() {
		collect(n)
	}
	return others
}

// String shows the first place where the outcomes differ.
func (v verdict) String() string {
	at := 0
	for at < min(len(v.tarn.rows), len(v.postgres.rows)) && v.tarn.rows[at] == v.postgres.rows[at] {
		at++
	}
	describe := func(o outcome) string {
		if o.failed() {
			return fmt.Sprintf("%s %.300s", o.code, o.message)
		}
		return fmt.Sprintf("types %v, %d rows, from row %d: %.300s", o.types, len(o.rows), at+1, fmt.Sprint(o.rows[at:min(at+3, len(o.rows))]))
	}
	return fmt.Sprintf("  Tarn:       %s\n  PostgreSQL: %s", describe(v.tarn), describe(v.postgres))
}
