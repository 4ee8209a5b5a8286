// Package tuning chooses how a column table's rows are arranged, from the scans that have read it.
//
// It plays those scans against a sample of the table, in each order that might serve them. So the model
// sees what a formula would miss: columns that rise together, and all that the present order is good for.
// It reads no clock and does no I/O.
package tuning

import (
	"maps"
	"slices"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// LeastRows is the size of the smallest table that is worth arranging.
const LeastRows = 2 * step.ZoneRows

// Use is what one scan asked of a table.
type Use struct {
	Table   schema.ID
	Columns int // How many it read.
	Where   []step.Condition
	Keys    []Key
	Matched []schema.FieldID // Strings that the query tested for being one of some constants, anywhere.
}

// Key is a column by which a scan's rows were joined or grouped.
type Key struct {
	Field   schema.FieldID
	Grouped bool
	// Partner is set if the engine will skip rows outside the range of the values that it joins them to.
	Partner *Partner
}

// Partner is a column of a smaller table, in the rows that meet some conditions.
type Partner struct {
	Table schema.ID
	Field schema.FieldID
	Where []step.Condition
}

// Workload is the latest scans of one table.
type Workload struct {
	Uses  []Use
	fresh int // How many have come since it was last examined.
}

const (
	// Remembered is the most scans that a workload holds.
	Remembered = 256
	// renewal is the share of a workload that must be new for it to be examined again.
	renewal = 4
)

// Add takes in a scan, and forgets the oldest.
func (w *Workload) Add(u Use) {
	w.Uses = append(w.Uses[max(0, len(w.Uses)+1-Remembered):], u)
	w.fresh++
}

// Renewed reports whether the workload has changed enough to be examined.
func (w *Workload) Renewed() bool { return w.fresh > 0 && w.fresh*renewal >= len(w.Uses) }

// Take returns the scans for an examination.
func (w *Workload) Take() []Use {
	w.fresh = 0
	return slices.Clone(w.Uses)
}

// Fields returns the columns that some scans filter by, and those that they join or group by.
func Fields(uses []Use) (filtered, keys []schema.FieldID) {
	filters, joins := map[schema.FieldID]int{}, map[schema.FieldID]int{}
	for _, u := range uses {
		for _, c := range u.Where {
			filters[c.Field]++
		}
		for _, k := range u.Keys {
			if joins[k.Field]++; k.Partner != nil {
				filters[k.Field]++
			}
		}
	}
	return commonestFirst(filters), commonestFirst(joins)
}

// Codable returns the columns that codes would serve, if they have few values.
func Codable(uses []Use) (fields []schema.FieldID) {
	for _, u := range uses {
		fields = append(fields, u.Matched...)
		for _, key := range u.Keys {
			if key.Grouped {
				fields = append(fields, key.Field)
			}
		}
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

// Partners returns the tables that narrow some scans, and the columns through which they do.
func Partners(uses []Use) map[schema.ID][]schema.FieldID {
	fields := map[schema.ID][]schema.FieldID{}
	for _, u := range uses {
		for _, key := range u.Keys {
			if p := key.Partner; p != nil {
				fields[p.Table] = append(fields[p.Table], p.Field)
				for _, c := range p.Where {
					fields[p.Table] = append(fields[p.Table], c.Field)
				}
			}
		}
	}
	return fields
}

func commonestFirst(counts map[schema.FieldID]int) []schema.FieldID {
	fields := slices.Sorted(maps.Keys(counts))
	slices.SortStableFunc(fields, func(a, b schema.FieldID) int { return counts[b] - counts[a] })
	return fields
}
