package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file binds the calls of routines in SPL and PL/pgSQL. One that is sure to be made once is run as it is
// bound, and may do anything. Any other is made in the midst of its statement, and so may only read.

// Invocation is a call of an interpreted routine.
type Invocation struct {
	Routine *schema.Relation
	Args    []plan.Const
	Result  []types.Type
	Role    schema.ID // Whose rights its caller has, or [Acting].
	Steady  bool      // Its names must not follow the caller's search path.
	Amid    bool      // A statement may be under way, whose plan has fixed the result's types.
	// Outputs holds what CALL has in the place of each OUT parameter, which is nil if it has nothing.
	Outputs []ast.Expr
}

// Interpreter runs such calls. The [types.Catalog] of a session's statement is one.
type Interpreter interface {
	// Interpret returns the rows end to end, and the types of their columns.
	Interpret(Invocation) ([]types.Value, []types.Type, error)
}

func interpret(env *types.Env, call Invocation) ([]types.Value, []types.Type, error) {
	interpreter, connected := env.Catalog.(Interpreter)
	if !connected {
		return nil, nil, sqlerr.Unsupported("calling %s here", call.Routine.Name)
	}
	return interpreter.Interpret(call)
}

// IsInterpreted matches the calls that an [Interpreter] makes.
func IsInterpreted(call *plan.Call) bool {
	_, is := call.Func.Closure.(callee)
	return is
}

// callee is what tells such calls apart.
type callee struct {
	routine *schema.Relation
	role    schema.ID
	steady  bool
}

// invocation describes a call but for its arguments, which it returns as expressions.
func (b *Binder) invocation(c *routineCall, s *scope) (Invocation, []plan.Expr) {
	if s.noSubqueries || len(b.policed) > 0 {
		panic(unsupported(c.at, "a function in PL/pgSQL in a default, a constraint, a policy or the like").hint("Write %s in LANGUAGE SQL.", c.Name))
	}
	around, inFunction := b.Catalog.(*frame)
	call := Invocation{Routine: c.Relation, Role: Acting, Steady: c.tied || b.definer != nil || inFunction && around.path != nil}
	if b.definer != nil {
		call.Role = b.definer.Role
	}
	for _, column := range b.resultShape(c).Columns {
		call.Result = append(call.Result, column.Type)
	}
	args := make([]plan.Expr, len(c.given))
	for i := range args {
		args[i] = b.argumentOf(c, i)
	}
	return call, args
}

// argumentOf returns what a call gives a parameter, or else its default.
func (b *Binder) argumentOf(c *routineCall, i int) plan.Expr {
	p, arg := c.Function.Params[i], c.given[i]
	if arg == nil {
		b.withSources(nil, c.at, func() { arg = b.expr(storedExpr(p.Default), &scope{clause: "DEFAULT", noSubqueries: true}) })
	}
	return b.asDeclared(arg, p.Type, c.at)
}

func (b *Binder) argumentValues(c *routineCall, args []plan.Expr) []plan.Const {
	f := &frame{call: c, args: args}
	b.computeArguments(f)
	values := make([]plan.Const, len(args))
	for i, arg := range f.args {
		values[i] = *arg.(*plan.Const)
	}
	return values
}

// isSingle reports whether the call is sure to be made once, by a statement that is about to run or to be kept for that.
func (b *Binder) isSingle(c *routineCall) bool {
	return slices.Contains(b.single, c.at) && (b.Runner != nil || b.Reuse != nil)
}

// interpretedRows runs a call as it is bound.
func (b *Binder) interpretedRows(c *routineCall, s *scope) *plan.Values {
	call, args := b.invocation(c, s)
	rows := &plan.Values{Columns: b.rowOf(b.resultShape(c))}
	call.Amid = !b.isSingle(c)
	b.single = slices.DeleteFunc(b.single, func(place ast.Node) bool { return place == c.at })
	if b.Reuse != nil {
		b.Reuse.Fleeting = true
	}
	if b.Describing || b.Reuse != nil || b.view != nil && (b.view.defining || b.view.rehearsal) {
		return rows
	}
	readsRow := func(e plan.Expr) bool { return plan.Contains(e, variesByRow) }
	if _, constant := plan.Constants(args); !constant && (b.Runner == nil || call.Amid && slices.ContainsFunc(args, readsRow)) {
		panic(unsupported(c.at, "a function in PL/pgSQL that returns rows, with arguments that are not constant,").
			hint("Call %s in a statement of its own.", c.Name))
	}
	call.Args = b.argumentValues(c, args)
	values, ts, err := interpret(b.Env, call)
	check(err, nil)
	for i, t := range ts {
		rows.Columns[i].Of = t // A number keeps its digits.
	}
	for row := range slices.Chunk(values, len(rows.Columns)) {
		rows.Rows = append(rows.Rows, constantsOf(&plan.Query{Branch: plan.Branch{Columns: rows.Columns}}, row))
	}
	return rows
}

