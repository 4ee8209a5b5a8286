package explain

import (
	"fmt"

	"github.com/tarn-db/tarn/internal/sql/plan"
)

// placeOf says where a foreign scan's rows are. That is kept from one who may not read them all.
func (w *Writer) placeOf(scan *plan.Scan) string {
	if w.Discreet {
		return tableOf(scan) + ", which is foreign"
	}
	return tableOf(scan) + " in " + scan.Table.Opened().Where
}

func (w *Writer) sayForeignFeed(scan *plan.Scan, notes []string) *step {
	s := w.begin("The primary does a foreign retrieve from %s", w.placeOf(scan))
	for _, note := range notes {
		if !w.Discreet {
			s.say("  %s", note)
		}
	}
	return s
}

func (w *Writer) foreignNotes(scan *plan.Scan, p WorkerPlan) []string {
	notes := append([]string{"by way of a scan of " + w.placeOf(scan)}, w.sharingOf(scan, p.Cluster)...)
	if w.Discreet {
		return notes
	}
	l := p.Lake[scan]
	notes = append(append(notes, p.Foreign[scan]...), fmt.Sprintf("after pruning: objects=%d of %d, rows=%d", l.ObjectsRead, l.Objects, scan.Statistics.Rows))
	if p.Cluster != nil {
		return notes
	}
	return append(notes, fmt.Sprintf("read from: cached segments=%d, objects=%d", l.Segments, l.Uncached))
}
