package pool

import (
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/workload/tier"
)

// The sizes that the policy works with.
const (
	// MinMemory is the least that a task is granted, and so the least budget of a pool.
	MinMemory = 128 << 20
	// bareWorker is the resident size of a worker that holds no data.
	bareWorker = 48 << 20
	// maxLeastGrant keeps a large budget from being limited to a few tasks at a time.
	maxLeastGrant = 1 << 30
)

// How long a worker stays idle.
const (
	retireAfter = time.Minute      // Then it goes, unless it is one of those kept.
	shrinkAfter = 15 * time.Minute // Then even those drop their buffers.
	keptWorkers = 2                // The warmest, and one for a second query.
)

// policy divides a budget. It reads no clock and does no I/O.
//
// Its invariant is that the grants of running tasks and the resident sizes of idle
// workers together stay within the total. A grant covers a worker's whole process.
type policy struct {
	budget int64 // All but the reserve.
	roomy  bool
	// The reserve is seats for that many tasks.
	seats    int
	seatSize int64
}

func (p policy) total() int64 { return p.budget + int64(p.seats)*p.seatSize }

// claim is a task's need of memory.
type claim struct {
	ticket     int64 // Its place in the queue.
	class      tier.Class
	background bool
	urgent     bool
	unseated   bool  // The reserve is not for it, whatever its class.
	outgrew    int64 // The grant that an earlier attempt found too small, or 0.

	// These are set once it runs.
	grant    int64
	reserved bool // Its grant is a seat.
	emitted  bool
	resident int64 // 0 if unknown.
	age      time.Duration
}

// idleWorker is what the policy knows of a worker without a task.
type idleWorker struct {
	background bool
	resident   int64
	shrunk     bool // It has had no task since it started or last dropped its buffers.
	since      time.Time
}

// least is the smallest grant worth running on. It bounds the number of tasks that run at once.
func (p policy) least() int64 {
	if p.roomy {
		return max(p.budget/4, MinMemory)
	}
	return min(max(p.budget/16, MinMemory), maxLeastGrant)
}

// most leaves a quarter of some memory for whoever comes next.
func most(memory int64) int64 { return memory / 4 * 3 }

// need is the grant that a claim waits for.
func (p policy) need(c claim) int64 {
	switch {
	case c.background && c.outgrew == 0:
		return max(p.least(), p.budget/5) // It fits beside a lone query's warm worker.
	case c.outgrew == 0:
		return min(p.least(), p.ceiling(c))
	case c.outgrew < most(p.budget):
		return min(most(p.budget), p.ceiling(c))
	}
	return p.ceiling(c)
}

// ceiling is the most that a claim's workload may be granted at once. It is enough for one task.
func (p policy) ceiling(c claim) int64 {
	if c.class.MemoryShare == 0 {
		return p.budget
	}
	return min(max(p.total()/100*int64(c.class.MemoryShare), MinMemory), p.budget)
}

// allowance is what its workload's share of memory leaves for a claim.
func (p policy) allowance(c claim, running []claim) int64 {
	if c.class.MemoryShare == 0 {
		return p.budget
	}
	return p.ceiling(c) - granted(running, func(other claim) bool { return other.class.Workload == c.class.Workload })
}

