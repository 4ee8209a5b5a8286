// Package tree keeps row tables and indexes in BFS. A tree is the entries of one [schema.Index];
// the rows of a BFS table are the entries of its primary index. An entry's key is
//
//	stem (the tree) | the index's keys, as package keys orders them | tie-break | hash bucket (2 bytes)
//
// so entries lie in key order, and one seek serves a range. The tie-break is absent where the keys
// are unique. Otherwise it is a serial number in a primary tree, and the row's id in a secondary
// one. A BFS row's id is its entry's key without the stem. record.go draws an entry's value.
//
// The package takes no locks and checks no constraints. Damaged bytes, or a newer
// format, give XX001. Statistics are estimates that live outside transactions; a crash loses the last few
// seconds of them, and they are counted again when next wanted. Each member of a cluster adds its own
// counts to the stored ones, and the leader removes retired trees. Background work that fails is
// logged and tried again.
package tree

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// Config is what a store needs.
type Config struct {
	Txns *txn.Manager
	Log  *slog.Logger
	// Interval is the time between rounds of background work; 2 seconds if 0.
	Interval time.Duration
}

// Store holds what all trees share. It is safe for concurrent use.
type Store struct {
	txns *txn.Manager
	log  *slog.Logger

	members member.Cluster
	running bfs.Key // Set while this member runs.

	states  sync.Map // From schema.ID to *state.
	crashed bool     // The last run ended without saving its statistics.
	retired atomic.Bool

	sharing  sync.Mutex    // Held while counts move between states and the stored rows.
	heard    atomic.Uint64 // The timestamp of the last commit of another member's that concerns the store.
	outdated sync.Map      // The ids of the trees whose stored rows those commits changed.
	wake     chan struct{}

	stop    context.CancelFunc
	stopped chan struct{}
}

var (
	bookkeeping    = bfs.NewKey(bfs.SystemSpace, 0).Text("trees")
	serialCounter  = bookkeeping.Text("serial numbers")
	runningKey     = bookkeeping.Text("running")
	statisticsKeys = bookkeeping.Text("statistics")
	retiredKeys    = bookkeeping.Text("retired")
)

// Open loads the statistics and starts the background work.
func Open(c Config) (*Store, error) {
	s := &Store{txns: c.Txns, log: c.Log, members: c.Txns.Members(), running: runningKey, wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	if self := s.members.Self(); self > 1 {
		s.running = runningKey.Uint64(uint64(self))
	}
	if s.log == nil {
		s.log = slog.New(slog.DiscardHandler)
	}
	if c.Interval == 0 {
		c.Interval = 2 * time.Second
	}
	s.txns.Observe(s.observe)
	if err := s.txns.Update(context.Background(), s.load); err != nil {
		return nil, err
	}
	shareCall.Handle(s.members, func(ctx context.Context, _ member.ID, _ struct{}) (struct{}, error) { return struct{}{}, s.share(ctx) })
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	// A full disk must not keep the server from starting and serving reads.
	s.report(ctx, "noting that the trees are open", s.txns.Update(ctx, func(tx *txn.Txn) error {
		tx.Put(s.running, []byte{formatVersion})
		return nil
	}))
	go s.work(ctx, c.Interval)
	return s, nil
}

// Close stops the background work and saves the statistics. It precedes the manager's Close.
func (s *Store) Close() error {
	s.stop()
	<-s.stopped
	ctx := context.Background()
	err := s.share(ctx)
	if err == nil {
		err = s.txns.Update(ctx, func(tx *txn.Txn) error {
			tx.Delete(s.running)
			return nil
		})
	}
	s.report(ctx, "saving the statistics of row tables", err) // They are counted again after the next start.
	return nil
}

func (s *Store) work(ctx context.Context, interval time.Duration) {
	defer close(s.stopped)
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for tenure := uint64(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		case <-ticker.C:
			if now := s.members.Tenure(); now != tenure { // Whoever led before may have left some.
				tenure = now
				s.retired.Store(true)
			}
			if tenure != 0 {
				s.report(ctx, "removing retired trees", s.purge(ctx))
			}
			s.report(ctx, "sampling a row table", s.surveyWanted(ctx))
		}
		s.report(ctx, "saving the statistics of row tables", s.share(ctx))
	}
}

func (s *Store) report(ctx context.Context, what string, err error) {
	if err != nil && ctx.Err() == nil {
		s.log.Warn(what+" failed", "error", err)
	}
}

// Stem returns the start of the key of every entry of a tree.
func Stem(tree schema.ID) bfs.Key { return bfs.NewKey(bfs.SpreadSpace, uint64(tree)) }

// Bytes estimates the disk space of a table's trees.
func (s *Store) Bytes(t *schema.Relation) int64 {
	var total int64
	for _, index := range t.Trees() {
		size, err := s.txns.Size(Stem(index.Tree))
		s.report(context.Background(), "measuring a tree", err)
		total += size
	}
	return total
}

// Retire removes a tree's entries once tx has committed and no snapshot can read them.
func (s *Store) Retire(tx *txn.Txn, tree schema.ID) {
	tx.Put(retiredKeys.Uint64(uint64(tree)), []byte{formatVersion})
	tx.AfterEnd(func(committed bool) {
		if committed {
			s.retired.Store(true)
		}
	})
}

// purge drops the retired trees that nobody can read. Dropping one again after a crash is harmless.
func (s *Store) purge(ctx context.Context) error {
	if !s.retired.Swap(false) {
		return nil
	}
	waiting := false
	err := s.txns.Update(ctx, func(tx *txn.Txn) error {
		waiting = tx.Timestamp() < txn.Timestamp(s.heard.Load()) // A commit is observed before it is visible.
		return tx.Scan(retiredKeys, func(key bfs.Key, _ []byte) error {
			return tx.History(key, func(retiredAt txn.Timestamp, _ []byte) (bool, error) {
				if s.txns.OldestActive() < retiredAt {
					waiting = true
					return false, nil
				}
				tree := schema.ID(key.LastUint64())
				s.states.Delete(tree)
				tx.Delete(key)
				tx.Delete(statisticsKeys.Uint64(uint64(tree)))
				return false, s.txns.DropStem(Stem(tree))
			})
		})
	})
	if waiting || err != nil {
		s.retired.Store(true)
	}
	return err
}

// AdmitEntriesOf lets trees take entries from another system, whose tie-breaks new rows then never repeat.
func (s *Store) AdmitEntriesOf(other *txn.Manager) error {
	return s.txns.Overtake(serialCounter, other, serialCounter)
}
