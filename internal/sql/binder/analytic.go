package binder

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/operator"
	_ "github.com/tarn-db/tarn/internal/sql/operator/library" // Calls name them.
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// maxReadRows bounds a fit or a model that is read as a call is bound.
const maxReadRows = 100_000

func init() {
	for _, name := range []string{function.Require, function.Lot} {
		everywhere.calls[name] = []callRule{calling(name)}
	}
}

// expansion is the [operator.Binder] of one call. Each of its tables is a common table, until it proves to have only one reader.
type expansion struct {
	*Binder
	call    *ast.AnalyticCall
	parent  *scope
	commons []*common
	stages  map[string]*stage // By generated name.
}

// stage is a table of an expansion.
type stage struct {
	*common
	readers []*plan.Project
}

func (b *Binder) analyticCall(call *ast.AnalyticCall, parent *scope) (plan.Node, names) {
	if b.Reuse != nil { // The cache would take the literals of generated SQL for the statement's.
		panic(unsupported(call, "a table operator in this place"))
	}
	x := &expansion{Binder: b, call: call, parent: parent, stages: map[string]*stage{}}
	result, err := operator.Expand(call, x)
	check(err, call)
	last := x.stages[result.SQL].read(b)
	for _, s := range x.stages {
		if len(s.readers) == 1 && s.part == nil {
			s.readers[0].Input, s.readers[0].Exprs = s.table.Body.Input, asExprs(s.table.Body.Columns)
		}
	}
	node := plan.Node(last)
	if own := slices.DeleteFunc(commonsUnder(last), func(t *plan.CommonTable) bool { return !x.owns(t) }); len(own) > 0 {
		node = &plan.With{Tables: own, Input: last}
	}
	// A view keeps the columns that it was made with, though they may depend on the rows of a fit.
	shape := &schema.Relation{Name: call.Name, Foreign: &schema.Foreign{}}
	for _, c := range result.Columns {
		shape.Columns = append(shape.Columns, schema.Column{Name: c.Name, Type: c.Type})
	}
	ref := &ast.TableRef{Name: ast.Name{Pos: call.Pos, Parts: []string{call.Name}}}
	fields := b.recordForeign(shape, ref, b.recordedSource(ref), tableFields(shape, last.Columns))
	return node, aliased(call.Name, call.Alias, fields)
}

func (x *expansion) owns(t *plan.CommonTable) bool {
	return slices.ContainsFunc(x.commons, func(c *common) bool { return c.table == t })
}

// commonsUnder returns the common tables that root reads, even indirectly, and does not define. Each comes after those that it reads.
func commonsUnder(root plan.Node) (tables []*plan.CommonTable) {
	seen := map[int]bool{}
	var search func(plan.Node)
	search = func(n plan.Node) {
		switch n := n.(type) {
		case *plan.With:
			for _, t := range n.Tables {
				seen[t.ID] = true
			}
		case *plan.CommonScan:
			if !seen[n.Table.ID] {
				seen[n.Table.ID] = true
				plan.Walk(n.Table.Body.Input, search)
				tables = append(tables, n.Table)
			}
		}
	}
	plan.Walk(root, search)
	return tables
}

// add makes a table of some rows, whose first columns have names.
func (x *expansion) add(rows plan.Branch, names []string) *operator.Table {
	if plan.Correlated(rows.Input) {
		panic(unsupported(x.call, "a table operator that reads a column of the query around it"))
	}
	x.lastID++
	t := &operator.Table{SQL: "rows_" + strconv.Itoa(x.lastID)}
	s := &stage{common: &common{table: &plan.CommonTable{ID: x.lastID, Name: t.SQL}}}
	own := &plan.Project{Input: rows.Input, Exprs: asExprs(rows.Columns)}
	for i, c := range rows.Columns {
		column := operator.Column{Name: c.Name, Type: c.Of, SQL: t.SQL + "_" + strconv.Itoa(i)}
		if i < len(names) {
			column.Name = names[i]
		}
		t.Columns, s.names, own.Columns = append(t.Columns, column), append(s.names, column.SQL), append(own.Columns, x.newColumn(column.Name, c.Of))
	}
	s.table.Body, s.stage = plan.Branch{Input: own, Columns: slices.Clone(own.Columns)}, s
	x.commons, x.stages[t.SQL] = append(x.commons, s.common), s
	return t
}

