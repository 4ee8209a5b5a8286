package bfs

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

var stem = NewKey(TableSpace, 7)

func open(t testing.TB, files vfs.FS) *Store {
	s, err := Open("data/bfs", Options{FS: files, Memory: minMemory})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func put(key Key, value string) []Mutation { return []Mutation{{Put, key, []byte(value)}} }

func get(t require.TestingT, s *Store, key Key, at Timestamp) string {
	value, found, err := s.Get(key, at)
	require.NoError(t, err)
	if !found {
		return "absent"
	}
	return string(value)
}

func logOf(s *Store, key Key, after, at Timestamp) (entries []string, err error) {
	err = s.ReadLog(key, after, at, func(ts Timestamp, entry []byte) error {
		entries = append(entries, fmt.Sprintf("%s@%d", entry, ts))
		return nil
	})
	return entries, err
}

// awkwardText is made of the bytes that mean something in a stored key.
var awkwardText = rapid.Custom(func(t *rapid.T) string {
	return string(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, suffixLength, 0xff}), 0, 2).Draw(t, "bytes"))
})

func TestKeysSortByTheirParts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := awkwardText.Draw(t, "a"), awkwardText.Draw(t, "b")
		m, n := rapid.Uint64().Draw(t, "m"), rapid.Uint64().Draw(t, "n")
		require.Equal(t, cmp.Or(cmp.Compare(a, b), cmp.Compare(m, n)), stem.Text(a).Uint64(m).Compare(stem.Text(b).Uint64(n)))
		require.Equal(t, a == b, bytes.HasPrefix(stem.Text(a), stem.Text(b)))
	})
}

func TestKeysKeepTheirStoredForm(t *testing.T) {
	require.Equal(t, Key("\x9e\x37\x00\x00\x00\x00\x00\x00\x00\x00\x01a\x00\xff\x00\x01"), NewKey(0, 1).Text("a\x00"))
}

func TestConsecutiveIDsSpreadOverAMPs(t *testing.T) {
	var counts [4]int
	for id := range uint64(1000) {
		counts[NewKey(TableSpace, id).AMP(len(counts))]++
	}
	for _, n := range counts {
		require.InDelta(t, 250, n, 10)
	}
}

func TestComparerKeepsPebblesRules(t *testing.T) {
	var prefixes, suffixes [][]byte
	for _, key := range []Key{stem, stem.Uint64(0), stem.Uint64(suffixLength), stem.Text("")} {
		prefixes = append(prefixes, plainKey(rowClass, key))
	}
	for _, ts := range []Timestamp{1, 255, MaxTimestamp} {
		suffixes = append(suffixes, appendRowKey(nil, nil, ts)[2:])
	}
	require.NoError(t, pebble.CheckComparer(comparer, prefixes, suffixes))
}

func TestTimestampsOfExtremeTimes(t *testing.T) {
	require.Equal(t, Timestamp(0), FirstTimestamp(time.Time{}))
	require.Equal(t, MaxTimestamp, LastTimestamp(time.Date(294276, 1, 1, 0, 0, 0, 0, time.UTC)))
	moment := time.UnixMicro(1_800_000_000_123_456)
	require.Equal(t, moment, LastTimestamp(moment).Time())
	require.Equal(t, LastTimestamp(moment)+1, FirstTimestamp(moment.Add(time.Microsecond)))
}

