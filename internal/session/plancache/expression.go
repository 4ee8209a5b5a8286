package plancache

import (
	"errors"
	"slices"

	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// maxForms bounds the ways in which one expression is kept.
const maxForms = 8

// ErrNeedsStatement says that an expression reads a table, or is otherwise no work for [Expression.Evaluate].
var ErrNeedsStatement = errors.New("the expression needs a statement")

// Expression is one of a routine's, which is computed without a statement. It belongs to one session.
type Expression struct {
	Tree    ast.Expr
	Dialect dialect.Dialect
	// Plain says that it only converts its argument, which it may read the catalog to do.
	Plain bool

	forms []*form // Newest first.
}

// form is an expression as it is bound in one scope, for arguments and a result of some types.
type form struct {
	scope string
	args  []types.Type
	to    types.Type
	names *names

	bound plan.Expr
	slots []binder.Slot
	err   error        // ErrNeedsStatement, or nil.
	idle  []*evaluator // There are several if it has led back to itself.
}

type evaluator struct {
	frame *rowexec.Frame
	eval  rowexec.Eval
}

// Evaluate computes the expression for the call's arguments, as [binder.Binder.Value] has it.
func (e *Expression) Evaluate(call *Call, scope string, to types.Type) (_ plan.Const, err error) {
	f := e.find(call, scope, to)
	if f == nil {
		if f, err = e.bind(call, scope, to); err != nil {
			return plan.Const{}, err
		}
	}
	if f.err != nil {
		return plan.Const{}, f.err
	}
	var v *evaluator
	if last := len(f.idle) - 1; last >= 0 {
		v, f.idle = f.idle[last], f.idle[:last]
	} else {
		v = &evaluator{frame: rowexec.NewFrame(call.Env)}
		if v.eval, err = v.frame.Compile(f.bound); err != nil {
			f.err = ErrNeedsStatement
			return plan.Const{}, f.err
		}
	}
	call.Args = call.Args[:0]
	for i := range f.slots {
		call.Args = append(call.Args, call.Arguments[f.slots[i].Input].Value)
	}
	v.frame.Start(&call.Run)
	value, err := v.eval()
	f.idle = append(f.idle, v)
	return plan.Const{Of: f.bound.Type(), Value: value}, err
}

func (e *Expression) find(call *Call, scope string, to types.Type) *form {
forms:
	for _, f := range e.forms {
		for i := range f.args {
			if f.args[i] != call.Arguments[i].Of {
				continue forms
			}
		}
		if f.to == to && f.scope == scope && (f.names == nil || f.names.hold(call)) {
			f.scope = scope // Equal strings compare at once if they share their memory.
			return f
		}
	}
	return nil
}

// bind leaves a variable's value out of the types, as if it were a column. So it pins nothing.
func (e *Expression) bind(call *Call, scope string, to types.Type) (_ *form, err error) {
	f, learned := &form{scope: scope, to: to}, &names{}
	for _, arg := range call.Arguments {
		f.args = append(f.args, arg.Of)
	}
	reuse := &binder.Reuse{Pinned: make([]bool, len(f.args))}
	b := binder.Binder{Catalog: recorder{call.Catalog, learned, reuse, binder.Acting}, Env: call.Env, Dialect: e.Dialect, Reuse: reuse}
	b.SetArgs(call.Arguments)
	if f.bound, err = b.Value(e.Tree, to); err != nil && e.Plain {
		return nil, err
	}
	if f.slots = reuse.Slots; err != nil || !e.Plain && (reuse.Fleeting || plan.Contains(f.bound, needsStatement)) {
		f.err = ErrNeedsStatement // Which is never wrong, and finds any mistake.
	} else if learned.lookups != nil || learned.functions != nil || learned.rights != nil {
		f.names = learned
	}
	e.forms = slices.Insert(e.forms[:min(len(e.forms), maxForms-1)], 0, f)
	return f, nil
}

func needsStatement(e plan.Expr) bool {
	call, ok := e.(*plan.Call)
	if !ok {
		return plan.IsSubquery(e)
	}
	return call.Func.Approximate || call.Func.ReadsCatalog || call.Func.OnCoordinator && !binder.IsInterpreted(call)
}
