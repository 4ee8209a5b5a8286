package tuning

import (
	"cmp"
	"slices"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const (
	// fewestUses is how many scans make a workload.
	fewestUses = 3
	// worthRebuilding is the gain for which an order replaces the present one; worthAKey, that for which it grows longer.
	worthRebuilding, worthAKey = 1.1, 1.03
	// mostCodes is the most values that a sample may show of a column that is to have codes.
	mostCodes = 200

	// The search keeps the best few orders of each length, over the columns that are used most.
	longestOrder, beamWidth  = 3, 4
	mostFiltered, mostJoined = 8, 3
)

// Choice is an arrangement, and how many times as fast its scans should be as in the order of loading.
type Choice struct {
	step.Arrangement
	Gain float64 `json:"gain"`
}

// Problem is what a choice is made from.
type Problem struct {
	Uses     []Use
	Sample   *Sample
	Partners map[schema.ID]*Sample
	Present  Choice
	// KeepOrder is set for a table whose owner has given it one.
	KeepOrder bool
}

// Choose returns the present choice, unless another is enough better. It calls pause about once a millisecond, and stops if that fails.
func Choose(p Problem, pause func() error) (Choice, error) {
	if len(p.Uses) < fewestUses || p.Sample.tableRows < LeastRows || p.Sample.rows < mostZones {
		return p.Present, nil
	}
	next, changed := p.Present, false
	for _, field := range Codable(p.Uses) {
		if c := p.Sample.columns[field]; c != nil && c.codable() && !next.Codes(field) {
			next.Coded, changed = append(slices.Clip(next.Coded), c.Column), true
		}
	}
	next.Coded = slices.DeleteFunc(slices.Clone(next.Coded), func(coded step.Column) bool {
		c := p.Sample.columns[coded.Field]
		outgrown := c != nil && len(c.values) > 2*mostCodes
		changed = changed || outgrown
		return outgrown
	})
	if !p.KeepOrder {
		m := newModel(p.Sample, p.Uses, p.Partners)
		best, err := m.search(m.candidates(Fields(p.Uses)), pause)
		if err != nil {
			return p.Present, err
		}
		if m.cost(m.cuts(next.Order)) >= worthRebuilding*best.cost {
			next.Order, next.Gain, changed = orderKeys(best.order), m.cost(nil)/best.cost, true
		}
	}
	if changed {
		next.Version++
	}
	return next, nil
}

func (c *column) codable() bool {
	return c.Type.Engine() == types.Of(types.Text).Engine() && len(c.values) > 0 && len(c.values) <= mostCodes
}

// candidates returns the keys that an order might have: each filtered column in ever more ranges, and each key whole.
func (m *model) candidates(filtered, keys []schema.FieldID) (cuts []cut) {
	for _, field := range filtered[:min(len(filtered), mostFiltered)] {
		c := m.sample.columns[field]
		if c == nil || len(c.values) < 2 || c.Type.IsString() && !c.codable() { // A zone's bounds hold only the start of a string.
			continue
		}
		ranks := slices.Sorted(slices.Values(c.ranks))[:m.sample.rows-c.nulls]
		for ranges := 2; ranges <= 2*min(m.zones, len(c.values)) && ranges <= mostZones; ranges *= 2 {
			cuts = append(cuts, cut{c, quantiles(ranks, ranges)})
		}
		cuts = append(cuts, cut{column: c})
	}
	for _, field := range keys[:min(len(keys), mostJoined)] {
		if c := m.sample.columns[field]; c != nil && len(c.values) >= manyValues {
			cuts = append(cuts, cut{column: c})
		}
	}
	return cuts
}

// quantiles returns the starts of ranges that have about as many rows each.
func quantiles(sorted []rank, ranges int) (starts []rank) {
	for i := 1; i < ranges; i++ {
		starts = append(starts, sorted[i*len(sorted)/ranges])
	}
	return slices.Compact(starts)
}

type trial struct {
	order []cut
	cost  float64
}

// search returns the cheapest order that it finds.
func (m *model) search(candidates []cut, pause func() error) (trial, error) {
	best := trial{cost: m.cost(nil)}
	beam := []trial{best}
	for range longestOrder {
		var longer []trial
		for _, base := range beam {
			for _, k := range candidates {
				if slices.ContainsFunc(base.order, func(earlier cut) bool { return earlier.column == k.column || earlier.ranges() > mostZones }) {
					continue
				}
				if err := pause(); err != nil {
					return best, err
				}
				order := append(slices.Clip(base.order), k)
				longer = append(longer, trial{order, m.cost(order)})
			}
		}
		slices.SortStableFunc(longer, func(a, b trial) int { return cmp.Compare(a.cost, b.cost) })
		if beam = longer[:min(len(longer), beamWidth)]; len(beam) == 0 || best.cost < worthAKey*beam[0].cost {
			break
		}
		best = beam[0]
	}
	return best, nil
}

// cuts returns as much of an order as the sample has columns for.
func (m *model) cuts(order []step.OrderKey) (cuts []cut) {
	for _, key := range order {
		k := cut{column: m.sample.columns[key.Field]}
		starts, err := key.Values()
		if k.column == nil || err != nil {
			break
		}
		for _, v := range starts {
			k.starts = append(k.starts, k.column.rankOf(v))
		}
		cuts = append(cuts, k)
	}
	return cuts
}

func orderKeys(cuts []cut) (order []step.OrderKey) {
	for _, k := range cuts {
		key := step.OrderKey{Column: k.column.Column}
		for _, start := range k.starts {
			key.Starts = append(key.Starts, types.AppendBinary(nil, key.Type, k.column.values[start/2]))
		}
		order = append(order, key)
	}
	return order
}
