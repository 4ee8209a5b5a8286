package bfs

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
)

var tree = NewKey(SpreadSpace, 7)

func row(n int) Key { return tree.Uint64(uint64(n)) }

// storedVersions counts the versions in the tree, floors aside.
func storedVersions(t *testing.T, s *Store) (n int) {
	require.NoError(t, s.iterate(rowBounds(Under(tree)), func(it *pebble.Iterator) error {
		for ok := it.First(); ok; ok = it.Next() {
			if _, ts := splitRowKey(it.Key()); ts != floorTimestamp {
				n++
			}
		}
		return nil
	}))
	return n
}

// firstRows reads up to n rows, and says how many of Pebble's entries that took.
func firstRows(t *testing.T, s *Store, at Timestamp, reverse bool, n int) (values []string, steps uint64) {
	c, err := s.Cursor(Range{tree, tree.PrefixEnd(), reverse}, at)
	require.NoError(t, err)
	c.it.ResetStats()
	for len(values) < n && c.Next() {
		values = append(values, string(c.value))
	}
	steps = c.it.Stats().InternalStats.PointCount
	require.NoError(t, c.Close())
	return values, steps
}

func load(t *testing.T, s *Store, provisional, commit Timestamp, count int, mutation func(n int) Mutation) {
	l := s.NewLoad(provisional)
	for n := range count {
		require.NoError(t, l.Add(mutation(n)))
	}
	require.NoError(t, l.Ingest())
	require.NoError(t, s.Apply(commit, []Mutation{l.Adoption()}))
}

func wideRow(n int) Mutation {
	value := make([]byte, 100)
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8)}).Read(value)
	return Mutation{Put, row(n), value}
}

func TestSweepingLeavesOneVersionOfEachRow(t *testing.T) {
	for _, condition := range []string{"cached", "uncached", "no room for notes", "restarted"} {
		files, random := vfs.NewCrashableMem(), rand.New(rand.NewPCG(1, 0))
		s, live := open(t, files), map[int]string{}
		if condition == "no room for notes" {
			s.garbage.room = 500
		}
		for ts := Timestamp(1); ts <= 600; ts++ {
			n := random.IntN(20)
			if condition == "cached" {
				get(t, s, row(n), ts)
			}
			live[n] = fmt.Sprint(ts)
			mutations := put(row(n), live[n])
			if random.IntN(8) == 0 {
				mutations = append(mutations, Mutation{Operation: Delete, Key: row(n)})
				delete(live, n)
			}
			require.NoError(t, s.Apply(ts, mutations))
			if ts%150 == 0 {
				require.NoError(t, s.Sweep(t.Context(), ts-100))
				require.NoError(t, s.db.Flush())
			}
		}
		if condition == "restarted" {
			s = open(t, files.CrashClone(vfs.CrashCloneCfg{}))
		}
		require.NoError(t, s.Sweep(t.Context(), s.Ceiling()))
		require.Equal(t, len(live), storedVersions(t, s), condition)
		for n, want := range live {
			value, _, err := s.Probe(row(n), s.Ceiling())
			require.NoError(t, err)
			require.Equal(t, want, string(value), condition)
		}
		require.ErrorIs(t, s.Range(Under(tree), 599, nil), errCollected)
	}
}

func TestSweepingFindsWhatALoadReplacedUnderALaterUpdate(t *testing.T) {
	s := open(t, vfs.NewMem())
	load(t, s, 1, 2, 1, wideRow)
	load(t, s, 3, 4, 1, wideRow)
	get(t, s, row(0), 4)
	require.NoError(t, s.Apply(5, put(row(0), "updated")))
	require.NoError(t, s.Sweep(t.Context(), 5))
	require.Equal(t, 1, storedVersions(t, s))
	require.Empty(t, s.loads.list())
}

func TestSweepingAfterARestartReadsOnlyWhatChanged(t *testing.T) {
	const count = 30_000
	files := vfs.NewCrashableMem()
	s := open(t, files)
	load(t, s, 1, 2, count, wideRow)
	require.NoError(t, s.Sweep(t.Context(), s.Ceiling()))
	require.NoError(t, s.Apply(s.Ceiling()+1, put(row(count/2), "new")))
	require.NoError(t, s.db.Compact(t.Context(), []byte{0}, []byte{0xff, 0}, false))

	s = open(t, files.CrashClone(vfs.CrashCloneCfg{}))
	before := blocksRead(s)
	require.NoError(t, s.Sweep(t.Context(), s.Ceiling()))
	require.Less(t, blocksRead(s)-before, int64(40), "the tree takes about two hundred blocks")
	require.Equal(t, count, storedVersions(t, s))
}

