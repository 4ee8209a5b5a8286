package ofs

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/cluster/member"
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
func (t *table) noteWrite(tx *txn.Txn, logged load, changed int64) {
	tx.Tally(t, txn.Amount{Rows: logged.rows, Bytes: logged.bytes, Changed: changed})
}

// Tallied implements [txn.Tallier].
func (t *table) Tallied(a txn.Amount, committed bool) {
	if !committed {
		return
	}
	s := t.store
	t.mu.Lock()
	wasLarge := s.policy.isLarge(t.unmerged)
	t.unmerged, t.changed, t.lastWrite = t.unmerged.plus(load{a.Rows, a.Bytes}), t.changed+a.Changed, time.Now()
	urgent := !wasLarge && s.policy.isLarge(t.unmerged)
	t.mu.Unlock()
	s.activate(t)
	if urgent {
		s.hurry()
	}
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
		s.moved.Store(state.id, state) // A member that caught up from a copy has not heard of every merge.
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
	return nil
}

// lead does the maintenance of every table, which is the leader's duty. It starts from what is
// stored, so it takes up whatever another member left. Should two overlap, their locks keep them apart.
func (s *Store) lead(ctx context.Context) {
	for _, state := range s.tables.Range {
		state.(*table).tended.Store(false)
	}
	var duties sync.WaitGroup
	duties.Go(func() { s.tendTables(ctx) })
	duties.Go(func() { s.keepTuning(ctx) })
	s.collectGarbage(ctx)
	duties.Wait()
}

// tendTables gives each active table its next chore, at every tick.
func (s *Store) tendTables(ctx context.Context) {
	var tasks errgroup.Group
	tasks.SetLimit(parallelTables)
	defer func() { _ = tasks.Wait() }() // Each task reports its own failure.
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
	failures, due := state.failures, !time.Now().Before(state.retryAt) || s.policy.isBacklog(state.unmerged)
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
	next := s.policy.nextChore(time.Now(), c)
	switch next {
	case mergeDelta: // It is short, and every reader gains by it, so it runs at the priority of a query.
		m := yielding
		if retrying { // Or a stream of bulk updates could put it off for ever.
			m.patience = mergePatience
		}
		if err = s.merge(ctx, t.ID, m); err == nil && c.compactable > 0 { // Or a stream of merges could put it off for ever.
			err = s.compactRoutinely(ctx, t.ID, c, retrying)
		}
	case compactObjects:
		err = s.compactRoutinely(ctx, t.ID, c, retrying)
	case analyzeRows:
		if s.analyzing.CompareAndSwap(false, true) {
			s.background.Go(func() { s.analyzeAside(ctx, state) })
		}
		return wait, nil
	case rest:
		if retention(t) == 0 {
			err = s.expire(ctx, t.ID)
		}
	}
	return next, err
}

// compactRoutinely runs a large compaction at low priority. Merges wait for it,
// so if queries starve it, it gives up, and runs at their priority the next time.
func (s *Store) compactRoutinely(ctx context.Context, id schema.ID, c condition, retrying bool) error {
	m := manner{background: !retrying && c.compactable > s.policy.ObjectBytes/smallShare}
	if m.background {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, s.policy.MergeAge, errGaveWay)
		defer cancel()
	}
	_, err := s.compact(ctx, id, m, routine, anyObject)
	return err
}

// analyzeAside analyses a table at low priority, apart from the other chores, which must not wait for it.
func (s *Store) analyzeAside(ctx context.Context, state *table) {
	defer s.hurry()
	defer s.analyzing.Store(false)
	err := s.txns.Update(ctx, func(tx *txn.Txn) error {
		// The last analysis may have ended since the table was examined.
		if _, c, err := s.examine(ctx, state); err != nil || s.policy.nextChore(time.Now(), c) != analyzeRows {
			return err
		}
		t, err := s.catalog.RelationByID(tx, state.id)
		if t == nil || err != nil {
			return err
		}
		return s.analyze(ctx, tx, t, true)
	})
	if s.report(ctx, "analysis", state.id, err); err != nil {
		_ = sleep(ctx, s.policy.ExpiryInterval) // It fails only at shutdown.
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// examine returns a table's definition, nil if it is dropped, and its condition.
func (s *Store) examine(ctx context.Context, state *table) (t *schema.Relation, c condition, err error) {
	tx := s.txns.Begin(txn.ReadCommitted)
	defer tx.Rollback()
	tx.At(txn.Timestamp(s.heard.Load())) // A commit is observed before it is visible.
	tx.StartStatement()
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
	if state.movedElsewhere.Swap(false) && !t.Temporary {
		s.warm(t, v.pointer.Sequence, v.tree)
	}
	analyzed, _, err := state.analyses.read(tx, analysisPart.of(t.ID))
	c = condition{
		temporary: t.Temporary, delta: load{v.delta.Records, v.delta.Bytes}, rows: v.rows(), analyzedRows: analyzed.Rows,
	}
	for _, objects := range s.policy.compactions(layout, v.tree, routine, anyObject) {
		c.compactable += sizeOf(objects)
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
	var lives []uint64
	for pause := s.policy.Tick; sleep(ctx, pause) == nil; {
		start := time.Now()
		if now := livesOf(s.txns.Members().Status()); !slices.Equal(now, lives) { // One that ended may have left orphans.
			lives = now
			s.listed.Store(false)
		}
		if start.Sub(tidied) >= s.policy.ExpiryInterval {
			s.report(ctx, "garbage collection", 0, s.Tidy(ctx))
			tidied, pause = time.Now(), s.policy.Tick
			continue
		}
		s.report(ctx, "the purge of dropped tables", 0, s.purgeDropped(ctx))
		pause = min(max(s.policy.Tick, dutyCycle*time.Since(start)), s.policy.ExpiryInterval)
	}
}

func livesOf(status member.Status) (lives []uint64) {
	for _, m := range status.Members {
		if m.Up {
			lives = append(lives, uint64(m.ID), m.Life)
		}
	}
	return lives
}
