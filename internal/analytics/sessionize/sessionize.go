// Package sessionize is the body of Sessionize.
package sessionize

import (
	"context"
	"slices"

	"github.com/tarn-db/tarn/internal/analytics"
	"github.com/tarn-db/tarn/internal/exec/batch"
	declared "github.com/tarn-db/tarn/internal/sql/operator/sessionize"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func init() { analytics.Register(declared.Body, run) }

func run(_ context.Context, r *analytics.Run, spec *declared.Spec) error {
	clock := len(r.Input) - 1
	ids, lags := batch.NewVector(types.Of(types.Int4)), batch.NewVector(types.Of(types.Bool))
	var session, last int64
	begun := false
	return r.Each(func(b *analytics.Batch) error {
		times, starts := batch.Values[int64](b.Columns[clock].Data), b.Starts
		ids.Reset()
		lags.Reset()
		for row, now := range times {
			if len(starts) > 0 && starts[0] == row {
				session, begun, starts = 0, false, starts[1:]
			}
			if b.Columns[clock].IsNull(row) {
				ids.Append(types.Null)
				lags.Append(types.Null)
				continue
			}
			gap := uint64(max(now, last) - min(now, last))
			if begun && gap > spec.TimeOut {
				session++
			}
			ids.Append(types.NewInt(session))
			lags.Append(types.NewBool(begun && gap <= spec.ClickLag))
			last, begun = now, true
		}
		columns := slices.Clone(b.Columns)
		columns[clock] = ids
		if spec.Lags {
			columns = append(columns, lags)
		}
		return r.Emit(&analytics.Batch{Rows: b.Rows, Columns: columns})
	})
}
