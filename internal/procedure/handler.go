package procedure

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/tderror"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// maxWhereBytes bounds the list of calls that an error has come through.
const maxWhereBytes = 1000

// signal is a condition that a statement has met, and that no handler has been sought for yet.
type signal struct {
	error      *sqlerr.Error
	named      *declaration // The routine's own condition, if it is one.
	completion bool         // The routine goes on if nothing handles it.
}

func (s *signal) Error() string { return s.error.Message }

// raised is a signal on its way out.
type raised struct{ signal }

var noData = &signal{error: sqlerr.New(noDataState, "no data").Because(tderror.NoData), completion: true}

// placed returns an error that names a line of the routine, since positions in it mean nothing to a client.
func (p *Program) placed(e *sqlerr.Error, position int) *sqlerr.Error {
	placed, where := *e, p.title
	if position > 0 {
		before := []rune(p.Text)
		where += fmt.Sprint(", line ", 1+strings.Count(string(before[:min(position-1, len(before))]), "\n"))
	}
	if placed.Position = 0; e.Where == "" {
		placed.Where = where
	} else if len(e.Where) < maxWhereBytes {
		placed.Where += "\n" + where
	}
	return &placed
}

// met deals with what a statement has returned, and returns nil if the next is to run.
func (a *activation) met(err error, at ast.Step, handlers *handlerScope) error {
	var s signal
	switch err := err.(type) { //nolint:errorlint // Steps do not wrap these.
	case *jump, *raised:
		return err
	case *signal:
		s = *err
	default:
		if a.ctx.Err() != nil {
			return &raised{signal{error: a.placed(sqlerr.From(context.Cause(a.ctx)), at.Position())}}
		}
		s.error = sqlerr.From(err)
	}
	if !s.completion {
		s.error = a.placed(s.error, at.Position())
	}
	r := &raised{s}
	if !a.isSPL() {
		return r
	}
	a.latest = r
	a.setStatus(a.stateOf(s.error), tderror.Number(s.error), 0)
	for scope := handlers; scope != nil && s.error.Cause != Unrecoverable; scope = scope.outer {
		if h := choose(scope.handlers, r, a); h != nil {
			return a.handle(h, r, scope.block)
		}
	}
	if !s.completion {
		return r
	} else if s.error.Code[:2] == warningClass {
		a.host.Notice("WARNING", s.error)
	}
	return nil
}

// handler is a DECLARE HANDLER, or a WHEN of EXCEPTION.
type handler struct {
	conditions []condition
	continues  bool
	body       step
}

// handlerScope is the handlers of a block of SPL, and of those around it.
type handlerScope struct {
	outer    *handlerScope
	block    *exit
	handlers []*handler
}

// condition is a SQLSTATE, a routine's own condition, or else a general one by its name.
type condition struct {
	state   sqlerr.Code
	named   *declaration
	general string
}

func (c *compiler) condition(written ast.Condition) condition {
	switch name := written.Name; {
	case written.State != "":
		return condition{state: sqlerr.Code(written.State)}
	case c.isSPL() && (name == "sqlexception" || name == "sqlwarning" || name == "not found"), !c.isSPL() && name == "others":
		return condition{general: name}
	case !c.isSPL() && stateNamed(name) != "":
		return condition{state: stateNamed(name)}
	}
	d := c.names.find(conditionKind, written.Name)
	if d == nil {
		panic(mistakeAt(written, sqlerr.UndefinedObject, "there is no condition named %q", written.Name))
	}
	return condition{state: d.state, named: d}
}

func (c condition) takes(r *raised, a *activation) bool {
	code := r.error.Code
	switch class := code[:2]; {
	case c.general == "others":
		return code != sqlerr.QueryCanceled && code != assertFailure
	case c.general == "sqlexception":
		return class != warningClass && class != noDataState[:2]
	case c.general == "sqlwarning":
		return class == warningClass
	case c.general == "not found":
		return class == noDataState[:2]
	case c.state == "":
		return c.named == r.named
	case !a.isSPL():
		return c.state == code || c.state == class+"000"
	}
	// Teradata spells the state of most errors as T and their number.
	return c.state == code || c.state == a.stateOf(r.error) || c.state[0] == 'T' && string(c.state[1:]) == strconv.Itoa(tderror.Number(r.error))
}

// choose returns the first handler that takes a condition. In SPL one that names it comes before a general one.
func choose(handlers []*handler, r *raised, a *activation) (chosen *handler) {
	for _, h := range handlers {
		for _, c := range h.conditions {
			switch {
			case !c.takes(r, a):
			case c.general == "" || !a.isSPL():
				return h
			case chosen == nil:
				chosen = h
			}
		}
	}
	return chosen
}

