package explain

import (
	"fmt"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/distribute"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// Cluster is a step's place in a plan for a compute cluster. Its methods take nil for a step of no such plan.
type Cluster struct {
	Group   string
	Nodes   int
	Step    *distribute.Step
	Readers []Reader
	Divided int // The slots that proved so large that several nodes shared them.
}

// Reader is a later step's use of a step's rows.
type Reader struct {
	*distribute.Read
	Site distribute.Site
}

func (c *Cluster) subject() string {
	switch {
	case c == nil || c.Step.Site == distribute.Primary:
		return "A worker on the primary"
	case c.Step.Site == distribute.OneNode:
		return "One node of compute group " + c.Group
	}
	return fmt.Sprintf("Each of the %d nodes of compute group %s", c.Nodes, c.Group)
}

func (c *Cluster) destination(printer plan.Printer) string {
	if c == nil || c.Step.Site == distribute.Primary && (c.Readers == nil || c.Group == "") {
		return "built locally"
	}
	var fates []string
	if route := c.Step.Route; route != nil && route.Buckets > 0 {
		fates = append(fates, fmt.Sprintf("redistributed by the bucket of (%s), one of %d", printer.Expr(route.Keys[0]), route.Buckets))
	} else if route != nil {
		fates = append(fates, "redistributed by the hash of ("+listed(each(route.Keys, printer.Expr))+")")
	}
	add := func(fate string) {
		if !slices.Contains(fates, fate) {
			fates = append(fates, fate)
		}
	}
	for _, r := range c.Readers {
		switch {
		case r.Of == distribute.Own:
			add("built locally")
		case r.Of == distribute.Routed:
		case r.Site == distribute.AllNodes:
			add("duplicated on all nodes")
		case r.Site == distribute.OneNode:
			add("gathered on one node")
		}
	}
	if fates == nil {
		return "sent to the primary"
	}
	return listed(fates)
}

// keepFor names a step's spool to those that read it.
func (w *Writer) keepFor(c *Cluster, s *step) {
	for _, r := range c.Readers {
		w.name(r.Part, s.spool)
	}
	if c.Divided > 0 && !w.Discreet {
		s.say("Its input was skewed, so the rows of %s were shared among several nodes.", counted(int64(c.Divided), "slot"))
	}
}

func (c *Cluster) portionOf(part *plan.Part) string {
	if c == nil || c.Step.Site != distribute.AllNodes {
		return ""
	}
	if slices.ContainsFunc(c.Step.Reads, func(r *distribute.Read) bool { return r.Part == part && r.Of != distribute.Everything }) {
		return ", each node its own rows"
	}
	return ", each node all rows"
}

// sharingOf says how the nodes divide a scan, and which spools prune it.
func (w *Writer) sharingOf(scan *plan.Scan, c *Cluster) (notes []string) {
	if c == nil {
		return nil
	}
	switch key, shared := c.Step.Shares[scan]; {
	case key != nil:
		notes = append(notes, "split among the nodes by the buckets of "+scan.Table.Columns[scan.Table.IndexOfField(key.Column)].Name)
	case shared:
		notes = append(notes, "split among the nodes by objects")
	case c.Step.Site == distribute.AllNodes:
		notes = append(notes, "read whole by each node")
	}
	for _, f := range c.Step.Filters {
		if f.Scan == scan {
			notes = append(notes, fmt.Sprintf("pruned by the range that %s has for %s", w.parts[f.Read.Part], scan.Table.Columns[scan.Table.IndexOfField(f.Field)].Name))
		}
	}
	return notes
}
