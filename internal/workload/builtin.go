package workload

import (
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/workload/demand"
	"github.com/tarn-db/tarn/internal/workload/tier"
)

// The ids of the workloads that are built in.
const (
	Tactical schema.ID = iota + 1
	Top
	High
	Medium
	Low
)

// What a workload has unless it says otherwise.
const (
	DefaultOrder    = 100
	DefaultQueue    = 1000
	DefaultCPUShare = 10
)

// Megabyte is the unit of sizes in rules.
const Megabyte = 1 << 20

// tacticalLimits hold on each node for a tactical workload that has none of its own to move or stop a request.
var tacticalLimits = catalog.Thresholds{CPU: 2 * time.Second, IO: 200 * Megabyte}

// Priorities are the tiers as SQL spells them, from the highest.
var Priorities = []string{"TACTICAL", "SLG", "TOP", "HIGH", "MEDIUM", "LOW"}

var tiers = []tier.Tier{tier.Tactical, tier.SLG, tier.Top, tier.High, tier.Medium, tier.Low}

// IsBuiltIn reports whether every system has that workload.
func IsBuiltIn(id schema.ID) bool { return id >= Tactical && id <= Low }

// Define returns a workload with a priority and no other rule.
func Define(name, priority string) catalog.Workload {
	return catalog.Workload{Name: name, Priority: priority, Order: DefaultOrder, Queue: DefaultQueue}
}

// builtIn returns them as they are until modified. A request stays in WD_TOP for as much CPU as the whole machine has in 125 ms.
func builtIn() []catalog.Workload {
	topCPU := time.Duration(max(runtime.NumCPU(), 2)) * 125 * time.Millisecond
	define := func(id schema.ID, priority string, limits catalog.Thresholds, target schema.ID) catalog.Workload {
		w := Define("WD_"+priority, priority)
		if w.ID, w.Limits, w.Target = id, limits, target; target != 0 {
			w.OnException = catalog.Move
		}
		return w
	}
	return []catalog.Workload{
		define(Tactical, "TACTICAL", tacticalLimits, Low),
		define(Top, "TOP", catalog.Thresholds{CPU: topCPU}, High),
		define(High, "HIGH", catalog.Thresholds{CPU: topCPU * 3 / 2}, Medium),
		define(Medium, "MEDIUM", catalog.Thresholds{CPU: topCPU * 2}, Low),
		define(Low, "LOW", catalog.Thresholds{}, 0),
	}
}

// Definitions returns every workload: those that are built in, and then the rest in order of creation.
func Definitions(stored *catalog.WorkloadRules) []catalog.Workload {
	all := builtIn()
	for _, w := range stored.Workloads {
		if IsBuiltIn(w.ID) {
			all[w.ID-Tactical] = w
		} else {
			all = append(all, w)
		}
	}
	return all
}

// Named returns the definition with a name, in any case, or nil.
func Named(all []catalog.Workload, name string) *catalog.Workload {
	if at := slices.IndexFunc(all, func(w catalog.Workload) bool { return strings.EqualFold(w.Name, name) }); at >= 0 {
		return &all[at]
	}
	return nil
}

// The estimates up to which a request starts in WD_TOP, and in WD_MEDIUM.
const (
	shortSeconds  = 1
	mediumSeconds = 10
)

// defaultFor returns the workload of a request that no rule claims.
func defaultFor(d *demand.Demand) schema.ID {
	switch {
	case d.Short():
		return Tactical
	case d.Seconds > mediumSeconds:
		return Low
	case d.Seconds > shortSeconds, d.Kinds&demand.Load != 0:
		return Medium
	}
	return Top
}
