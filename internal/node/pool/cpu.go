package pool

import (
	"time"

	"github.com/tarn-db/tarn/internal/workload/governor"
)

// CPU returns the processor time that all the pool's workers have used, those that are gone too.
func (p *Pool) CPU() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	total := p.spent
	for w := range p.alive {
		w.observed = max(w.observed, time.Duration(w.charged.Load()), governor.CPUOf(w.os.Pid))
		total += w.observed
	}
	return total
}

// track counts a new worker's time until it has gone. The caller holds the lock.
func (p *Pool) track(w *process) {
	p.alive[w] = struct{}{}
	p.work.Go(func() {
		<-w.exited
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.alive, w)
		p.spent += max(w.observed, w.lifetimeCPU)
	})
}

// charge takes the time that a worker has used in all, and returns what of it no task has been charged.
func (w *process) charge(total time.Duration) time.Duration {
	return max(total-time.Duration(w.charged.Swap(int64(total))), 0)
}
