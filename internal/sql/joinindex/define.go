// Package joinindex is the algebra of join indexes: which queries can define one, the queries
// that fill one and find how it changes, and the rewriting of other queries to read one.
// It does no I/O. What cannot be kept exactly is refused with 0A000; a rewrite never fails.
//
// The columns of an index's relation, in layout 1:
//
//	multi-table  the select list | digest of those values
//	aggregate    the keys of GROUP BY, or a constant | count(*) | the other measures
//
// Measures come in the order of their first mention. A sum or an average is kept as
// count(x) and then sum(x). The primary index has the columns that were asked for, and then the
// digest, by which a row is found to be removed, or the other keys, which make it unique.
package joinindex

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Layout is the version of the drawing above.
const Layout = 1

// MaxTables bounds an index's tables. A transaction that changes n of them runs 2^n - 1 queries.
const MaxTables = 8

// Definition is an index that has no relation yet.
type Definition struct {
	*plan.JoinIndex
	Names  []string // Those of the select list.
	Places []int    // For each name, its place in Values, or -1.
}

// Refuse returns the error for something that a join index cannot have.
func Refuse(what string) *sqlerr.Error { return sqlerr.Unsupported("%s in a join index", what) }

// Define returns the index that a bound query describes.
func Define(q *plan.Query) (*Definition, error) {
	if err := refuseUnkeepable(q.Input); err != nil {
		return nil, err
	}
	d := &Definition{JoinIndex: &plan.JoinIndex{}, Names: q.Names}
	top := flatten(q.Input)
	rows := top
	if grouped, ok := top.leaves[0].(*plan.Aggregate); ok && len(top.leaves) == 1 {
		if len(top.conditions) > 0 {
			return nil, Refuse("HAVING")
		}
		rows = flatten(grouped.Input)
		if err := d.group(grouped, rows); err != nil {
			return nil, err
		}
		for _, c := range q.Columns {
			key, _ := top.expand(c).(*plan.Column)
			d.Places = append(d.Places, slices.Index(grouped.Keys, key))
		}
	} else {
		for i, c := range q.Columns {
			d.Values, d.Places = append(d.Values, rows.expand(c)), append(d.Places, i)
		}
	}
	d.Conditions = rows.conditions
	return d, d.setTables(rows.leaves)
}

func refuseUnkeepable(root plan.Node) (err error) {
	refuse := func(what string) {
		if err == nil {
			err = Refuse(what)
		}
	}
	plan.Walk(root, func(n plan.Node) {
		if what := unkeepableNode(n); what != "" {
			refuse(what)
		}
		for _, e := range plan.Exprs(n) {
			plan.Contains(e, func(part plan.Expr) bool {
				if what := unkeepableExpr(part); what != "" {
					refuse(what)
				}
				return false
			})
		}
	})
	return err
}

func unkeepableNode(n plan.Node) string {
	switch n := n.(type) {
	case *plan.Project, *plan.Filter:
		return ""
	case *plan.Scan:
		return when(n.AsOf != 0, "AS OF")
	case *plan.Join:
		return when(!isPlainJoin(n), "an outer or lateral join")
	case *plan.Aggregate:
		return when(n.Sets != nil || n.Groupings != nil, "GROUPING SETS, ROLLUP or CUBE")
	case *plan.Window:
		return "a window function"
	case *plan.Sort:
		return "ORDER BY or LIMIT"
	case *plan.SetOp:
		return "UNION, INTERSECT or EXCEPT"
	case *plan.With, *plan.CommonScan:
		return "WITH"
	case *plan.Unnest:
		return "a set-returning function"
	case *plan.Lock:
		return "a row lock"
	}
	return "a source that is not a table"
}

