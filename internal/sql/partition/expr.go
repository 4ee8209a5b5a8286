package partition

import (
	"fmt"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var (
	boolType   = types.Of(types.Bool)
	numberType = types.Of(types.Int4)
)

// Level is a level whose expressions are bound.
type Level struct {
	*schema.PartitionLevel
	input      plan.Expr // See [NumberOf].
	conditions []plan.Expr
}

// ByRanges binds a level of ranges.
func ByRanges(l *schema.PartitionLevel, operand plan.Expr) Level {
	return Level{PartitionLevel: l, input: operand}
}

// ByCases binds a level of cases. The search for a true condition stops at one that is unknown.
func ByCases(l *schema.PartitionLevel, conditions []plan.Expr) Level {
	constant := func(number int) plan.Expr { return &plan.Const{Of: numberType, Value: nullIfZero(number)} }
	var args []plan.Expr
	for i, c := range conditions {
		args = append(args, c, constant(i+1), isNull(c), constant(unknownNumber(l)))
	}
	return Level{l, &plan.Form{Op: plan.Case, Args: append(args, constant(otherNumber(l))), Of: numberType}, conditions}
}

func isNull(e plan.Expr) plan.Expr {
	return &plan.Form{Op: plan.IsNull, Args: []plan.Expr{e}, Of: boolType}
}

func nullIfZero(n int) types.Value {
	if n == 0 {
		return types.Null
	}
	return types.NewInt(int64(n))
}

// call applies a function that exists for one plan.
func call(f *function.Func, body function.Body, result types.Type, args ...plan.Expr) *plan.Call {
	f.SeesNulls, f.Go = true, func(*function.Call) function.Body { return body }
	return &plan.Call{Call: &function.Call{Func: f, Args: plan.TypesOf(args), Result: result}, Args: args}
}

// Number returns the number of a row's partition, or NULL if none takes it. A worker can compute it.
func (l Level) Number() plan.Expr {
	return l.lookup("partition", l.PartitionLevel, func(number int) int { return number })
}

// Value is [Level.Number] for RANGE_N or CASE_N in a query, where two that are written alike are equal.
func (l Level) Value() plan.Expr {
	if l.Cases != nil {
		return l.input
	}
	return l.lookup("range_n", fmt.Sprint(l.Ranges, l.Other, l.Unknown, l.Shared), func(number int) int { return number })
}

// IDUnder returns the id within a level that a row has under some ranges of l's operand, or NULL if none takes it.
func (l Level) IDUnder(ranges *schema.PartitionLevel) plan.Expr {
	return ByRanges(ranges, l.input).lookup("range id", ranges, func(number int) int { return idOf(ranges, number) })
}

// lookup returns what result makes of the number of a row's partition, or NULL if none takes it.
func (l Level) lookup(name string, closure any, result func(number int) int) plan.Expr {
	value := func(number int) int {
		if number == 0 {
			return 0
		}
		return result(number)
	}
	f := &function.Func{Name: name, Closure: closure, NeverFails: true, SQL: func(site *function.Site) string {
		if l.Cases != nil {
			return site.Args[0].SQL
		}
		key := site.Args[0]
		key.SQL = function.SortKey(key, site.Callbacks)
		return function.Once([]function.Operand{key}, func(args []string) string { return searchSQL(l.PartitionLevel, args[0], value) })
	}}
	return call(f, func(_ *types.Env, args []types.Value) (types.Value, error) {
		return nullIfZero(value(NumberOf(l.PartitionLevel, args[0]))), nil
	}, numberType, l.input)
}

// Selection is the rows in some partitions of one level.
type Selection struct {
	Level   int // Counts from 0.
	Numbers []int
	// Under, if set, keeps the rows that belong elsewhere under those ranges, or with Homeless those that belong nowhere.
	Under    *schema.PartitionLevel
	Homeless bool
}

// Table is a table's partitions, bound over one set of its columns. It implements [plan.Partitions].
type Table struct {
	Levels []Level
	count  int
	id     plan.Expr
}

// Bind returns the partitions of t, whose levels are given.
func Bind(t *schema.Relation, levels []Level) *Table {
	inputs := make([]plan.Expr, len(levels))
	for i, l := range levels {
		inputs[i] = l.input
	}
	id := func(_ *types.Env, args []types.Value) (types.Value, error) {
		var id int64
		for i, l := range t.Partitioning.Levels {
			number := NumberOf(l, args[i])
			if number == 0 {
				return types.Null, errNoPartition(t, l, args[i])
			}
			id = id<<idBits | int64(idOf(l, number))
		}
		return types.NewInt(id), nil
	}
	return &Table{levels, total(t.Partitioning), call(&function.Func{Name: "partition id", Closure: t.Partitioning}, id, IDType, inputs...)}
}

func errNoPartition(t *schema.Relation, l *schema.PartitionLevel, input types.Value) error {
	err := sqlerr.New(sqlerr.CheckViolation, "no partition of table %q takes the row", t.Name).Because(sqlerr.NoPartition)
	switch {
	case l.Cases != nil:
		return err.WithDetail("No condition of CASE_N is true for it, or an earlier one is unknown.")
	case input.IsNull():
		return err.WithDetail("The value that RANGE_N tests is null.")
	}
	return err.WithDetail("The value that RANGE_N tests is %s, which is in no range.", l.Text(input))
}

// ID implements [plan.Partitions].
func (t *Table) ID() plan.Expr { return t.id }

// Numbers implements [plan.Partitions].
func (t *Table) Numbers() []plan.Expr {
	numbers := make([]plan.Expr, len(t.Levels))
	for i, l := range t.Levels {
		numbers[i] = l.Number()
	}
	return numbers
}

// Count implements [plan.Partitions].
func (t *Table) Count() int { return t.count }
