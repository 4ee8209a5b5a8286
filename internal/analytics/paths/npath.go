package paths

import (
	"context"
	"slices"

	"github.com/tarn-db/tarn/internal/analytics"
	"github.com/tarn-db/tarn/internal/exec/batch"
	declared "github.com/tarn-db/tarn/internal/sql/operator/paths"
	"github.com/tarn-db/tarn/internal/sql/operator/paths/pattern"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func init() { analytics.Register(declared.NPathBody, match) }

func match(ctx context.Context, r *analytics.Run, spec *declared.NPath) error {
	compiled, err := pattern.Compile(spec.Pattern, spec.Symbols)
	if err != nil {
		return err
	}
	matcher, out := pattern.NewMatcher(compiled, spec.Overlapping, r.Memory/4), r.NewWriter(0)
	measures := make([]measure, len(spec.Measures))
	for i, m := range spec.Measures {
		measures[i] = newMeasure(r, m)
	}
	var satisfied []int64
	var chosen []int
	columns, result := make([][]types.Value, len(r.Input)), make([]types.Value, len(measures))
	report := func(first int, symbols []uint8) (err error) {
		for i, m := range spec.Measures {
			chosen = chosen[:0]
			for offset, symbol := range symbols {
				if m.Symbols>>symbol&1 != 0 {
					chosen = append(chosen, first+offset)
				}
			}
			if result[i], err = measures[i](columns, chosen); err != nil {
				return err
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return out.Add(result...)
	}
	err = r.EachPartition(types.Null.Size()*len(r.Input), func(spans []analytics.Span) error {
		satisfied = satisfied[:0]
		for _, s := range spans {
			satisfied = append(satisfied, batch.Values[int64](s.Columns[0].Data)[s.From:s.To]...)
		}
		for c := 1; c < len(columns); c++ {
			columns[c] = slices.Grow(columns[c][:0], len(satisfied))
			for _, s := range spans {
				read := s.Columns[c].Reader()
				for row := s.From; row < s.To; row++ {
					columns[c] = append(columns[c], read(row))
				}
			}
		}
		return matcher.Match(ctx, satisfied, report)
	})
	if err != nil {
		return r.Named(err)
	}
	return out.Flush()
}
