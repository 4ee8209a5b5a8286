package planner

import (
	"cmp"
	"math"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// Costs are counted in rows that the row executor reads one after another.
const (
	seekCost    = 4
	workerCost  = 20_000    // Of a step that reads nothing.
	feedRowCost = 1.0 / 4   // A worker's step reads BFS on every core, and may find the rows cached.
	lakeRowCost = 1.0 / 200 // It reads OFS in columns.
)

// The guesses for what statistics do not tell.
const (
	// leastRows is the size that a smaller table is planned for, as it may grow while the plan is cached.
	leastRows    = 100
	fewRows      = 10 // In a list, a series or a part, or with one value of a key.
	equalShare   = 0.02
	rangeShare   = 1.0 / 3
	patternShare = 0.1
	mostRows     = 1e18
)

func storedRows(scan *plan.Scan) int64 {
	if scan.Statistics == nil {
		return 0
	}
	return scan.Statistics.Rows
}

func plannedRows(scan *plan.Scan) float64 { return float64(max(storedRows(scan), leastRows)) }

// distinctValues returns 0 if it is unknown, or the table is too small for it to last.
func distinctValues(scan *plan.Scan, field schema.FieldID) float64 {
	if isDeclaredKey(scan.Table, field) {
		return plannedRows(scan)
	}
	if scan.Statistics != nil && scan.Statistics.Columns[field].Unique {
		return float64(storedRows(scan))
	}
	if storedRows(scan) < leastRows {
		return 0
	}
	return float64(scan.Statistics.Columns[field].Distinct)
}

func lengthOf(array plan.Expr) float64 {
	if constant, ok := array.(*plan.Const); ok {
		return float64(len(constant.Value.Elements()))
	}
	if elements, ok := plan.ArgsOf(array, plan.Array); ok {
		return float64(len(elements))
	}
	return fewRows
}

// Confidence is how far an estimate can be trusted.
type Confidence uint8

// The confidences.
const (
	NoConfidence   Confidence = iota // It rests on a guess.
	LowConfidence                    // It rests on statistics.
	HighConfidence                   // It is a count, or follows from a unique key.
)

func (c Confidence) String() string { return [...]string{"no", "low", "high"}[c] }

// Estimate is how many rows an operator gives each time that it runs.
type Estimate struct {
	Rows       float64
	Confidence Confidence
}

// Estimator estimates the operators of one plan.
type Estimator struct {
	distinct map[*plan.Column]float64
	most     map[*plan.Column]float64 // Bounds on the values, for the columns whose number is unknown.
	stored   map[*plan.Column]schema.ColumnStatistics
}

// NewEstimator takes the statistics of the scans under root.
func NewEstimator(root plan.Node) *Estimator {
	x := &Estimator{distinct: map[*plan.Column]float64{}, most: map[*plan.Column]float64{}, stored: map[*plan.Column]schema.ColumnStatistics{}}
	var nodes []plan.Node
	plan.Walk(root, func(n plan.Node) { nodes = append(nodes, n) })
	for _, n := range slices.Backward(nodes) {
		switch n := n.(type) {
		case *plan.Scan:
			for i, c := range n.Columns {
				if x.distinct[c] = distinctValues(n, n.Fields[i]); n.Statistics != nil && !n.ReadsTree() {
					x.stored[c] = n.Statistics.Columns[n.Fields[i]]
				}
				x.most[c] = cmp.Or(x.distinct[c], plannedRows(n))
			}
		case *plan.Project:
			for i, c := range n.Columns {
				x.distinct[c], x.most[c] = x.Distinct(n.Exprs[i]), x.mostOf(n.Exprs[i])
			}
		case *plan.SetOp:
			for i, c := range n.Columns {
				for _, b := range n.Branches {
					x.distinct[c] = max(x.distinct[c], x.distinct[b.Columns[i]])
				}
			}
		}
	}
	return x
}

// mostOf bounds the values of e by those of its columns. It returns 0 if there is no bound.
func (x *Estimator) mostOf(e plan.Expr) float64 {
	switch e := e.(type) {
	case *plan.Column:
		return x.most[e]
	case *plan.Subquery:
		return 0
	}
	if plan.IsVolatile(e) {
		return 0
	}
	most := 1.0
	for _, arg := range plan.Args(e) {
		most = min(most*x.mostOf(arg), mostRows)
	}
	return most
}

// Distinct estimates the values that e has in the table that it comes from. It returns 0 if that is unknown.
func (x *Estimator) Distinct(e plan.Expr) float64 {
	column, _ := withoutHarmlessCasts(e).(*plan.Column)
	return x.distinct[column]
}

// Of estimates n.
func (x *Estimator) Of(n plan.Node) Estimate {
	var inputs []Estimate
	for _, input := range plan.Inputs(n) {
		inputs = append(inputs, x.Of(input))
	}
	return x.Over(n, inputs...)
}

// Over estimates n from the estimates of its inputs.
func (x *Estimator) Over(n plan.Node, inputs ...Estimate) Estimate {
	switch n := n.(type) {
	case *plan.Scan:
		return scanEstimate(n)
	case *plan.Values:
		return Estimate{float64(len(n.Rows)), HighConfidence}
	case *plan.PartScan, *plan.CommonScan:
		return Estimate{Rows: fewRows}
	case *plan.Filter:
		if scan, ok := n.Input.(*plan.Scan); ok && scan.Access != nil && len(scan.Conditions) == 0 {
			return inputs[0].times(x.Share(plan.Logic(plan.And, unforeseen(scan, scan.Access, plan.Conjuncts(n.Condition))...)))
		}
		return inputs[0].times(x.Share(n.Condition))
	case *plan.Join:
		e := inputs[0].times(inputs[1]).times(x.Share(n.On))
		if n.Kind == ast.LeftJoin || n.Kind == ast.FullJoin {
			e.Rows = max(e.Rows, inputs[0].Rows)
		}
		if n.Kind == ast.RightJoin || n.Kind == ast.FullJoin {
			e.Rows = max(e.Rows, inputs[1].Rows)
		}
		return e
	case *plan.Aggregate:
		return x.Groups(n.Keys, inputs[0])
	case *plan.Operate:
		return Estimate{Rows: inputs[0].Rows}
	case *plan.Unnest:
		return inputs[0].times(seriesEstimate(n.Series[0].Call))
	case *plan.Sort:
		if limit, ok := n.Limit.(*plan.Const); ok {
			inputs[0].Rows = min(inputs[0].Rows, float64(limit.Value.Int()))
		}
	case *plan.SetOp:
		for _, other := range inputs[1:] {
			if inputs[0].Confidence = min(inputs[0].Confidence, other.Confidence); n.Op == "union" {
				inputs[0].Rows += other.Rows
			}
		}
		return inputs[0]
	}
	return inputs[len(inputs)-1]
}

func (e Estimate) times(other Estimate) Estimate {
	return Estimate{min(e.Rows*other.Rows, mostRows), min(e.Confidence, other.Confidence)}
}

func scanEstimate(n *plan.Scan) Estimate {
	a := n.Access
	switch {
	case a == nil, len(n.Conditions) > 0: // The filters above a worker's scan repeat what its access does.
		return Estimate{float64(storedRows(n)), HighConfidence}
	case a.Unique(), len(a.Matches) == 0 && !a.Keyed() && a.Index.Condition == nil && n.Table.InBFS():
		return Estimate{float64(a.Rows), HighConfidence}
	case a.Low == nil && a.High == nil && len(a.Matches) > 0 && distinctValues(n, a.Index.Keys[len(a.Matches)-1].Column) > 0:
		return Estimate{float64(a.Rows), LowConfidence}
	}
	return Estimate{Rows: float64(a.Rows)}
}

func seriesEstimate(call *plan.Call) Estimate {
	values, constant := plan.Constants(call.Args)
	switch {
	case call.Func.Name == "unnest":
		return Estimate{Rows: lengthOf(call.Args[0])}
	case call.Func.Name != "generate_series" || !constant || !call.Result.IsInteger():
		return Estimate{Rows: fewRows}
	}
	steps := float64(values[1].Int()) - float64(values[0].Int())
	if len(values) > 2 && values[2].Int() != 0 {
		steps /= float64(values[2].Int())
	}
	return Estimate{max(math.Floor(steps)+1, 0), HighConfidence}
}

// Groups estimates the combinations of some columns in an input.
func (x *Estimator) Groups(keys []*plan.Column, input Estimate) Estimate {
	groups := Estimate{1, HighConfidence}
	for _, key := range keys {
		if distinct := x.distinct[key]; distinct > 0 {
			groups = groups.times(Estimate{distinct, min(input.Confidence, LowConfidence)})
		} else {
			groups = groups.times(Estimate{Rows: min(max(input.Rows/fewRows, fewRows), cmp.Or(x.most[key], mostRows))})
		}
		groups.Rows = min(groups.Rows, input.Rows)
	}
	return groups
}
