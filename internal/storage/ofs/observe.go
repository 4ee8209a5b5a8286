package ofs

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/ofs/tuning"
)

const (
	// Tables are tuned once no large scan has come for tuningLull, so that a burst is seen whole, or else after tuningPatience.
	tuningLull, tuningPatience = 10 * time.Second, 5 * time.Minute
	// mostUnreported bounds the scans that a member reports at a tick. The rest add little to what is known.
	mostUnreported = 4 * tuning.Remembered
)

// The leader keeps every table's workload, and tunes it.
const (
	reportUses member.Call[[]tuning.Use, member.None] = "ofs.uses"
	tuneNow    member.Call[schema.ID, member.None]    = "ofs.tune"
)

// tuner is what is known of the scans of all tables. It is lost with the leader, and learned again.
type tuner struct {
	reporting sync.Mutex // Held until the leader has what was taken from unreported.
	tuning    sync.Mutex // Guards budget, and keeps rounds apart.
	budget    tuning.Budget

	mu           sync.Mutex
	unreported   []tuning.Use
	workloads    map[schema.ID]*tuning.Workload
	oldest, last time.Time // Of the scans since the last round; zero if there are none.
}

// Observe notes the scans of a query that reads a large table.
func (s *Store) Observe(uses []tuning.Use) {
	t := &s.tuner
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.unreported) < mostUnreported {
		t.unreported = append(t.unreported, uses...)
	}
}

func (s *Store) serveTuning() {
	reportUses.Handle(s.txns.Members(), func(_ context.Context, _ member.ID, uses []tuning.Use) (member.None, error) {
		s.tuner.learn(uses)
		return member.None{}, nil
	})
	tuneNow.Handle(s.txns.Members(), func(ctx context.Context, _ member.ID, id schema.ID) (member.None, error) {
		return member.None{}, s.tune(ctx, []schema.ID{id}, waiting)
	})
}

func (t *tuner) learn(uses []tuning.Use) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, u := range uses {
		if t.workloads[u.Table] == nil {
			t.workloads[u.Table] = &tuning.Workload{}
		}
		t.workloads[u.Table].Add(u)
	}
	if t.last = time.Now(); t.oldest.IsZero() {
		t.oldest = t.last
	}
}

// reportUses hands the leader what this member has observed.
func (s *Store) reportUses(ctx context.Context) (err error) {
	t := &s.tuner
	t.reporting.Lock()
	defer t.reporting.Unlock()
	t.mu.Lock()
	uses := t.unreported
	t.unreported = nil
	t.mu.Unlock()
	if uses != nil {
		_, err = reportUses.AskLeader(ctx, s.txns.Members(), uses)
	}
	return err
}

// keepReporting drops what it cannot report during a failover.
func (s *Store) keepReporting(ctx context.Context) {
	for sleep(ctx, s.policy.Tick) == nil {
		_ = s.reportUses(ctx)
	}
}

// keepTuning is the leader's duty.
func (s *Store) keepTuning(ctx context.Context) {
	for sleep(ctx, s.policy.Tick) == nil {
		if due := s.tuner.due(time.Now()); due != nil {
			s.report(ctx, "tuning", 0, s.tune(ctx, due, manner{background: true}))
		}
	}
}

// due returns the tables for a round, if it is time for one.
func (t *tuner) due(now time.Time) []schema.ID {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.oldest.IsZero() || now.Sub(t.last) < tuningLull && now.Sub(t.oldest) < tuningPatience {
		return nil
	}
	t.oldest = time.Time{}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.workloads)), func(id schema.ID) bool { return !t.workloads[id].Renewed() })
}

func (t *tuner) take(id schema.ID) []tuning.Use {
	t.mu.Lock()
	defer t.mu.Unlock()
	if w := t.workloads[id]; w != nil {
		return w.Take()
	}
	return nil
}

func (t *tuner) forget(id schema.ID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.workloads, id)
}
