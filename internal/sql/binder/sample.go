package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// maxSamples bounds the samples of one SAMPLE clause, over all its strata.
const maxSamples = 100

// rowSample is a SAMPLE clause on its way to a plan.
type rowSample struct {
	*ast.RowSample
	id      *plan.Column // SAMPLEID.
	stratum plan.Expr    // Numbers the strata from 0, and is NULL for a row in none.
}

// startSample makes SAMPLEID visible in s. It returns nil if sel has no SAMPLE.
func (b *Binder) startSample(sel *ast.Select, s *scope) *rowSample {
	if sel.Sample == nil {
		return nil
	}
	if sel.Distinct && sel.Sample.Strata[0].Condition != nil {
		panic(unsupported(sel.Sample, "SAMPLE WHEN with DISTINCT"))
	}
	sample := &rowSample{RowSample: sel.Sample, id: b.newColumn("sampleid", intType)}
	s.aliases = append(s.aliases, field{name: "sampleid", expr: sample.id})
	return sample
}

// withOutputs returns outputs, and those of earlier that they do not hide.
func withOutputs(earlier, outputs []field) []field {
	all := slices.Clone(outputs)
	for _, f := range earlier {
		if !slices.Contains(fieldNames(outputs), f.name) {
			all = append(all, f)
		}
	}
	return all
}

// bindStrata returns the place of the expression that picks a row's stratum, for a grouping to rewrite.
func (b *Binder) bindStrata(sample *rowSample, s *scope) *plan.Expr {
	if sample == nil {
		return new(plan.Expr)
	}
	var conditions, numbers []plan.Expr
	otherwise := plan.Expr(&plan.Const{Of: intType})
	for i, stratum := range sample.Strata {
		if stratum.Condition == nil {
			otherwise = integer(int64(i))
		} else {
			conditions, numbers = append(conditions, b.condition(stratum.Condition, s, "WHEN")), append(numbers, integer(int64(i)))
		}
	}
	sample.stratum = choose(conditions, numbers, otherwise)
	return &sample.stratum
}

// draw keeps the rows of the samples. It shuffles each stratum and deals its rows to that stratum's samples in turn.
func (b *Binder) draw(input plan.Node, sample *rowSample) plan.Node {
	isID := func(e plan.Expr) bool { return e == plan.Expr(sample.id) }
	if plan.Uses(input, isID) || plan.Contains(sample.stratum, isID) {
		panic(errorAt(sample, sqlerr.InvalidColumnReference, "SAMPLEID can stand only in the select list and ORDER BY, and not with DISTINCT"))
	}
	shuffled := b.extend(input)
	order := []plan.SortKey{{Expr: shuffled.add("random", b.apply("random", sample))}}
	if first := sample.Strata[0]; first.Condition == nil && len(first.Sizes) == 1 && !sample.Replacement {
		if count, isCount := b.sampleSize(first.Sizes[0]); isCount {
			return b.withColumn(&plan.Sort{Input: shuffled.node(), Keys: order, Limit: count}, sample.id, integer(1))
		}
	}
	stratum := shuffled.add("stratum", sample.stratum)
	node := filter(shuffled.node(), logic(plan.Not, logic(plan.IsNull, stratum)))
	node, place := b.numberRows(node, "row_number", &plan.Over{PartitionBy: []plan.Expr{stratum}, OrderBy: order})
	node, total := b.windowed(node, "count", &plan.Over{PartitionBy: []plan.Expr{stratum}})
	var inStratum, ends, ids []plan.Expr
	for i, st := range sample.Strata {
		for _, end := range b.sampleEnds(st, total, sample.Replacement) {
			inStratum, ends = append(inStratum, b.apply("=", sample, stratum, integer(int64(i)))), append(ends, end)
			if ids = append(ids, integer(int64(len(ids)+1))); len(ids) > maxSamples {
				panic(errorAt(sample, sqlerr.ProgramLimitExceeded, "SAMPLE takes at most %d sizes", maxSamples))
			}
		}
	}
	if sample.Replacement {
		lastFirst := func(exprs []plan.Expr) []plan.Expr {
			exprs = slices.Clone(exprs)
			slices.Reverse(exprs)
			return exprs
		}
		node, place = b.drawAgain(node, stratum, place, total, choose(lastFirst(inStratum), lastFirst(ends), plan.Bigint(0)), sample)
	}
	dealt := make([]plan.Expr, len(ends))
	for i, end := range ends {
		dealt[i] = logic(plan.And, inStratum[i], b.apply("<=", sample, place, end))
	}
	node = b.withColumn(node, sample.id, choose(dealt, ids, &plan.Const{Of: intType}))
	return filter(node, logic(plan.Not, logic(plan.IsNull, sample.id)))
}

