package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	maxPanelSessions = 3
	// panelLinger is how long an unused one stays. It is short, since a session stands in the way of DROP DATABASE.
	panelLinger = 15 * time.Second
)

// panelSettings are what the panels' SQL is written for. Watching a compute group must neither wake it nor be charged to it.
var panelSettings = map[string]string{"dialect": "PG", "compute_group": "none", "timezone": "UTC"}

// panelSessions are those that a visit's panels share, so that no panel waits for an editor or joins its transaction.
type panelSessions struct {
	turns chan struct{}
	mu    sync.Mutex
	idle  []restingLink
}

type restingLink struct {
	*link
	since time.Time
}

func (p *panelSessions) take(database string) *link {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, l := range slices.Backward(p.idle) {
		if l.database == database {
			p.idle = slices.Delete(p.idle, i, i+1)
			return l.link
		}
	}
	return nil
}

func (p *panelSessions) put(l *link) {
	p.mu.Lock()
	kept := l.idle() && len(p.idle) < maxPanelSessions
	if kept {
		p.idle = append(p.idle, restingLink{l, time.Now()})
	}
	p.mu.Unlock()
	if !kept {
		l.close()
	}
}

// closeIdle closes those that have not been used since a time, and reports whether there were any.
func (p *panelSessions) closeIdle(since time.Time) bool {
	p.mu.Lock()
	stale := 0
	for stale < len(p.idle) && !p.idle[stale].since.After(since) {
		stale++
	}
	closing := p.idle[:stale]
	p.idle = slices.Clone(p.idle[stale:])
	p.mu.Unlock()
	for _, l := range closing {
		l.close()
	}
	return stale > 0
}

func (v *visit) withPanelSession(ctx context.Context, database string, use func(*link)) (err error) {
	select {
	case v.panels.turns <- struct{}{}:
		defer func() { <-v.panels.turns }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	l := v.panels.take(database)
	if l == nil {
		if l, err = v.link(ctx, database, "tarn console panel", panelSettings); err != nil {
			return err
		}
	}
	use(l)
	v.panels.put(l)
	return nil
}

func runPanel(w http.ResponseWriter, r *http.Request, v *visit) error {
	asked, err := decode[struct {
		request
		Database string
	}](w, r, maxRequest)
	if err := cmp.Or(err, asked.check()); err != nil {
		return err
	}
	return v.withPanelSession(r.Context(), cmp.Or(asked.Database, v.database), func(l *link) {
		out := newStream(w)
		l.run(r.Context(), asked.request, out)
		out.end(l)
	})
}
