package txn

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Random requests, upgrades, rewinds and releases never give a lock to two who conflict, and never leave a deadlock standing.
func TestRandomLockingIsSafeAndLive(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		table := &lockTable{}
		lockers := make([]locker, 5)
		marks := map[*locker]lockMark{}
		for range 60 {
			owner := &lockers[random.IntN(len(lockers))]
			if owner.waiting != nil {
				continue
			}
			if n := random.IntN(12); n < 2 {
				table.releaseAll(owner, 0, nil)
				delete(marks, owner)
			} else if n == 2 {
				marks[owner] = owner.mark()
			} else if n == 3 {
				table.rewind(owner, marks[owner])
			} else if _, err := table.request(owner, x.Uint64(random.Uint64N(4)), LockMode(random.IntN(int(modeCount)))); err != nil {
				require.True(t, sqlerr.Is(err, sqlerr.DeadlockDetected), "seed %d: %v", seed, err)
			}
			for i := range lockers {
				for _, l := range lockers[i].held {
					for mode := range modeCount {
						if own := l.modesOf(&lockers[i]); own&mode.set() != 0 && slices.ContainsFunc(l.holders, func(h holder) bool {
							return h.locker != &lockers[i] && h.modes&conflicts[mode] != 0
						}) {
							t.Fatalf("seed %d: a lock has holders that conflict", seed)
						}
					}
				}
			}
		}
		// If all who can go on finish, each round frees at least one more.
		for range lockers {
			for i := range lockers {
				if lockers[i].waiting == nil {
					table.releaseAll(&lockers[i], 0, nil)
				}
			}
		}
		require.Zero(t, table.count, "seed %d", seed)
	}
}