// read returns all of a table's columns, under new identities.
func (s *stage) read(b *Binder) *plan.Project {
	reader := &plan.Project{Input: b.commonScan(s.common)}
	if s.part != nil {
		reader.Input = &plan.PartScan{Part: s.part, Columns: reader.Input.Output()}
		s.part.Read = true
	}
	for i, c := range reader.Input.Output() {
		c.Name = s.table.Body.Columns[i].Name
		reader.Columns, reader.Exprs = append(reader.Columns, b.newColumn(c.Name, c.Of)), append(reader.Exprs, c)
	}
	s.readers = append(s.readers, reader)
	return reader
}

func (x *expansion) Input(in *ast.AnalyticInput) *operator.Table {
	q := x.finish(x.query(in.Query, x.parent))
	for _, t := range commonsUnder(q.Input) {
		if union, ok := t.Body.Input.(*plan.SetOp); ok && union.Branches == nil {
			panic(errorAt(in, sqlerr.InvalidRecursion, "recursive table %q cannot read itself through a table operator", t.Name))
		}
	}
	fields := fieldsOf(q.Names, q.Columns)
	s := &scope{names: single(cmp.Or(in.Role, soleTable(in.Query)), fields), clause: "an ON clause", noSubqueries: true}
	exprs := asExprs(q.Columns)
	placeOf := func(key plan.Expr, at ast.Node) int {
		if key = x.sortable(key, at); !slices.Contains(exprs, key) {
			exprs = append(exprs, key)
		}
		return slices.Index(exprs, key)
	}
	var partition, order []int
	for _, e := range in.PartitionBy {
		partition = append(partition, placeOf(x.expr(e, s), e))
	}
	for _, item := range in.OrderBy {
		if at := outputPlace(item.Expr, fields, "ORDER BY"); at >= 0 {
			order = append(order, placeOf(fields[at].expr, item.Expr))
		} else {
			order = append(order, placeOf(x.expr(item.Expr, s), item.Expr))
		}
	}
	t := x.add(x.project(q.Input, exprs), q.Names)
	for _, at := range partition {
		t.PartitionBy = append(t.PartitionBy, t.Columns[at])
	}
	for i, at := range order {
		t.OrderBy = append(t.OrderBy, operator.Order{Column: t.Columns[at], Descending: in.OrderBy[i].Descending, NullsFirst: in.OrderBy[i].NullsFirst})
	}
	t.Columns = slices.Clip(t.Columns[:len(q.Names)])
	return t
}

// soleTable returns the name of the one table that a query reads, or "".
func soleTable(q *ast.Query) string {
	if s, ok := q.Body.(*ast.Select); ok && len(s.From) == 1 {
		if ref, ok := s.From[0].(*ast.TableRef); ok {
			return ref.Last()
		}
	}
	return ""
}

func (x *expansion) Parameter(e ast.Expr, as types.Type) (text string, known bool) {
	value, known := x.assignable(x.expr(e, &scope{parent: x.parent, clause: "USING", noSubqueries: true}), as, "USING", e).(*plan.Const)
	switch {
	case !known && x.Describing:
		return "", false
	case !known:
		panic(unsupported(e, "an argument of a table operator that is not constant"))
	case value.Value.IsNull():
		panic(errorAt(e, sqlerr.NullValueNotAllowed, "an argument of a table operator cannot be null"))
	}
	return string(types.AppendText(nil, as, value.Value, x.Env)), true
}

// ownText binds text that Tarn has written. As in a view that has recorded nothing, names mean what is built in.
func (b *Binder) ownText(at ast.Node, bind func()) {
	defer b.speak(dialect.Postgres)()
	defer func(outer *viewContext) { b.view = outer }(b.view)
	b.view = &viewContext{}
	elsewhere(at, bind)
}

func (x *expansion) Query(sql string) (t *operator.Table) {
	x.ownText(x.call, func() {
		written, err := parser.ParseQuery(sql)
		check(err, nil)
		q := x.finish(x.query(written, &scope{commons: x.commons}))
		t = x.add(q.Branch, q.Names)
	})
	return t
}

