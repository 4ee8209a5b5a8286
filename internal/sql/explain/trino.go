package explain

import (
	"fmt"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
)

// Trino names a compute profile that is a Trino cluster.
type Trino struct{ Group, Profile string }

// OnTrino adds a step that Trino runs, whose rows are those of a part.
func (w *Writer) OnTrino(site Trino, part *plan.Part, p WorkerPlan) {
	root := p.Query.Input
	s := w.begin("Trino, as profile %s of compute group %s, does an all-AMPs step", site.Profile, site.Group)
	s.spool = w.newSpool()
	s.say("into %s, which is sent to the primary.", s.spool)
	w.name(part, s.spool)
	w.expect(s, planner.NewEstimator(root).Of(root), "")
	if p.Outcome != nil {
		w.sayOutcome(s, *p.Outcome)
	}
	printer := w.printer(root)
	printer.Notes = func(n plan.Node) []string {
		if scan, ok := n.(*plan.Scan); ok {
			return []string{fmt.Sprintf("by way of the Iceberg catalog, at this request's snapshot of %s in OFS", tableOf(scan))}
		}
		return nil
	}
	for _, line := range printer.Lines(root) {
		s.say("  %s", line)
	}
	if w.SQL && !w.Discreet {
		s.say("Trino SQL: %s", p.SQL)
	}
}

// KeptFromTrino says why the work of the last step was not sent to Trino.
func (w *Writer) KeptFromTrino(site Trino, reasons []string) {
	for _, why := range reasons {
		w.last().say("Not sent to Trino profile %s: %s.", site.Profile, why)
	}
}
