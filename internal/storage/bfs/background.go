package bfs

import (
	"context"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	// tidyInterval is how often garbage is swept, idle iterators are closed and the ballast is seen to.
	tidyInterval = time.Second
	// A read searches the memtables, and steps over the removed versions in them. So they
	// are flushed when writes pause, and at intervals where those are too few to fill one.
	pauseInterval = 200 * time.Millisecond
	flushInterval = time.Minute
	flushAfter    = 10_000 // Versions.
)

// every runs work at intervals until the store is closed.
func (s *Store) every(interval time.Duration, work func(context.Context) error) {
	s.background.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for reported := ""; ; {
			select {
			case <-s.ctx.Done():
				return
			case <-ticker.C:
			}
			err := work(s.ctx)
			if err != nil && s.ctx.Err() == nil && !sqlerr.Is(err, sqlerr.DiskFull) && err.Error() != reported {
				reported = err.Error()
				s.log.Warn("the row store's upkeep failed, and will be tried again", "error", err)
			}
		}
	})
}

func (s *Store) tidy(context.Context) error {
	s.closeIdle()
	return s.disk.restoreBallast()
}

func (s *Store) closeIdle() {
	for i := range s.families {
		s.families[i].closeIdle()
	}
}

// Recovered tells the store that a load that is still undecided
// is aborted. From then on it sweeps in the background, as far as horizon allows at the time.
func (s *Store) Recovered(horizon func() Timestamp) {
	s.AbortLoads(func(Timestamp) bool { return false })
	s.StartSweeping(horizon)
}

// StartSweeping is [Store.Recovered] for a member, whose loads may yet be decided.
func (s *Store) StartSweeping(horizon func() Timestamp) {
	s.every(tidyInterval, func(ctx context.Context) error { return s.Sweep(ctx, horizon()) })
	var before uint64
	flushed := time.Now()
	s.every(pauseInterval, func(ctx context.Context) error {
		writes := s.cache.writes.Load()
		paused := writes == before
		if before = writes; s.unflushed.Load() < flushAfter || !paused && time.Since(flushed) < flushInterval {
			return nil
		}
		_ = s.Sweep(ctx, horizon()) // So that less garbage reaches the disk. The next regular sweep reports a failure.
		s.unflushed.Store(0)
		flushed = time.Now()
		return s.startFlush()
	})
}

func (s *Store) startFlush() error {
	if err := s.writable(); err != nil {
		return err
	}
	_, err := s.db.AsyncFlush()
	return storageError(err)
}
