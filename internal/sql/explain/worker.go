package explain

import (
	"fmt"
	"time"

	"github.com/tarn-db/tarn/internal/sql/distribute"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
)

// WorkerPlan is a query of a worker.
type WorkerPlan struct {
	Query   *plan.Query
	SQL     string
	Lake    map[*plan.Scan]LakeScan
	Foreign map[*plan.Scan][]string // What the source of each foreign scan has to say.
	Cluster *Cluster                // Nil unless it is a step of a plan for a compute cluster.
	// The rest is set if it has run.
	Outcome *Outcome
	Fed     map[*plan.Scan]Outcome
}

// Outcome is what a step did.
type Outcome struct {
	Rows   int64
	Took   time.Duration
	Cached bool // The rows of a table in BFS were already in columns.
}

// LakeScan is what is left of an OFS table after pruning, and where it will be found.
type LakeScan struct {
	DeltaRows                int64
	Manifests, ManifestsRead int
	Objects, ObjectsRead     int
	Segments, Uncached       int
}

// OnWorker adds a step for each table that a worker is fed from BFS, and then the worker's own.
func (w *Writer) OnWorker(p WorkerPlan) {
	root := p.Query.Input
	printer, sizes := w.printer(root), planner.NewEstimator(root)
	spools := map[*plan.Scan]string{}
	plan.EachScan(root, func(scan *plan.Scan) {
		if !scan.ReadsTree() || spools[scan] != "" {
			return
		}
		var s *step
		if scan.Table.Foreign != nil {
			s = w.sayForeignFeed(scan, p.Foreign[scan])
		} else {
			s = w.begin("The primary does %s", retrieve(scan))
			sayPath(s, printer, scan)
		}
		s.say("%s,", residualPhrase(printer, residual(printer, scan, scan.Conditions)))
		s.spool = w.newSpool()
		s.say("into %s, which is built locally and handed to the worker.", s.spool)
		spools[scan] = s.spool
		w.expect(s, sizes.Of(&plan.Filter{Input: scan, Condition: &plan.Form{Op: plan.And, Args: scan.Conditions}}), "")
		if outcome, ran := p.Fed[scan]; ran {
			w.sayOutcome(s, outcome)
		}
	})

	s := w.begin("%s does an all-AMPs step", p.Cluster.subject())
	s.spool = w.newSpool()
	s.say("into %s, which is %s.", s.spool, p.Cluster.destination(printer))
	estimate := sizes.Of(root)
	if c := p.Cluster; c != nil {
		w.keepFor(c, s)
		if len(c.Step.Reads) > 0 || c.Step.Site == distribute.AllNodes {
			estimate = planner.Estimate{Rows: c.Step.Rows, Confidence: min(estimate.Confidence, planner.LowConfidence)}
		}
	}
	w.expect(s, estimate, "")
	if p.Outcome != nil {
		w.sayOutcome(s, *p.Outcome)
	}
	printer.Notes = func(n plan.Node) []string {
		switch n := n.(type) {
		case *plan.PartScan:
			return []string{"read from: " + w.parts[n.Part] + p.Cluster.portionOf(n.Part)}
		case *plan.Scan:
			if n.ReadsTree() {
				return []string{"read from: " + spools[n]}
			}
			if n.Table.Foreign != nil {
				return w.foreignNotes(n, p)
			}
			return w.lakeNotes(n, p.Lake[n], p.Cluster)
		}
		return nil
	}
	for _, line := range printer.Lines(root) {
		s.say("  %s", line)
	}
	if w.SQL && !w.Discreet {
		s.say("engine SQL: %s", p.SQL)
	}
}

func (w *Writer) sayOutcome(s *step, o Outcome) {
	if w.Discreet {
		return
	}
	source := ""
	if o.Cached {
		source = ", from cached columns"
	}
	s.say("It gave %s%s%s.", counted(o.Rows, "row"), w.in(o.Took), source)
}

func (w *Writer) lakeNotes(scan *plan.Scan, l LakeScan, c *Cluster) []string {
	notes := []string{fmt.Sprintf("by way of an all-rows scan of %s in OFS", tableOf(scan))}
	notes = append(notes, w.sharingOf(scan, c)...)
	if scan.Paths != nil && scan.Paths.Partitions != nil {
		if ids, known := scan.Paths.Partitions.Surviving(scan.Conditions).(*plan.Const); known {
			notes = append(notes, fmt.Sprintf("wanted: %s, in objects that may hold others too",
				someOf(int64(len(ids.Value.Elements())), int64(scan.Paths.Partitions.Count()))))
		}
	}
	if w.Discreet {
		return notes
	}
	notes = append(notes,
		fmt.Sprintf("stored: rows=%d delta rows=%d", scan.Statistics.Rows, l.DeltaRows),
		fmt.Sprintf("after pruning: manifests=%d of %d, objects=%d of %d", l.ManifestsRead, l.Manifests, l.ObjectsRead, l.Objects),
	)
	if c != nil { // Each node has a cache of its own.
		return notes
	}
	return append(notes, fmt.Sprintf("read from: cached segments=%d, objects=%d", l.Segments, l.Uncached))
}
