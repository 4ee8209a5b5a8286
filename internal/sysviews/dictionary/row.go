package dictionary

import (
	"cmp"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Row has a cell for each column: nil, a bool, number, string, time.Time, time.Duration or
// [types.Value], a slice of those or a pointer to one, or a [Late]. A nil slice or pointer and
// a zero time are NULL. A string in a column that holds no strings is parsed. Emit copies a row.
type Row []any

// OrNull returns a cell that is NULL for a zero value.
func OrNull[T comparable](v T) any {
	if v == *new(T) {
		return nil
	}
	return v
}

// Late is a cell of a table that is computed only when a query reads its column. It cannot be a key. Its
// value is kept if it read nothing but single objects of the dictionary, and is otherwise computed each time.
type Late func(d *Dictionary) (any, error)

// row is a Row in the form that queries read.
type row struct {
	values []types.Value
	of     *schema.Relation // Nil for a row of the table's own.
	late   []lateCell
	isLate uint64 // Has the bit of each such column, so that reading the others need not look.
}

func columnBit(column int) uint64 { return 1 << (column % 64) }

type lateCell struct {
	column  int
	compute Late
	kept    *atomic.Pointer[lateValue]
}

type lateValue struct {
	value types.Value
	basis basis
}

func (c lateCell) value(d *Dictionary, t types.Type) (types.Value, error) {
	if kept := c.kept.Load(); kept != nil && kept.basis.holds(d) {
		return kept.value, nil
	}
	var cell any
	var err error
	made := &lateValue{}
	if d.record(&made.basis, func() { cell, err = c.compute(d) }); err == nil {
		made.value, err = Value(t, cell)
	}
	if err = cmp.Or(d.err, err); err == nil && !made.basis.all && !made.basis.statement && made.value.Size() <= lateBytes {
		c.kept.Store(made)
	}
	return made.value, err
}

// lateBytes is the room that the cache counts for the value of each late cell.
const lateBytes = 160

// collect converts the rows that produce emits.
func (d *Dictionary) collect(name string, columns []schema.Column, produce func(emit func(Row)) error) (rows []row, _ error) {
	var failure error
	err := produce(func(cells Row) {
		r, err := convertRow(columns, cells)
		if rows = append(rows, r); err != nil {
			failure = sqlerr.New(sqlerr.InternalError, "a row of %s is malformed: %v", name, err)
		}
	})
	return rows, cmp.Or(d.err, err, failure)
}

func convertRow(columns []schema.Column, cells Row) (r row, err error) {
	if len(cells) != len(columns) {
		return r, sqlerr.New(sqlerr.InternalError, "it has %d cells for %d columns", len(cells), len(columns))
	}
	r.values = make([]types.Value, len(cells))
	for i, cell := range cells {
		if late, ok := cell.(Late); ok {
			r.late, r.isLate = append(r.late, lateCell{i, late, new(atomic.Pointer[lateValue])}), r.isLate|columnBit(i)
		} else if r.values[i], err = Value(columns[i].Type, cell); err != nil {
			return r, sqlerr.New(sqlerr.InternalError, "in column %s, %v", columns[i].Name, err)
		}
	}
	return r, nil
}

// Value converts a cell of a [Row] to a type.
func Value(t types.Type, cell any) (types.Value, error) {
	switch cell := cell.(type) {
	case nil:
		return types.Null, nil
	case types.Value:
		return cell, nil
	case time.Time:
		if cell.IsZero() {
			return types.Null, nil
		}
		return types.NewInt(cell.UnixMicro()), nil
	case time.Duration:
		const day = 24 * time.Hour
		return types.NewInterval(types.Span{Days: int32(cell / day), Micros: (cell % day).Microseconds()}), nil
	}
	switch v := reflect.ValueOf(cell); {
	case v.Kind() == reflect.Bool && t.Is(types.Bool):
		return types.NewBool(v.Bool()), nil
	case v.Kind() == reflect.String:
		if !t.Array && (t.IsString() || t.Kind == types.Name || t.Kind == types.InternalChar) {
			return types.NewString(v.String()), nil
		}
		return types.ParseText(t, v.String(), inUTC)
	case v.CanInt():
		return number(t, v.Int())
	case v.CanUint():
		return number(t, int64(v.Uint()))
	case v.CanFloat() && (t.Is(types.Float4) || t.Is(types.Float8)):
		return float(t, v.Float()), nil
	case (v.Kind() == reflect.Pointer || v.Kind() == reflect.Slice) && v.IsNil():
		return types.Null, nil
	case v.Kind() == reflect.Pointer:
		return Value(t, v.Elem().Interface())
	case v.Kind() == reflect.Slice && t.Array:
		elements := make([]types.Value, v.Len())
		for i := range elements {
			var err error
			if elements[i], err = Value(t.Element(), v.Index(i).Interface()); err != nil {
				return types.Null, err
			}
		}
		return types.NewArray(elements), nil
	}
	return types.Null, errCell(t, cell)
}

var inUTC = &types.Env{Zone: time.UTC}

func errCell(t types.Type, cell any) error {
	return sqlerr.New(sqlerr.InternalError, "a %T is not a value of type %s", cell, t)
}

func number(t types.Type, n int64) (types.Value, error) {
	switch held := types.Of(t.Kind.Held()); {
	case t.Array:
	case held.IsInteger():
		return types.NewInt(n), nil
	case t.Is(types.Float4), t.Is(types.Float8):
		return float(t, float64(n)), nil
	case t.Is(types.InternalChar):
		return types.NewInternalChar(byte(n)), nil
	}
	return types.Null, errCell(t, n)
}

func float(t types.Type, f float64) types.Value {
	if t.Is(types.Float4) {
		f = float64(float32(f))
	}
	return types.NewFloat(f)
}
