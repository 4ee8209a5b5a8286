package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
)

// Implies reports whether goal is sure to be true of every row that meets all the conditions.
// It errs towards false, and assumes nothing of the value of a [plan.Param].
func Implies(conditions []plan.Expr, goal plan.Expr) bool {
	return !slices.ContainsFunc(plan.Conjuncts(goal), func(part plan.Expr) bool {
		return !slices.ContainsFunc(conditions, func(condition plan.Expr) bool { return implies(condition, part) })
	})
}

func implies(condition, goal plan.Expr) bool {
	if plan.Equal(condition, goal) {
		return true
	}
	if terms, ok := plan.ArgsOf(goal, plan.And); ok {
		return !slices.ContainsFunc(terms, func(term plan.Expr) bool { return !implies(condition, term) })
	}
	if terms, ok := plan.ArgsOf(condition, plan.Or); ok {
		return !slices.ContainsFunc(terms, func(term plan.Expr) bool { return !implies(term, goal) })
	}
	if terms, ok := plan.ArgsOf(condition, plan.And); ok {
		return slices.ContainsFunc(terms, func(term plan.Expr) bool { return implies(term, goal) })
	}
	if terms, ok := plan.ArgsOf(goal, plan.Or); ok && slices.ContainsFunc(terms, func(term plan.Expr) bool { return implies(condition, term) }) {
		return true
	}
	if negated, ok := plan.ArgsOf(goal, plan.Not); ok {
		if tested, ok := plan.ArgsOf(negated[0], plan.IsNull); ok {
			return rejectsNull(condition, func(e plan.Expr) bool { return plan.Equal(e, tested[0]) })
		}
	}
	subject, op, values := testOfConstants(condition)
	goalSubject, goalOp, goalValues := testOfConstants(goal)
	if op == "" || goalOp == "" || !plan.Equal(subject, goalSubject) {
		return false
	}
	return !slices.ContainsFunc(values, func(value plan.Expr) bool {
		return !slices.ContainsFunc(goalValues, func(goalValue plan.Expr) bool {
			name := sufficient[[2]string{op, goalOp}]
			if op == "=" {
				name = goalOp
			}
			verdict, ok := plan.Apply(name, value, goalValue).(*plan.Const)
			return ok && verdict.Value.Bool()
		})
	})
}

// sufficient gives, for x first a and x second b, how a must stand to b for the first to imply the second.
var sufficient = map[[2]string]string{
	{">", ">"}: ">=", {">", ">="}: ">=", {">", "<>"}: ">=", {">=", ">"}: ">", {">=", ">="}: ">=", {">=", "<>"}: ">",
	{"<", "<"}: "<=", {"<", "<="}: "<=", {"<", "<>"}: "<=", {"<=", "<"}: "<", {"<=", "<="}: "<=", {"<=", "<>"}: "<",
}

// testOfConstants reads e as: subject op one of values. The op is empty if it has no such form.
func testOfConstants(e plan.Expr) (subject plan.Expr, op string, values []plan.Expr) {
	args := plan.Args(e)
	switch e := e.(type) {
	case *plan.Column:
		return e, "=", []plan.Expr{plan.Boolean(true)}
	case *plan.Call:
		if op = e.Func.Name; plan.Mirrored(op) == "" {
			return nil, "", nil
		}
		if _, constantFirst := args[0].(*plan.Const); constantFirst {
			args, op = []plan.Expr{args[1], args[0]}, plan.Mirrored(op)
		}
	case *plan.Form:
		if e.Op == plan.Not {
			return args[0], "=", []plan.Expr{plan.Boolean(false)}
		}
		if e.Op == plan.In {
			op = "="
		}
	}
	if op == "" {
		return nil, "", nil
	}
	if _, ok := plan.Constants(args[1:]); !ok {
		return nil, "", nil
	}
	return withoutHarmlessCasts(args[0]), op, args[1:]
}

// rejectsNull reports whether a condition cannot be true where the values that match are NULL.
func rejectsNull(condition plan.Expr, match func(plan.Expr) bool) bool {
	var isNull func(e plan.Expr) bool
	isNull = func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.Call:
			return match(e) || !e.Func.SeesNulls && slices.ContainsFunc(e.Args, isNull)
		case *plan.Form:
			return match(e) || (e.Op == plan.In || e.Op == plan.Not) && isNull(e.Args[0])
		}
		return match(e)
	}
	if negated, ok := plan.ArgsOf(condition, plan.Not); ok {
		if tested, ok := plan.ArgsOf(negated[0], plan.IsNull); ok {
			return isNull(tested[0])
		}
	}
	return isNull(condition)
}
