// Package rowexec evaluates plans a row at a time, in the coordinator, through
// the Go bodies of the function table. It takes only work that is too small to
// be worth a worker, and makes no cgo call.
package rowexec

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Eval computes an expression from the values that are in its frame.
type Eval func() (types.Value, error)

// Frame holds the current value of each column. It and its evaluators belong to one goroutine.
type Frame struct {
	env   *types.Env
	slots map[*plan.Column]*types.Value
}

// NewFrame returns a frame in which every column is NULL.
func NewFrame(env *types.Env) *Frame {
	return &Frame{env: env, slots: map[*plan.Column]*types.Value{}}
}

// Slot returns the place of a column's value.
func (f *Frame) Slot(c *plan.Column) *types.Value {
	if f.slots[c] == nil {
		f.slots[c] = new(types.Value)
	}
	return f.slots[c]
}

// Reads reports whether any expression compiled so far reads c.
func (f *Frame) Reads(c *plan.Column) bool { return f.slots[c] != nil }

// Compile returns an evaluator, or 0A000 if only a worker can compute e.
func (f *Frame) Compile(e plan.Expr) (Eval, error) {
	args, err := f.compileAll(plan.Args(e))
	if err != nil {
		return nil, err
	}
	switch e := e.(type) {
	case *plan.Const:
		return func() (types.Value, error) { return e.Value, nil }, nil
	case *plan.Column:
		slot := f.Slot(e)
		return func() (types.Value, error) { return *slot, nil }, nil
	case *plan.Call:
		return f.call(e, args)
	case *plan.Form:
		return f.form(e, args), nil
	}
	return nil, sqlerr.Unsupported("a subquery here")
}

func (f *Frame) compileAll(exprs []plan.Expr) (evals []Eval, err error) {
	evals = make([]Eval, len(exprs))
	for i, e := range exprs {
		if evals[i], err = f.Compile(e); err != nil {
			return nil, err
		}
	}
	return evals, nil
}

func evalAll(evals []Eval, into []types.Value) (err error) {
	for i, eval := range evals {
		if into[i], err = eval(); err != nil {
			return err
		}
	}
	return nil
}

func (f *Frame) call(e *plan.Call, args []Eval) (Eval, error) {
	body := e.Body()
	if body == nil {
		return nil, sqlerr.Unsupported("function %s here", e.Func.Name)
	}
	values := make([]types.Value, len(args))
	return func() (types.Value, error) {
		if err := evalAll(args, values); err != nil {
			return types.Null, err
		}
		return body(f.env, values)
	}, nil
}

func (f *Frame) form(e *plan.Form, args []Eval) Eval {
	switch e.Op {
	case plan.And, plan.Or:
		return func() (types.Value, error) {
			return decide(e.Op == plan.Or, args, func(arg Eval) (types.Value, error) { return arg() })
		}
	case plan.Not:
		return then(args[0], func(v types.Value) (types.Value, error) {
			if v.IsNull() {
				return v, nil
			}
			return types.NewBool(!v.Bool()), nil
		})
	case plan.IsNull:
		return then(args[0], func(v types.Value) (types.Value, error) { return types.NewBool(v.IsNull()), nil })
	case plan.Case:
		return func() (types.Value, error) { return choose(args) }
	case plan.Coalesce:
		return func() (types.Value, error) { return coalesce(args) }
	case plan.In:
		t := e.Args[0].Type()
		return then(args[0], func(sought types.Value) (types.Value, error) { return among(t, sought, args[1:]) })
	case plan.Array:
		return func() (types.Value, error) {
			elements := make([]types.Value, len(args))
			return types.NewArray(elements), evalAll(args, elements)
		}
	}
	slot := f.Slot(e.Var)
	body := func(v types.Value) (types.Value, error) {
		*slot = v
		return args[1]()
	}
	if e.Op == plan.Let {
		return then(args[0], body)
	}
	return then(args[0], func(array types.Value) (types.Value, error) {
		if array.IsNull() {
			return types.Null, nil
		}
		return decide(true, array.Elements(), body)
	})
}

func then(first Eval, next func(types.Value) (types.Value, error)) Eval {
	return func() (types.Value, error) {
		v, err := first()
		if err != nil {
			return types.Null, err
		}
		return next(v)
	}
}

// decide is three-valued OR, if decisive is true, or AND.
func decide[T any](decisive bool, items []T, test func(T) (types.Value, error)) (types.Value, error) {
	result := types.NewBool(!decisive)
	for _, item := range items {
		switch v, err := test(item); {
		case err != nil:
			return types.Null, err
		case v.IsNull():
			result = v
		case v.Bool() == decisive:
			return v, nil
		}
	}
	return result, nil
}

func among(t types.Type, sought types.Value, list []Eval) (types.Value, error) {
	return decide(true, list, func(item Eval) (types.Value, error) {
		v, err := item()
		if err != nil || v.IsNull() || sought.IsNull() {
			return types.Null, err
		}
		return types.NewBool(types.Compare(t, sought, v) == 0), nil
	})
}

func choose(args []Eval) (types.Value, error) {
	last := len(args) - 1
	for pair := range slices.Chunk(args[:last], 2) {
		holds, err := pair[0]()
		if err != nil {
			return types.Null, err
		}
		if holds.Bool() {
			return pair[1]()
		}
	}
	return args[last]()
}

func coalesce(args []Eval) (types.Value, error) {
	for _, arg := range args {
		if v, err := arg(); err != nil || !v.IsNull() {
			return v, err
		}
	}
	return types.Null, nil
}
