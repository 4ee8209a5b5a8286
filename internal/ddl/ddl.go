// Package ddl runs the statements that define, alter, remove and maintain objects.
//
// A statement runs in its session's transaction, so it commits or rolls back with the
// rows around it. It finds each object in the snapshot and then locks it; package catalog
// turns any change in between into [txn.ErrConflict], on which the session may run the
// statement again. After any error the caller must undo the statement's writes.
//
// This package holds SQL's rules. Whatever needs the binder or an executor it asks of
// the [Session], and whatever concerns stored rows it asks of the [TableStore] or the [TreeStore].
//
// A tree is never emptied or rearranged. A definition that needs other entries gets a
// new tree, and the old one lasts for as long as any snapshot can read the old definition.
package ddl

import (
	"context"
	"errors"
	"strings"

	"github.com/tarn-db/tarn/internal/access"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/ddl/computegroup"
	"github.com/tarn-db/tarn/internal/ddl/workloaddef"
	"github.com/tarn-db/tarn/internal/exec/sequence"
	"github.com/tarn-db/tarn/internal/external/authorization"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/txn"
)

// Session is the session that runs a statement.
type Session interface {
	access.Session
	computegroup.Session
	JoinIndexSession
	Partitioner
	RoutineSession
	ServerSession
	Scope() *catalog.Scope
	// InTransactionBlock reports whether the transaction may hold any statement but this one.
	InTransactionBlock() bool
	// Notice sends a notice, or a warning if its code is 01000.
	Notice(*sqlerr.Error)
	// EndSessions ends the other sessions of a database, and waits for them. It ends none unless the role may end all.
	EndSessions(ctx context.Context, database schema.ID) error
	// OnCommit asks for [Executor.RunOnCommit] before each commit. The action is "delete rows" or "drop".
	OnCommit(table schema.ID, action string)

	Type(ast.TypeName) (types.Type, error)
	BindDefault(ast.Expr, types.Type) error
	// DefaultSources returns the sequences that a default names.
	DefaultSources(text string) ([]schema.ViewSource, error)
	// BindCheck returns the columns that the condition names.
	BindCheck(ast.Expr, *schema.Relation) (columns map[string]schema.FieldID, err error)
	// BindIndexed does the same for an index's key or condition, which must be immutable, and gives its type.
	BindIndexed(e ast.Expr, t *schema.Relation, condition bool) (map[string]schema.FieldID, types.Type, error)
	BindPolicy(text string, t *schema.Relation) (*schema.Condition, error)
	// BindView returns a view's columns, which have no ids yet, and its sources.
	BindView(text string) (columns []schema.Column, sources []schema.ViewSource, err error)
	// Describe returns the names and types of a query's columns.
	Describe(context.Context, *ast.Query) ([]schema.Column, error)
	ResolveAsOf(context.Context, *schema.Relation, *ast.AsOf) (txn.Timestamp, error)

	// Fill inserts a query's rows into a table that is in the catalog.
	Fill(context.Context, *schema.Relation, *ast.Query) (rows int64, err error)
	// Assign updates a column in every row.
	Assign(ctx context.Context, t *schema.Relation, column string, value ast.Expr) error
	// Validate checks the stored rows against the NOT NULL and CHECK constraints of the definition given.
	Validate(context.Context, *schema.Relation) error
	ValidateForeignKey(ctx context.Context, t *schema.Relation, name string) error
	// BuildIndexes gives some empty trees of a table their entries.
	BuildIndexes(ctx context.Context, t *schema.Relation, trees []schema.ID) error
	// Copy stores the rows of one definition of a table under another, which is empty.
	Copy(ctx context.Context, from, to *schema.Relation) error
}

// TableStore holds the rows of OFS tables. A method that takes a transaction is called under the table's schema lock.
type TableStore interface {
	Create(context.Context, *txn.Txn, *schema.Relation) error
	Alter(context.Context, *txn.Txn, *schema.Relation) error
	Truncate(context.Context, *txn.Txn, *schema.Relation) error
	Restore(ctx context.Context, tx *txn.Txn, t *schema.Relation, at txn.Timestamp) error
	Reorganize(context.Context, *txn.Txn, *schema.Relation) error
	Analyze(context.Context, *txn.Txn, *schema.Relation) error
	Bytes(context.Context, *txn.Txn, *schema.Relation) (int64, error)
	Vacuum(ctx context.Context, t *schema.Relation, full bool) error
	// Tidy removes what has expired anywhere, dropped tables included.
	Tidy(context.Context) error
}

// TreeStore holds the rows of BFS tables, and the entries of indexes.
type TreeStore interface {
	// Retire frees a tree once the transaction has committed and nobody can read it.
	Retire(tx *txn.Txn, tree schema.ID)
	Analyze(context.Context, *txn.Txn, *schema.Relation) error
}

// Executor runs definitions. It is safe for concurrent use.
type Executor struct {
	Catalog        *catalog.Catalog
	Tables         TableStore
	Trees          TreeStore
	Sequences      *sequence.Store
	Authorizations *authorization.Store
	DatabaseInUse  func(schema.ID) bool
	// ComputeChanged is called after each commit that defines a compute group or its profiles.
	ComputeChanged func()
	// WorkloadsChanged is called after each that defines workloads.
	WorkloadsChanged func()
}

// run is one statement under way. Work outside a statement has no session or scope.
type run struct {
	*Executor
	ctx     context.Context
	tx      *txn.Txn
	session Session
	scope   *catalog.Scope
	notices []*sqlerr.Error
}

