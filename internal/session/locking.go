package session

import (
	"context"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// locking takes the table locks of LOCKING or LOCK TABLE, and then runs its statement at a snapshot
// that follows them. A reader needs no lock, so ACCESS takes none and never waits.
func (s *Session) locking(ctx context.Context, st *ast.Locking, args []Argument) (_ *Result, err error) {
	if st.Statement == nil && !s.inBlock() && s.macro == nil && !s.dialect.Teradata() {
		return nil, sqlerr.New(sqlerr.NoActiveTransaction, "LOCK TABLE needs a transaction that BEGIN opened")
	}
	if slices.ContainsFunc(st.Locks, func(l ast.TableLock) bool { return l.NoWait }) {
		outer := s.noWait
		s.noWait = true
		defer func() {
			if s.noWait = outer; sqlerr.Is(err, sqlerr.LockNotAvailable) {
				err = sqlerr.New(sqlerr.LockNotAvailable, "another transaction holds a lock that the request needs, and NOWAIT forbids waiting")
			}
		}()
	}
	rest := &ast.Locking{Pos: st.Pos, Statement: st.Statement}
	for _, l := range st.Locks {
		if l.Kind == "row" && s.rowsCanBeLocked(ctx, l, st.Statement, args) {
			rest.Locks = append(rest.Locks, l)
		} else if err := s.lockTables(ctx, l, st.Statement, args); err != nil {
			return nil, err
		}
	}
	switch st.Statement.(type) {
	case nil:
		return done("LOCK TABLE"), nil
	case *ast.Query:
		return s.attempt(ctx, args, func(r *run) (*Result, error) { return r.statement(rest) })
	}
	return s.routeTree(ctx, st.Statement, args)
}

func (s *Session) lockTimeout() time.Duration {
	if s.noWait {
		return time.Nanosecond
	}
	return s.settings.LockTimeout()
}

// lookAhead returns a run for reading the catalog. Before a transaction's first statement it has a
// transaction of its own, so that REPEATABLE READ takes its snapshot only once the locks are had.
func (s *Session) lookAhead(ctx context.Context, args []Argument) (_ *run, done func()) {
	r, done := s.newRun(ctx, args), func() {}
	if r.tx.Statement() == 0 {
		r.tx = s.engine.txns.Begin(txn.ReadCommitted)
		done = r.tx.Rollback
	}
	r.tx.StartStatement()
	return r, done
}

// rowsCanBeLocked is false of a query whose rows are not stored ones, such as a sum's. Its tables are locked instead.
func (s *Session) rowsCanBeLocked(ctx context.Context, l ast.TableLock, tree ast.Statement, args []Argument) bool {
	if _, isQuery := tree.(*ast.Query); !isQuery || l.Mode == "access" {
		return true
	}
	r, done := s.lookAhead(ctx, args)
	defer done()
	_, err := r.tablesRead(&ast.Locking{Locks: []ast.TableLock{l}, Statement: tree}, schema.Select)
	return !sqlerr.Is(err, sqlerr.FeatureNotSupported)
}

// lockTables goes round again if a name has come to mean another table while it waited.
func (s *Session) lockTables(ctx context.Context, l ast.TableLock, tree ast.Statement, args []Argument) error {
	mode := txn.Frozen
	if l.Mode == "write" {
		mode = txn.Exclusive
	}
	for held := []schema.ID(nil); ; {
		r, done := s.lookAhead(ctx, args)
		tables, err := r.tablesUnder(l, tree)
		done()
		if slices.Sort(tables); err != nil || l.Mode == "access" || slices.Equal(tables, held) {
			return err
		}
		if l.Mode == "write" {
			if err := r.needWritable(); err != nil {
				return err
			}
		}
		for _, id := range tables {
			if err := s.engine.catalog.HoldRelation(ctx, s.current.Txn, id, mode); err != nil {
				return err
			}
		}
		held = tables
	}
}

// neededToLock returns the privileges of which a lock needs one. Only Teradata's lock for reading is any reader's.
func neededToLock(l ast.TableLock, modifier bool) schema.Privileges {
	const writing = schema.Update | schema.Delete | schema.Truncate | schema.Maintain
	if l.Mode == "access" || l.Mode == "read" && modifier {
		return writing | schema.Insert | schema.Select
	}
	return writing
}

func (r *run) tablesUnder(l ast.TableLock, tree ast.Statement) (tables []schema.ID, _ error) {
	scope, needed := r.scopeIn(r.tx), neededToLock(l, tree != nil)
	switch l.Kind {
	case "row":
		return r.tablesRead(tree, needed)
	case "database":
		home, err := scope.Enter(l.Name.Last())
		if err != nil {
			return nil, err
		} else if home == nil {
			return nil, sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", l.Name.Last()).At(l.Name.Position())
		}
		members, err := r.engine.catalog.Relations(r.tx, home.ID)
		for _, member := range members {
			if !member.IsTable() {
				continue
			}
			if tables = append(tables, member.ID); !scope.Rights.Has(member.Guard, needed) && l.Mode != "access" {
				return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to lock every table of schema %s", home.Name)
			}
		}
		return tables, err
	}
	named, err := r.binder().Permit(l.Name, needed)
	if err != nil || l.Mode == "access" && named.View != nil {
		return nil, err
	} else if named.IsTable() {
		return []schema.ID{named.ID}, nil
	}
	one := &ast.Select{Items: []ast.SelectItem{{Expr: &ast.Literal{Kind: ast.NumberLiteral, Text: "1"}}}, From: []ast.TableExpr{&ast.TableRef{Name: l.Name}}}
	return r.tablesRead(&ast.Query{Body: one}, needed)
}

// tablesRead binds a query, taking no lock, and returns the tables under it and its views.
// Whoever reads each must hold one of the privileges on it.
func (r *run) tablesRead(tree ast.Statement, needed schema.Privileges) (tables []schema.ID, _ error) {
	b := r.binder()
	b.Describing, b.Params = true, nil
	for _, arg := range r.args {
		b.Params = append(b.Params, arg.Of)
	}
	if _, _, err := b.Statement(tree); err != nil {
		return nil, err
	}
	return b.TablesRead(needed)
}
