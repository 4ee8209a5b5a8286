// Package paths has the bodies of nPath and Attribution.
package paths

import (
	"context"

	"github.com/tarn-db/tarn/internal/analytics"
	"github.com/tarn-db/tarn/internal/analytics/attribution"
	"github.com/tarn-db/tarn/internal/exec/batch"
	declared "github.com/tarn-db/tarn/internal/sql/operator/paths"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func init() { analytics.Register(declared.AttributionBody, attribute) }

func attribute(_ context.Context, r *analytics.Run, spec *declared.Attribution) error {
	const bytesForEvent = 128
	rules, err := loadRules(r, spec)
	if err != nil {
		return r.Named(err)
	}
	carried := len(r.Input) - 2
	j := journey{out: r.NewWriter(carried)}
	err = r.EachPartition(bytesForEvent, func(spans []analytics.Span) error {
		for _, s := range spans {
			names, times := s.Columns[carried].Reader(), batch.Values[int64](s.Columns[carried+1].Data)
			for row := s.From; row < s.To; row++ {
				switch name := names(row).Str(); rules.RoleOf(name) {
				case attribution.Excluded:
				case attribution.Conversion:
					for i, step := range j.steps {
						j.events[i].Age = float64(uint64(times[row]-step.time)) / spec.PerSecond
					}
					rules.Credit(j.events)
					if err := j.finish(); err != nil {
						return err
					}
					if err := j.out.Carry(s.Batch, row, types.Null, types.Null); err != nil {
						return err
					}
				default:
					j.events, j.steps = append(j.events, attribution.Event{Name: name}), append(j.steps, step{s.Batch, row, times[row]})
				}
			}
		}
		return j.finish()
	})
	if err != nil {
		return err
	}
	return j.out.Flush()
}

// journey is the events since the last conversion.
type journey struct {
	out    *analytics.Writer
	events []attribution.Event
	steps  []step
}

type step struct {
	batch *analytics.Batch
	row   int
	time  int64
}

func (j *journey) finish() error {
	for i, e := range j.events {
		offset := types.Null
		if e.Credit > 0 {
			offset = types.NewFloat(0 - e.Age)
		}
		if err := j.out.Carry(j.steps[i].batch, j.steps[i].row, types.NewFloat(e.Credit), offset); err != nil {
			return err
		}
	}
	j.events, j.steps = j.events[:0], j.steps[:0]
	return nil
}

func loadRules(r *analytics.Run, spec *declared.Attribution) (*attribution.Rules, error) {
	window, err := attribution.ParseWindow(spec.Window)
	if err != nil {
		return nil, err
	}
	texts := map[string][]string{}
	for i, role := range spec.Roles {
		texts[role] = []string{}
		numbered := map[int64]string{}
		for row := range r.Dimensions[i].Values() {
			if texts[role] = append(texts[role], row[len(row)-1].Str()); len(row) == 2 && !row[0].IsNull() {
				numbered[row[0].Int()] = row[1].Str()
			}
		}
		for id := 0; id < len(texts[role]) && len(r.Dimensions[i].Types) == 2; id++ {
			text, found := numbered[int64(id)]
			if !found {
				return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the rows of %s must be numbered from 0, and none has the id %d", role, id)
			}
			texts[role][id] = text
		}
	}
	return attribution.New(attribution.Tables{
		Conversions: texts[declared.ConversionEvents], Excluded: texts[declared.ExcludedEvents], Optional: texts[declared.OptionalEvents],
		FirstModel: texts[declared.FirstModel], SecondModel: texts[declared.SecondModel],
	}, window)
}
