package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// SetArgs gives the parameters their values.
func (b *Binder) SetArgs(args []plan.Const) {
	b.Args = make([]*plan.Const, len(args))
	for i := range args {
		arg := args[i] // The plan may outlive the caller's slice.
		b.Args[i] = &arg
	}
}

// Statement binds a query, or a change and the query that is its source. Of LOCKING
// modifiers it applies those for rows; the caller must have taken any for tables.
func (b *Binder) Statement(statement ast.Statement) (*plan.Query, *plan.Modify, error) {
	switch st := statement.(type) {
	case *ast.Query:
		q, err := b.Query(st)
		if err == nil {
			err = b.inFieldMode(q)
		}
		if err == nil {
			asSpelled(q, st)
		}
		return q, nil, err
	case *ast.Insert, *ast.Update, *ast.Delete, *ast.Merge:
		m, err := b.Modify(st)
		if err != nil {
			return nil, nil, err
		}
		return m.Source, m, nil
	case *ast.Locking:
		if b.Reuse != nil && slices.ContainsFunc(st.Locks, needsSession) {
			b.Reuse.Fleeting = true
		}
		return b.Statement(withRowLocks(st))
	}
	return nil, nil, sqlerr.Unsupported("a plan for this kind of statement")
}

func needsSession(l ast.TableLock) bool { return l.Mode != "access" && (l.Kind != "row" || l.NoWait) }

// withRowLocks spells LOCKING ROW as FOR SHARE or FOR UPDATE. A change locks its rows in any case.
func withRowLocks(st *ast.Locking) ast.Statement {
	q, isQuery := st.Statement.(*ast.Query)
	if !isQuery {
		return st.Statement
	}
	locked := *q
	for _, l := range st.Locks {
		if l.Kind == "row" && l.Mode != "access" {
			lock := ast.RowLock{Pos: l.Pos, Strength: ast.ForShare, ForRead: l.Mode == "read"}
			if l.Mode == "write" {
				lock.Strength = ast.ForUpdate
			}
			locked.Locks = append(slices.Clip(locked.Locks), lock)
		}
	}
	return &locked
}
