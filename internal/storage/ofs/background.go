package ofs

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
	"github.com/tarn-db/tarn/internal/txn"
)

const (
	// parallelTables is how many tables are tended at once, so that one long chore does not hold up every merge.
	parallelTables = 3
	// mergePatience is how long a merge that had to give way waits for the rows lock the next time.
	mergePatience = time.Second
	// maxBackoff is how many times the pause after a failure doubles.
	maxBackoff = 6
)

// noteWrite tells maintenance of a statement's changes, if they are committed.
func (s *Store) noteWrite(tx *txn.Txn, state *table, logged load, changed int64) {
	tx.AfterEnd(func(committed bool) {
		if !committed {
			return
		}
		state.mu.Lock()
		wasLarge := s.policy.isLarge(state.unmerged)
		state.unmerged, state.changed, state.lastWrite = state.unmerged.plus(logged), state.changed+changed, time.Now()
		urgent := !wasLarge && s.policy.isLarge(state.unmerged)
		state.mu.Unlock()
		s.activate(state)
		if urgent {
			s.hurry()
		}
	})
}

func (s *Store) activate(state *table) {
	if _, active := s.active.Load(state.id); !active {
		s.active.Store(state.id, state)
	}
}

// hurry brings the next tick forward.
func (s *Store) hurry() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// awaitMerge slows a writer while the delta is far behind. The wait is bounded,
// because the merge may be waiting for a lock that the writer holds.
func (s *Store) awaitMerge(ctx context.Context, state *table) error {
	const pause = 10 * time.Millisecond
	for waited := time.Duration(0); waited < maxDelay && !s.policy.Manual; waited += pause {
		state.mu.Lock()
		behind := s.policy.isBacklog(state.unmerged)
		state.mu.Unlock()
		if !behind {
			break
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
	return nil
}

// tendTables gives each active table its next chore, at every tick.
func (s *Store) tendTables(ctx context.Context) {
	var tasks errgroup.Group
	tasks.SetLimit(parallelTables)
	defer tasks.Wait()
	ticks := time.NewTicker(s.policy.Tick)
	defer ticks.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		case <-s.wake:
		}
		for _, value := range s.active.Range {
			state := value.(*table)
			if ctx.Err() == nil && state.tending.CompareAndSwap(false, true) {
				tasks.Go(func() error {
					s.tend(ctx, state)
					return nil
				})
			}
		}
	}
}

// tend does a table's next chore, and decides when to look at it again.
func (s *Store) tend(ctx context.Context, state *table) {
	state.mu.Lock()
	failures, due := state.failures, !time.Now().Before(state.retryAt)
	state.mu.Unlock()
	if !due {
		state.tending.Store(false)
		return
	}
	// A commit after this makes the table active again; one before it is seen below.
	s.active.Delete(state.id)
	done, err := s.doChore(ctx, state, failures > 0)
	if done != rest || err != nil {
		s.activate(state)
	}

	state.mu.Lock()
	if err == nil {
		state.failures = 0
	} else {
		state.failures, state.retryAt = failures+1, time.Now().Add(s.policy.Tick<<min(failures, maxBackoff))
	}
	state.mu.Unlock()
	state.tending.Store(false)
	if err == nil && done > wait {
		s.hurry()
	}
	s.report(ctx, "maintenance", state.id, err)
}

func (s *Store) report(ctx context.Context, work string, id schema.ID, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, errGaveWay) {
		s.log.Warn(work+" failed, and will be tried again", "table", id, "error", err)
	}
}

func (s *Store) doChore(ctx context.Context, state *table, retrying bool) (chore, error) {
	t, c, err := s.examine(ctx, state)
	if t == nil || err != nil {
		return rest, err
	}
	next, m := s.policy.nextChore(time.Now(), c), manner{background: true}
	switch next {
	case mergeDelta:
		if retrying { // Or a stream of bulk updates could put it off for ever.
			m.patience = mergePatience
		}
		m.background = !s.policy.isLarge(c.delta) // Writers and readers would soon be waiting for it.
		if err = s.merge(ctx, t.ID, m); err == nil && c.compactable {
			// Or a stream of merges could put it off for ever.
			_, err = s.compact(ctx, t.ID, manner{background: m.background}, routine, anyObject)
		}
	case compactObjects:
		_, err = s.compact(ctx, t.ID, m, routine, anyObject)
	case analyzeRows:
		err = s.txns.Update(ctx, func(tx *txn.Txn) error {
			t, err := s.catalog.RelationByID(tx, t.ID)
			if t == nil || err != nil {
				return err
			}
			return s.analyze(ctx, tx, t, true)
		})
	case rest:
		if retention(t) == 0 {
			err = s.expire(ctx, t.ID)
		}
	}
	return next, err
}

// examine returns a table's definition, nil if it is dropped, and its condition.
func (s *Store) examine(ctx context.Context, state *table) (t *schema.Relation, c condition, err error) {
	tx := s.txns.Begin(txn.ReadCommitted)
	defer tx.Rollback()
	t, err = s.catalog.RelationByID(tx, state.id)
	state.tended.Store(t != nil)
	if t == nil || err != nil {
		return nil, c, err
	}
	layout, err := meta.NewLayout(t)
	if err != nil {
		return nil, c, err
	}
	v, err := s.view(ctx, tx, t.ID, nil)
	if err != nil {
		return nil, c, err
	}
	analyzed, _, err := state.analyses.read(tx, analysisPart.of(t.ID))
	c = condition{
		temporary: t.Temporary, delta: load{v.delta.Records, v.delta.Bytes}, rows: v.rows(), analyzedRows: analyzed.Rows,
		compactable: len(s.policy.compactions(layout, v.tree, routine, anyObject)) > 0,
	}
	if v.delta.Commits > 0 {
		c.oldestEntry = v.delta.First.Time()
	}
	state.mu.Lock()
	defer state.mu.Unlock()
	state.unmerged, c.changed, c.lastWrite = c.delta, state.changed, state.lastWrite
	return t, c, err
}

// collectGarbage purges dropped tables at every tick, and tidies everything at longer intervals.
func (s *Store) collectGarbage(ctx context.Context) {
	// However many dropped tables there are, looking at them takes at most this share of the time.
	const dutyCycle = 50
	var tidied time.Time
	for pause := s.policy.Tick; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		start := time.Now()
		if start.Sub(tidied) >= s.policy.ExpiryInterval {
			s.report(ctx, "garbage collection", 0, s.Tidy(ctx))
			tidied, pause = time.Now(), s.policy.Tick
			continue
		}
		s.report(ctx, "the purge of dropped tables", 0, s.purgeDropped(ctx))
		pause = min(max(s.policy.Tick, dutyCycle*time.Since(start)), s.policy.ExpiryInterval)
	}
}
