package plancache

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// maxProbes bounds the inputs among which the one that a plan must see is sought.
const maxProbes = 16

// compiler makes the plans of one statement, for the inputs of one call.
type compiler struct {
	cache    *Cache
	call     *Call
	tree     ast.Statement
	dialect  dialect.Dialect
	literals []parser.Lifted
	inputs   map[*ast.Literal]int
}

// compile returns the most general plan that reads as the one with every value known does, or nil.
func (r *Request) compile(i int, call *Call) *Plan {
	tree, err := r.Tree(i)
	if err != nil {
		return nil
	}
	e := &r.shape.statements[i]
	c := compiler{cache: r.cache, call: call, tree: tree, dialect: r.dialect, literals: r.literals[e.first:e.past], inputs: map[*ast.Literal]int{}}
	for _, literal := range binder.Literals(tree) {
		at, found := r.literalAt(literal.Position())
		switch {
		case !found || r.literals[at].Text != literal.Text || r.literals[at].Number != (literal.Kind == ast.NumberLiteral):
		case at < e.first || at >= e.past:
			return nil
		default:
			c.inputs[literal] = at - e.first
		}
	}
	p := c.mostGeneral()
	if p == nil {
		return nil
	}
	m := r.cache.assemble(p.steps)
	if m == nil {
		return nil
	}
	p.idle.Put(m)
	p.sumUp()
	p.shape, p.entry, p.made, p.description = r.shape, e, call.Env.StatementStart, call.Description
	return p
}

func (c *compiler) mostGeneral() *Plan {
	n := len(c.literals) + len(c.call.Arguments)
	exact := c.plan(slices.Repeat([]bool{true}, n))
	if exact == nil || n == 0 {
		return exact
	}
	// First with nothing pinned, and then with each input alone, as for a sparse index.
	for input := -1; input < min(n, maxProbes); input++ {
		pinned := make([]bool, n)
		if input >= 0 {
			pinned[input] = true
		}
		if p := c.plan(pinned); p != nil && slices.EqualFunc(p.Columns, exact.Columns, sameColumn) && slices.Equal(p.trees(), exact.trees()) {
			return p
		}
	}
	return exact
}

// sameColumn ignores a computed precision, which no client sees.
func sameColumn(a, b Column) bool {
	if a.Type.Kind == types.Numeric && a.Type.Form != types.Declared {
		a.Type.Precision = b.Type.Precision
	}
	return a == b
}

// trees returns the sparse and join indexes that the plan reads, which are those that a value can decide on.
func (p *Plan) trees() (ids []schema.ID) {
	note := func(n plan.Node) {
		switch scan, ok := n.(*plan.Scan); {
		case ok && scan.Table.JoinIndex != nil:
			ids = append(ids, scan.Table.ID)
		case ok && scan.Access != nil && (scan.Access.Index.Where != nil || slices.ContainsFunc(scan.Access.Index.Keys, isExpression)):
			ids = append(ids, scan.Access.Index.Tree)
		case ok && scan.Access == nil:
			ids = append(ids, 0)
		}
	}
	for _, s := range p.steps {
		plan.Walk(s.query.Input, note)
	}
	slices.Sort(ids)
	return ids
}

func isExpression(key schema.IndexKey) bool { return key.Expression != nil }

// plan binds with at least those inputs pinned. It returns nil unless the row executor can reuse the result.
func (c *compiler) plan(pinned []bool) *Plan {
	for {
		p := &Plan{names: &names{}, literals: len(c.literals)}
		reuse := &binder.Reuse{Literals: c.inputs, FirstArg: len(c.literals), Pinned: slices.Clone(pinned)}
		b := binder.Binder{Catalog: recorder{c.call.Catalog, p.names, reuse, binder.Acting}, Env: c.call.Env, Dialect: c.dialect, Reuse: reuse}
		b.SetArgs(c.call.Arguments)
		query, change, err := b.Statement(c.tree)
		if err != nil || reuse.Fleeting {
			return nil
		}
		if c.pinUnread(reuse); !slices.Equal(reuse.Pinned, pinned) {
			pinned = reuse.Pinned
			continue
		}
		p.slots, p.pins, p.Change, p.Columns = reuse.Slots, c.pins(pinned), change, ResultColumns(query, change)
		if !c.addSteps(p, query, change) {
			return nil
		}
		return p
	}
}

// pinUnread pins the literals that did not become values, as in ORDER BY 1 or numeric(9, 2). The
// binder may have passed over one for being written like another, so those of the same text go with it.
func (c *compiler) pinUnread(reuse *binder.Reuse) {
	read := slices.Clone(reuse.Pinned)
	for _, slot := range reuse.Slots {
		read[slot.Input] = true
	}
	unread := map[string]bool{}
	for i, literal := range c.literals {
		unread[literal.Text] = unread[literal.Text] || !read[i]
	}
	for i, literal := range c.literals {
		reuse.Pinned[i] = reuse.Pinned[i] || unread[literal.Text]
	}
}

func (c *compiler) pins(pinned []bool) (pins []pin) {
	for input, is := range pinned {
		switch {
		case is && input < len(c.literals):
			pins = append(pins, pin{input: input, text: c.literals[input].Text})
		case is:
			pins = append(pins, pin{input: input, argument: c.call.Arguments[input-len(c.literals)]})
		}
	}
	return pins
}

// addSteps reports whether all of a statement is keyed.
func (c *compiler) addSteps(p *Plan, query *plan.Query, change *plan.Modify) bool {
	for _, part := range query.Parts {
		if part.Read || part.Change != nil {
			p.steps = append(p.steps, step{part.Query, part.Change, part})
		}
	}
	if p.steps = append(p.steps, step{query: query, change: change}); change != nil && change.Else != nil {
		p.steps = append(p.steps, step{query: change.Else.Source, change: change.Else})
	}
	for i, s := range p.steps {
		alone := *s.query
		alone.Parts, p.joinIndexed = nil, p.joinIndexed || len(alone.JoinIndexes) > 0
		keyed, err := c.cache.dispatcher.Keyed(c.call.Ctx, c.call.Txn, &alone)
		if p.steps[i].query = keyed; keyed == nil || err != nil {
			return false
		}
	}
	return true
}

// ResultColumns describes the rows of a query or, if it is the source of a change, those that the change returns.
func ResultColumns(q *plan.Query, change *plan.Modify) []Column {
	first := 0
	if change != nil {
		if first = len(q.Columns) - change.Returning; change.Returning == 0 {
			return nil
		}
	}
	columns := make([]Column, 0, len(q.Columns)-first)
	for i, c := range q.Columns[first:] {
		columns = append(columns, Column{q.Names[first+i], c.Of, q.Origins[first+i]})
	}
	return columns
}
