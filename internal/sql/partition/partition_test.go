package partition_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/partition"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var env = &types.Env{Zone: time.UTC}

// oneTable is a catalog in which every name means the same table.
type oneTable struct {
	binder.Catalog
	table *schema.Relation
}

func (oneTable) Rights(schema.ID) (*schema.Rights, error) {
	return &schema.Rights{Superuser: true}, nil
}

func (oneTable) Caller() (binder.Caller, error) { return binder.Caller{}, nil }

func (c oneTable) Relation([]string) (*schema.Relation, error) { return c.table, nil }

// define returns a table whose partitions have been through their stored form.
func define(t *testing.T, by string) *schema.Relation {
	table := &schema.Relation{Name: "t"}
	table.AddColumn(schema.Column{Name: "a", Type: types.Of(types.Int4)})
	table.AddColumn(schema.Column{Name: "n", Type: types.Decimal(4, 1, types.Declared)})
	table.AddColumn(schema.Column{Name: "d", Type: types.Of(types.Date)})
	table.AddColumn(schema.Column{Name: "s", Type: types.Of(types.Varchar)})
	statements, err := parser.Parse("create table t () partition by " + by)
	require.NoError(t, err, by)
	defined, err := (&binder.Binder{Env: env}).Partitioning(statements[0].(*ast.CreateTable).Partitioning, table)
	require.NoError(t, err, by)
	stored, err := json.Marshal(defined)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(stored, &table.Partitioning))
	require.Equal(t, defined, table.Partitioning)
	return table
}

// where binds a condition. With lifted, its constants become the parameters whose values it returns.
func where(t *testing.T, table *schema.Relation, condition string, lifted bool) (_ *plan.Paths, _ plan.Expr, args []types.Value) {
	syntax, err := parser.ParseQuery("select * from t where " + condition)
	require.NoError(t, err, condition)
	q, err := (&binder.Binder{Catalog: oneTable{table: table}, Env: env}).Query(syntax)
	require.NoError(t, err, condition)
	node := q.Input
	for _, ok := node.(*plan.Filter); !ok; _, ok = node.(*plan.Filter) {
		node = plan.Inputs(node)[0]
	}
	filter := node.(*plan.Filter)
	bound := plan.Replace(filter.Condition, func(e plan.Expr) plan.Expr {
		if call, ok := e.(*plan.Call); ok && call.Func.Closure != nil {
			return e // Its constants are the definition's.
		}
		if c, ok := e.(*plan.Const); ok && lifted && !c.Of.Is(types.Bool) { // What the binder has decided is no parameter.
			args = append(args, c.Value)
			return &plan.Param{Number: len(args), Of: c.Of}
		}
		return nil
	})
	return filter.Input.(*plan.Scan).Paths, bound, args
}

func evaluator(t *testing.T, frame *rowexec.Frame, e plan.Expr) rowexec.Eval {
	eval, err := frame.Compile(e)
	require.NoError(t, err)
	return eval
}

// surviving returns the ids that a condition leaves, or false if it rules none out.
func surviving(t *testing.T, paths *plan.Paths, condition plan.Expr, args []types.Value) (ids []int64, ok bool) {
	e := paths.Partitions.Surviving(plan.Conjuncts(condition))
	if e == nil {
		return nil, false
	}
	frame := rowexec.NewFrame(env)
	eval := evaluator(t, frame, e)
	frame.Start(&rowexec.Run{Ctx: t.Context(), Env: env, Args: args})
	array, err := eval()
	require.NoError(t, err)
	for _, id := range array.Elements() {
		ids = append(ids, id.Int())
	}
	require.True(t, slices.IsSorted(ids))
	return ids, true
}

