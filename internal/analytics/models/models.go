// Package models has the bodies of the trainers and the predictors: what lies between tables and the algorithms.
package models

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"gonum.org/v1/gonum/floats"

	"github.com/tarn-db/tarn/internal/analytics"
	"github.com/tarn-db/tarn/internal/analytics/sample"
	"github.com/tarn-db/tarn/internal/exec/batch"
	declared "github.com/tarn-db/tarn/internal/sql/operator/models"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// train collects the whole input, whose columns have these names, and has fit write a model of it.
func train(r *analytics.Run, names []string, fit func(*sample.Set, *analytics.Writer) error) error {
	space := sample.NewSpace(r.Memory, r.Cores, r.Scratch)
	defer space.Close()
	set, seen := sample.NewSet(space, names), false
	err := r.Each(func(b *analytics.Batch) error {
		seen = true
		rows, err := numbers(completeRows(r.Input, b, 0), names)
		if err != nil {
			return err
		}
		return set.Append(rows)
	})
	switch out := r.NewWriter(0); {
	case err != nil:
	case !seen:
		err = sqlerr.New(sqlerr.DataException, "InputTable has no rows")
	case set.Rows == 0:
		err = sqlerr.New(sqlerr.DataException, "every row of InputTable has a NULL in a column that the model would use")
	default:
		if err = fit(set, out); err == nil {
			err = out.Flush()
		}
	}
	return r.Named(err)
}

// completeRows leaves out the rows that have a NULL in any column but the first few.
func completeRows(ts []types.Type, b *analytics.Batch, spared int) *analytics.Batch {
	var all batch.Vector
	for _, column := range b.Columns[spared:] {
		for i, bits := range column.Valid {
			if i == len(all.Valid) {
				all.Valid = append(all.Valid, 0xFF)
			}
			all.Valid[i] &= bits
		}
	}
	if !slices.ContainsFunc(all.Valid, func(bits byte) bool { return bits != 0xFF }) {
		return b
	}
	kept := make([]int32, 0, b.Rows)
	for row := range b.Rows {
		if !all.IsNull(row) {
			kept = append(kept, int32(row))
		}
	}
	complete := &analytics.Batch{Rows: len(kept), Columns: make([]batch.Vector, len(ts))}
	for c, t := range ts {
		complete.Columns[c] = batch.NewVector(t)
		complete.Columns[c].Gather(&b.Columns[c], kept)
	}
	return complete
}

// numbers returns the last columns of a batch, which have these names and must be finite.
func numbers(b *analytics.Batch, names []string) (rows sample.Block, _ error) {
	for c, name := range names {
		column := b.Floats(len(b.Columns) - len(names) + c)[:b.Rows]
		if !isFinite(floats.Sum(column)) { // Otherwise all are.
			if at := slices.IndexFunc(column, func(x float64) bool { return !isFinite(x) }); at >= 0 {
				text := types.AppendText(nil, types.Of(types.Float8), types.NewFloat(column[at]), nil)
				return nil, sqlerr.New(sqlerr.InvalidParameterValue, "column %q of InputTable holds %s", name, text).
					WithHint("A row that has a NULL is skipped, so write NULLIF(column, '%s') to skip these.", text)
			}
		}
		rows = append(rows, column)
	}
	return rows, nil
}

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// damaged returns the error for a model table that cannot be used.
func damaged(trainer, format string, args ...any) error {
	return sqlerr.New(sqlerr.DataException, "ModelTable is not a whole model of %s: %s", trainer, fmt.Sprintf(format, args...))
}

// features are where a model finds its values in a predictor's input.
type features struct {
	carried int // The input's first columns, which are passed on.
	names   []string
	places  []int
}

