package procedure

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// repetition is the body of a loop.
type repetition struct {
	*exit
	body step
}

func (c *compiler) repetition(s *ast.Loop) repetition {
	out := c.newExit(s.Label, true)
	return repetition{out, c.steps(s.Body)}
}

// turn runs the body once. It returns the jump to the next turn, if there was one, and says whether there can be another.
func (r repetition) turn(a *activation) (more bool, err error) {
	if a.turns++; a.turns%pauseTurns == 0 {
		if err := a.host.Pause(); err != nil {
			return false, err
		}
	}
	err = r.body(a)
	if r.leave.is(err) {
		return false, nil
	}
	return err == nil || r.again.is(err), err
}

// times repeats the body while next has set the loop's variables, and then sets FOUND.
func (r repetition) times(a *activation, count int64, next func(n int64) error) (err error) {
	for n, more := int64(0), true; more && n < count; n++ {
		if err = next(n); err != nil {
			return err
		}
		if more, err = r.turn(a); more {
			err = nil
		}
	}
	a.setFound(count > 0)
	return err
}

func (c *compiler) loop(s *ast.Loop) step {
	defer c.enter(s.Label)()
	if s.Declares && (len(s.Targets) > 1 || len(s.Targets[0].Parts) > 1) {
		panic(mistakeAt(s, sqlerr.SyntaxError, "this loop takes one variable, which it declares"))
	}
	switch {
	case s.Range != nil:
		return c.rangeLoop(s)
	case s.Rows != nil:
		return c.rowLoop(s)
	case s.Array != nil:
		return c.arrayLoop(s)
	}
	while, until, r := c.fragment(s.While), c.fragment(s.Until), c.repetition(s)
	return func(a *activation) error {
		for {
			if while != nil {
				if holds, err := while.holds(a); !holds || err != nil {
					return err
				}
			}
			more, err := r.turn(a)
			if !more {
				return err
			}
			if until != nil && err == nil { // ITERATE passes over the test.
				if holds, err := until.holds(a); holds || err != nil {
					return err
				}
			}
		}
	}
}

func (c *compiler) rangeLoop(s *ast.Loop) step {
	bounds := []*fragment{c.fragment(s.Range.From), c.fragment(s.Range.To), c.fragment(s.Range.By)}
	counter := c.variable(s.Targets[0].Last(), intType)
	r := c.repetition(s)
	return func(a *activation) error {
		numbers := [...]int64{0, 0, 1}
		for i, bound := range bounds {
			if bound != nil {
				v, err := bound.required(a, intType, "a bound or the step of FOR")
				if numbers[i] = v.Value.Int(); err != nil {
					return err
				}
			}
		}
		from, span, by := numbers[0], numbers[1]-numbers[0], numbers[2]
		if by <= 0 {
			return sqlerr.New(sqlerr.InvalidParameterValue, "the step of FOR must be greater than zero")
		}
		stride := by
		if s.Range.Reverse {
			span, stride = -span, -by
		}
		return r.times(a, max(span+by, 0)/by, func(n int64) error {
			a.variables[counter.slot].Const = plan.Const{Of: intType, Value: types.NewInt(from + n*stride)}
			return nil
		})
	}
}

func (c *compiler) rowLoop(s *ast.Loop) step {
	from := s.Rows
	if s.Cursor.Name != "" {
		c.declareCursor(s.Cursor, c.cursorQuery(&ast.DeclareCursor{Ident: s.Cursor, Source: *from}))
		from = &ast.Source{Cursor: s.Cursor.Name}
	}
	query, named := c.query(from), c.names.find(cursorKind, from.Cursor)
	if s.Declares {
		c.variable(s.Targets[0].Last(), anyType).record = true
	}
	targets, r := c.targets(s.Targets), c.repetition(s)
	return func(a *activation) error {
		rows, err := query(a)
		if err != nil {
			return err
		}
		defer rows.Close()
		a.succeeded(rows.Len())
		if named != nil {
			defer func() { a.open[named.slot].looping = nil }()
		}
		next := func(n int64) error {
			if named != nil && a.open[named.slot].rows == nil {
				a.open[named.slot] = cursor{looping: rows, position: n + 1}
			}
			current, err := rowAt(rows, n)
			if err != nil {
				return err
			}
			return a.setRow(targets, current)
		}
		if rows.Len() == 0 {
			if err := next(0); err != nil {
				return err
			}
		}
		return r.times(a, rows.Len(), next)
	}
}

func (c *compiler) arrayLoop(s *ast.Loop) step {
	array, targets, r := c.fragment(s.Array), c.targets(s.Targets), c.repetition(s)
	if len(targets) > 1 || targets[0].isRow() {
		panic(unsupported(s, "FOREACH over rows"))
	}
	return func(a *activation) error {
		v, err := array.required(a, anyType, "the array of FOREACH")
		if err != nil {
			return err
		} else if !v.Of.Array {
			return sqlerr.New(sqlerr.DatatypeMismatch, "FOREACH needs an array, not type %s", v.Of.Name())
		}
		elements := v.Value.Elements()
		return r.times(a, int64(len(elements)), func(n int64) error {
			return a.set(targets[0], plan.Const{Of: v.Of.Element(), Value: elements[n]})
		})
	}
}
