package fabric

import (
	"context"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/workload/governor"
	"github.com/tarn-db/tarn/internal/workload/tier"
)

const (
	reportEvery = 20 * time.Millisecond
	// A task that waits has nothing to report, but asks this often, since another node may have changed its class.
	askEvery = 10 * reportEvery
)

// standing is a request's class on a node. Calls overtake each other, so the highest number holds.
type standing struct {
	tier.Class
	Number uint64
}

// callCharged runs a task in the class that ctx's request has on the node, and charges the request as it goes.
func (r *Request) callCharged(ctx context.Context, c *connection, spec *taskSpec, onFrame func([]byte) error) (*answer, error) {
	defer governor.Elsewhere()()
	message := &call{Request: r.id, Task: spec}
	if account := tier.AccountOf(ctx); account != nil {
		present := func() *standing { return &standing{Number: r.told.Add(1), Class: account.Class(c.node.address)} }
		told := present()
		message.Class, message.onUse = told, func(used tier.Use, interim bool) {
			account.Charge(c.node.address, used)
			if now := present(); interim && now.Class != told.Class {
				told = now
				_, _ = c.call(ctx, &call{Request: r.id, Class: now}, nil, nil) // The task's own call hears of a lost node.
			}
		}
	}
	return c.call(ctx, message, nil, onFrame)
}

// account is a [tier.Account] on a compute node, which stands in for the one on the primary.
type account struct {
	mu         sync.Mutex
	standing   standing
	unreported tier.Use
}

func (a *account) Class(string) tier.Class {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.standing.Class
}

func (a *account) Charge(_ string, more tier.Use) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unreported.CPU += more.CPU
	a.unreported.IO += more.IO
	a.unreported.Spool += more.Spool
}

func (a *account) take() (used tier.Use) {
	a.mu.Lock()
	defer a.mu.Unlock()
	used, a.unreported = a.unreported, tier.Use{}
	return used
}

func (a *account) learn(s *standing) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s != nil && s.Number > a.standing.Number {
		a.standing = *s
	}
}

func (all *holdings) reclassify(c *call) {
	if h, err := all.enter(c); err == nil { // Otherwise the request has ended.
		h.account.learn(c.Class)
		h.leave()
	}
}

// report sends interim answers until stop is called. None is sent after that has returned.
func (a *account) report(w *wire) (stop func()) {
	var mu sync.Mutex
	var timer *time.Timer
	var silent time.Duration
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(reportEvery, func() {
		mu.Lock()
		defer mu.Unlock()
		if timer == nil {
			return
		}
		used := a.take()
		if silent += reportEvery; used != (tier.Use{}) || silent >= askEvery {
			if silent = 0; w.sendMessage(&answer{Interim: true, Used: used}) != nil {
				return
			}
		}
		timer.Reset(reportEvery)
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		timer = nil
	}
}
