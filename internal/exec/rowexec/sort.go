package rowexec

import (
	"cmp"
	"math"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func (f *Frame) sort(n *plan.Sort, next step) step {
	limit := f.rowCount(n.Limit, math.MaxInt64, "LIMIT", sqlerr.InvalidRowCountInLimit)
	offset := f.rowCount(n.Offset, 0, "OFFSET", sqlerr.InvalidRowCountInOffset)
	var skip, left, needed int64
	enough := &stop{}
	pass := func() error {
		if skip > 0 {
			skip--
			return nil
		}
		if err := next(); err != nil {
			return err
		}
		if left--; left == 0 {
			return enough
		}
		return nil
	}
	var run step
	if len(n.Keys) == 0 {
		run = f.node(n.Input, pass)
	} else {
		run = f.ordered(n, &needed, pass)
	}
	return func() (err error) {
		if skip, err = offset(); err != nil {
			return err
		}
		if left, err = limit(); err != nil || left == 0 {
			return err
		}
		needed = skip + min(left, math.MaxInt64-skip)
		return enough.absorb(run())
	}
}

func (f *Frame) rowCount(e plan.Expr, ifNull int64, clause string, negative sqlerr.Code) func() (int64, error) {
	eval := f.evalOr(e, types.Null)
	return func() (int64, error) {
		switch v, err := eval(); {
		case err != nil || v.IsNull():
			return ifNull, err
		case v.Int() < 0:
			return 0, sqlerr.New(negative, "%s cannot be negative", clause)
		default:
			return v.Int(), nil
		}
	}
}

// ordered passes the first rows of n's input in order. Equal rows stay as they came.
func (f *Frame) ordered(n *plan.Sort, needed *int64, next step) step {
	columns := f.wanted(n.Input.Output())
	keys := f.sortKeys(n.Keys)
	// A row is kept as its keys, the number of its arrival, and its columns.
	arrivalAt := len(keys)
	row := f.scratch(arrivalAt + 1 + len(columns))
	s := f.newSorter(len(row), rowOrder(n.Keys))
	var arrivals int64
	fill := f.node(n.Input, func() error {
		if err := evalAll(keys, row); err != nil {
			return err
		}
		arrivals++
		row[arrivalAt] = types.NewInt(arrivals)
		columns.get(row[arrivalAt+1:])
		return s.offer(row, *needed)
	})
	return func() error {
		s.release()
		if err := fill(); err != nil {
			return err
		}
		s.sort()
		for _, place := range s.places {
			columns.set(s.rows.row(place)[arrivalAt+1:])
			if err := f.pass(next); err != nil {
				return err
			}
		}
		return nil
	}
}

func (f *Frame) sortKeys(keys []plan.SortKey) []Eval {
	evals := make([]Eval, len(keys))
	for i, key := range keys {
		evals[i] = f.eval(key.Expr)
	}
	return evals
}

func ascending(exprs []plan.Expr) []plan.SortKey {
	keys := make([]plan.SortKey, len(exprs))
	for i, e := range exprs {
		keys[i].Expr = e
	}
	return keys
}

// keyOrder compares rows that start with the keys' values.
func keyOrder(keys []plan.SortKey) func(a, b []types.Value) int {
	orders := make([]func(a, b types.Value) int, len(keys))
	for i, key := range keys {
		orders[i] = valueOrder(key.Expr.Type(), key.Descending, key.NullsFirst)
	}
	return func(a, b []types.Value) int {
		for i, order := range orders {
			if c := order(a[i], b[i]); c != 0 {
				return c
			}
		}
		return 0
	}
}

// rowOrder is keyOrder for rows in which an integer follows the keys, to break ties.
func rowOrder(keys []plan.SortKey) func(a, b []types.Value) int {
	order := keyOrder(keys)
	return func(a, b []types.Value) int {
		if c := order(a, b); c != 0 {
			return c
		}
		return cmp.Compare(a[len(keys)].Int(), b[len(keys)].Int())
	}
}

func valueOrder(t types.Type, descending, nullsFirst bool) func(a, b types.Value) int {
	return func(a, b types.Value) int {
		switch {
		case a.IsNull() && b.IsNull():
			return 0
		case a.IsNull() || b.IsNull():
			if a.IsNull() == nullsFirst {
				return -1
			}
			return 1
		case descending:
			return types.Compare(t, b, a)
		}
		return types.Compare(t, a, b)
	}
}

// sorter keeps the least of the rows that it is offered.
type sorter struct {
	rows          *buffer
	places        []int // Of the rows; once there are enough, a heap with the greatest first.
	compare       func(a, b []types.Value) int
	comparePlaces func(a, b int) int
}

func (f *Frame) newSorter(width int, compare func(a, b []types.Value) int) *sorter {
	s := &sorter{rows: f.newBuffer(width), compare: compare}
	s.comparePlaces = func(a, b int) int { return compare(s.rows.row(a), s.rows.row(b)) }
	f.kept = append(f.kept, s)
	return s
}

func (s *sorter) release() {
	s.rows.release()
	s.places = emptied(s.places)
}

func (s *sorter) sort() { slices.SortFunc(s.places, s.comparePlaces) }

// row returns the row at a place in the order, once they are sorted.
func (s *sorter) row(i int) []types.Value { return s.rows.row(s.places[i]) }

// keep takes a row when all are needed.
func (s *sorter) keep(row []types.Value) error { return s.offer(row, math.MaxInt64) }

func (s *sorter) offer(row []types.Value, needed int64) error {
	if int64(len(s.places)) < needed {
		err := s.rows.add(row)
		if s.places = append(s.places, len(s.places)); int64(len(s.places)) == needed {
			for i := len(s.places) / 2; i >= 0; i-- {
				s.sink(i)
			}
		}
		return err
	}
	if s.compare(row, s.rows.row(s.places[0])) >= 0 {
		return nil
	}
	err := s.rows.replace(s.places[0], row)
	s.sink(0)
	return err
}

// sink restores the heap below i. Package container/heap would allocate for each row.
func (s *sorter) sink(i int) {
	for heap := s.places; ; {
		greatest := i
		for child := 2*i + 1; child <= 2*i+2 && child < len(heap); child++ {
			if s.comparePlaces(heap[child], heap[greatest]) > 0 {
				greatest = child
			}
		}
		if greatest == i {
			return
		}
		heap[i], heap[greatest], i = heap[greatest], heap[i], greatest
	}
}