func TestEliminationLeavesFewPartitions(t *testing.T) {
	for by, counts := range map[string]map[string]int{
		"range_n(a between 0 and 99 each 10, 200 and 299, no range, unknown)": {
			"a = 5": 1, "a = 150": 1, "a is null": 1, "a is not null": 12, "a in (1, 2, 35)": 2, "a between 10 and 29": 2,
			"a > 9 and a < 20": 1, "a > 95": 3, "a = 9.5": 0, "5 > a": 2, "not (a >= 0)": 1, "a = null": 0, "a = 5 or n = 1": 13,
			"a = any (array[1, 11])": 2, "a = 5::bigint": 1, "partition = 3": 1, "partition#l1 > 11": 2, "a = n": 13,
			"false": 0, "a = 5 or a = null": 1, "not (a >= 0 or a = null)": 0,
		},
		"range_n(d between date '2024-01-01' and date '2024-12-31' each interval '1' month)": {
			"d >= '2024-02-01' and d < '2024-03-01'": 1, "d > '2024-10-31'": 2, "d < timestamp '2024-02-01 00:00:01'": 2, "d is null": 0,
		},
		"range (s) (partition p values less than ('g'), partition q values less than ('n'), partition r values less than (maxvalue))": {
			"s = 'g'": 1, "s < 'g'": 1, "s <= 'g'": 2, "s is null": 1, "s in ('a', 'z')": 2,
		},
		"case_n(a < 10, a < 20, a in (30, 40), no case, unknown)": {
			"a = 5": 1, "a = 10": 1, "a = 30": 1, "a = 35": 1, "a >= 20": 2, "a is null": 1, "a < 15": 2,
		},
		"case_n(s = 'x' and a < 5, s = 'y', no case)":                 {"s = 'y'": 1, "s = 'z'": 1, "s = 'x' and a = 1": 2},
		"(range_n(a between 1 and 4 each 1), case_n(n < 1, no case))": {"a = 1": 2, "n = 2": 4, "a = 1 and n = 2": 1, "partition#l2 = 1": 4},
	} {
		table := define(t, by)
		for condition, want := range counts {
			for _, lifted := range []bool{false, true} {
				paths, bound, args := where(t, table, condition, lifted)
				got := paths.Partitions.Count()
				if ids, ok := surviving(t, paths, bound, args); ok {
					got = len(ids)
				}
				require.Equal(t, want, got, "%s where %s", by, condition)
			}
		}
	}
}

// generator writes definitions and conditions over a few values of each column, so that bounds are often met.
type generator struct{ *rand.Rand }

const domain = 12

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func literal(column string, i int) string {
	switch column {
	case "n":
		return fmt.Sprintf("%d.%d", i/2, i%2*5)
	case "d":
		return fmt.Sprintf("date '1970-01-%02d'", i+1)
	case "s":
		return fmt.Sprintf("'%c'", 'a'+i)
	}
	return fmt.Sprint(i)
}

func (g generator) row() []types.Value {
	n := func() int64 { return g.Int64N(domain) }
	row := []types.Value{types.NewInt(n()), types.NewInt(n()*5 + g.Int64N(2)), types.NewInt(n()), types.NewString(string(rune('a'+n())) + g.pick("", "a"))}
	for i := range row {
		if g.IntN(8) == 0 {
			row[i] = types.Null
		}
	}
	return row
}

// value is sometimes NULL, or of another type than the column.
func (g generator) value(column string) string {
	v := literal(column, g.IntN(domain))
	switch {
	case g.IntN(20) == 0:
		return "null"
	case g.IntN(3) > 0:
		return v
	case column == "d":
		return v + " + interval '" + g.pick("0", "12") + " hours'"
	case column == "s":
		return v + g.pick("::text", "::char(2)")
	}
	return v + g.pick("::bigint", " + 0.25", "::float8")
}

func (g generator) condition(columns []string, depth int) string {
	column := g.pick(columns...)
	switch kind := g.IntN(5 + 4*min(depth, 1)); kind {
	case 0:
		return column + g.pick(" is null", " is not null")
	case 1:
		return fmt.Sprintf("%s %s (%s, %s)", column, g.pick("in", "not in"), g.value(column), g.value(column))
	case 2:
		return fmt.Sprintf("%s %s (array[%s, %s])", column, g.pick("= any", "<> all"), literal(column, g.IntN(domain)), g.value(column))
	case 3:
		return g.value(column) + g.pick(" = ", " <> ", " < ", " <= ", " > ", " >= ") + column
	case 4:
		return column + g.pick(" = ", " <> ", " < ", " <= ", " > ", " >= ") + g.value(column)
	case 5:
		return "not (" + g.condition(columns, depth-1) + ")"
	}
	return "(" + g.condition(columns, depth-1) + g.pick(" and ", " or ") + g.condition(columns, depth-1) + ")"
}