func (c *compiler) handler(written ast.Handler) *handler {
	h := &handler{continues: written.Continues, body: c.steps(written.Body)}
	for _, name := range written.Conditions {
		h.conditions = append(h.conditions, c.condition(name))
	}
	return h
}

// declareHandlers puts a block's in force. What their own statements raise goes to the blocks around it.
func (c *compiler) declareHandlers(written []ast.Handler, block *exit) {
	scope := &handlerScope{outer: c.handlers, block: block}
	for _, h := range written {
		scope.handlers = append(scope.handlers, c.handler(h))
	}
	c.handlers = scope
}

func (a *activation) during(r *raised, body step) error {
	defer func(outer *raised) { a.handling = outer }(a.handling)
	a.handling = r
	return body(a)
}

func (a *activation) handle(h *handler, r *raised, block *exit) error {
	if err := a.during(r, h.body); err != nil {
		return err
	}
	if a.resetStatus(); h.continues {
		return nil
	}
	return &block.leave
}

// guard runs steps whose changes are undone if they raise a condition, which it returns apart from any other end.
func (a *activation) guard(body step) (r *raised, end error) {
	err := a.host.Guard(func() error {
		end = body(a)
		if r, _ = end.(*raised); r != nil { //nolint:errorlint // Steps do not wrap it.
			return r.error
		}
		return nil
	})
	if r == nil && err != nil {
		return nil, err
	}
	return r, end
}

// guarded compiles the statements of a block that has EXCEPTION.
func (c *compiler) guarded(s *ast.Block) step {
	body := c.steps(s.Body)
	state, message := c.variable("sqlstate", textType), c.variable("sqlerrm", textType)
	state.constant, message.constant = true, true
	var handlers []*handler
	for _, h := range s.Handlers {
		handlers = append(handlers, c.handler(h))
	}
	return func(a *activation) error {
		r, end := a.guard(body)
		if r == nil || a.ctx.Err() != nil || r.error.Cause == Unrecoverable {
			return end
		}
		h := choose(handlers, r, a)
		if h == nil {
			return end
		}
		a.variables[state.slot].Const, a.variables[message.slot].Const = text(string(r.error.Code)), text(r.error.Message)
		return a.during(r, h.body)
	}
}

// group compiles BEGIN REQUEST, which handlers see as one statement.
func (c *compiler) group(s *ast.Group) step {
	defer c.enter("")()
	c.handlers = nil
	body := c.steps(s.Body)
	return func(a *activation) error {
		r, end := a.guard(body)
		if r != nil && a.ctx.Err() == nil {
			return &r.signal
		}
		return end
	}
}

// statusSlots are the variables that tell how the last statement went: FOUND, or else SPL's three.
type statusSlots struct{ found, state, code, count *declaration }

func (c *compiler) declareStatus() {
	if !c.isSPL() {
		c.status.found = c.variable("found", boolType)
	} else if s := &c.status; c.Dialect != dialect.MySQL {
		s.state, s.code, s.count = c.variable("sqlstate", textType), c.variable("sqlcode", intType), c.variable("activity_count", bigintType)
		s.state.constant, s.code.constant, s.count.constant = true, true, true
	}
}

func (a *activation) setFound(found bool) {
	if d := a.status.found; d != nil {
		a.variables[d.slot].Const = plan.Const{Of: boolType, Value: types.NewBool(found)}
	}
}

func (a *activation) setStatus(state sqlerr.Code, code int, count int64) {
	if s := &a.status; s.state != nil {
		a.variables[s.state.slot].Const, a.variables[s.count.slot].Const = text(string(state)), bigint(count)
		a.variables[s.code.slot].Const = plan.Const{Of: intType, Value: types.NewInt(int64(code))}
	}
}

func (a *activation) resetStatus() { a.setStatus(sqlerr.SuccessfulCompletion, 0, 0) }

// succeeded follows a statement of SQL that has come to so many rows.
func (a *activation) succeeded(count int64) {
	a.rowCount, a.latest = count, nil
	a.setStatus(sqlerr.SuccessfulCompletion, 0, count)
}

// stateOf returns an error's SQLSTATE as the routine's author knows it.
func (a *activation) stateOf(e *sqlerr.Error) sqlerr.Code {
	if a.isSPL() && a.Dialect.Teradata() {
		return tderror.State(e)
	}
	return e.Code
}
