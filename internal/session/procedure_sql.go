package session

import (
	"context"
	"errors"
	"slices"

	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/procedure"
	"github.com/tarn-db/tarn/internal/session/plancache"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file runs the expressions and the statements of an interpreted routine.

// idleRun returns the run in which the routine computes its expressions.
func (f *routineFrame) idleRun() *run {
	if now := [2]uint64{f.ended, f.settings.Version()}; f.idle == nil || now != f.idleIn {
		f.idle, f.idleIn = f.newRun(f.ctx, nil), now
		call := &f.expression
		call.Ctx, call.Txn, call.Env, call.Catalog = f.ctx, f.idle.tx, f.idle.env, names{f.idle}
	}
	return f.idle
}

// Env implements [procedure.Host], as the other exported methods do.
func (f *routineFrame) Env() *types.Env { return f.idleRun().env }

func (f *routineFrame) Notice(severity string, e *sqlerr.Error) {
	if severity == "INFO" { // No setting holds it back.
		f.client.Notice(severity, e)
	} else {
		f.notify(severity, e)
	}
}

func (f *routineFrame) Expression(e ast.Expr) procedure.Prepared {
	return &plancache.Expression{Tree: e, Dialect: f.dialect}
}

func (f *routineFrame) Evaluate(e procedure.Prepared, args []plan.Const, to types.Type) (_ plan.Const, done bool, _ error) {
	f.idleRun()
	f.expression.Arguments = args
	v, err := e.(*plancache.Expression).Evaluate(&f.expression, f.Session.planScope(), to)
	if err != nil && errors.Is(err, plancache.ErrNeedsStatement) {
		return v, false, nil
	}
	return v, true, err
}

// conversion is a cast as a dialect makes it.
type conversion struct {
	from, to types.Type
	spoken   dialect.Dialect
}

func (f *routineFrame) Convert(value plan.Const, to types.Type) (plan.Const, error) {
	key := conversion{value.Of, to, f.dialect}
	cast := f.conversions[key]
	if cast == nil {
		if f.conversions == nil || len(f.conversions) >= 4*maxKnown {
			f.conversions = map[conversion]*plancache.Expression{}
		}
		cast = &plancache.Expression{Tree: &ast.Param{Number: 1}, Dialect: f.dialect, Plain: true}
		f.conversions[key] = cast
	}
	f.converted[0] = value
	value, done, err := f.Evaluate(cast, f.converted[:], to)
	if !done {
		err = sqlerr.Unsupported("assigning type %s to a variable of type %s", key.from.Name(), to.Name()).WithHint("Add a cast.")
	}
	return value, err
}

func (f *routineFrame) Statement(tree ast.Statement, key string) (procedure.Prepared, error) {
	parse := func(dialect.Dialect, string) ([]ast.Statement, error) { return []ast.Statement{tree}, nil }
	return f.open(plancache.Text{Dialect: f.dialect, Variant: "routine " + key, Parse: parse})
}

func (f *routineFrame) Parse(text string) (procedure.Prepared, error) {
	return f.open(plancache.Text{SQL: text, Dialect: f.dialect, Variant: "dynamic", Parse: parser.ParseIn})
}

func (f *routineFrame) open(text plancache.Text) (procedure.Prepared, error) {
	request := &Request{}
	return request, f.engine.plans.Open(request, f.Session.planScope(), text)
}

// Run gives the outcome of the last statement, if the text has several.
func (f *routineFrame) Run(statement procedure.Prepared, args []plan.Const) (out procedure.Outcome, err error) {
	request := statement.(*Request)
	for i := 0; i < request.Len() && err == nil; i++ {
		if out.Rows != nil {
			out.Rows.Close()
		}
		sets := out.Sets
		out, err = f.step(request, i, args)
		out.Sets = append(sets, out.Sets...)
	}
	if err != nil {
		for _, set := range out.Sets {
			set.Close()
		}
		return procedure.Outcome{}, err
	}
	return out, nil
}

func (f *routineFrame) step(request *Request, i int, args []plan.Const) (out procedure.Outcome, err error) {
	if f.ctx.Err() != nil {
		return out, context.Cause(f.ctx)
	}
	if err := f.beforeStep(); err != nil {
		return out, err
	}
	if request.Plannable(i, f.Session.planScope()) {
		var ran bool
		err = f.briskly(func() (err error) {
			ran, err = f.runKeyed(request, i, args, &out)
			return err
		})
		if ran || err != nil {
			return out, err
		}
	}
	tree, err := request.Tree(i)
	if err != nil {
		return out, err
	}
	switch st := tree.(type) {
	case *ast.Begin, *ast.Commit, *ast.Rollback:
		return out, f.transactionStatement(st)
	case *ast.CallProcedure:
		return f.callProcedure(f.ctx, st, args)
	case *ast.Query, *ast.Do, *ast.Show, *ast.Set, *ast.SetQueryBand:
	case *ast.Insert, *ast.Update, *ast.Delete, *ast.Merge, *ast.Locking, *ast.Abort, *ast.Exec, *ast.Execute, *ast.Explain, *ast.SetConstraints, ast.Definition:
		err = f.needWriter()
	default:
		err = sqlerr.Unsupported("this kind of statement in a routine")
	}
	if err != nil {
		return out, err
	}
	f.pace.Rest()
	clear(f.admitted[:])
	err = f.alone(func() error {
		return f.withInstances(f.ctx, func() error {
			result, err := f.routeTree(f.ctx, tree, args)
			if err == nil {
				out, err = f.outcomeOf(result)
			}
			return err
		})
	})
	if err != nil && out.Rows != nil {
		out.Rows.Close()
	}
	return out, err
}

// runKeyed runs a statement by a plan from the cache, if there is one that serves.
func (f *routineFrame) runKeyed(request *Request, i int, args []plan.Const, out *procedure.Outcome) (ran bool, err error) {
	var rows *heldRows
	_, err = f.attempt(f.ctx, args, func(r *run) (_ *Result, err error) {
		rows.Close()
		rows, ran = nil, false
		call := &f.keyed
		call.Ctx, call.Txn, call.Env, call.Catalog, call.Arguments = r.ctx, r.tx, r.env, names{r}, args
		defer call.Release()
		p := request.Find(i, call)
		if p == nil {
			return nil, nil
		}
		if !slices.Contains(f.admitted[:], p) {
			r.mention(p.Objects...)
			if err := r.admit(p.Demand); err != nil {
				return nil, err
			}
			copy(f.admitted[1:], f.admitted[:])
			f.admitted[0] = p
		}
		emit := discardRow
		if p.Columns != nil {
			rows = f.newRows(f.ctx, p.Columns)
			emit = rows.emit
		}
		out.Counted, out.Changed = true, p.Change != nil
		if out.Count, err = f.engine.plans.Run(p, call, emit); err != nil {
			if _, stopped := errors.AsType[needsInstance](err); stopped || errors.Is(err, rowexec.ErrTooLarge) {
				err = nil
			}
			return nil, err
		}
		if ran = true; out.Changed {
			return nil, nil
		}
		out.Count, f.spareResult = rows.count, Result{cached: true}
		return &f.spareResult, nil // So that the run is used again.
	})
	if ran && err == nil && rows != nil {
		if err = rows.finish(); err == nil {
			out.Rows = rows
			return true, nil
		}
	}
	rows.Close()
	return ran, err
}

func discardRow([]types.Value) error { return nil }

// outcomeOf reads a result to its end, and closes it. Of a macro's, it takes the last that has rows.
func (f *routineFrame) outcomeOf(result *Result) (out procedure.Outcome, err error) {
	defer result.Close()
	var rows *heldRows
	for ; result != nil; result = result.Following {
		if result.Columns != nil {
			rows.Close()
			rows = f.newRows(f.ctx, result.Columns)
			if err := rows.addAll(result); err != nil {
				rows.Close()
				return procedure.Outcome{}, err
			}
			out.Rows = rows
		}
		one := *result
		one.Following = nil
		_, out.Count = one.summary()
		if out.Counted, out.Changed = result.tag == "", result.verb != ""; result.Columns != nil {
			out.Count = rows.count
		}
	}
	return out, nil
}