func (g generator) level(columns []string) string {
	column := g.pick(columns...)
	var parts []string
	if g.IntN(3) == 0 {
		for range 1 + g.IntN(4) {
			parts = append(parts, g.condition(columns, 1))
		}
		return "case_n(" + strings.Join(parts, ", ") + g.pick("", ", no case", ", unknown", ", no case, unknown", ", no case or unknown") + ")"
	}
	for i := g.IntN(3); i < domain; i += 1 + g.IntN(3) {
		low, each := literal(column, i), ""
		if len(parts) == 0 && g.IntN(3) == 0 {
			low = "*"
		} else if column != "s" {
			each = g.pick("", " each 1", " each 2")
		}
		if i += g.IntN(4); i+3 < domain && g.IntN(3) == 0 {
			parts = append(parts, low+each)
		} else if i >= domain {
			parts = append(parts, low+" and *")
		} else {
			parts = append(parts, low+" and "+literal(column, i)+each)
		}
	}
	return "range_n(" + column + " between " + strings.Join(parts, ", ") +
		g.pick("", ", no range", ", unknown", ", no range, unknown", ", no range or unknown") + ")"
}

func TestEliminationNeverLosesARow(t *testing.T) {
	g, eliminated := generator{rand.New(rand.NewPCG(1, 2))}, 0
	for range 400 {
		columns := []string{g.pick("a", "n", "d", "s"), g.pick("a", "n", "d", "s")}
		by := g.level(columns)
		if g.IntN(3) == 0 {
			by += ", " + g.level(columns)
		}
		table := define(t, by)
		for range 12 {
			condition := g.condition(append(columns, g.pick(columns[0], "partition", "partition#l1")), 2)
			paths, bound, args := where(t, table, condition, g.IntN(2) == 0)
			ids, ok := surviving(t, paths, bound, args)
			if !ok {
				continue
			}
			eliminated += paths.Partitions.Count() - len(ids)
			frame := rowexec.NewFrame(env)
			matches, place := evaluator(t, frame, bound), evaluator(t, frame, paths.Partitions.ID())
			frame.Start(&rowexec.Run{Ctx: t.Context(), Env: env, Args: args})
			for range 100 {
				row := g.row()
				for i, c := range paths.Row {
					*frame.Slot(c) = row[i]
				}
				match, err := matches()
				require.NoError(t, err)
				if id, err := place(); err != nil {
					require.True(t, sqlerr.Is(err, sqlerr.CheckViolation), err)
				} else if match.Bool() && !slices.Contains(ids, id.Int()) {
					t.Fatalf("partition by %s where %s loses row %v", by, condition, row)
				}
			}
		}
	}
	require.Greater(t, eliminated, 4000)
}

// TestChangesKeepIDs checks that the only rows whose id a change alters are those in unsettled partitions.
func TestChangesKeepIDs(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	level, changes := define(t, "range_n(a between 0 and 19 each 2, no range)").Partitioning.Levels[0], 0
	for range 2000 {
		var batch []partition.Change
		for range 1 + random.IntN(2) {
			low := random.Int64N(30)
			r := schema.Range{Low: types.NewInt(low), High: types.NewInt(low + 1 + random.Int64N(4))}
			batch = append(batch, partition.Change{Drop: random.IntN(2) == 0, Ranges: []schema.Range{r}})
		}
		after, err := partition.Modify(level, batch...)
		if err != nil {
			require.True(t, sqlerr.Is(err, sqlerr.InvalidObjectDefinition), err)
			continue
		}
		for v := range int64(35) {
			old, now := partition.NumberOf(level, types.NewInt(v)), partition.NumberOf(after, types.NewInt(v))
			if !slices.Contains(partition.Unsettled(level, after), old) {
				require.Equal(t, level.Ranges[old-1], after.Ranges[now-1])
			}
		}
		level, changes = after, changes+1
	}
	require.Greater(t, changes, 100)
}
