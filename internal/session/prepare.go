package session

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/session/plancache"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Prepared is a described statement. Unless the cache has a plan for it, it is bound
// again each time that it runs, with its arguments as constants, so that it can prune by them.
type Prepared struct {
	*plancache.Description
	request Request
	Text    string
	created time.Time // Only if it has a name.
	fromSQL bool
	fetches string // The cursor, whose columns may differ each time.
	variant string // With index, its place in Text, what another member needs to open its request.
	index   int
}

// Empty reports whether there is no statement.
func (p *Prepared) Empty() bool { return p.request.Len() == 0 }

// Argument is the value of a parameter.
type Argument = plan.Const

// Prepare describes a statement and keeps it under name. The unnamed one is replaced.
func (s *Session) Prepare(ctx context.Context, name, sql string, paramOIDs []uint32) (err error) {
	defer func() {
		if err != nil {
			s.LogRefusal(sql, err)
		}
	}()
	defer s.survive(&err)
	s.dialect = s.dialectOf(sql)
	s.text = requestText{sql: sql, dialect: s.dialect}
	params, variant := make([]types.Type, len(paramOIDs)), append(make([]byte, 0, 64), '$')
	for i, oid := range paramOIDs {
		var known bool
		if params[i], known = types.FromOID(oid); !known && oid != 0 {
			return sqlerr.Unsupported("the type with OID %d, of parameter $%d,", oid, i+1)
		}
		variant = append(strconv.AppendUint(variant, uint64(oid), 10), ',')
	}
	return s.newRun(ctx, nil).prepare(name, plancache.Text{SQL: sql, Dialect: s.dialect, Parse: parseOne, Variant: string(variant)}, params)
}

func parseOne(d dialect.Dialect, sql string) ([]ast.Statement, error) {
	statements, err := parser.ParseIn(d, sql)
	if len(statements) > 1 {
		return nil, sqlerr.New(sqlerr.SyntaxError, "a prepared statement cannot hold several statements").At(statements[1].Position())
	}
	return statements, err
}

func (r *run) prepare(name string, text plancache.Text, params []types.Type) (err error) {
	p := &Prepared{Text: r.text.sql, fromSQL: text.SQL != r.text.sql, variant: text.Variant, index: r.text.index}
	if err := r.engine.plans.Open(&p.request, r.planScope(), text); err != nil {
		return err
	}
	if err := r.Usable(p); err != nil {
		return err
	}
	if name != "" && r.prepared[name] != nil {
		return sqlerr.New(sqlerr.DuplicatePreparedStatement, "a prepared statement named %q already exists", name)
	}
	if !p.Empty() && p.request.Plannable(0, r.planScope()) {
		r.tx.StartStatement()
		call := r.cacheCall(statement{})
		p.Description = p.request.Describe(0, call)
		call.Release()
	}
	if p.Description == nil {
		var tree ast.Statement
		if !p.Empty() {
			if tree, err = p.request.Tree(0); err != nil {
				return err
			}
		}
		if fetch, ok := tree.(*ast.Fetch); ok && !fetch.Move {
			p.fetches = fetch.Name
		}
		if p.Description, err = r.description(tree, params); err != nil {
			return err
		}
	}
	if r.prepared[name] = p; name != "" {
		p.created = time.Now()
		r.namings++
	}
	return nil
}

func (r *run) description(tree ast.Statement, params []types.Type) (*plancache.Description, error) {
	b := r.binder()
	b.Describing, b.Params = true, params
	columns, err := r.describe(tree, b)
	// A later mention may have typed a parameter that an earlier one left open.
	if err == nil && len(b.Params) > 0 {
		for i, t := range b.Params {
			if t.Is(types.Unknown) {
				b.Params[i] = types.Of(types.Text)
			}
		}
		columns, err = r.describe(tree, b)
	}
	return &plancache.Description{Params: b.Params, Columns: columns, Deferred: r.returnsSet}, err
}