func TestReadsMatchAModelThroughFlushesAndCollection(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, err := Open("bfs", Options{FS: vfs.NewMem(), Memory: minMemory})
		require.NoError(t, err)
		defer s.Close()
		keys := rapid.Custom(func(t *rapid.T) Key { return slices.Concat(stem, Key(awkwardText.Draw(t, "tail"))) })
		states, horizon := []map[string]string{{}}, 0
		t.Repeat(map[string]func(*rapid.T){
			"commit": func(t *rapid.T) {
				next := maps.Clone(states[len(states)-1])
				var mutations []Mutation
				for i, key := range rapid.SliceOfN(keys, 1, 4).Draw(t, "keys") {
					m := Mutation{Operation(rapid.IntRange(0, 2).Draw(t, "operation")), key, fmt.Append(nil, len(states), i)}
					switch mutations = append(mutations, m); m.Operation {
					case Put:
						next[string(key)] = string(m.Value)
					case Delete:
						delete(next, string(key))
					}
				}
				require.NoError(t, s.Apply(Timestamp(len(states)), mutations))
				states = append(states, next)
			},
			"flush": func(t *rapid.T) { require.NoError(t, s.db.Flush()) },
			"collect": func(t *rapid.T) {
				horizon = rapid.IntRange(horizon, len(states)-1).Draw(t, "horizon")
				require.NoError(t, s.Collect(stem, Timestamp(horizon)))
			},
			"": func(t *rapid.T) {
				at, prefix := rapid.IntRange(horizon, len(states)-1).Draw(t, "at"), keys.Draw(t, "prefix")
				require.Equal(t, cmp.Or(states[at][string(prefix)], "absent"), get(t, s, prefix, Timestamp(at)))
				var want, got []string
				for _, key := range slices.Sorted(maps.Keys(states[at])) {
					if bytes.HasPrefix([]byte(key), prefix) {
						want = append(want, key, states[at][key])
					}
				}
				require.NoError(t, s.Range(Under(prefix), Timestamp(at), func(key Key, value []byte) (bool, error) {
					got = append(got, string(key), string(value))
					return true, nil
				}))
				require.Equal(t, want, got)
			},
		})
	})
}

func TestAReadOfCollectedVersionsFails(t *testing.T) {
	s := open(t, vfs.NewMem())
	for ts := Timestamp(10); ts <= 40; ts += 10 {
		require.NoError(t, s.Apply(ts, put(stem, fmt.Sprint(ts))))
	}
	for _, horizon := range []Timestamp{25, 35, 35} {
		require.NoError(t, s.Collect(stem, horizon))
	}
	require.Equal(t, "absent", get(t, s, stem, 9))
	require.Equal(t, "30", get(t, s, stem, 30))
	for _, at := range []Timestamp{10, 29} {
		_, _, err := s.Get(stem, at)
		require.ErrorIs(t, err, errCollected)
		require.ErrorIs(t, s.Range(Under(stem), at, nil), errCollected)
	}
	var kept []Timestamp
	require.NoError(t, s.History(stem, MaxTimestamp, func(ts Timestamp, _ []byte) (bool, error) {
		kept = append(kept, ts)
		return true, nil
	}))
	require.Equal(t, []Timestamp{40, 30}, kept)

	require.NoError(t, s.Apply(50, []Mutation{{Operation: Delete, Key: stem}}))
	require.NoError(t, s.Collect(stem, 50))
	last, err := s.LastWrite(stem)
	require.NoError(t, err)
	require.Zero(t, last, "a deleted row leaves no trace")
}

func TestLogs(t *testing.T) {
	s := open(t, vfs.NewMem())
	require.NoError(t, s.Apply(20, []Mutation{{Append, stem, []byte("b")}, {Append, stem, []byte("c")}}))
	require.NoError(t, s.Apply(10, []Mutation{{Append, stem, []byte("a")}, {Append, stem.Uint64(10), []byte("other")}}))
	require.NoError(t, s.Apply(30, []Mutation{{Append, stem, []byte("d")}, {Put, stem, []byte("row")}}))
	expect := func(after, at Timestamp, want ...string) {
		t.Helper()
		entries, err := logOf(s, stem, after, at)
		require.NoError(t, err)
		require.Equal(t, want, entries)
	}
	expect(0, 30, "a@10", "b@20", "c@20", "d@30")
	expect(10, 29, "b@20", "c@20")
	expect(MaxTimestamp, 30)

	require.NoError(t, s.TrimLog(stem, 25))
	expect(20, 30, "d@30")
	expect(0, 30, "d@30")
	for _, span := range [][2]Timestamp{{10, 30}, {0, 15}} {
		_, err := logOf(s, stem, span[0], span[1])
		require.ErrorIs(t, err, errCollected)
	}
}

