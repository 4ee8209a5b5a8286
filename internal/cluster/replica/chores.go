package replica

import (
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/txn"
)

// chores are the commands that remove garbage. They may take long, and no result depends on them, so the log does not wait.
type chores struct {
	mu      sync.Mutex
	waiting []applied
	added   published[bool]
}

func (c *chores) add(a applied) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = append(c.waiting, a)
	c.added.set(true)
}

func (c *chores) take() (taken []applied) {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken, c.waiting = c.waiting, nil
	c.added.set(false)
	return taken
}

func (r *Replica) doChores() {
	for {
		if _, err := r.chores.added.await(r.ctx, time.Time{}, func(added bool) bool { return added }); err != nil {
			return
		}
		for _, a := range r.chores.take() {
			remove := r.store.Collect
			if a.kind == txn.TrimLog {
				remove = r.store.TrimLog
			}
			if err := remove(a.mutations[0].Key, a.at); r.ctx.Err() != nil {
				return
			} else if err != nil {
				r.Log.Warn("removing old versions failed", "error", err)
			}
		}
	}
}