func (r *run) describe(tree ast.Statement, b *binder.Binder) ([]Column, error) {
	switch st := tree.(type) {
	case *ast.Query, *ast.Insert, *ast.Update, *ast.Delete, *ast.Merge:
		r.tx.StartStatement()
		q, change, err := b.Statement(st)
		if err != nil {
			return nil, err
		}
		return plancache.ResultColumns(q, change), nil
	case *ast.Locking:
		return r.describe(st.Statement, b)
	case *ast.CallProcedure:
		return r.describeCall(st, b)
	case *ast.Abort:
		if st.When != nil {
			_, err := r.describe(st.When, b)
			return nil, err
		}
	case *ast.Declare:
		_, err := r.describe(st.Query, b)
		return nil, err
	case *ast.CreateTable:
		if st.Query != nil {
			_, err := r.describe(st.Query, b)
			return nil, err
		}
	case *ast.Explain:
		if exec := r.asExec(st.Statement); exec != nil {
			_, _, err := r.bindExec(exec, b)
			return explainColumns, err
		}
		_, err := r.describe(st.Statement, b)
		return explainColumns, err
	case *ast.Execute, *ast.Exec:
		if exec := r.asExec(st); exec != nil {
			return r.describeExec(exec, b)
		}
		return r.prepared[st.(*ast.Execute).Name].Columns, nil
	case *ast.ExecuteDirect:
		return r.describeDirect(st)
	case *ast.CheckpointLoad:
		return checkpointColumns, nil
	case *ast.Backup:
		return columnsOfBackup(st), nil
	case *ast.Show:
		columns, _, err := r.shown(st.Name)
		return columns, err
	}
	return nil, nil
}

// Prepared returns the statement that is kept under name.
func (s *Session) Prepared(name string) (*Prepared, error) {
	if p := s.prepared[name]; p != nil {
		if p.fetches != "" && s.cursors[p.fetches] != nil {
			p.Columns = s.cursors[p.fetches].columns
		}
		return p, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidStatementName, "there is no prepared statement named %q", name)
}

// PreparedStatements describes those that have names, in order.
func (s *Session) PreparedStatements() (all []activity.Prepared) {
	for _, name := range slices.Sorted(maps.Keys(s.prepared)) {
		if p := s.prepared[name]; name != "" {
			listed := activity.Prepared{Name: name, Statement: activity.Shown(p.Text), Params: p.Params, FromSQL: p.fromSQL, Created: p.created}
			if p.Columns != nil {
				listed.Results = typesOf(p.Columns)
			}
			all = append(all, listed)
		}
	}
	return all
}

// Usable refuses a statement that a failed transaction cannot run.
func (s *Session) Usable(p *Prepared) error {
	if p.Empty() {
		return nil
	}
	return s.usable(p.request.Control(0))
}

// Deallocate forgets a statement, if there is one of that name.
func (s *Session) Deallocate(name string) { delete(s.prepared, name) }

// Argument reads a parameter's value as the client sent it; nil is NULL. A number keeps its own digits.
func (s *Session) Argument(p *Prepared, param int, data []byte, binary bool) (a Argument, err error) {
	t := p.Params[param]
	a.Of = t
	switch {
	case data == nil, len(data) == 0 && p.request.Dialect() == dialect.Oracle:
	case t.Is(types.Numeric):
		text := string(data)
		if binary {
			if text, err = types.BinaryNumberText(data); err != nil {
				return a, err
			}
		}
		a.Value, a.Of, err = types.ParseNumber(text)
	case binary:
		a.Value, err = types.ParseBinary(t, slices.Clone(data))
	default:
		a.Value, err = types.ParseText(t, string(data), s.Env())
	}
	return a, err
}

