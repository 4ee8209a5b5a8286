package evaluate

import (
	"context"

	"github.com/tarn-db/tarn/internal/analytics"
	"github.com/tarn-db/tarn/internal/exec/batch"
	declared "github.com/tarn-db/tarn/internal/sql/operator/evaluate"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func init() { analytics.Register(declared.Area, area) }

// pairs counts those of a positive and a negative row in which the positive has the greater probability. A tie counts as half.
type pairs struct {
	won, positives, negatives float64
	probability               float64
	tied                      [2]float64 // The negative and positive rows that have it, which are yet to be counted.
}

func (p *pairs) settle() {
	p.won += p.tied[1] * (p.negatives + p.tied[0]/2)
	p.negatives, p.positives, p.tied = p.negatives+p.tied[0], p.positives+p.tied[1], [2]float64{}
}

func (p *pairs) share() types.Value {
	if p.settle(); p.positives*p.negatives == 0 {
		return types.Null
	}
	return types.NewFloat(p.won / (p.positives * p.negatives))
}

func area(_ context.Context, r *analytics.Run, _ *struct{}) error {
	var model types.Value
	var counted *pairs
	out := r.NewWriter(0)
	finish := func() error {
		if counted == nil {
			return nil
		}
		return out.Add(model, counted.share())
	}
	err := r.Each(func(b *analytics.Batch) error {
		starts, hits := b.Starts, batch.Values[int32](b.Columns[2].Data)
		for row, probability := range b.Floats(1) {
			if begins := len(starts) > 0 && starts[0] == row; begins || counted == nil {
				if err := finish(); err != nil {
					return err
				}
				model, counted, starts = b.Columns[0].Reader()(row), &pairs{}, starts[min(1, len(starts)):]
			}
			if probability != counted.probability {
				counted.settle()
				counted.probability = probability
			}
			counted.tied[hits[row]]++
		}
		return nil
	})
	if err == nil {
		err = finish()
	}
	if err != nil {
		return err
	}
	return out.Flush()
}