// bind checks a model against a call, and finds its features. It has classes if it is a classifier.
func bind(s *declared.Scoring, names []string, classes []int32) (f features, _ error) {
	if s.Probability && classes == nil {
		return f, sqlerr.New(sqlerr.InvalidParameterValue, "OutputProb needs a classifier, but ModelTable holds a regression")
	}
	for _, response := range s.Responses {
		if !slices.ContainsFunc(classes, func(class int32) bool { return int64(class) == response }) {
			return f, sqlerr.New(sqlerr.InvalidParameterValue, "Responses has %d, which is not a class of the model", response)
		}
	}
	f = features{carried: s.Carried, names: names}
	for _, name := range names {
		similar := func(other string) bool { return strings.EqualFold(other, name) }
		at := slices.Index(s.Numeric, name)
		if at < 0 && !slices.Contains(s.Others, name) {
			at = slices.IndexFunc(s.Numeric, similar)
		}
		switch {
		case at >= 0 && slices.Contains(s.Numeric[at+1:], s.Numeric[at]):
			return f, sqlerr.New(sqlerr.AmbiguousColumn, "ModelTable names the column %q, which InputTable has more than once", name)
		case at >= 0:
			f.places = append(f.places, s.Carried+at)
		case slices.ContainsFunc(s.Others, similar):
			return f, sqlerr.New(sqlerr.DatatypeMismatch, "column %q of InputTable is a feature of the model, and must be numeric", name)
		default:
			return f, sqlerr.New(sqlerr.UndefinedColumn, "ModelTable names the column %q, which InputTable lacks", name)
		}
	}
	return f, nil
}

// score emits the carried columns of each row that has all the features, and the columns that predict fills in for a block of them.
func (f features) score(ctx context.Context, r *analytics.Run, predict func(rows, into sample.Block)) error {
	ts := slices.Concat(r.Input[:f.carried], slices.Repeat([]types.Type{types.Of(types.Float8)}, len(f.places)))
	return r.InParallel(ctx, func() func(*analytics.Batch) error {
		results := make(sample.Block, len(r.Result)-f.carried)
		return func(whole *analytics.Batch) error {
			b := &analytics.Batch{Rows: whole.Rows, Columns: slices.Clone(whole.Columns[:f.carried])}
			for _, place := range f.places {
				b.Columns = append(b.Columns, whole.Columns[place])
			}
			b = completeRows(ts, b, f.carried)
			rows, err := numbers(b, f.names)
			if err != nil {
				return err
			}
			for c := range results {
				results[c] = slices.Grow(results[c][:0], b.Rows)[:b.Rows]
			}
			for from := 0; from < b.Rows && ctx.Err() == nil; from += sample.BlockRows {
				to := min(from+sample.BlockRows, b.Rows)
				predict(rows.Slice(from, to), results.Slice(from, to))
			}
			b.Columns = b.Columns[:f.carried]
			for c, values := range results {
				b.Columns = append(b.Columns, vectorOf(r.Result[f.carried+c], values))
			}
			return r.Emit(b)
		}
	})
}

// vectorOf returns values as a vector of double precision, which shares their memory, or of integers.
func vectorOf(t types.Type, values []float64) batch.Vector {
	v := batch.Vector{Layout: batch.LayoutOf(t), Rows: len(values)}
	switch t.Kind {
	case types.Int4:
		v.Data = arrow.GetBytes(converted[int32](values))
	case types.Int8:
		v.Data = arrow.GetBytes(converted[int64](values))
	default:
		v.Data = arrow.GetBytes(values)
	}
	return v
}

func converted[T int32 | int64](values []float64) []T {
	integers := make([]T, len(values))
	for i, x := range values {
		integers[i] = T(x)
	}
	return integers
}

// classify fills in the likeliest class of each row, the lowest of equals, and the probabilities that were asked for.
// If there are no Responses, each further column has the probability of that class.
func classify(s *declared.Scoring, classes []int32, chances, into sample.Block) {
	for i := range into.Rows() {
		best := 0
		for k := 1; k < len(chances); k++ {
			if chances[k][i] > chances[best][i] {
				best = k
			}
		}
		into[0][i] = float64(classes[best])
		for _, column := range into[1:] {
			column[i] = chances[best][i]
		}
	}
	for c, response := range s.Responses {
		copy(into[1+c], chances[slices.Index(classes, int32(response))])
	}
}