func blocksRead(s *Store) int64 { m := s.db.Metrics().BlockCache; return m.Hits + m.Misses }

func TestReadsOfThePresentIgnoreALongHistory(t *testing.T) {
	const versions = 20_000
	s := open(t, vfs.NewMem())
	b, value := s.db.NewBatch(), bytes.Repeat([]byte("x"), 100)
	for ts := range Timestamp(versions) {
		addMutations(b, ts+1, []Mutation{{Put, stem, value}, {Append, stem, value}}, AllAMPs)
	}
	require.NoError(t, s.applyAt(b, versions, nil))
	require.NoError(t, s.db.Compact(t.Context(), []byte{0}, []byte{0xff, 0}, false))

	before := blocksRead(s)
	require.Equal(t, string(value), get(t, s, stem, versions))
	require.NoError(t, s.Range(Under(stem), versions, func(Key, []byte) (bool, error) { return true, nil }))
	tail, err := logOf(s, stem, versions-2, versions)
	require.NoError(t, err)
	require.Len(t, tail, 2)
	require.Less(t, blocksRead(s)-before, int64(40), "the history takes hundreds of blocks")
}

func TestCommitsAndTheirCeilingSurviveACrash(t *testing.T) {
	files := vfs.NewCrashableMem()
	s := open(t, files)
	require.NoError(t, s.Apply(5*ceilingStep, put(stem, "later")))
	s.ceiling.Store(0) // As a concurrent commit would have seen it.
	require.NoError(t, s.Apply(2*ceilingStep, put(stem, "earlier")))

	s = open(t, files.CrashClone(vfs.CrashCloneCfg{}))
	require.GreaterOrEqual(t, s.Ceiling(), Timestamp(5*ceilingStep))
	require.Equal(t, "later", get(t, s, stem, s.Ceiling()))
}

func TestOpenRefusesAFolderInUseAndANewerFormat(t *testing.T) {
	dir := t.TempDir()
	s, err := Open(dir, Options{})
	require.NoError(t, err)
	_, err = Open(dir, Options{})
	require.True(t, sqlerr.Is(err, sqlerr.ObjectInUse), err)

	require.NoError(t, s.setNumber(formatKey, formatVersion+1))
	require.NoError(t, s.Close())
	for range 2 { // A refusal leaves the folder unlocked.
		_, err = Open(dir, Options{})
		require.ErrorContains(t, err, "has format 4")
	}
}

func TestAStoreOfTheFirstFormatOpens(t *testing.T) {
	files := vfs.NewMem()
	db, err := pebble.Open("data/bfs", &pebble.Options{FS: files, Logger: pebbleLogger{slog.New(slog.DiscardHandler)}, Comparer: comparer, Merger: greatestMerger, FormatMajorVersion: pebble.FormatValueSeparation})
	require.NoError(t, err)
	b := db.NewBatch()
	addMutations(b, 5, put(stem, "old"), AllAMPs)
	require.NoError(t, errors.Join(b.Set(formatKey, encodeNumber(1), nil), b.Set(ceilingKey, encodeNumber(5), nil), b.Commit(nil), db.Flush(), db.Close()))

	s := open(t, files)
	require.NoError(t, s.Sweep(t.Context(), 9))
	require.Equal(t, "old", get(t, s, stem, 5))
	version, _, err := s.number(formatKey)
	require.NoError(t, err)
	require.EqualValues(t, formatVersion, version, "the release that wrote it would misread a load")
}

func FuzzDecodeMutations(f *testing.F) {
	f.Add(AppendMutations(nil, put(stem, "value")...))
	f.Fuzz(func(t *testing.T, data []byte) {
		if mutations, err := DecodeMutations(data); err == nil {
			again, err := DecodeMutations(AppendMutations(nil, mutations...))
			require.NoError(t, err)
			require.Equal(t, mutations, again)
		}
	})
}
