package member

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// mirrorPace is how soon a member follows a change that it was not told of, because it or the teller was down.
const mirrorPace = time.Second

// Mirror keeps every member's copy, in memory, of something that is stored. It is safe for concurrent use.
type Mirror struct {
	cluster Cluster
	call    Call[None, None]
	log     *slog.Logger
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex // Held while loading, so that an older reading never follows a newer.
	load    func() error
	failing bool
}

// NewMirror calls load now, and again whenever what it reads may have changed, though never twice at once.
func NewMirror(cluster Cluster, name string, log *slog.Logger, load func() error) (*Mirror, error) {
	if err := load(); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	m := &Mirror{cluster: cluster, call: Call[None, None](name), log: log, stop: stop, load: load}
	m.call.Handle(cluster, func(context.Context, ID, None) (None, error) {
		m.reload(true)
		return None{}, nil
	})
	m.running.Go(func() {
		for Pause(ctx, mirrorPace) {
			m.reload(cluster.Shared())
		}
	})
	return m, nil
}

func (m *Mirror) reload(mayHaveChanged bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.load == nil || !mayHaveChanged && !m.failing {
		return
	}
	err := m.load()
	if err != nil && !m.failing {
		m.log.Warn("earlier definitions stay in force for now", "of", string(m.call), "error", err)
	}
	m.failing = err != nil
}

// Changed follows a commit that changes what is mirrored. It returns when every member that is up has loaded that.
func (m *Mirror) Changed() { m.call.Survey(context.Background(), m.cluster, None{}) }

// Close returns when load has run for the last time.
func (m *Mirror) Close() {
	m.stop()
	m.running.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.load = nil
}
