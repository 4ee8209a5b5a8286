package governor

import (
	"encoding/json"
	"io"
	"os"
	"slices"
)

// follower is a compute node on this machine, which keeps off the reserved cores as well.
type follower struct{ latest chan []int }

// Lead writes to a child which processors are open to it, whenever that changes, until stop is called. The child reads that with [Follow].
func Lead(child io.Writer) (stop func()) {
	g, f := machine, &follower{latest: make(chan []int, 1)}
	go func() {
		for encoder := json.NewEncoder(child); ; {
			if open, more := <-f.latest; !more || encoder.Encode(open) != nil {
				return
			}
		}
	}()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.followers = append(g.followers, f)
	f.tell(g.open)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.followers = without(g.followers, f)
		close(f.latest)
	}
}

// tell replaces whatever a slow child has yet to hear.
func (f *follower) tell(open []int) {
	select {
	case <-f.latest:
	default:
	}
	f.latest <- open
}

// Follow keeps this process and its workers to the processors that [Lead] names, until the parent
// closes its end. A process that may run on none of them, having been pinned elsewhere, stays where it is.
func Follow(parent io.Reader) {
	g := machine
	for decoder := json.NewDecoder(parent); ; {
		var open []int
		if decoder.Decode(&open) != nil {
			_, _ = io.Copy(io.Discard, parent) // However it ends, the parent is gone.
			return
		}
		g.mu.Lock()
		own := g.cpus
		if g.open = nil; slices.ContainsFunc(own, func(cpu int) bool { return slices.Contains(open, cpu) }) {
			own = slices.DeleteFunc(open, func(cpu int) bool { return !slices.Contains(g.cpus, cpu) })
			g.open = own
		}
		confine(os.Getpid(), own)
		g.rebalance()
		g.mu.Unlock()
	}
}

// Elsewhere says that a compute node is at work for this process, until done is called. It may be on this machine.
func Elsewhere() (done func()) {
	g := machine
	g.mu.Lock()
	defer g.mu.Unlock()
	g.begin()
	g.elsewhere++
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.elsewhere--
	}
}
