package function

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// Phases is an aggregate in two halves, for a group whose rows lie on several nodes.
type Phases struct {
	Partial []*Call // Each takes the aggregate's own arguments, on one node.
	Merge   *Call   // Takes the results of Partial, and gives exactly what the aggregate would.
}

const mergePrefix = "merge_"

// Split returns the phases of an aggregate, if it has any.
func Split(call *Call) (_ Phases, ok bool) {
	bigint, double := types.Of(types.Int8), types.Of(types.Float8)
	phase := func(name string, args []types.Type, result types.Type, sql func(*Site) string) *Call {
		return &Call{Func: &Func{Name: name, Kind: Aggregate, SeesNulls: true, NeverFails: call.Func.NeverFails, SQL: sql}, Args: args, Result: result}
	}
	merging := func(sql func(*Site) string, partial ...*Call) (Phases, bool) {
		var results []types.Type
		for _, c := range partial {
			results = append(results, c.Result)
		}
		return Phases{partial, phase(mergePrefix+call.Func.Name, results, call.Result, sql)}, true
	}
	// The total of partial sums has no more digits than was allowed for all the rows in each.
	total := func(site *Site, at int) Operand {
		sum := site.derived(castSQL(site.aggregate("sum", site.Args[at].SQL), site.Args[at].Type.Engine()), site.Args[at].Type)
		sum.Digits = site.Args[at].Digits
		return sum
	}
	switch name := call.Func.Name; {
	case strings.HasPrefix(name, mergePrefix) && len(call.Args) == 1 && call.Args[0] == call.Result: // It can merge its own results.
		return Phases{[]*Call{call}, call}, true
	case slices.Contains([]string{"min", "max", "any_value", "bool_and", "every", "bool_or", "bit_and", "bit_or", "bit_xor"}, name):
		return merging(call.Func.SQL, call)
	case name == "count":
		return merging(func(site *Site) string { return "coalesce(" + total(site, 0).SQL + ", 0)" }, call)
	case name != "sum" && name != "avg" || !isExactNumber(call.Args[0]) && !call.Args[0].IsFloat():
		return Phases{}, false
	case name == "sum" && call.Result.IsFloat():
		return merging(converted("sum"), phase("sum", call.Args, double, engine("sum")))
	case name == "sum":
		return merging(func(site *Site) string {
			sum := total(site, 0)
			site.Digits = sum.Digits
			return sum.SQL
		}, call)
	}
	count := phase("count", call.Args, bigint, engine("count"))
	if call.Result.IsFloat() {
		return merging(func(site *Site) string { return "(" + total(site, 0).SQL + " / " + total(site, 1).SQL + ")" },
			phase("sum", call.Args, double, engine("sum")), count)
	}
	return merging(func(site *Site) string { return site.applyAs("/", total(site, 0), total(site, 1)) },
		phase("sum", call.Args, sumType(call.Args[0]), func(site *Site) string {
			sum := site.exactSum(site.Args[0])
			site.bound(sum.Digits)
			return sum.SQL
		}), count)
}

// HashedAs returns the type in which values of t are hashed. Equal values have equal hashes if their types give the same.
func HashedAs(t types.Type) types.Type {
	switch {
	case t.IsInteger():
		return types.Of(types.Int8)
	case t.IsString():
		return types.Of(types.Text).Collated(t.Collation)
	case t.Kind == types.Numeric:
		t.Precision, t.Form = types.MaxPrecision, types.Derived
	}
	t.SecondDigits, t.Length = 0, 0
	return t
}

// Hash returns a call that gives a row of values a number which is not negative. It places no stored row.
func Hash(args []types.Type) *Call {
	return &Call{Args: args, Result: types.Of(types.Int8), Func: &Func{Name: "hash", SeesNulls: true, NeverFails: true, SQL: func(site *Site) string {
		keys := make([]string, len(site.Args))
		for i, o := range site.Args {
			o.SQL = castSQL(o.SQL, HashedAs(o.Type).Engine())
			keys[i] = SortKey(o, site.Callbacks)
		}
		// Hashed twice, or else the rows of one node would crowd into a few cells of the engine's own hash tables.
		return "CAST(hash(hash(" + strings.Join(keys, ", ") + ")) >> 1 AS BIGINT)"
	}}}
}