func (x *expansion) Bind(written *ast.Query) *operator.Table {
	q := x.finish(x.query(written, &scope{parent: x.parent, commons: x.commons}))
	return x.add(q.Branch, q.Names)
}

func (x *expansion) Run(body *operator.Body, function string, spec []byte) *operator.Table {
	n := &plan.Operate{Function: function, Body: body.Name, Spec: spec, Whole: body.Whole, Analytic: body.Analytic, Carried: body.Carried}
	s := x.stages[body.Input.SQL]
	in := s.read(x.Binder)
	bound := func(c operator.Column) *plan.Column { return in.Columns[slices.Index(s.names, c.SQL)] }
	n.Input.Input = in
	for _, c := range body.Input.Columns {
		n.Input.Columns = append(n.Input.Columns, bound(c))
	}
	for _, key := range body.PartitionBy {
		n.PartitionBy = append(n.PartitionBy, bound(key))
	}
	for _, key := range body.OrderBy {
		n.OrderBy = append(n.OrderBy, plan.SortKey{Expr: bound(key.Column), Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	for _, t := range body.Dimensions {
		rows := x.stages[t.SQL].read(x.Binder)
		n.Dimensions = append(n.Dimensions, plan.Branch{Input: rows, Columns: slices.Clone(rows.Columns[:len(t.Columns)])})
	}
	for _, c := range body.Result {
		n.Columns = append(n.Columns, x.newColumn(c.Name, c.Type))
	}
	return x.add(plan.Branch{Input: n, Columns: n.Columns}, nil)
}

// apart returns a copy of a table's plan that can run before the statement's own.
func (x *expansion) apart(t *operator.Table) *plan.Query {
	body := x.stages[t.SQL].table.Body
	q := &plan.Query{Branch: plan.Branch{Input: body.Input, Columns: slices.Clone(body.Columns[:len(t.Columns)])}}
	if tables := commonsUnder(body.Input); tables != nil {
		q.Input = &plan.With{Tables: tables, Input: q.Input}
	}
	for _, c := range t.Columns {
		q.Names = append(q.Names, c.Name)
	}
	return plan.Rewriter{}.Query(q)
}

func (x *expansion) Read(t *operator.Table) (rows [][]types.Value) {
	q := x.apart(t)
	plan.Walk(q.Input, func(n plan.Node) {
		if _, ok := n.(*plan.PartScan); ok {
			panic(unsupported(x.call, "a %s that comes from OUT TABLE or from a change in the same statement", t.Role))
		}
	})
	if plan.Uses(q.Input, func(e plan.Expr) bool { _, ok := e.(*plan.Param); return ok }) {
		panic(unsupported(x.call, "a parameter in %s", t.Role).hint("The columns of the result depend on its rows."))
	}
	var reader Reader = x.Outside
	if x.Outside == nil {
		if reader = x.Runner; x.Runner == nil {
			panic(unsupported(x.call, "a table operator that has a %s in this place", t.Role))
		}
	}
	x.Classified = x.Classified || x.Veiled && x.view != nil
	check(reader.Query(q, func(row []types.Value) error {
		if rows = append(rows, slices.Clone(row)); len(rows) > maxReadRows {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "%s has more than %d rows", t.Role, maxReadRows)
		}
		return nil
	}), x.call)
	return rows
}

func (x *expansion) Store(t *operator.Table, out *ast.AnalyticOutput) *operator.Table {
	if x.view != nil || x.Outside == nil {
		panic(unsupported(out, "OUT TABLE in a view or a function"))
	}
	s := x.stages[t.SQL]
	s.part = &plan.Part{ID: s.table.ID, Name: out.Table.Last(), Query: x.apart(t), Read: true, Out: out}
	x.parts = append(x.parts, s.part)
	return t
}

func (x *expansion) Type(name ast.TypeName) types.Type {
	t, err := x.Binder.Type(name)
	check(err, name)
	return t
}

func (x *expansion) Notify(e *sqlerr.Error) {
	if x.Notice != nil {
		x.Notice(e)
	}
}

func (x *expansion) TextType() types.Type {
	return types.Of(types.Varchar).Collated(x.DefaultCollation())
}