// sampleSize returns a count as a bigint, or a fraction as a float.
func (b *Binder) sampleSize(written ast.Expr) (size *plan.Const, isCount bool) {
	e := b.expr(written, &scope{clause: "SAMPLE", noSubqueries: true})
	size, ok := b.assignable(e, floatType, "SAMPLE", written).(*plan.Const)
	const mostExact = 1 << 53
	switch {
	case !ok && b.Describing:
		return plan.Bigint(1), true
	case !ok:
		panic(unsupported(written, "SAMPLE with a size that is not constant"))
	case size.Value.IsNull():
	case size.Value.Float() > 0 && size.Value.Float() <= 1 && !e.Type().IsInteger():
		return size, false
	case size.Value.Float() >= 0 && size.Value.Float() <= mostExact && size.Value.Float() == float64(int64(size.Value.Float())):
		return plan.Bigint(int64(size.Value.Float())), true
	}
	panic(errorAt(written, sqlerr.InvalidTablesampleArgument, "the size of a sample must be a count of rows, or a fraction from 0 to 1"))
}

// sampleEnds returns the place of the last row of each of a stratum's samples.
func (b *Binder) sampleEnds(stratum ast.Stratum, total plan.Expr, replacement bool) (ends []plan.Expr) {
	const slack = 1e-9 // For the error of adding fractions as floats.
	var rows int64
	var share float64
	for _, written := range stratum.Sizes {
		size, isCount := b.sampleSize(written)
		if isCount {
			rows += size.Value.Int()
			ends = append(ends, plan.Bigint(rows))
		} else {
			share += size.Value.Float()
			exact := b.apply("*", written, b.convert(total, floatType, written), floatConstant(share))
			ends = append(ends, b.convert(b.apply("floor", written, b.apply("+", written, exact, floatConstant(0.5))), bigintType, written))
		}
		if rows > 0 && share > 0 || share > 1+slack && !replacement {
			panic(errorAt(written, sqlerr.InvalidTablesampleArgument, "the sizes of samples must be all counts, or fractions that add up to at most 1"))
		}
	}
	return ends
}

func floatConstant(f float64) plan.Expr { return &plan.Const{Of: floatType, Value: types.NewFloat(f)} }

// drawAgain repeats each row for each of a stratum's draws that picks it, and returns the number of that draw.
// A stratum's first row makes the draws, as copies of itself, so that the input is read once.
func (b *Binder) drawAgain(input plan.Node, stratum, place, total, draws plan.Expr, at ast.Node) (plan.Node, *plan.Column) {
	expand := func(input plan.Node, name string, args ...plan.Expr) (plan.Node, *plan.Column) {
		s := b.newSeries(b.resolve(name, args, nil, at), "draw")
		return &plan.Unnest{Input: input, Series: []plan.Series{s}}, s.Columns[0]
	}
	none := plan.Bigint(0)
	node, draw := expand(input, "generate_series", none, choose([]plan.Expr{b.apply("=", at, place, plan.Bigint(1))}, []plan.Expr{draws}, none))
	isRow := b.apply("=", at, draw, none)
	random := b.apply("floor", at, b.apply("*", at, b.apply("random", at), b.convert(total, floatType, at)))
	picks := b.extend(node)
	pick := picks.add("pick", choose([]plan.Expr{isRow}, []plan.Expr{place}, b.apply("+", at, b.convert(random, bigintType, at), plan.Bigint(1))))
	node, drawnBy := b.windowed(picks.node(), "array_agg", &plan.Over{PartitionBy: []plan.Expr{stratum, pick}}, draw)
	node, draw = expand(filter(node, isRow), "unnest", drawnBy)
	return filter(node, b.apply(">", at, draw, none)), draw
}

// windowed adds the column of one window function to input.
func (b *Binder) windowed(input plan.Node, name string, over *plan.Over, args ...plan.Expr) (plan.Node, *plan.Column) {
	call := b.resolve(name, args, nil, nil)
	m := &plan.Measure{Column: b.newColumn(name, call.Result), Call: call.Call, Args: call.Args, Over: over}
	return &plan.Window{Input: input, Measures: []*plan.Measure{m}}, m.Column
}

func (b *Binder) withColumn(input plan.Node, column *plan.Column, value plan.Expr) plan.Node {
	project := b.extend(input).project
	project.Columns, project.Exprs = append(project.Columns, column), append(project.Exprs, value)
	return project
}

// firstPercent keeps the leading rows that q's limit gives as a percentage, rounded up.
func (b *Binder) firstPercent(input plan.Node, keys []plan.SortKey, q *ast.Query, s *scope) plan.Node {
	at := q.Limit
	percent := b.assignable(b.expr(at, &scope{parent: s, clause: "PERCENT"}), types.Of(types.Numeric), "PERCENT", at)
	if c, ok := b.convert(percent, floatType, at).(*plan.Const); ok && !c.Value.IsNull() && !(c.Value.Float() >= 0 && c.Value.Float() <= 100) {
		panic(errorAt(at, sqlerr.InvalidRowCountInLimit, "a percentage of rows must be from 0 to 100"))
	}
	b.pin(percent)
	by := "row_number"
	if q.WithTies {
		by = "rank"
	}
	node, total := b.windowed(input, "count", &plan.Over{})
	node, place := b.numberRows(node, by, &plan.Over{OrderBy: slices.Clone(keys)})
	before := b.apply("-", at, place, integer(1))
	if offset := b.rowCount(q.Offset, "OFFSET", sqlerr.InvalidRowCountInOffset, s); offset != nil {
		before = b.apply("-", at, before, offset)
	}
	return filter(node, b.apply("<", at, b.apply("*", at, before, integer(100)), b.apply("*", at, total, percent)))
}
