package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// sentry is one mention of a table, and what stands between the statement and its rows.
type sentry struct {
	passage // With today's definition, whatever time is read.
	authority
	filtered bool
	inPolicy bool
	filter   *plan.Filter // Over the scan, if the table is filtered and has one.
	read     bool         // A change has used a value of its target.
}

func (b *Binder) newSentry(t *schema.Relation, at ast.Node) *sentry {
	rights := b.rights()
	s := &sentry{passage: passage{t, rights}, authority: b.authority, filtered: rights.Filtered(t), inPolicy: b.policed != nil}
	if s.filtered && !b.caller(at).RowSecurity {
		panic(errorAt(at, sqlerr.InsufficientPrivilege, "the policies of table %q would hide rows, and row_security is off", t.Name))
	}
	b.Veiled = b.Veiled || b.veiled(t) || t.System && !rights.Superuser // Its estimates count hidden rows too.
	return s
}

// needAllTheWay asks for a privilege on the table, and on the views around it but for the outermost few.
func (s *sentry) needAllTheWay(skipped int, wanted schema.Privileges, at ast.Node) {
	for _, view := range s.through[min(skipped, len(s.through)):] {
		view.needOnSomeColumn(wanted, at)
	}
	s.needOnSomeColumn(wanted, at)
}

// guard returns what the statement reads in place of a scan. It has no rows until [Binder.admit] has been called.
func (b *Binder) guard(s *sentry, scan *plan.Scan) plan.Node {
	if b.sentries == nil {
		b.sentries = map[*plan.Scan]*sentry{}
	}
	if b.sentries[scan] = s; !s.filtered {
		return scan
	}
	s.filter = &plan.Filter{Input: scan, Condition: boolean(false)}
	return plan.Screen(s.filter)
}

// unguarded returns the scan for which [Binder.guard] gave node, or else node.
func (b *Binder) unguarded(node plan.Node) plan.Node {
	if !plan.IsScreen(node) {
		return node
	}
	if filter, ok := plan.Inputs(node)[0].(*plan.Filter); ok {
		if scan, ok := filter.Input.(*plan.Scan); ok && b.sentries[scan].filter == filter {
			return scan
		}
	}
	return node
}

// admit lets through the rows that the policies for all of the commands allow.
func (b *Binder) admit(s *sentry, commands schema.Privileges) {
	if s.filter != nil {
		scan := s.filter.Input.(*plan.Scan)
		s.filter.Condition = b.allowed(s, commands, 0, scan.Table, asExprs(scan.Columns))
	}
}

// allowed is true of a row, laid out as in shape, that the policies let be reached by
// each of some commands, and be written by each of some others.
func (b *Binder) allowed(s *sentry, reach, write schema.Privileges, shape *schema.Relation, row []plan.Expr) plan.Expr {
	if slices.Contains(b.policed, s.relation.ID) {
		panic(errorAt(nil, sqlerr.InvalidObjectDefinition, "a policy of table %q reads that table, and so never ends", s.relation.Name))
	}
	defer func(outer authority, policed []schema.ID) { b.authority, b.policed = outer, policed }(b.authority, b.policed)
	b.authority, b.policed = s.authority, append(slices.Clip(b.policed), s.relation.ID)
	b.through = nil

	bound := map[*schema.Condition]plan.Expr{}
	var all []plan.Expr
	add := func(command schema.Privileges, writes bool) {
		var some []plan.Expr
		for _, p := range s.relation.Policies {
			c := p.Using
			if writes && p.Check != nil {
				c = p.Check
			}
			if c == nil || p.Commands&command == 0 || !slices.ContainsFunc(p.Roles, s.rights.Inherits) {
				continue
			}
			// No subquery may stand in a plan twice.
			if bound[c] == nil || plan.Contains(bound[c], plan.IsSubquery) {
				bound[c] = b.policyCondition(c, shape, row)
			}
			if p.Restrictive {
				all = append(all, bound[c])
			} else {
				some = append(some, bound[c])
			}
		}
		all = append(all, combine(plan.Or, some))
	}
	for command := range reach.All() {
		add(command, false)
	}
	for command := range write.All() {
		add(command, true)
	}
	return combine(plan.And, all)
}

