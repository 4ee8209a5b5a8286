package txn

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

const accounts = 8

var ledger = bfs.NewKey(bfs.TableSpace, accounts)

// account keeps half of the accounts in each kind of space.
func account(n int) bfs.Key {
	if n%2 == 0 {
		return rowKey(1, n)
	}
	return bfs.NewKey(bfs.TableSpace, uint64(n))
}

// linking keeps links and crashes apart: Pebble's file system in memory deadlocks if they overlap.
var linking sync.Mutex

type crashableFS struct{ vfs.FS }

func (fs crashableFS) Link(old, name string) error {
	linking.Lock()
	defer linking.Unlock()
	return fs.FS.Link(old, name)
}

func crash(files *vfs.MemFS, unsyncedPercent int, seed uint64) *vfs.MemFS {
	linking.Lock()
	defer linking.Unlock()
	return files.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: unsyncedPercent, RNG: rand.New(rand.NewPCG(seed, 0))})
}

func balance(r Reader, key bfs.Key) (int, error) {
	value, found, err := r.Get(key)
	if !found {
		return 0, err
	}
	return strconv.Atoi(string(value))
}

func addTo(ctx context.Context, tx *Txn, key bfs.Key, amount int) error {
	if err := tx.Lock(ctx, key, Exclusive); err != nil {
		return err
	}
	if err := tx.CheckUnchanged(key); err != nil {
		return err
	}
	n, err := balance(tx, key)
	tx.Put(key, strconv.AppendInt(nil, int64(n+amount), 10))
	return err
}

func transfer(ctx context.Context, m *Manager, from, to, amount int, id string) error {
	return m.Update(ctx, func(tx *Txn) error {
		tx.Append(ledger, fmt.Append(nil, id, " ", from, to, amount))
		if err := addTo(ctx, tx, account(from), -amount); err != nil {
			return err
		}
		return addTo(ctx, tx, account(to), amount)
	})
}

// audit checks that one snapshot's balances are exactly what its ledger says, and returns the transfers in it.
func audit(m *Manager) (ids []string, err error) {
	tx := m.Begin(RepeatableRead)
	defer tx.Rollback()
	var want [accounts]int
	err = tx.ReadLog(ledger, 0, func(_ Timestamp, entry []byte) error {
		var id string
		var from, to, amount int
		_, err := fmt.Sscan(string(entry), &id, &from, &to, &amount)
		want[from] -= amount
		want[to] += amount
		ids = append(ids, id)
		return err
	})
	for n := 0; err == nil && n < accounts; n++ {
		var got int
		if got, err = balance(tx, account(n)); err == nil && got != want[n] {
			err = fmt.Errorf("account %d holds %d, and the ledger says %d", n, got, want[n])
		}
	}
	return ids, err
}

// bank notes the transfers that were acknowledged or seen, all of which must survive a crash.
type bank struct {
	*Manager
	mu      sync.Mutex
	promise map[string]bool
}

func (b *bank) promised(ids ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, id := range ids {
		b.promise[id] = true
	}
}

// step makes a transfer, an audit, a collection or a sweep.
func (b *bank) step(ctx context.Context, random *rand.Rand, id string) error {
	switch random.IntN(10) {
	case 0:
		ids, err := audit(b.Manager)
		b.promised(ids...)
		return err
	case 1:
		return b.Collect(account(random.IntN(accounts)|1), Uncommitted)
	case 2:
		return sweep(ctx, b.Manager)
	}
	err := transfer(ctx, b.Manager, random.IntN(accounts), random.IntN(accounts), 1+random.IntN(100), id)
	if sqlerr.Is(err, sqlerr.DeadlockDetected) {
		return nil
	} else if err == nil {
		b.promised(id)
	}
	return err
}

func TestBankKeepsItsBooksThroughCrashes(t *testing.T) {
	const rounds, clients, steps = 12, 6, 25
	files, mustSurvive := vfs.NewCrashableMem(), map[string]bool{}
	for seed := range uint64(rounds) {
		t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			var disk hookedFS
			running := files
			b := &bank{Manager: start(t, disk.wrap(running)), promise: map[string]bool{}}
			if seed%2 == 1 {
				b.spillAt = 1 // Every commit is a load.
			}
			recovered, err := audit(b.Manager)
			require.NoError(t, err)
			for id := range mustSurvive {
				require.True(t, slices.Contains(recovered, id), "transfer %s was lost", id)
			}
			b.promised(recovered...)

			// The power fails just before one of the first syncs. The clients carry on, unheeded.
			countdown := 1 + rand.New(rand.NewPCG(seed, 0)).IntN(15)
			disk.onLogSync(func(string) error {
				b.mu.Lock()
				defer b.mu.Unlock()
				if countdown--; countdown == 0 {
					mustSurvive, b.promise = b.promise, map[string]bool{}
					files = crash(running, int(seed%3)*50, seed)
				}
				return nil
			})
			var group errgroup.Group
			for client := range uint64(clients) {
				group.Go(func() (err error) {
					random := rand.New(rand.NewPCG(seed, client))
					for i := 0; err == nil && i < steps; i++ {
						err = b.step(t.Context(), random, fmt.Sprint(seed, "-", client, "-", i))
					}
					return err
				})
			}
			require.NoError(t, group.Wait())
			require.NotSame(t, running, files, "the crash never came")
		})
	}
}