// interpretedValue binds a call that is made whenever its value is wanted.
func (b *Binder) interpretedValue(c *routineCall, s *scope) plan.Expr {
	call, args := b.invocation(c, s)
	call.Amid = true
	f := &function.Func{
		Name: c.Function.Name, Closure: callee{c.Relation, call.Role, call.Steady},
		Volatility: function.Stable, SeesNulls: true, OnCoordinator: true,
	}
	if c.Function.Volatility == "volatile" {
		f.Volatility = function.Volatile
	}
	f.Go = func(bound *function.Call) function.Body {
		return func(env *types.Env, values []types.Value) (types.Value, error) {
			own := call
			own.Args = make([]plan.Const, len(values))
			for i, v := range values {
				own.Args[i] = plan.Const{Of: bound.Args[i], Value: v}
			}
			result, _, err := interpret(env, own)
			if len(result) == 0 {
				return types.Null, err
			}
			return result[0], err
		}
	}
	return &plan.Call{Call: &function.Call{Func: f, Args: plan.TypesOf(args), Result: c.Function.Result}, Args: args}
}

// paramAt returns the parameter that takes one of a call's arguments, or nil.
func paramAt(f *schema.Function, e *ast.Call, at int) *schema.FunctionParam {
	if e.ArgNames != nil && e.ArgNames[at] != "" {
		name := e.ArgNames[at]
		at = slices.IndexFunc(f.Params, func(p schema.FunctionParam) bool { return p.Name == name })
	}
	if at < 0 || at >= len(f.Params) {
		return nil
	}
	return &f.Params[at]
}

// procedureArgs binds those of CALL. What stands for an OUT parameter only holds its place.
func (b *Binder) procedureArgs(e *ast.Call, candidates []*schema.Relation, s *scope) []plan.Expr {
	inputs := *e
	inputs.Args = slices.Clone(e.Args)
	for i, arg := range e.Args {
		var in, out bool
		for _, f := range candidates {
			if p := paramAt(f.Function, e, i); p != nil {
				in, out = in || !p.Out, out || p.Out
			}
		}
		p, isParam := arg.(*ast.Param)
		needsType := isParam && b.Describing && (p.Number < 1 || p.Number > len(b.Params) || b.Params[p.Number-1].Is(types.Unknown))
		if out && !in && !needsType {
			inputs.Args[i] = &ast.Literal{Pos: ast.Pos(arg.Position()), Kind: ast.NullLiteral}
		}
	}
	args := b.routineArgs(&inputs, s)
	if f := candidates[0].Function; f.Language == ast.SPL { // It has no overloads, so it takes whatever can be assigned.
		for i, arg := range args {
			if p := paramAt(f, e, i); p != nil {
				args[i] = b.assignable(arg, p.Type, "parameter "+p.Name, e.Args[i])
			}
		}
	}
	return args
}

// procedureCall completes the invocation of CALL. Its arguments are missing if it is only described.
func (b *Binder) procedureCall(c *routineCall, e *ast.Call, s *scope) *Invocation {
	call, args := b.invocation(c, s)
	if !b.Describing {
		call.Args = b.argumentValues(c, args)
	}
	for i := range c.Function.Params {
		if p := &c.Function.Params[i]; p.Out || p.InOut {
			var written ast.Expr
			for at, arg := range e.Args {
				if paramAt(c.Function, e, at) == p {
					written = arg
				}
			}
			call.Outputs = append(call.Outputs, written)
		}
	}
	return &call
}
