package procedure

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// part finds a text in an error.
type part func(*sqlerr.Error) *string

func messageOf(e *sqlerr.Error) *string    { return &e.Message }
func detailOf(e *sqlerr.Error) *string     { return &e.Detail }
func hintOf(e *sqlerr.Error) *string       { return &e.Hint }
func columnOf(e *sqlerr.Error) *string     { return &e.Column }
func constraintOf(e *sqlerr.Error) *string { return &e.Constraint }
func tableOf(e *sqlerr.Error) *string      { return &e.Table }
func schemaOf(e *sqlerr.Error) *string     { return &e.Schema }

var (
	// raiseParts are what RAISE can set.
	raiseParts = map[string]part{
		"message": messageOf, "detail": detailOf, "hint": hintOf, "column": columnOf, "constraint": constraintOf, "table": tableOf, "schema": schemaOf,
		"errcode": func(e *sqlerr.Error) *string { return (*string)(&e.Code) },
	}
	// diagnosticParts are what SIGNAL can set, and GET DIAGNOSTICS can read.
	diagnosticParts = map[string]part{
		"message_text": messageOf, "pg_exception_detail": detailOf, "pg_exception_hint": hintOf, "column_name": columnOf,
		"constraint_name": constraintOf, "table_name": tableOf, "schema_name": schemaOf,
		"pg_exception_context": func(e *sqlerr.Error) *string { return &e.Where },
	}
)

func (c *compiler) raise(s *ast.Raise) step {
	var named condition
	if s.Condition.Name != "" || s.Condition.State != "" {
		if named = c.condition(s.Condition); named.general != "" {
			panic(mistakeAt(s.Condition, sqlerr.UndefinedObject, "%s is a class of conditions, and cannot be raised", strings.ToUpper(named.general)))
		}
		named.state = cmp.Or(named.state, userDefinedException)
	}
	settable := raiseParts
	if c.isSPL() {
		settable = diagnosticParts
	}
	args, values := c.fragments(s.Args), make([]*fragment, len(s.Settings))
	for i, setting := range s.Settings {
		if values[i] = c.fragment(setting.Value); settable[setting.Name] == nil {
			panic(unsupported(setting, "setting %s of a condition", strings.ToUpper(setting.Name)))
		}
	}
	return func(a *activation) (err error) {
		made, e := &signal{named: named.named}, sqlerr.Error{Code: named.state}
		switch {
		case s.Again && a.handling == nil && a.isSPL():
			return sqlerr.New(resignalOutside, "RESIGNAL needs a handler around it")
		case s.Again && a.handling == nil:
			return sqlerr.New(noActiveHandler, "RAISE without parameters needs a handler around it")
		case s.Again && named.state == "":
			made.named, e = a.handling.named, *a.handling.error
		case s.Format != nil:
			e.Message, err = a.format(*s.Format, args)
		}
		for i := 0; err == nil && i < len(values); i++ {
			var v plan.Const
			if v, err = values[i].required(a, anyType, "an option of a condition"); err == nil {
				*settable[s.Settings[i].Name](&e) = a.printed(v)
			}
		}
		if err != nil {
			return err
		}
		if e.Message == "" && s.Format == nil {
			e.Message = cmp.Or(s.Condition.Name, string(e.Code), string(raiseException))
		}
		if e.Code = cmp.Or(stateNamed(string(e.Code)), e.Code); e.Code != "" && !parser.IsState(string(e.Code)) {
			return sqlerr.New(sqlerr.UndefinedObject, "there is no condition named %q", e.Code)
		}
		if s.Level != "" {
			if e.Code == "" && s.Level == "WARNING" {
				e.Code = sqlerr.Warning
			}
			e.Code = cmp.Or(e.Code, sqlerr.SuccessfulCompletion)
			a.host.Notice(s.Level, &e)
			return nil
		}
		e.Code = cmp.Or(e.Code, raiseException)
		made.error, made.completion = &e, a.isSPL() && (e.Code[:2] == warningClass || e.Code[:2] == noDataState[:2])
		return made
	}
}

// format puts values in the places of RAISE's percent signs.
func (a *activation) format(format string, args []*fragment) (string, error) {
	var message strings.Builder
	for {
		before, after, found := strings.Cut(format, "%")
		if message.WriteString(before); !found {
			return message.String(), nil
		}
		if format, found = strings.CutPrefix(after, "%"); found {
			message.WriteByte('%')
			continue
		}
		v, err := args[0].value(a, anyType)
		if args = args[1:]; err != nil {
			return "", err
		} else if v.Value.IsNull() {
			message.WriteString("<NULL>")
		} else {
			message.WriteString(a.printed(v))
		}
	}
}

// reader gives an item of GET DIAGNOSTICS. The condition may be nil unless the item is of one.
type reader func(*activation, *raised) plan.Const

var (
	statementItems = map[string]reader{
		"row_count": func(a *activation, _ *raised) plan.Const { return bigint(a.rowCount) },
		"number": func(_ *activation, r *raised) plan.Const {
			if r == nil {
				return bigint(0)
			}
			return bigint(1)
		},
	}
	conditionItems = map[string]reader{
		"returned_sqlstate": func(a *activation, r *raised) plan.Const { return text(string(a.stateOf(r.error))) },
		"condition_number":  func(*activation, *raised) plan.Const { return bigint(1) },
		"message_length": func(_ *activation, r *raised) plan.Const {
			return bigint(int64(utf8.RuneCountInString(r.error.Message)))
		},
		"condition_identifier": func(_ *activation, r *raised) plan.Const {
			if r.named == nil {
				return plan.Const{Of: textType}
			}
			return text(r.named.name)
		},
	}
)

func (c *compiler) diagnostics(s *ast.Diagnostics) step {
	number, targets, readers := c.fragment(s.Number), make([]*target, len(s.Readings)), make([]reader, len(s.Readings))
	for i, reading := range s.Readings {
		targets[i], readers[i] = c.targets([]ast.Target{reading.Target})[0], statementItems[reading.Item.Name]
		if part := diagnosticParts[reading.Item.Name]; s.Stacked && part != nil {
			readers[i] = func(_ *activation, r *raised) plan.Const { return text(*part(r.error)) }
		} else if s.Stacked {
			readers[i] = conditionItems[reading.Item.Name]
		}
		if readers[i] == nil || targets[i].isRow() {
			panic(unsupported(reading.Item, "the item %s in this form of GET DIAGNOSTICS", strings.ToUpper(reading.Item.Name)))
		}
	}
	return func(a *activation) error {
		r := cmp.Or(a.handling, a.latest)
		if number != nil {
			if n, err := number.value(a, bigintType); err != nil {
				return err
			} else if r == nil || n.Value.Int() != 1 {
				return sqlerr.New(noSuchCondition, "the diagnostics have no condition of that number")
			}
		} else if s.Stacked && r == nil {
			return sqlerr.New(noActiveHandler, "GET STACKED DIAGNOSTICS needs a handler around it")
		}
		for i, t := range targets {
			if err := a.set(t, readers[i](a, r)); err != nil {
				return err
			}
		}
		return nil
	}
}
