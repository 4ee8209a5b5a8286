package txn

import (
	"fmt"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// wait is a step in a cycle.
type wait struct {
	*waiter
	queued bool // It waits for the next only because of its place in the queue.
}

// breakCycles fails if the wait that owner has just begun can never end.
// Only a new wait can close a cycle, so every cycle passes through owner.
func breakCycles(owner *locker) error {
	for owner.waiting != nil {
		cycle := findCycle(owner, owner, map[*locker]bool{})
		if cycle == nil {
			break
		}
		i := slices.IndexFunc(cycle, func(w wait) bool { return w.queued })
		if i < 0 {
			return sqlerr.New(sqlerr.DeadlockDetected, "deadlock detected").
				WithDetail("This transaction would wait for %s, in a cycle of %d transactions.",
					cycle[len(cycle)-2].owner.describe(), len(cycle)).
				WithHint("Run the transaction again.")
		}
		cycle[i].passes = true // Only fairness held it back, which is not worth a failure.
		cycle[i].lock.advance()
	}
	return nil
}

func (l *locker) describe() string {
	if l.party != nil {
		return fmt.Sprintf("that of session %d", l.party.id)
	}
	return fmt.Sprintf("transaction %d", l.id)
}

// findCycle returns the waits that lead from one transaction to target, last first.
func findCycle(from, target *locker, seen map[*locker]bool) []wait {
	w := from.waiting
	blocking, behindTarget := w.blockedBy(target)
	if behindTarget {
		return []wait{{w, true}}
	}
	for _, h := range w.lock.holders {
		step := wait{w, h.modes&conflicts[w.mode] == 0}
		switch next := h.actor(); {
		case h.modes&blocking == 0 || next == from || next.waiting == nil || seen[next]:
		case next == target:
			return []wait{step}
		default:
			seen[next] = true
			if path := findCycle(next, target, seen); path != nil {
				return append(path, step)
			}
		}
	}
	return nil
}

// blockedBy returns the modes whose holders w waits for, itself or behind earlier requests, and whether
// target made one of those. They wait for this lock alone, so there is no need to follow each of them.
func (w *waiter) blockedBy(target *locker) (blocking modeSet, behindTarget bool) {
	blocking = conflicts[w.mode]
	if w.passes {
		return blocking, false
	}
	for _, earlier := range slices.Backward(w.lock.queue[:slices.Index(w.lock.queue, w)]) {
		if blocking&earlier.mode.set() != 0 {
			blocking |= conflicts[earlier.mode]
			behindTarget = behindTarget || earlier.owner.actor() == target
		}
	}
	return blocking, behindTarget
}
