package tuning

import (
	"math"
	"slices"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// Costs are for each row of a table, and reading one value costs 1. They were measured on the engine.
const (
	fixedCost = 0.5
	joinCost  = 4
	groupCost = 30
	// scatterCost is the share that a join or a grouping gains each time that its key is dealt into twice as many rising runs.
	scatterCost = 0.045
	// No order may make a scan that costs heavyCost more than mostHarm times as costly as it is in the order of loading.
	heavyCost, mostHarm = 10, 1.3

	// manyValues in a sample mark a key whose hash table outgrows the processor's cache, so that its order matters.
	manyValues = SampleRows / 4
	// mostZones keeps enough sampled rows in each zone to show its bounds.
	mostZones = 256
)

// scan is a [Use] in a sample's terms.
type scan struct {
	columns float64
	filters []filter
	passes  float64 // The share of rows that pass them.
	keys    map[*column]float64
}

// model estimates what a workload costs in any order.
type model struct {
	sample *Sample
	scans  []scan
	zones  int
	loaded *layout
}

func newModel(s *Sample, uses []Use, partners map[schema.ID]*Sample) *model {
	m := &model{sample: s, zones: int(min(max(s.tableRows/step.ZoneRows, 1), mostZones))}
	m.loaded = m.layout(nil)
	for _, u := range uses {
		played := scan{columns: float64(u.Columns), filters: s.filters(u.Where), keys: map[*column]float64{}}
		for _, key := range u.Keys {
			c := s.columns[key.Field]
			if c == nil {
				continue
			}
			if key.Partner != nil {
				if f, ok := c.joinFilter(key.Partner, partners[key.Partner.Table]); ok {
					played.filters = append(played.filters, f)
				}
			}
			if len(c.values) >= manyValues && key.Grouped {
				played.keys[c] = groupCost
			} else if len(c.values) >= manyValues {
				played.keys[c] = max(played.keys[c], joinCost)
			}
		}
		played.passes = float64(len(s.matches(played.filters))) / float64(s.rows)
		m.scans = append(m.scans, played)
	}
	return m
}

// cut is a [step.OrderKey] in a sample's terms.
type cut struct {
	column *column
	starts []rank
}

// rangeOf returns a number below [cut.ranges] that sorts a row.
func (k cut) rangeOf(row int) int {
	r := k.column.ranks[row]
	if k.starts == nil {
		return min(int(r/2), len(k.column.values))
	}
	at, found := slices.BinarySearch(k.starts, r)
	for ; found; found = at < len(k.starts) && k.starts[at] == r {
		at++
	}
	return at
}

func (k cut) ranges() int {
	if k.starts == nil {
		return len(k.column.values) + 1
	}
	return len(k.starts) + 1
}

// sorted returns the sample's rows in an order, by counting.
func (m *model) sorted(order []cut) []int {
	rows := make([]int, m.sample.rows)
	for i := range rows {
		rows[i] = i
	}
	for _, k := range slices.Backward(order) {
		ranges, next := make([]int, len(rows)), make([]int, k.ranges()+1)
		for i, row := range rows {
			ranges[i] = k.rangeOf(row)
			next[ranges[i]+1]++
		}
		for i := 1; i < len(next); i++ {
			next[i] += next[i-1]
		}
		for i, row := range slices.Clone(rows) {
			rows[next[ranges[i]]] = row
			next[ranges[i]]++
		}
	}
	return rows
}

func (m *model) layout(order []cut) *layout {
	return &layout{rows: m.sorted(order), zones: m.zones, bounds: map[*column][]span{}, scatter: map[*column]float64{}}
}

// cost is the geometric mean of the scans' costs, so that a quick query counts as much as a slow one.
func (m *model) cost(order []cut) float64 {
	l := m.layout(order)
	var logs float64
	for _, s := range m.scans {
		cost, before := m.scanCost(s, l), m.scanCost(s, m.loaded)
		if before >= heavyCost && cost > mostHarm*before {
			return math.Inf(1)
		}
		logs += math.Log(cost)
	}
	return math.Exp(logs / float64(len(m.scans)))
}

func (m *model) scanCost(s scan, l *layout) float64 {
	cost := fixedCost + s.columns*l.shareRead(s.filters)
	for key, each := range s.keys {
		doublings, loaded := l.doublings(key), m.loaded.doublings(key)
		// Order pays by bringing equal keys together. Ranges part those that were loaded apart much sooner than those that came together.
		if doublings < loaded {
			doublings = min(2*doublings, loaded)
		}
		cost += s.passes * each * (1 + scatterCost*doublings)
	}
	return cost
}

// layout is a sample in one order, and what has been worked out of that.
type layout struct {
	rows    []int
	zones   int
	bounds  map[*column][]span
	scatter map[*column]float64
}

// shareRead is the share of zones that some filters cannot skip. A scan is taken to want at least one.
func (l *layout) shareRead(filters []filter) float64 {
	skipped := make([]bool, l.zones)
	read := l.zones
	for _, f := range filters {
		for zone, bounds := range l.boundsOf(f.column) {
			if !skipped[zone] && !f.meets(bounds) {
				skipped[zone] = true
				read--
			}
		}
	}
	return float64(max(read, 1)) / float64(l.zones)
}

func (l *layout) boundsOf(c *column) []span {
	if l.bounds[c] == nil {
		for zone := range l.zones {
			l.bounds[c] = append(l.bounds[c], c.spanOf(l.rows[zone*len(l.rows)/l.zones:(zone+1)*len(l.rows)/l.zones]))
		}
	}
	return l.bounds[c]
}

// doublings is the logarithm of the number of runs in which a column rises.
func (l *layout) doublings(c *column) float64 {
	if _, known := l.scatter[c]; !known {
		runs := 1.0
		for i, row := range l.rows[1:] {
			if c.ranks[row] < c.ranks[l.rows[i]] {
				runs++
			}
		}
		l.scatter[c] = math.Log2(runs)
	}
	return l.scatter[c]
}
