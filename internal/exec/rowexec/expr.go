package rowexec

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// shortList is the most values that are searched one by one.
const shortList = 8

// Eval computes an expression from the values that are in its frame.
type Eval func() (types.Value, error)

// refusal is the panic by which compiling gives up on what only a worker can do.
type refusal struct{ err error }

func refuse(format string, args ...any) refusal { return refusal{sqlerr.Unsupported(format, args...)} }

// attempt returns the refusal that ends compile, if one does.
func attempt(compile func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case refusal:
			err = r.err
		default:
			panic(r)
		}
	}()
	compile()
	return nil
}

// Compile returns an evaluator, or 0A000 if only a worker can compute e.
func (f *Frame) Compile(e plan.Expr) (eval Eval, err error) {
	err = attempt(func() { eval = f.eval(e) })
	return eval, err
}

func (f *Frame) eval(e plan.Expr) Eval {
	eval, _ := f.expr(e)
	return eval
}

// evalOr compiles an expression that may be absent.
func (f *Frame) evalOr(e plan.Expr, otherwise types.Value) Eval {
	if e == nil {
		e = &plan.Const{Value: otherwise}
	}
	return f.eval(e)
}

// expr also reports whether e is fixed: the same throughout a run.
func (f *Frame) expr(e plan.Expr) (eval Eval, fixed bool) {
	switch e := e.(type) {
	case *plan.Const:
		return func() (types.Value, error) { return e.Value, nil }, true
	case *plan.Param:
		return f.param(e.Number), true
	case *plan.Column:
		slot := f.Slot(e)
		return func() (types.Value, error) { return *slot, nil }, f.fixed[e]
	case *plan.Call:
		eval, fixed = f.call(e)
	case *plan.Form:
		eval, fixed = f.form(e)
	case *plan.Subquery:
		eval, fixed = f.subquery(e)
	default:
		panic(refuse("the expression %T here", e))
	}
	if fixed {
		eval = f.oncePerRun(eval)
	}
	return eval, fixed
}

func (f *Frame) exprs(exprs []plan.Expr) (evals []Eval, fixed bool) {
	evals, fixed = make([]Eval, len(exprs)), true
	for i, e := range exprs {
		var same bool
		evals[i], same = f.expr(e)
		fixed = fixed && same
	}
	return evals, fixed
}

// oncePerRun waits to be asked, so that a branch which no row takes raises no error.
func (f *Frame) oncePerRun(eval Eval) Eval {
	value := &f.scratch(1)[0]
	var computedIn uint64
	return func() (_ types.Value, err error) {
		if computedIn != f.runs {
			if *value, err = eval(); err != nil {
				return types.Null, err
			}
			computedIn = f.runs
		}
		return *value, nil
	}
}

func (f *Frame) param(number int) Eval {
	return func() (types.Value, error) {
		if number > len(f.run.Args) {
			return types.Null, sqlerr.New(sqlerr.UndefinedParameter, "there is no value for parameter $%d", number)
		}
		return f.run.Args[number-1], nil
	}
}

func evalAll(evals []Eval, into []types.Value) (err error) {
	for i, eval := range evals {
		if into[i], err = eval(); err != nil {
			return err
		}
	}
	return nil
}

func (f *Frame) call(e *plan.Call) (Eval, bool) {
	body := e.Body()
	if body == nil || e.Func.Approximate && f.exact {
		panic(refuse("function %s here", e.Func.Name))
	}
	args, fixed := f.exprs(e.Args)
	values := f.scratch(len(args))
	return func() (types.Value, error) {
		if err := evalAll(args, values); err != nil {
			return types.Null, err
		}
		return body(f.run.Env, values)
	}, fixed && e.Func.Volatility != function.Volatile
}

func (f *Frame) form(e *plan.Form) (Eval, bool) {
	switch e.Op {
	case plan.In:
		return f.in(e)
	case plan.Let:
		return f.let(e)
	case plan.AnyElement:
		return f.anyElement(e)
	}
	args, fixed := f.exprs(e.Args)
	return connect(e.Op, args), fixed
}

