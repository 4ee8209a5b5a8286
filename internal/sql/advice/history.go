package advice

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// maxSummaries bounds the different ones that a history holds. Any that come later are passed over.
const maxSummaries = 5000

// Use is some runs of queries. Times are microseconds since 1970.
type Use struct {
	Queries     int64
	Seconds     float64 // Of work.
	First, Last int64
	LastID      int64 // In the query log.
}

func (u *Use) add(more Use) {
	if u.Queries == 0 || more.First < u.First {
		u.First = more.First
	}
	if more.Last >= u.Last {
		u.Last, u.LastID = more.Last, more.LastID
	}
	u.Queries, u.Seconds = u.Queries+more.Queries, u.Seconds+more.Seconds
}

// History sums up a log. The zero History is empty.
type History struct{ uses map[string]*Use }

// Add takes a statement, with a line from [ReadsOf] for each of its queries.
func (h *History) Add(lines string, use Use) {
	if h.uses == nil {
		h.uses = map[string]*Use{}
	}
	use.Seconds /= float64(max(strings.Count(lines, "\n"), 1))
	for line := range strings.Lines(lines) {
		if h.uses[line] == nil && len(h.uses) < maxSummaries {
			h.uses[strings.Clone(line)] = &Use{}
		}
		if sum := h.uses[line]; sum != nil {
			sum.add(use)
		}
	}
}

// each visits the summaries, those that took longest first.
func (h *History) each(visit func(reads, Use) error) error {
	longest := func(a, b string) int {
		return cmp.Or(cmp.Compare(h.uses[b].Seconds, h.uses[a].Seconds), strings.Compare(a, b))
	}
	for _, line := range slices.SortedFunc(maps.Keys(h.uses), longest) {
		var r reads
		err := json.Unmarshal([]byte(line), &r)
		if err == nil {
			err = visit(r, *h.uses[line])
		}
		if err != nil {
			return err
		}
	}
	return nil
}