// combine leaves out conditions that repeat. With none, OR is false and AND is true.
func combine(op plan.Op, conditions []plan.Expr) plan.Expr {
	var distinct []plan.Expr
	for _, c := range conditions {
		if !slices.ContainsFunc(distinct, func(other plan.Expr) bool { return plan.Equal(c, other) }) {
			distinct = append(distinct, c)
		}
	}
	switch len(distinct) {
	case 0:
		return boolean(op == plan.And)
	case 1:
		return distinct[0]
	}
	return logic(op, distinct...)
}

func (b *Binder) policyCondition(c *schema.Condition, shape *schema.Relation, row []plan.Expr) (bound plan.Expr) {
	var fields []field
	for name, id := range c.Columns {
		at := shape.IndexOfField(id)
		if at < 0 {
			panic(errorAt(nil, sqlerr.InsufficientPrivilege, "table %q then lacked a column that its policies need", shape.Name))
		}
		fields = append(fields, field{name: name, expr: row[at]})
	}
	b.withSources(c.Sources, nil, func() { bound = b.policyText(c, fields) })
	return bound
}

func (b *Binder) policyText(c *schema.Condition, fields []field) plan.Expr {
	return b.condition(storedExpr(c.SQL), &scope{names: single(c.Table, fields), clause: "a policy"}, "a policy")
}

// Policy binds the text of a new policy's condition, and returns what its names mean.
func (b *Binder) Policy(text string, t *schema.Relation) (_ *schema.Condition, err error) {
	defer catch(&err)
	c := &schema.Condition{Expression: schema.Expression{SQL: text}, Table: t.Name}
	fields, named := b.watchedFields(t)
	b.view, b.policed = &viewContext{defining: true}, []schema.ID{0} // Its own table may yet be read in it.
	elsewhere(nil, func() { b.policyText(c, fields) })
	c.Columns, c.Sources = named(), b.view.sources
	return c, nil
}

// vetted returns value, or fails with 42501 unless a condition holds.
func (b *Binder) vetted(value, condition plan.Expr, s *sentry) plan.Expr {
	if constant, ok := condition.(*plan.Const); ok && constant.Value.Bool() {
		return value
	}
	holds := b.resolve(function.PolicyHolds, []plan.Expr{condition, text(s.relation.Name)}, nil, nil)
	return choose([]plan.Expr{holds}, []plan.Expr{value}, &plan.Const{Of: value.Type()})
}

// reading is the commands whose policies a change's rows must pass because it reads them.
func (s *sentry) reading() schema.Privileges {
	if s.read {
		return schema.Select
	}
	return 0
}

// police applies the policies to a change whose every clause has been bound. The outputs start with its new row, unless it only deletes.
func (b *Binder) police(c change, row, outputs []plan.Expr) {
	s := c.sentry
	if s == nil || !s.filtered {
		return
	}
	reaches := func(command schema.Privileges) plan.Expr { return b.allowed(s, command, 0, c.table, c.old) }
	writes := func(command schema.Privileges) plan.Expr { return b.allowed(s, s.reading(), command, c.table, row) }
	var condition plan.Expr
	switch c.action {
	case plan.Delete:
		b.admit(s, schema.Delete|s.reading())
		return
	case plan.Update:
		b.admit(s, schema.Update|s.reading())
		condition = writes(schema.Update)
	case plan.Insert:
		condition = writes(schema.Insert)
	case plan.Merge:
		b.admit(s, schema.Select)
		is := func(a plan.Action) plan.Expr { return b.apply("=", nil, outputs[len(row)+1], integer(int64(a))) }
		condition = choose([]plan.Expr{is(plan.Insert), is(plan.Update)},
			[]plan.Expr{b.allowed(s, c.returned, schema.Insert, c.table, row), logic(plan.And, reaches(schema.Update), writes(schema.Update))},
			reaches(schema.Delete))
	}
	outputs[0] = b.vetted(outputs[0], condition, s)
}

// targetFields returns the fields by which a change's clauses read a row of its table.
func (c *change) targetFields(row []*plan.Column) []field {
	fields := tableFields(c.table, row)
	if c.sentry != nil {
		c.sentry.conceal(fields, c.table.Columns)
		for i := range fields {
			fields[i].used = &c.sentry.read
		}
	}
	return fields
}

// need fails unless a statement may insert into, or update, the columns at some places.
func (c *change) need(places []int, wanted schema.Privileges, at ast.Node) {
	if c.sentry != nil {
		c.sentry.needOnColumns(places, wanted, at)
	}
}