func connect(op plan.Op, args []Eval) Eval {
	switch op {
	case plan.And, plan.Or:
		return func() (types.Value, error) {
			return decide(op == plan.Or, args, func(arg Eval) (types.Value, error) { return arg() })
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
	}
	return func() (types.Value, error) {
		elements := make([]types.Value, len(args))
		return types.NewArray(elements), evalAll(args, elements)
	}
}

func (f *Frame) in(e *plan.Form) (Eval, bool) {
	t := e.Args[0].Type()
	sought, fixedSought := f.expr(e.Args[0])
	list, fixedList := f.exprs(e.Args[1:])
	if !fixedList || len(list) <= shortList {
		return then(sought, func(v types.Value) (types.Value, error) { return among(t, v, list) }), fixedSought && fixedList
	}
	set, item := f.newValueSet(t, t), f.scratch(1)
	return f.search(sought, set, true, func() (err error) {
		for i := 0; i < len(list) && err == nil; i++ {
			if item[0], err = list[i](); err == nil {
				err = set.add(item)
			}
		}
		return err
	}), fixedSought
}

// search looks for a value in a set that fill adds to: once in a run if it is fixed, else each time.
func (f *Frame) search(sought Eval, set *valueSet, fixed bool, fill step) Eval {
	prepare := f.refill(set.buffer, fixed, func() error {
		err := fill()
		set.arrange()
		return err
	})
	return then(sought, func(v types.Value) (types.Value, error) {
		if _, err := prepare(); err != nil {
			return types.Null, err
		}
		return set.contains(v), nil
	})
}

// refill returns an evaluator whose only effect is to bring a buffer up to date.
func (f *Frame) refill(b *buffer, fixed bool, fill step) Eval {
	eval := func() (types.Value, error) {
		b.release()
		return types.Null, fill()
	}
	if fixed {
		return f.oncePerRun(eval)
	}
	return eval
}

func (f *Frame) let(e *plan.Form) (Eval, bool) {
	value, fixedValue := f.expr(e.Args[0])
	if f.fixed == nil {
		f.fixed = map[*plan.Column]bool{}
	}
	f.fixed[e.Var] = fixedValue
	defer delete(f.fixed, e.Var)
	body, fixedBody := f.with(e.Var, e.Args[1])
	return then(value, body), fixedValue && fixedBody
}

// with compiles an expression as a function of one variable.
func (f *Frame) with(variable *plan.Column, e plan.Expr) (func(types.Value) (types.Value, error), bool) {
	slot := f.Slot(variable)
	eval, fixed := f.expr(e)
	return func(v types.Value) (types.Value, error) {
		*slot = v
		return eval()
	}, fixed
}

func (f *Frame) anyElement(e *plan.Form) (Eval, bool) {
	array, fixed := f.expr(e.Args[0])
	var inElements func(types.Value) (types.Value, error)
	if sought, candidate := equalityOn(e.Var, e.Args[1]); fixed && sought != nil {
		inElements = f.amongElements(array, e.Var, sought, candidate)
	} else {
		test, _ := f.with(e.Var, e.Args[1])
		inElements = func(array types.Value) (types.Value, error) { return decide(true, array.Elements(), test) }
	}
	return then(array, func(v types.Value) (types.Value, error) {
		if v.IsNull() {
			return types.Null, nil
		}
		return inElements(v)
	}), false
}

// equalityOn splits a test of the form sought = candidate, where only candidate reads the element, and reads nothing else.
func equalityOn(element *plan.Column, test plan.Expr) (sought, candidate plan.Expr) {
	call, ok := test.(*plan.Call)
	if !ok || call.Func.Name != "=" || plan.Contains(test, plan.IsVolatile) {
		return nil, nil
	}
	isElement := func(e plan.Expr) bool { return e == plan.Expr(element) }
	isOther := func(e plan.Expr) bool {
		column, ok := e.(*plan.Column)
		return ok && column != element
	}
	if plan.Contains(call.Args[0], isElement) || plan.Contains(call.Args[1], isOther) {
		return nil, nil
	}
	return call.Args[0], call.Args[1]
}

func (f *Frame) amongElements(array Eval, element *plan.Column, sought, candidate plan.Expr) func(types.Value) (types.Value, error) {
	set, item := f.newValueSet(candidate.Type(), sought.Type()), f.scratch(1)
	convert, _ := f.with(element, candidate)
	search := f.search(f.eval(sought), set, true, func() error {
		v, err := array()
		for elements := v.Elements(); len(elements) > 0 && err == nil; elements = elements[1:] {
			if item[0], err = convert(elements[0]); err == nil {
				err = set.add(item)
			}
		}
		return err
	})
	return func(types.Value) (types.Value, error) { return search() }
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
