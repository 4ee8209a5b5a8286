package bteq

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/bteq/script"
)

// maxNesting bounds the parentheses of a condition, and IF after THEN.
const maxNesting = 64

// status is what a script can test.
type status struct {
	code, level, warning, system int64
	// ignored is the last request's error if its severity is 0. ERRORCODE is then 0, and also equals this.
	ignored                              int64
	activity, inserted, updated, deleted int64
	exceeded                             bool // A severity has been above MAXERROR.
}

var statusValues = map[string]func(*status) int64{
	"ERRORCODE":        func(s *status) int64 { return s.code },
	"ERRORLEVEL":       func(s *status) int64 { return s.level },
	"BTEQRETURNCODE":   func(s *status) int64 { return s.level },
	"WARNINGCODE":      func(s *status) int64 { return s.warning },
	"SYSTEMRETURNCODE": func(s *status) int64 { return s.system },
	"ACTIVITYCOUNT":    func(s *status) int64 { return s.activity },
	"ACTIVITYCO":       func(s *status) int64 { return s.activity },
	"INSERTCOUNT":      func(s *status) int64 { return s.inserted },
	"UPDATECOUNT":      func(s *status) int64 { return s.updated },
	"DELETECOUNT":      func(s *status) int64 { return s.deleted },
}

func (w *words) operand() func(*status) int64 {
	if w.atNumber() {
		n := w.number()
		return func(*status) int64 { return n }
	}
	before := *w
	value := statusValues[w.word()]
	if value == nil {
		*w = before
		w.expected("a number, ERRORCODE, ERRORLEVEL or ACTIVITYCOUNT")
	}
	return value
}

type test func(*status) bool

func (w *words) condition() test {
	left := w.conjunction()
	if !w.has("OR") {
		return left
	}
	right := nested(w, w.condition)
	return func(s *status) bool { return left(s) || right(s) }
}

func (w *words) conjunction() test {
	left := w.comparison()
	if !w.has("AND") {
		return left
	}
	right := nested(w, w.conjunction)
	return func(s *status) bool { return left(s) && right(s) }
}

func nested[T any](w *words, rule func() T) T {
	if w.depth++; w.depth > maxNesting {
		w.fail(errors.New("the command nests too deeply"))
	}
	defer func() { w.depth-- }()
	return rule()
}

func (w *words) comparison() test {
	if w.has("NOT") {
		inner := nested(w, w.comparison)
		return func(s *status) bool { return !inner(s) }
	}
	if w.has("(") {
		defer w.expect(")")
		return nested(w, w.condition)
	}
	ofCode := strings.HasPrefix(strings.ToUpper(w.skip()), "ERRORCODE")
	left, sign, right := w.operand(), w.expect("<>", "!=", "~=", "^=", "<=", ">=", "<", ">", "="), w.operand()
	return func(s *status) bool {
		a, b := left(s), right(s)
		if ofCode && s.ignored != 0 && b == s.ignored {
			a = b
		}
		switch sign {
		case "=":
			return a == b
		case "<", "<=":
			return a < b || a == b && sign == "<="
		case ">", ">=":
			return a > b || a == b && sign == ">="
		}
		return a != b
	}
}

// block is the state of an IF whose commands stand on the lines after it.
type block struct{ running, done bool }

func (j *job) passingOver() bool {
	return j.seeking != "" || slices.ContainsFunc(j.blocks, func(b block) bool { return !b.running })
}

func (w *words) conditional(c *command) {
	holds := w.condition()
	if w.expect("THEN"); w.atEnd() {
		c.opensBlock, c.run = true, change(func(j *job) {
			j.blocks = append(j.blocks, block{running: holds(&j.status), done: holds(&j.status)})
		})
		return
	}
	var then action
	if script.StartsRequest(w.rest) {
		c.request, w.rest = w.rest, ""
		request := c.request
		then = func(ctx context.Context, j *job) error { return j.submit(ctx, request) }
	} else {
		inner := nested(w, w.command)
		then, c.request, c.caution = inner.run, inner.request, inner.caution
	}
	c.run = func(ctx context.Context, j *job) error {
		if !holds(&j.status) {
			return nil
		}
		return then(ctx, j)
	}
}

// branch reads ELSEIF, ELSE or ENDIF.
func (w *words) branch(name string) action {
	holds := func(*status) bool { return true }
	if name == "ELSEIF" {
		holds = w.condition()
		w.expect("THEN")
	}
	return func(_ context.Context, j *job) error {
		switch last := len(j.blocks) - 1; {
		case last < 0:
			return errors.New(name + " has no IF")
		case name == "ENDIF":
			j.blocks = j.blocks[:last]
		default:
			b := &j.blocks[last]
			b.running = !b.done && holds(&j.status)
			b.done = b.done || b.running
		}
		return nil
	}
}
