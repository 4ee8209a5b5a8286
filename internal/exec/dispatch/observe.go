package dispatch

import (
	"slices"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/storage/ofs/tuning"
)

// origin is the stored column that a column of a plan repeats.
type origin struct {
	scan *plan.Scan
	use  *tuning.Use
	step.Column
}

type origins map[*plan.Column]origin

// of looks through a cast, as the engine does for the range of a join's keys.
func (o origins) of(e plan.Expr) (origin, bool) {
	if inner := plan.CastFrom(e); inner != nil {
		e = inner
	}
	column, _ := e.(*plan.Column)
	found, ok := o[column]
	return found, ok
}

func isTunable(scan *plan.Scan) bool {
	return scan.Statistics != nil && !scan.ReadsTree() && scan.Table.Foreign == nil && !scan.Table.Temporary && scan.AsOf == 0
}

// usesOf returns what an optimized query asks of each column table, or nil if all are small.
func usesOf(q *plan.Query) (uses []tuning.Use) {
	var nodes []plan.Node
	large := false
	plan.Walk(q.Input, func(n plan.Node) {
		scan, ok := n.(*plan.Scan)
		nodes, large = append(nodes, n), large || ok && isTunable(scan) && scan.Statistics.Rows >= tuning.LeastRows
	})
	if !large {
		return nil
	}
	from := origins{}
	var found []*tuning.Use
	for _, n := range slices.Backward(nodes) {
		switch n := n.(type) {
		case *plan.Scan:
			if isTunable(n) {
				found = append(found, from.addScan(n))
			}
		case *plan.Project:
			for i, e := range n.Exprs {
				if o, ok := from.of(e); ok {
					from[n.Columns[i]] = o
				}
			}
		}
	}
	for _, n := range nodes {
		from.addKeys(n)
	}
	for _, u := range found {
		uses = append(uses, *u)
	}
	return uses
}

func (o origins) addScan(scan *plan.Scan) *tuning.Use {
	use := &tuning.Use{Table: scan.Table.ID, Columns: len(scan.Columns)}
	columns := make([]step.Column, len(scan.Columns))
	for i, c := range scan.Columns {
		columns[i] = step.Column{Field: scan.Fields[i], Type: c.Of}
		o[c] = origin{scan, use, columns[i]}
	}
	use.Where = step.Conditions(scan.Predicates, columns)
	return use
}

// addKeys notes the columns by which a node groups or joins.
func (o origins) addKeys(n plan.Node) {
	if group, ok := n.(*plan.Aggregate); ok {
		for _, c := range group.Keys {
			if key, ok := o[c]; ok {
				key.use.Keys = append(key.use.Keys, tuning.Key{Field: key.Field, Grouped: true})
			}
		}
	}
	for _, e := range plan.Exprs(n) {
		plan.Contains(e, o.addMatch)
		for _, term := range plan.Conjuncts(e) {
			if call, ok := term.(*plan.Call); ok && call.Func.Name == "=" {
				o.addJoin(call.Args[0], call.Args[1])
			}
		}
	}
	for _, sub := range plan.Subqueries(n) {
		for i, arg := range sub.Args {
			o.addJoin(arg, sub.Columns[i])
		}
	}
}

// addMatch notes a string column that e compares with constants. It returns false, for a search to go on.
func (o origins) addMatch(e plan.Expr) bool {
	args, isList := plan.ArgsOf(e, plan.In)
	if call, ok := e.(*plan.Call); ok && (call.Func.Name == "=" || call.Func.Name == "<>") {
		args = call.Args
	} else if !isList {
		return false
	}
	_, constant := plan.Constants(args[1:])
	if column, ok := o.of(args[0]); ok && constant && column.Type.IsString() && !slices.Contains(column.use.Matched, column.Field) {
		column.use.Matched = append(column.use.Matched, column.Field)
	}
	return false
}

func (o origins) addJoin(left, right plan.Expr) {
	a, aStored := o.of(left)
	b, bStored := o.of(right)
	if !aStored || !bStored || a.scan == b.scan {
		return
	}
	for _, pair := range [][2]origin{{a, b}, {b, a}} {
		this, other := pair[0], pair[1]
		key := tuning.Key{Field: this.Field}
		if other.use.Where != nil && other.scan.Statistics.Rows < this.scan.Statistics.Rows {
			key.Partner = &tuning.Partner{Table: other.use.Table, Field: other.Field, Where: other.use.Where}
		}
		this.use.Keys = append(this.use.Keys, key)
	}
}
