package writeset

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/storage/bfs"
)

func spillingSet(t *testing.T, spillAt int64) *Set {
	store, err := bfs.Open("bfs", bfs.Options{FS: vfs.NewMem()})
	require.NoError(t, err)
	s := &Set{}
	s.SpillTo(store, spillAt)
	t.Cleanup(func() { s.Reset(); require.NoError(t, store.Close()) })
	return s
}

// awkwardKey makes keys that repeat, that start others, and that differ only in trailing zeros or far from their start.
func awkwardKey(random *rand.Rand, stem bfs.Key) bfs.Key {
	key := append(bytes.Clone(stem), make([]byte, 20*random.IntN(2))...)
	for range random.IntN(8) {
		key = append(key, []byte{0, 1, 0xff}[random.IntN(3)])
	}
	return key
}

func TestASetShowsEveryMomentOfItsWrites(t *testing.T) {
	for seed, spillAt := range []int64{2_000, 60_000, 1 << 30} {
		random, s := rand.New(rand.NewPCG(uint64(seed), 0)), spillingSet(t, spillAt)
		stem := func() bfs.Key { return bfs.NewKey(bfs.SpreadSpace, random.Uint64N(2)) }
		var made []bfs.Mutation
		for range 40 {
			for range random.IntN(1 << random.IntN(12)) {
				made = append(made, bfs.Mutation{Operation: bfs.Operation(random.IntN(2)), Key: awkwardKey(random, stem()), Value: fmt.Append(nil, random.Int())})
				require.NoError(t, s.Add(made[len(made)-1]))
			}
			if random.IntN(3) == 0 {
				made = made[:len(made)-random.IntN(len(made)/4+1)]
				s.Truncate(len(made))
			}
			end, family := len(made)-random.IntN(2)*random.IntN(len(made)+1), stem()
			r := bfs.Range{Low: awkwardKey(random, family), High: family.PrefixEnd(), Reverse: random.IntN(2) == 0}
			latest := map[string]bfs.Mutation{}
			for _, m := range made[:end] {
				latest[string(m.Key)] = m
			}
			var want, got []string
			for key, m := range latest {
				if key >= string(r.Low) && key < string(r.High) {
					want = append(want, fmt.Sprintf("%x %d %s", m.Key, m.Operation, m.Value))
				}
			}
			if slices.Sort(want); r.Reverse {
				slices.Reverse(want)
			}
			require.NoError(t, s.Visit(r, end, nil, func(w *Write) (bool, error) {
				got = append(got, fmt.Sprintf("%x %d %s", w.Key, w.Operation, w.Value))
				return true, nil
			}))
			require.Equal(t, want, got)
			for range 50 {
				key := awkwardKey(random, family)
				w, _, err := s.Get(key, end)
				require.NoError(t, err)
				require.Equal(t, latest[string(key)], w.Mutation)
			}
		}
	}
}

func TestRunsStayFewAndKeysInOrderNeedNoFilters(t *testing.T) {
	s, stem := spillingSet(t, 1000), bfs.NewKey(bfs.SpreadSpace, 1)
	for n := range uint64(20_000) {
		_, found, err := s.Get(stem.Uint64(n), s.Len())
		require.False(t, found || err != nil)
		require.NoError(t, s.Add(bfs.Mutation{Key: stem.Uint64(n)}))
	}
	require.Less(t, len(s.runs), 3*mergeWidth)
	require.False(t, slices.ContainsFunc(s.runs, func(r *run) bool { return r.filter.ready.Load() }))
}
