package binder

import (
	"cmp"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

var lockClauses = [...]string{
	ast.ForKeyShare: "FOR KEY SHARE", ast.ForShare: "FOR SHARE", ast.ForNoKeyUpdate: "FOR NO KEY UPDATE", ast.ForUpdate: "FOR UPDATE",
}

// locking finds the stored rows behind a query's, and has the operators between pass up their ids.
type locking struct {
	*Binder
	clause ast.RowLock
	rows   []plan.LockedRow
}

// lockedRows returns what a query's FOR UPDATE and the like must lock. It changes root so that it gives their ids.
func (b *Binder) lockedRows(q *ast.Query, root plan.Node) []plan.LockedRow {
	l := &locking{Binder: b}
	for _, l.clause = range q.Locks {
		if _, ok := q.Body.(*ast.Values); ok {
			panic(l.refuse("VALUES"))
		}
		if l.clause.Of == nil {
			l.within(root, nil, false)
		}
		for _, name := range l.clause.Of {
			l.within(root, l.named(q.Body, name), false)
		}
	}
	return l.rows
}

// lockInOrder locks rows after they are sorted, so that a LIMIT above locks no more than it returns.
func lockInOrder(input plan.Node, keys []plan.SortKey, rows []plan.LockedRow, q *ast.Query) plan.Node {
	if q.WithTies {
		panic(unsupported(q.Locks[0], "%s together with WITH TIES", lockClauses[q.Locks[0].Strength]))
	}
	if len(keys) > 0 {
		input = &plan.Sort{Input: input, Keys: keys}
	}
	return &plan.Lock{Input: input, Rows: rows}
}

func (l *locking) refuse(what string) failure {
	return errorAt(l.clause, sqlerr.FeatureNotSupported, "%s cannot be used with %s", lockClauses[l.clause.Strength], what)
}

// named returns the way down the joins of a query's FROM to the entry that OF names.
func (l *locking) named(body ast.QueryBody, name ast.Ident) *way {
	if inner, ok := body.(*ast.Query); ok {
		return l.named(inner.Body, name)
	}
	sel, ok := body.(*ast.Select)
	if !ok {
		panic(l.refuse("UNION, INTERSECT, EXCEPT or VALUES"))
	}
	for i, item := range sel.From {
		w := l.wayTo(item, name)
		if w == nil {
			continue
		}
		if i > 0 {
			w = &way{right: true, rest: w}
		}
		for range sel.From[i+1:] {
			w = &way{rest: w}
		}
		return w
	}
	panic(errorAt(name, sqlerr.UndefinedTable, "%s names %q, which is not in FROM", lockClauses[l.clause.Strength], name.Name))
}

// way says which side to take at each join. It has arrived when it has no rest.
type way struct {
	right bool
	rest  *way
}

func (l *locking) wayTo(item ast.TableExpr, name ast.Ident) *way {
	switch item := item.(type) {
	case *ast.TableRef:
		if cmp.Or(item.Alias.Name, item.Last()) == name.Name {
			return &way{}
		}
	case *ast.DerivedTable:
		if item.Alias.Name == name.Name {
			return &way{}
		}
	case *ast.TableFunction:
		if cmp.Or(item.Alias.Name, item.Call.Name.Last()) == name.Name {
			panic(l.refuse("a function in FROM"))
		}
	case *ast.Join:
		if item.Alias.Name == name.Name {
			panic(l.refuse("the name of a join"))
		}
		for i, side := range []ast.TableExpr{item.Left, item.Right} {
			if w := l.wayTo(side, name); w != nil {
				return &way{right: i == 1, rest: w}
			}
		}
	}
	return nil
}

// within marks the tables under n, or only those that a way leads to, and returns their ids, which n then gives.
func (l *locking) within(n plan.Node, only *way, nullable bool) (ids []*plan.Column) {
	switch n := n.(type) {
	case *plan.Scan:
		if l.sentries[n].definer != l.definer { // EXECUTE on a function gives no right to lock what it reads.
			return nil
		}
		return []*plan.Column{l.mark(n, nullable)}
	case *plan.Project:
		ids = l.within(n.Input, only, nullable)
		for _, id := range ids {
			if !slices.Contains(n.Columns, id) {
				n.Columns, n.Exprs = append(n.Columns, id), append(n.Exprs, id)
			}
		}
		return ids
	case *plan.Join:
		return l.withinJoin(n, only, nullable)
	case *plan.Filter, *plan.Sort, *plan.Lock:
		return l.within(plan.Inputs(n)[0], only, nullable)
	case *plan.With:
		return l.within(n.Input, only, nullable)
	case *plan.Unnest:
		if !plan.IsOneRow(n.Input) {
			panic(l.refuse("a set-returning function in the select list"))
		}
	case *plan.Aggregate:
		panic(l.refuse("DISTINCT, GROUP BY, HAVING or an aggregate"))
	case *plan.Window:
		panic(l.refuse("a window function or DISTINCT ON"))
	case *plan.SetOp:
		panic(l.refuse("UNION, INTERSECT or EXCEPT"))
	case *plan.CommonScan, *plan.PartScan:
		if only != nil {
			panic(l.refuse("a table of WITH").hint("Lock the rows in that table's own query."))
		}
	}
	return nil
}

func (l *locking) withinJoin(n *plan.Join, only *way, nullable bool) []*plan.Column {
	left := nullable || n.Kind == ast.RightJoin || n.Kind == ast.FullJoin
	right := nullable || n.Kind == ast.LeftJoin || n.Kind == ast.FullJoin
	switch {
	case only == nil || only.rest == nil:
		return append(l.within(n.Left, nil, left), l.within(n.Right, nil, right)...)
	case only.right:
		return l.within(n.Right, only.rest, right)
	}
	return l.within(n.Left, only.rest, left)
}

// permit asks for the right to update what is locked, in the table and in each view on the way to it.
// Teradata's lock for reading is any reader's.
func (l *locking) permit(scan *plan.Scan) {
	s := l.sentries[scan]
	if scan.Table.System || scan.Table.Materialized != nil {
		panic(l.refuse("a system table or a materialized view"))
	}
	if scan.Table.Foreign != nil {
		panic(l.refuse("a foreign table"))
	}
	if l.clause.ForRead {
		return
	}
	s.needAllTheWay(len(l.through), schema.Update, l.clause)
	l.admit(s, schema.Select|schema.Update)
}

// mark locks a scan's rows. Of several clauses, the strongest lock and the least patient wait hold.
func (l *locking) mark(scan *plan.Scan, nullable bool) *plan.Column {
	switch {
	case nullable:
		panic(l.refuse("the nullable side of an outer join").hint("Name the other tables with OF."))
	case scan.AsOf != 0:
		panic(l.refuse("AS OF"))
	}
	id := l.rowID(scan)
	at := slices.IndexFunc(l.rows, func(row plan.LockedRow) bool { return row.ID == id })
	if at < 0 {
		l.permit(scan)
		if !l.Describing && (l.view == nil || !l.view.defining) {
			check(l.Catalog.Writable(scan.Table), nil)
		}
		at, l.rows = len(l.rows), append(l.rows, plan.LockedRow{Table: scan.Table, ID: id})
	}
	row := &l.rows[at]
	if row.Strength = max(row.Strength, l.clause.Strength); row.Wait != ast.NoWait && l.clause.Wait != ast.Wait {
		row.Wait = l.clause.Wait
	}
	return id
}