func unkeepableExpr(e plan.Expr) string {
	switch e := e.(type) {
	case *plan.Subquery:
		return "a subquery"
	case *plan.Call:
		if e.Func.Closure != nil { // Partitions are renumbered without a row changing.
			return "PARTITION, RANGE_N or CASE_N"
		}
		return when(e.Func.Volatility != function.Immutable || e.Func.Approximate,
			"function "+e.Func.Name+", whose result can vary,")
	}
	return ""
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// identicalIfEqual reports whether two values of t that compare as equal cannot be told apart.
func identicalIfEqual(t types.Type) bool {
	t = t.Element()
	return !t.IsFloat() && t.Kind != types.Interval && t.Kind != types.JSONB && t.Kind != types.JSON && !t.IsCollated()
}

func (d *Definition) group(grouped *plan.Aggregate, rows *block) error {
	for _, key := range grouped.Keys {
		if !identicalIfEqual(key.Of.Collated(types.Bytewise)) {
			return Refuse("grouping by a value of type " + key.Of.Name()).
				WithDetail("Equal values of that type can differ, so a group has no one key.")
		}
		d.Values = append(d.Values, rows.expand(key))
	}
	for i, key := range grouped.Keys {
		if key.Of.IsCollated() { // Each spelling has a row of its own, so that none outlives its table's rows.
			d.Values = append(d.Values, cast(d.Values[i], key.Of.Collated(types.Bytewise)))
		}
	}
	if len(d.Values) == 0 {
		d.Values = []plan.Expr{&plan.Const{Of: bigintType, Value: types.NewInt(0)}}
	}
	var b builder
	keep := func(name string, args ...plan.Expr) {
		if FindMeasure(d.Measures, name, args...) < 0 {
			d.Measures = append(d.Measures, b.measure(name, args...))
		}
	}
	keep("count")
	for _, m := range grouped.Measures {
		if m.Distinct || m.Filter != nil || len(m.OrderBy) > 0 {
			return Refuse("an aggregate with DISTINCT, FILTER or ORDER BY")
		}
		args := make([]plan.Expr, len(m.Args))
		for i, arg := range m.Args {
			args[i] = rows.expand(arg)
		}
		switch name := m.Call.Func.Name; name {
		case "count", "min", "max":
			keep(name, args...)
		case "sum", "avg":
			if t := args[0].Type(); !t.IsInteger() && !t.Is(types.Numeric) {
				return Refuse(name + " over type " + t.Name()).
					WithDetail("Subtracting from such a sum would let it drift.").WithHint("Cast the values to numeric(p, s).")
			}
			keep("count", args...)
			keep("sum", args...)
		default:
			return Refuse("aggregate " + name).WithHint("A join index can keep count, sum, avg, min and max.")
		}
	}
	return nil
}

// FindMeasure returns the place of an aggregate of those arguments, or -1.
func FindMeasure(measures []*plan.Measure, name string, args ...plan.Expr) int {
	return slices.IndexFunc(measures, func(m *plan.Measure) bool {
		return m.Call.Func.Name == name && slices.EqualFunc(m.Args, args, plan.Equal)
	})
}

func (d *Definition) setTables(leaves []plan.Node) error {
	if len(leaves) > MaxTables {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a join index can join at most %d tables", MaxTables)
	}
	exprs := d.Exprs()
	for _, leaf := range leaves {
		scan, ok := leaf.(*plan.Scan)
		if !ok {
			return Refuse("a subquery")
		}
		if slices.ContainsFunc(d.Tables, func(other *plan.Scan) bool { return other.Table.ID == scan.Table.ID }) {
			return Refuse("a join of a table with itself")
		}
		used := &plan.Scan{Table: scan.Table, Paths: scan.Paths}
		for i, c := range scan.Columns {
			if slices.ContainsFunc(exprs, func(e plan.Expr) bool { return reads(e, scan.Columns[i:i+1]) }) {
				used.Columns, used.Fields = append(used.Columns, c), append(used.Fields, scan.Fields[i])
			}
		}
		d.Tables = append(d.Tables, used)
	}
	for node, rest := leaves[0], leaves[1:]; len(rest) > 0; {
		if firstTied(node, rest, d.Conditions) < 0 {
			return Refuse("a join without an equality")
		}
		join := &plan.Join{Left: node}
		join.Right, rest = takeTied(node, rest, d.Conditions)
		node = join
	}
	return nil
}

// Columns returns those of the index's relation, without ids.
func (d *Definition) Columns() []schema.Column {
	var columns []schema.Column
	for i, e := range d.Values {
		name := "key"
		if at := slices.Index(d.Places, i); at >= 0 {
			name = d.Names[at]
		}
		columns = append(columns, schema.Column{Name: name, Type: e.Type()})
	}
	if !d.IsAggregate() {
		return append(columns, schema.Column{Name: "digest", Type: types.Of(types.Bytea), NotNull: true})
	}
	for _, m := range d.Measures {
		name := m.Call.Func.Name
		if len(m.Args) > 0 {
			if arg, ok := m.Args[0].(*plan.Column); ok {
				name += "_" + arg.Name
			}
		}
		columns = append(columns, schema.Column{Name: name, Type: m.Column.Of})
	}
	return columns
}

// SameMeaning reports whether two bindings of one text compute the same.
func SameMeaning(a, b *plan.JoinIndex) bool {
	same := map[*plan.Column]*plan.Column{}
	for i, scan := range a.Tables {
		for j, c := range scan.Columns {
			if at := slices.Index(b.Tables[i].Fields, scan.Fields[j]); at >= 0 {
				same[c] = b.Tables[i].Columns[at]
			}
		}
	}
	return slices.EqualFunc(a.Exprs(), b.Exprs(), func(x, y plan.Expr) bool { return plan.Equal(substitute(x, same), y) })
}

// Lists reports whether the select list reads a column.
func (d *Definition) Lists(column *plan.Column) bool {
	return slices.ContainsFunc(d.Values, func(e plan.Expr) bool { return reads(e, []*plan.Column{column}) })
}