func TestDeletedAndDroppedRowsGiveTheirSpaceBack(t *testing.T) {
	const count = compactAfter
	s := open(t, vfs.NewMem())
	load(t, s, 1, 2, count, wideRow)
	load(t, s, 3, 4, count, func(n int) Mutation { return Mutation{Operation: Delete, Key: row(n)} })
	require.NoError(t, s.Sweep(t.Context(), 4))
	size, err := s.Size(Under(tree))
	require.NoError(t, err)
	require.Zero(t, size)

	load(t, s, 5, 6, count, wideRow)
	require.NotEqual(t, "absent", get(t, s, row(1), 6))
	require.NoError(t, s.Drop(tree))
	require.Equal(t, "absent", get(t, s, row(1), 6))
	require.Eventually(t, func() bool { size, err := s.Size(Under(tree)); return err == nil && size == 0 }, time.Minute, 10*time.Millisecond)
}

func TestRowsThatAreUpdatedOftenStayQuickToRead(t *testing.T) {
	for _, cached := range []bool{true, false} {
		s := open(t, vfs.NewMem())
		for ts := Timestamp(1); ts <= 3000; ts++ {
			if cached {
				get(t, s, row(int(ts%3)), ts)
			}
			require.NoError(t, s.Apply(ts, put(row(int(ts%3)), fmt.Sprint(ts))))
			if ts%1000 == 500 {
				require.NoError(t, s.Sweep(t.Context(), ts))
			}
			for _, reverse := range []bool{false, true} {
				if ts%250 == 0 {
					values, steps := firstRows(t, s, ts, reverse, 10)
					require.ElementsMatch(t, []string{fmt.Sprint(ts), fmt.Sprint(ts - 1), fmt.Sprint(ts - 2)}, values)
					require.Less(t, steps, uint64(100), "at %d, reverse=%t", ts, reverse)
				}
			}
		}
	}
}

func TestTheHeadOfAQueueStaysQuickToRead(t *testing.T) {
	const count = 2000
	for _, reverse := range []bool{false, true} {
		s, ts := open(t, vfs.NewMem()), Timestamp(0)
		item := func(n int) Key { return row(map[bool]int{false: n, true: 2*count - n}[reverse]) }
		commit := func(mutations ...Mutation) { ts++; require.NoError(t, s.Apply(ts, mutations)) }
		commit(put(item(1), "1")...)
		for n := 1; n < count; n++ {
			head, steps := firstRows(t, s, ts, reverse, 1)
			require.Equal(t, []string{fmt.Sprint(n)}, head)
			require.Less(t, steps, uint64(3*longSkip))
			commit(Mutation{Operation: Delete, Key: item(n)}, put(item(n+1), fmt.Sprint(n+1))[0])
			if n%500 == 0 {
				require.NoError(t, s.Sweep(t.Context(), ts))
			}
		}
		commit(put(item(7), "back")...)
		for at, want := range map[Timestamp]string{ts: "back", ts - 1: fmt.Sprint(count), count - 400: fmt.Sprint(count - 400)} {
			head, _ := firstRows(t, s, at, reverse, 1)
			require.Equal(t, []string{want}, head)
		}
	}
}

func TestRowsHaveASizeBeforeAndAfterAFlush(t *testing.T) {
	s := open(t, vfs.NewMem())
	require.NoError(t, s.Apply(1, []Mutation{wideRow(1)}))
	require.Greater(t, s.Buffered(tree), int64(100))
	require.NoError(t, s.db.Flush())
	size, err := s.Size(Under(tree))
	require.NoError(t, err)
	require.Greater(t, size, int64(100))
	require.Zero(t, s.Buffered(tree))
}

func TestSplitMakesEvenParts(t *testing.T) {
	const count, parts = 30_000, 5
	s := open(t, vfs.NewMem())
	require.Len(t, s.Split(Under(tree), parts), 1)
	load(t, s, 1, 2, count, wideRow)
	split, total := s.Split(Under(tree), parts), 0
	require.Len(t, split, parts)
	for _, part := range split {
		before := total
		require.NoError(t, s.Range(part, 2, func(Key, []byte) (bool, error) { total++; return true, nil }))
		require.InEpsilon(t, count/parts, total-before, 0.25)
	}
	require.Equal(t, count, total)
}

func TestTheRowCacheForgetsButNeverLies(t *testing.T) {
	var cache rowCache
	require.NoError(t, cache.open(cacheShards*600))
	defer func() { require.NoError(t, cache.close()) }()
	random, newest, hits := rand.New(rand.NewPCG(1, 0)), map[int]version{}, 0
	for ts := range Timestamp(100_000) {
		n := random.IntN(1000)
		slot := cache.slot(row(n), 0)
		got, found := slot.get(row(n), true)
		token := cache.token()
		read := newest[n]
		if found {
			hits++
			require.True(t, got.ts == read.ts && bytes.Equal(got.value, read.value))
		}
		if random.IntN(3) == 0 { // A write overtakes the read.
			newest[n] = version{ts + 1, liveTag, bytes.Repeat([]byte{byte(ts)}, random.IntN(1<<random.IntN(11)))}
			slot.replace(row(n), newest[n])
		}
		if !found {
			slot.fill(row(n), read, token)
		}
	}
	require.Greater(t, hits, 10_000)
}
