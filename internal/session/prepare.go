package session

import (
	"context"
	"slices"

	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Prepared is a described statement. It is bound again each time that it runs,
// with its arguments as constants, so that it sees new definitions and can prune by them.
type Prepared struct {
	Statement ast.Statement // Nil for an empty one.
	Params    []types.Type
	Columns   []Column // Nil if it returns no rows.
}

// Argument is the value of a parameter.
type Argument struct {
	Value types.Value
	Type  types.Type
}

// Prepare describes a statement and keeps it under name. The unnamed one is replaced.
func (s *Session) Prepare(ctx context.Context, name string, statement ast.Statement, paramOIDs []uint32) (_ *Prepared, err error) {
	defer s.survive(&err)
	if err := s.Usable(statement); err != nil {
		return nil, err
	}
	params := make([]types.Type, len(paramOIDs))
	for i, oid := range paramOIDs {
		var known bool
		if params[i], known = types.FromOID(oid); !known && oid != 0 {
			return nil, sqlerr.Unsupported("the type with OID %d, of parameter $%d,", oid, i+1)
		}
	}
	r := &run{Session: s, ctx: ctx, tx: s.transaction().Txn, env: s.Env()}
	return r.prepare(name, statement, params)
}

func (r *run) prepare(name string, statement ast.Statement, params []types.Type) (p *Prepared, err error) {
	if name != "" && r.prepared[name] != nil {
		return nil, sqlerr.New(sqlerr.DuplicatePreparedStatement, "a prepared statement named %q already exists", name)
	}
	b := r.binder()
	b.Describing, b.Params = true, params
	p = &Prepared{Statement: statement}
	if p.Columns, err = r.describe(statement, b); err != nil {
		return nil, err
	}
	// A later mention may have typed a parameter that an earlier one left open.
	if len(b.Params) > 0 {
		for i, t := range b.Params {
			if t.Is(types.Unknown) {
				b.Params[i] = types.Of(types.Text)
			}
		}
		if p.Columns, err = r.describe(statement, b); err != nil {
			return nil, err
		}
	}
	p.Params, r.prepared[name] = b.Params, p
	return p, nil
}

func (r *run) describe(statement ast.Statement, b *binder.Binder) ([]Column, error) {
	switch st := statement.(type) {
	case *ast.Query:
		r.tx.StartStatement()
		q, err := b.Query(st)
		if err != nil {
			return nil, err
		}
		return lastColumns(q, len(q.Columns)), nil
	case *ast.Insert, *ast.Update, *ast.Delete, *ast.Merge:
		r.tx.StartStatement()
		m, err := b.Modify(st)
		if err != nil || m.Returning == 0 {
			return nil, err
		}
		return lastColumns(m.Source, m.Returning), nil
	case *ast.CreateTable:
		if st.Query != nil {
			_, err := r.describe(st.Query, b)
			return nil, err
		}
	case *ast.Explain:
		_, err := r.describe(st.Statement, b)
		return explainColumns, err
	case *ast.Execute:
		p, err := r.Prepared(st.Name)
		if err != nil {
			return nil, err
		}
		return p.Columns, nil
	case *ast.Show:
		columns, _, err := r.shown(st.Name)
		return columns, err
	}
	return nil, nil
}

// Prepared returns the statement that is kept under name.
func (s *Session) Prepared(name string) (*Prepared, error) {
	if p := s.prepared[name]; p != nil {
		return p, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidStatementName, "there is no prepared statement named %q", name)
}

// Deallocate forgets a statement, if there is one of that name.
func (s *Session) Deallocate(name string) { delete(s.prepared, name) }

// Argument reads a parameter's value as the client sent it; nil is NULL. A number keeps its own digits.
func (s *Session) Argument(t types.Type, data []byte, binary bool) (a Argument, err error) {
	a.Type = t
	text := string(data)
	switch {
	case data == nil:
	case t.Is(types.Numeric):
		if binary {
			if text, err = types.BinaryNumberText(data); err != nil {
				return a, err
			}
		}
		a.Value, a.Type, err = types.ParseNumber(text)
	case binary:
		a.Value, err = types.ParseBinary(t, slices.Clone(data))
	default:
		a.Value, err = types.ParseText(t, text, s.Env())
	}
	return a, err
}

// ExecutePrepared runs a prepared statement, as [Session.Execute] does.
func (s *Session) ExecutePrepared(ctx context.Context, p *Prepared, args []Argument) (*Result, error) {
	constants := make([]*plan.Const, len(args))
	for i, a := range args {
		constants[i] = &plan.Const{Of: a.Type, Value: a.Value}
	}
	result, err := s.execute(ctx, p.Statement, constants)
	if err == nil && !slices.EqualFunc(result.Columns, p.Columns, func(a, b Column) bool { return a.Type.OID() == b.Type.OID() }) {
		result.Close()
		// Drivers know this sentence, and prepare the statement again when they see it.
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "cached plan must not change result type")
	}
	return result, err
}

func (r *run) prepareStatement(st *ast.Prepare) (_ *Result, err error) {
	params := make([]types.Type, len(st.Types))
	for i, name := range st.Types {
		if params[i], err = r.binder().Type(name); err != nil {
			return nil, err
		}
	}
	_, err = r.prepare(st.Name, st.Statement, params)
	return done("PREPARE"), err
}

// supplyArguments makes the arguments of EXECUTE those of the run, and returns the statement to run with them.
func (r *run) supplyArguments(st *ast.Execute) (ast.Statement, error) {
	p, err := r.Prepared(st.Name)
	if err != nil {
		return nil, err
	}
	if !plannable(p.Statement) {
		return nil, sqlerr.Unsupported("EXECUTE of this kind of statement")
	}
	if len(st.Args) != len(p.Params) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "prepared statement %q takes %d arguments, not %d", st.Name, len(p.Params), len(st.Args))
	}
	args := make([]*plan.Const, len(st.Args))
	for i, written := range st.Args {
		e, err := r.binder().Constant(written, p.Params[i], "EXECUTE")
		if err != nil {
			return nil, err
		}
		eval, err := rowexec.NewFrame(r.env).Compile(e)
		if err != nil {
			return nil, err
		}
		args[i] = &plan.Const{Of: e.Type()}
		if args[i].Value, err = eval(); err != nil {
			return nil, err
		}
	}
	r.args = args
	return p.Statement, nil
}

func plannable(statement ast.Statement) bool {
	switch statement.(type) {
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
