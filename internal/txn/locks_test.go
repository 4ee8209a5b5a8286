package txn

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Random requests, upgrades and releases never give a lock to two who conflict, and never leave a deadlock standing.
func TestRandomLockingIsSafeAndLive(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		table := &lockTable{locks: map[string]*lock{}}
		lockers := make([]locker, 5)
		for range 60 {
			owner := &lockers[random.IntN(len(lockers))]
			if owner.waiting != nil {
				continue
			}
			if random.IntN(6) == 0 {
				table.releaseAll(owner, 0, nil)
			} else if _, err := table.request(owner, x.Uint64(random.Uint64N(4)), LockMode(random.IntN(3)/2)); err != nil {
				require.True(t, sqlerr.Is(err, sqlerr.DeadlockDetected), "seed %d: %v", seed, err)
			}
			for _, l := range table.locks {
				require.True(t, len(l.holders) == 1 || l.mode == Shared && len(l.holders) > 1, "seed %d", seed)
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
		require.Empty(t, table.locks, "seed %d", seed)
	}
}