// Run runs a statement and returns its command tag.
func (e *Executor) Run(ctx context.Context, s Session, statement ast.Definition) (tag string, err error) {
	scope := s.Scope()
	r := &run{Executor: e, ctx: ctx, tx: scope.Txn, session: s, scope: scope}
	if tag, err = r.outside(statement); tag == "" && err == nil {
		tag, err = r.dispatch(statement)
	}
	if err == nil {
		err = r.tx.Err()
	}
	if !errors.Is(err, txn.ErrConflict) { // A statement that runs again would repeat its notices.
		for _, notice := range r.notices {
			s.Notice(notice)
		}
	}
	if err != nil {
		return "", err
	}
	return tag, nil
}

func (r *run) dispatch(statement ast.Definition) (tag string, err error) {
	switch s := statement.(type) {
	case *ast.CreateDatabase:
		return "CREATE DATABASE", r.createDatabase(s)
	case *ast.CreateSchema:
		return "CREATE SCHEMA", r.createSchema(s)
	case *ast.EmptySchema:
		return "EMPTY DATABASE", r.emptySchema(s)
	case *ast.TuneSchema:
		_, err := r.findPermanentSchema(s.Name, false)
		return "MODIFY DATABASE", err
	case *ast.DropSessionRows:
		return "DROP TABLE", r.dropSessionRows(s)
	case *ast.CreateTable:
		return r.createTable(s)
	case *ast.CreateForeignTable:
		return "CREATE FOREIGN TABLE", r.createForeignTable(s)
	case *ast.CreateView:
		return "CREATE VIEW", r.createView(s)
	case *ast.CreateFunction:
		if s.Procedure {
			return "CREATE PROCEDURE", r.createFunction(s)
		}
		return "CREATE FUNCTION", r.createFunction(s)
	case *ast.Refresh:
		return "REFRESH MATERIALIZED VIEW", r.refresh(s)
	case *ast.Reindex:
		return "REINDEX", r.reindex(s)
	case *ast.CreateSequence:
		return "CREATE SEQUENCE", r.createSequence(s)
	case *ast.CreateIndex:
		return "CREATE INDEX", r.createIndex(s)
	case *ast.CreateJoinIndex:
		return "CREATE JOIN INDEX", r.createJoinIndex(s)
	case *ast.DropIndexOn:
		return "DROP INDEX", r.dropIndexOn(s)
	case *ast.CreateAuthorization:
		return "CREATE AUTHORIZATION", r.createAuthorization(s)
	case *ast.CreateMacro:
		return "CREATE MACRO", r.createMacro(s)
	case *ast.DefineServer:
		return verbOf(s.Create) + "FOREIGN SERVER", r.defineServer(s)
	case *ast.DefineStream:
		return verbOf(s.Create) + "STREAM", r.defineStream(s)
	case *ast.Drop:
		return "DROP " + strings.ToUpper(string(s.Kind)), r.drop(s)
	case *ast.Alter:
		return "ALTER " + strings.ToUpper(string(s.Kind)), r.alter(s)
	case ast.AccessControl:
		return r.controlAccess(s)
	case ast.ComputeDefinition:
		return r.compute().Run(s)
	case *ast.DefineWorkload:
		return workloaddef.Run(r.access(), s, r.WorkloadsChanged)
	case *ast.DefinePolicy:
		if s.Create {
			return "CREATE POLICY", r.definePolicy(s)
		}
		return "ALTER POLICY", r.definePolicy(s)
	case *ast.DropPolicy:
		return "DROP POLICY", r.dropPolicy(s)
	case *ast.ReassignOwned:
		if s.To == nil {
			return "DROP OWNED", r.reassignOwned(s)
		}
		return "REASSIGN OWNED", r.reassignOwned(s)
	case *ast.Comment:
		return "COMMENT", r.comment(s)
	case *ast.Truncate:
		return "TRUNCATE TABLE", r.truncate(s)
	case *ast.Restore:
		return "RESTORE TABLE", r.restore(s)
	case *ast.Undrop:
		return "UNDROP TABLE", r.undrop(s)
	case *ast.Analyze:
		return "ANALYZE", r.analyze(s)
	case *ast.Vacuum:
		return "VACUUM", r.vacuum(s)
	}
	return "", sqlerr.Unsupported("the statement %T", statement)
}

func (r *run) compute() *computegroup.Statement {
	return &computegroup.Statement{Statement: r.access(), Session: r.session, Changed: r.ComputeChanged}
}

func (r *run) refuseInBlock(statement string) error {
	if r.session.InTransactionBlock() {
		return sqlerr.New(sqlerr.ActiveTransaction, "%s cannot run inside a transaction block", statement)
	}
	return nil
}

func (r *run) notify(notice *sqlerr.Error) { r.notices = append(r.notices, notice) }

// skipIf turns an error into a notice, for IF EXISTS and IF NOT EXISTS.
func (r *run) skipIf(skip bool, err *sqlerr.Error) error {
	if !skip {
		return err
	}
	code := sqlerr.SuccessfulCompletion
	switch err.Code {
	case sqlerr.DuplicateDatabase, sqlerr.DuplicateSchema, sqlerr.DuplicateTable, sqlerr.DuplicateColumn:
		code = err.Code
	}
	r.notices = append(r.notices, sqlerr.New(code, "%s, skipping", err.Message))
	return nil
}

// at places an error about a name.
func at(node ast.Node, err error) error { return sqlerr.Placed(err, node.Position()) }

// reposition returns err with its place, if it has one, moved.
func reposition(err error, move func(position int) int) error {
	e, ok := errors.AsType[*sqlerr.Error](err)
	if !ok || e.Position == 0 {
		return err
	}
	moved := *e
	moved.Position = move(e.Position)
	return &moved
}
