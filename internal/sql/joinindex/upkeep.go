package joinindex

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Delta is rows that a table gained and lost. Each has the columns that the index
// uses, and then whether it was lost. They are Rows or, if that is nil, those of Part.
type Delta struct {
	Rows [][]types.Value
	Part *plan.Part
}

// Contents returns a query for an index's values and measures.
func Contents(index *plan.JoinIndex) *plan.Query { return Term(index, nil) }

// Term returns [Contents] with deltas in the place of some tables; the others are nil. Each
// row ends in a boolean for each delta, which says whether it comes from a row that was lost.
//
// An index's change is a signed sum of such terms. If each table is now N and has changed by D,
// the join was the product of the (N - D), and so it has changed by
//
//	the sum, over each set S of changed tables, of -(-1)^|S| times the join of D for S and N for the rest.
func Term(index *plan.JoinIndex, deltas []*Delta) *plan.Query {
	var b builder
	var changed, stored []plan.Node
	var lost []plan.Expr
	for i, scan := range index.Tables {
		if deltas == nil || deltas[i] == nil {
			stored = append(stored, fresh(scan))
			continue
		}
		flag := b.column("lost", boolType)
		changed, lost = append(changed, deltas[i].node(append(slices.Clone(scan.Columns), flag))), append(lost, flag)
	}
	return b.summarise(index, joined(append(changed, stored...), index.Conditions), lost)
}

// Adds reports whether a row of a [Term] that ends in these booleans adds to the index.
func Adds(lost []types.Value) bool {
	adds := false
	for _, v := range lost {
		adds = adds == v.Bool()
	}
	return adds
}

// Groups returns [Contents] for at least the groups with these keys.
func Groups(index *plan.JoinIndex, keys [][]types.Value) *plan.Query {
	var b builder
	var inputs []plan.Node
	for _, scan := range index.Tables {
		inputs = append(inputs, fresh(scan))
	}
	conditions := slices.Clone(index.Conditions)
	for i, key := range index.Values {
		if _, constant := key.(*plan.Const); !constant && !key.Type().Array {
			conditions = append(conditions, among(key, keys, i))
		}
	}
	return b.summarise(index, joined(inputs, conditions), nil)
}

// among returns the condition that e has the value at some row's place, which may be NULL.
func among(e plan.Expr, rows [][]types.Value, place int) plan.Expr {
	list, seen := []plan.Expr{e}, map[types.Value]bool{}
	var choices []plan.Expr
	for _, row := range rows {
		switch v := row[place]; {
		case seen[v]:
		case v.IsNull():
			choices = append(choices, logic(plan.IsNull, e))
		default:
			list = append(list, &plan.Const{Of: e.Type(), Value: v})
		}
		seen[row[place]] = true
	}
	if len(list) > 1 {
		choices = append(choices, logic(plan.In, list...))
	}
	return logic(plan.Or, choices...)
}

// fresh returns a copy that the planner may change.
func fresh(scan *plan.Scan) *plan.Scan {
	return &plan.Scan{Table: scan.Table, Columns: slices.Clone(scan.Columns), Fields: slices.Clone(scan.Fields), Paths: scan.Paths}
}

func (d *Delta) node(columns []*plan.Column) plan.Node {
	if d.Rows == nil {
		return &plan.PartScan{Part: d.Part, Columns: columns}
	}
	node := &plan.Values{Columns: columns, Rows: make([][]plan.Expr, len(d.Rows))}
	for i, row := range d.Rows {
		for j, v := range row {
			node.Rows[i] = append(node.Rows[i], &plan.Const{Of: columns[j].Of, Value: v})
		}
	}
	return node
}

// summarise returns the index's values and measures over input, and then further keys.
func (b *builder) summarise(index *plan.JoinIndex, input plan.Node, further []plan.Expr) *plan.Query {
	rows := &plan.Project{Input: input}
	for _, e := range slices.Concat(index.Values, further) {
		b.compute(rows, "value", e)
	}
	keys := slices.Clone(rows.Columns)
	q := &plan.Query{Branch: plan.Branch{Input: rows, Columns: slices.Clone(keys[:len(index.Values)])}}
	if index.IsAggregate() {
		grouped := &plan.Aggregate{Input: rows, Keys: keys}
		for _, m := range index.Measures {
			own := &plan.Measure{Column: b.column(m.Column.Name, m.Column.Of), Call: m.Call}
			for _, arg := range m.Args {
				own.Args = append(own.Args, b.compute(rows, "value", arg))
			}
			grouped.Measures, q.Columns = append(grouped.Measures, own), append(q.Columns, own.Column)
		}
		q.Input = grouped
	}
	q.Columns = append(q.Columns, keys[len(index.Values):]...)
	q.Names = make([]string, len(q.Columns))
	return q
}