// admit returns the grant of each waiting claim, which is 0 if it must wait on, and
// whether background tasks must make way. The waiting claims are in order of ticket.
func (p policy) admit(running, waiting []claim) (grants []int64, preempt bool) {
	running = slices.Clone(running)
	grants = make([]int64, len(waiting))
	inBackground := granted(running, func(c claim) bool { return c.background })
	demand := 0
	for _, c := range slices.Concat(running, waiting) {
		if !c.background && !c.reserved {
			demand++
		}
	}

	var blocked []claim
	held := map[uint64]bool{} // Workloads that wait for their own share, which keeps no other waiting.
	for i, c := range waiting {
		if c.background || held[c.class.Workload] {
			continue
		}
		allowance := p.allowance(c, running)
		if allowance < p.need(c) {
			held[c.class.Workload] = true
			continue
		}
		room := p.room(running, blocked)
		if room < p.need(c) {
			preempt = preempt || inBackground > 0
			blocked = append(blocked, c)
			if c.outgrew == 0 {
				break // Whoever passed it would take what it waits for.
			}
			continue
		}
		c.grant = room // A second attempt is the last, so it takes all that there is.
		if c.outgrew == 0 {
			c.grant = max(p.need(c), most(min(room, (p.budget-inBackground)/int64(demand))))
			if c.class.MemoryShare > 0 { // Its workload's next task should not have to wait.
				c.grant = min(c.grant, max(p.need(c), most(allowance)))
			}
		}
		c.grant = min(c.grant, allowance)
		grants[i], running = c.grant, append(running, c)
	}

	// Background tasks run one at a time, on what foreground work does not want.
	i := slices.IndexFunc(waiting, func(c claim) bool { return c.background })
	if i >= 0 && inBackground == 0 && len(blocked) == 0 && p.room(running, nil) >= p.need(waiting[i]) {
		grants[i] = p.need(waiting[i])
	}
	return grants, preempt
}

// room is what a task may take. It may pass earlier ones that are blocked only with
// memory that they will not need, so none waits for a task that came after it.
func (p policy) room(running, blocked []claim) int64 {
	room := p.budget - granted(running, func(c claim) bool { return !c.reserved })
	for _, b := range blocked {
		passed := granted(running, func(c claim) bool { return c.ticket > b.ticket && !c.reserved })
		room = min(room, p.budget-p.need(b)-passed)
	}
	return room
}

func (p policy) ungranted(running []claim) int64 {
	return p.total() - granted(running, func(claim) bool { return true })
}

func granted(running []claim, counts func(claim) bool) (sum int64) {
	for _, c := range running {
		if counts(c) {
			sum += c.grant
		}
	}
	return sum
}

// fate is what becomes of an idle worker.
type fate uint8

const (
	keep fate = iota
	shrink
	retire
)

// leaves is the resident size of a worker that has not been retired, once its fate is carried out.
func (f fate) leaves(w idleWorker) int64 {
	if f == shrink {
		return bareWorker
	}
	return w.resident
}

// reclaim decides the fates of idle workers, listed oldest first, so that they fit in
// the memory that is not granted. The newest is the next to be used, and is touched last.
func (p policy) reclaim(running []claim, idle []idleWorker) []fate {
	excess := -p.ungranted(running)
	for _, w := range idle {
		excess += w.resident
	}
	fates := make([]fate, len(idle))
	// Buffers go before processes, except that the newest worker's are worth more than all the others.
	var older int64
	for i, w := range idle {
		if excess > 0 && !w.shrunk && w.resident > 2*bareWorker && (i < len(idle)-1 || excess > older) {
			fates[i] = shrink
			excess -= w.resident - bareWorker
		}
		older += fates[i].leaves(w)
	}
	for i, w := range idle {
		if excess > 0 {
			excess -= fates[i].leaves(w)
			fates[i] = retire
		}
	}
	return fates
}

// expire decides the fates of idle workers, listed oldest first, by how long they have been idle.
func (p policy) expire(now time.Time, idle []idleWorker) []fate {
	fates := make([]fate, len(idle))
	kept := 0
	for i, w := range slices.Backward(idle) {
		switch age := now.Sub(w.since); {
		case !w.background && kept < keptWorkers:
			kept++
			if age >= shrinkAfter && !w.shrunk {
				fates[i] = shrink
			}
		case age >= retireAfter:
			fates[i] = retire
		}
	}
	return fates
}

// wantsSpare reports whether to start a worker ahead of need: none is idle, and one more task could run.
func (p policy) wantsSpare(running []claim, idle []idleWorker) bool {
	room := p.ungranted(running)
	for _, w := range idle {
		if !w.background {
			return false
		}
		room -= w.resident
	}
	return room >= p.least() || p.seats > 0 && room >= p.seatSize
}

// engineLimit is the part of a grant that goes to the engine's buffers. The rest is for the
// process itself and for what the engine does not count: vectors in flight, plans and allocator slack.
func engineLimit(grant int64) int64 { return (grant - bareWorker) / 100 * 85 }
