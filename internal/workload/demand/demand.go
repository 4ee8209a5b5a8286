// Package demand sums up a plan for the rules of workloads: what it does, how far it reaches, and what it is likely to cost.
package demand

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/explain"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
)

// Kinds is a set of types of statement.
type Kinds uint16

// The types. A request has every one that describes any part of it.
const (
	Select Kinds = 1 << iota
	Insert
	Update
	Delete
	Merge
	Load   // COPY FROM.
	Export // COPY TO.
	Definition
	Call
	Exec
)

// KindNames are as SQL spells them, in the order of their bits.
var KindNames = []string{"SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "LOAD", "EXPORT", "DDL", "CALL", "EXEC"}

// KindNamed returns 0 for a name that is no type's.
func KindNamed(name string) Kinds {
	for i, known := range KindNames {
		if strings.EqualFold(name, known) {
			return 1 << i
		}
	}
	return 0
}

// Demand is what a plan asks for. The zero value is that of one that does nothing.
type Demand struct {
	Kinds   Kinds
	AMPs    int
	Scans   bool    // It takes every AMP, whatever keys it is given.
	Seconds float64 // Of CPU.
	Memory  int64   // For its joins, groups and sorts.
	// Worker says that some of it runs outside the row executor, and Remote that a compute group takes that.
	Worker, Remote bool
	// Catalog says that it reads system tables, and Signals that it cancels or ends a session.
	Catalog, Signals bool
}

// Bulk is the demand of a load, whose size nobody knows before it ends.
var Bulk = Demand{Kinds: Load | Insert, AMPs: keys.AMPs, Scans: true, Worker: true}

const (
	// keyedSeconds is the most that a request of the row executor may be expected to take, and still be keyed.
	keyedSeconds = 0.05
	// catalogSeconds is that for a query of the catalog, whose estimates run high. Without it, to mention a system table would make any query short.
	catalogSeconds = 20
)

// Short reports whether the plan is keyed, or on the catalog alone.
func (d *Demand) Short() bool {
	return d.Kinds&(Definition|Call) == 0 && !d.Worker && d.Seconds <= keyedSeconds || d.Catalog && d.AMPs == 0 && d.Seconds <= catalogSeconds
}

// AddQuery adds a query that has been planned for the row executor, or for a worker. It returns the rows that it is likely to give.
func (d *Demand) AddQuery(q *plan.Query, byRow bool) (rows float64) {
	d.Worker = d.Worker || !byRow
	plan.EachScan(q.Input, func(scan *plan.Scan) {
		if scan.Table.System {
			d.Catalog = true
			return
		}
		amps := explain.AMPs(scan)
		d.Scans = d.Scans || amps == keys.AMPs
		d.addAMPs(amps)
	})
	d.Signals = d.Signals || plan.Uses(q.Input, signals)
	c := costOf(q.Input, byRow)
	d.Seconds, d.Memory = d.Seconds+c.seconds, max(d.Memory, int64(min(c.bytes, 1<<60)))
	return c.rows
}

func (d *Demand) addAMPs(n int) { d.AMPs = min(d.AMPs+n, keys.AMPs) }

func signals(e plan.Expr) bool {
	call, ok := e.(*plan.Call)
	return ok && (call.Func.Name == "pg_cancel_backend" || call.Func.Name == "pg_terminate_backend")
}

// AddUse adds what becomes of about that many rows: a change applies them or, if that is nil, they are read.
func (d *Demand) AddUse(m *plan.Modify, rows float64) {
	if m == nil {
		d.Kinds |= Select
		return
	}
	switch m.Action {
	case plan.Insert:
		d.Kinds |= Insert
		d.addAMPs(int(min(max(rows, 1), keys.AMPs)))
		if m.Overwrites() {
			d.Kinds |= Update
		}
	case plan.Update:
		d.Kinds |= Update
	case plan.Delete:
		d.Kinds |= Delete
	case plan.Merge:
		d.Kinds |= Merge | Insert | Update | Delete
	}
	if d.AMPs = max(d.AMPs, 1); m.Else != nil {
		d.Kinds |= Insert
	}
	if m.Target.Table.InBFS() {
		d.Seconds += rows * rowWriteSeconds
	} else {
		d.Seconds += rows * lakeWriteSeconds
		d.Scans = d.Scans || d.Worker
	}
}
