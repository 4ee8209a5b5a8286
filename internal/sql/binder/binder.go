// Package binder gives a syntax tree its meaning: it resolves names, derives
// types, inserts casts and returns a plan. It leaves the tree alone, does no I/O
// but through its Catalog and Runner, and reports each mistake with the position to blame.
//
// Inside the package an error travels as a panic of type failure, as in a
// recursive-descent parser. Every exported function turns it back into an error.
package binder

import (
	"errors"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Catalog is the binder's whole view of metadata and of the connection.
type Catalog interface {
	Names
	// NamesFor resolves names in the schemas that a role may use, or [Acting] may.
	NamesFor(role schema.ID) Names
	RelationByID(id schema.ID) (*schema.Relation, error)
	// Past returns the commit timestamp that a bigint version or a timestamptz
	// stands for, and the table's definition at that time.
	Past(table *schema.Relation, point *plan.Const) (*schema.Relation, uint64, error)
	// Writable takes the lock that keeps a table's definition while it is written.
	Writable(table *schema.Relation) error
	// Setting returns the value of a setting, or an error if it has no such name.
	Setting(name string) (string, error)
	// Rights returns those of a role, or of [Acting].
	Rights(role schema.ID) (*schema.Rights, error)
	Caller() (Caller, error)
	Identity() (Identity, error)
}

// Names resolves names as of the statement's snapshot.
type Names interface {
	// Relation returns nil if there is none.
	Relation(name []string) (*schema.Relation, error)
	// Functions returns the users' functions that a name can mean.
	Functions(name []string) ([]*schema.Relation, error)
}

// Acting stands for the role whose rights a statement starts with: the caller's or, in a macro, its owner's.
const Acting = schema.Public

// Caller is who sent a statement. A cached plan serves only one.
type Caller struct {
	Role                        schema.ID
	User, SessionUser, Database string
	RowSecurity                 bool // Policies may hide rows; otherwise it is an error if they would.
	FieldMode                   bool // Results are laid out by their formats and titles.
	// OnlyAMPs, unless it is nil, has a bit for each AMP whose rows of row tables the caller sees.
	OnlyAMPs *int64
}

// Identity is the facts about a connection that no cached plan may hold.
type Identity struct {
	Schema    string // Empty if no schema on the search path exists.
	ProcessID uint32
}

// Binder binds one statement.
type Binder struct {
	Catalog Catalog
	Outside Outside // May be nil.
	Env     *types.Env
	Dialect dialect.Dialect // That of the text being bound.
	// Args are the values of the parameters, when the statement is to run.
	Args []*plan.Const
	// Params are the types of the parameters, when Describing. Binding fills in those that are unknown or missing.
	Params     []types.Type
	Describing bool
	// Configure changes a setting for set_config; NULL resets it. It is nil unless a query is about to run.
	Configure func(name, value types.Value, local bool) (now string, err error)
	// Runner runs the functions that cannot be inlined. It is nil unless a query is about to run.
	Runner Runner
	// Notice takes what the client is to be told. It may be nil.
	Notice func(*sqlerr.Error)
	// Reuse is set if the plan is for the plan cache.
	Reuse *Reuse
	// Veiled is set by binding if the statement reads a table that its caller could not read whole.
	Veiled bool
	// Classified is set if, besides, the plan may hold values of such a table as constants.
	Classified bool

	authority
	temporal
	callerRights *schema.Rights
	sentries     map[*plan.Scan]*sentry
	policed      []schema.ID // The tables whose policies are being bound.

	collations map[plan.Expr]types.Collation // The expressions that were written with COLLATE.
	labels     map[plan.Expr]label           // Those that were given a FORMAT or a TITLE.
	examples   []*plan.Const                 // The value that each of Reuse.Slots has now.
	lastID     int
	view       *viewContext // Set while a view's text is bound.

	outermost  *ast.With         // The WITH that starts the statement.
	plainItems map[ast.Node]bool // The outermost select list, if it is sure to be evaluated.
	parts      []*plan.Part
	hasHidden  bool       // Some table has columns that * leaves out.
	single     []ast.Node // The calls that are sure to be made once, and have not been yet.
	procedure  *ast.Call  // That of CALL.
	joined     joinedTarget
}

// maxColumns bounds the columns of all a statement's operators together, which
// views that each read the one before twice would otherwise make exponential.
const maxColumns = 2_000_000

type failure struct{ err error }

// catch ends an exported function.
func catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case failure:
		*err = r.err
	default:
		panic(r)
	}
}

// check abandons the statement if err is set, blaming at, which may be nil.
func check(err error, at ast.Node) {
	if err == nil {
		return
	}
	if e, ok := errors.AsType[*sqlerr.Error](err); ok && at != nil {
		err = e.At(at.Position())
	}
	panic(failure{err})
}

// errorAt returns the value to panic with.
func errorAt(at ast.Node, code sqlerr.Code, format string, args ...any) failure {
	e := sqlerr.New(code, format, args...)
	if at != nil {
		e.Position = at.Position()
	}
	return failure{e}
}

func unsupported(at ast.Node, format string, args ...any) failure {
	return failure{sqlerr.Unsupported(format, args...).At(at.Position())}
}

func (f failure) hint(format string, args ...any) failure {
	return failure{sqlerr.From(f.err).WithHint(format, args...)}
}

// elsewhere binds text that the catalog keeps. Positions in it mean nothing in
// the statement, so an error is blamed on at, which may be nil.
func elsewhere(at ast.Node, bind func()) {
	var err error
	func() {
		defer catch(&err)
		bind()
	}()
	if e, ok := errors.AsType[*sqlerr.Error](err); ok {
		unplaced := *e
		unplaced.Position = 0
		err = &unplaced
	}
	check(err, at)
}

func (b *Binder) newColumn(name string, t types.Type) *plan.Column {
	if b.lastID++; b.lastID > maxColumns {
		panic(errorAt(nil, sqlerr.StatementTooComplex, "the statement computes more than %d columns", maxColumns))
	}
	return &plan.Column{ID: b.lastID, Name: name, Of: t}
}

// Query binds a statement that only returns rows.
func (b *Binder) Query(q *ast.Query) (_ *plan.Query, err error) {
	defer catch(&err)
	b.startQuery(q)
	result := b.finish(b.asShown(b.query(q, nil)))
	b.complete(result)
	return result, nil
}

// startQuery notes that q is a whole statement.
func (b *Binder) startQuery(q *ast.Query) {
	b.outermost, b.parts, b.plainItems = q.With, nil, plainItems(q)
	b.single = singleCalls(q)
}

// complete gives a statement's own query its parts, and each of them the join indexes that it might read.
func (b *Binder) complete(q *plan.Query) {
	q.Parts, q.JoinIndexes = b.parts, b.joinIndexesFor(q)
	for _, p := range b.parts {
		p.Query.JoinIndexes = b.joinIndexesFor(p.Query)
	}
}

func (b *Binder) finish(r relation) *plan.Query {
	return &plan.Query{Branch: b.settle(r), Names: r.names, Origins: originsOf(r.outputs)}
}

// Constant binds an expression that reads no table, and casts it to t as an assignment would.
func (b *Binder) Constant(e ast.Expr, t types.Type, clause string) (_ plan.Expr, err error) {
	defer catch(&err)
	value := b.assignable(b.expr(e, &scope{clause: clause, noSubqueries: true}), t, clause, e)
	needGoBodies(value, clause, e)
	return value, nil
}