// ExecutePrepared runs a prepared statement, as [Session.Execute] does, and gives one result.
func (s *Session) ExecutePrepared(ctx context.Context, p *Prepared, args []Argument) (*Result, error) {
	s.text = requestText{sql: p.Text, dialect: p.request.Dialect()}
	result, err := s.execute(ctx, statement{request: &p.request, args: args, description: p.Description})
	if err != nil {
		return nil, err
	}
	result.keepOne()
	if result.Following != nil || !p.Deferred && !slices.EqualFunc(result.Columns, p.Columns, func(a, b Column) bool { return a.Type.OID() == b.Type.OID() }) {
		// Drivers know this sentence, and prepare the statement again when they see it.
		err := sqlerr.New(sqlerr.FeatureNotSupported, "cached plan must not change result type")
		result.record.progress(err)
		result.Close()
		return nil, err
	}
	return result, nil
}

func (r *run) prepareStatement(st *ast.Prepare) (_ *Result, err error) {
	params := make([]types.Type, len(st.Types))
	for i, name := range st.Types {
		if params[i], err = r.binder().Type(name); err != nil {
			return nil, err
		}
	}
	return done("PREPARE"), r.prepare(st.Name, r.engine.textOf(r.dialect, st), params)
}

// textOf stands for the statement of PREPARE, which has no text of its own, and so shares plans with no other.
func (e *Engine) textOf(spoken dialect.Dialect, st *ast.Prepare) plancache.Text {
	return plancache.Text{
		Variant: "#" + strconv.FormatUint(e.lastPrepared.Add(1), 10),
		Dialect: spoken,
		Parse:   func(dialect.Dialect, string) ([]ast.Statement, error) { return []ast.Statement{st.Statement}, nil },
	}
}

func (s *Session) executeStatement(ctx context.Context, st *ast.Execute, args []Argument) (*Result, error) {
	if exec := s.asExec(st); exec != nil {
		return s.execMacro(ctx, exec, args)
	}
	r := s.newRun(ctx, args)
	r.tx.StartStatement()
	if _, err := r.supplyArguments(st); err != nil {
		return nil, err
	}
	p := s.prepared[st.Name]
	return s.route(ctx, statement{request: &p.request, args: r.args, description: p.Description})
}

// supplyArguments makes the arguments of EXECUTE those of the run, and returns the statement to run with them.
func (r *run) supplyArguments(st *ast.Execute) (tree ast.Statement, err error) {
	p, err := r.Prepared(st.Name)
	if err == nil && !p.Empty() {
		tree, err = p.request.Tree(0)
	}
	if err != nil {
		return nil, err
	}
	if !executable(tree) {
		return nil, sqlerr.Unsupported("EXECUTE of this kind of statement")
	}
	if len(st.Args) != len(p.Params) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "prepared statement %q takes %d arguments, not %d", st.Name, len(p.Params), len(st.Args))
	}
	exprs := make([]plan.Expr, len(st.Args))
	for i, written := range st.Args {
		if exprs[i], err = r.binder().Constant(written, p.Params[i], "EXECUTE"); err != nil {
			return nil, err
		}
	}
	r.args, err = r.evaluate(exprs)
	return tree, err
}

// evaluate computes expressions that read no table.
func (r *run) evaluate(exprs []plan.Expr) ([]Argument, error) {
	args := make([]Argument, len(exprs))
	for i, e := range exprs {
		if constant, ok := e.(*plan.Const); ok {
			args[i] = Argument{Of: constant.Of, Value: constant.Value} // It is no longer a literal.
			continue
		}
		eval, err := rowexec.NewFrame(r.env).Compile(e)
		if err != nil {
			return nil, err
		}
		args[i].Of = e.Type()
		if args[i].Value, err = eval(); err != nil {
			return nil, err
		}
	}
	return args, nil
}

func executable(tree ast.Statement) bool {
	switch tree.(type) {
	case *ast.Query, *ast.Insert, *ast.Update, *ast.Delete, *ast.Merge, *ast.CreateTable:
		return true
	}
	return false
}

func (s *Session) deallocateStatement(st *ast.Deallocate) (*Result, error) {
	if st.Name == "" {
		clear(s.prepared)
		return done("DEALLOCATE ALL"), nil
	}
	_, err := s.Prepared(st.Name)
	s.Deallocate(st.Name)
	return done("DEALLOCATE"), err
}
