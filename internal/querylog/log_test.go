package querylog

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

const ann schema.ID = 20_000

var usual = &Source{Session: 1, UserName: "ann", Rule: Rule{TextLimit: DefaultTextLimit}}

func newConfig(t testing.TB) Config {
	quiet := slog.New(slog.DiscardHandler)
	store, err := bfs.Open("bfs", bfs.Options{FS: vfs.NewMem(), Log: quiet})
	require.NoError(t, err)
	txns := txn.NewManager(store)
	t.Cleanup(func() {
		require.NoError(t, txns.Close())
		require.NoError(t, store.Close())
	})
	return Config{Dir: t.TempDir(), Limits: DefaultLimits, Txns: txns, Log: quiet}
}

func open(t testing.TB, cfg Config) *Log {
	l, err := Open(cfg)
	require.NoError(t, err)
	t.Cleanup(l.Close)
	return l
}

func keyedRead(n int64) *Entry {
	return &Entry{Source: usual, Number: n, Kind: "SELECT", Text: "select balance from account where id = " + strconv.FormatInt(n, 10)}
}

func heavyQuery(n int64) *Entry {
	e := keyedRead(n)
	e.End = time.Minute.Microseconds()
	return e
}

func numbers(t *testing.T, l *Log, class Class) (all []int64) {
	require.NoError(t, l.Scan(class, ann, func(e *Entry) error {
		all = append(all, e.Number)
		return nil
	}))
	return all
}

func TestARunGivesBackItsEntries(t *testing.T) {
	word, number := rapid.StringMatching(`[x-zé]{0,3}`), rapid.Int64Range(-1<<60, 1<<60)
	sources := []*Source{usual, {Session: 2, Role: "r", QueryBand: "=S> a=b;", Rule: Rule{TextLimit: 1}}, {Rule: Rule{WithSQL: true}}}
	rapid.Check(t, func(t *rapid.T) {
		var w runWriter
		var want []Entry
		for range rapid.IntRange(1, 100).Draw(t, "entries") {
			e := Entry{
				Source: rapid.SampledFrom(sources).Draw(t, "source"), Number: number.Draw(t, "number"), Text: word.Draw(t, "text"), Kind: word.Draw(t, "kind"),
				Start: number.Draw(t, "start"), FirstResponse: number.Draw(t, "response"), End: number.Draw(t, "end"), Rows: number.Draw(t, "rows"),
				Prepared: rapid.Bool().Draw(t, "prepared"), Cached: rapid.Bool().Draw(t, "cached"),
			}
			if rapid.Bool().Draw(t, "failed") {
				e.Failure = &sqlerr.Error{Code: sqlerr.QueryCanceled, Message: word.Draw(t, "message")}
			}
			for range rapid.IntRange(0, 2).Draw(t, "steps") {
				if e.Work == nil {
					e.Work = &Work{}
				}
				e.Work.Add(Step{Kind: "row", Group: word.Draw(t, "group"), ObjectBytes: number.Draw(t, "bytes"), Failed: e.Failure != nil}, false)
			}
			w.add(&e)
			e.Text, e.Prepared = e.Rule.kept(e.Text), false
			want = append(want, e)
		}
		var r runReader
		r.open(string(w.data))
		for _, e := range want {
			require.True(t, r.next())
			require.Equal(t, e, r.entry)
		}
		require.False(t, r.next() || r.damaged)

		w.data[rapid.IntRange(0, len(w.data)-1).Draw(t, "place")] = rapid.Byte().Draw(t, "damage")
		for r.open(string(w.data)); r.next(); {
			require.NotNil(t, r.entry.Source)
		}
	})
}

func TestNoCutRevealsAPassword(t *testing.T) {
	for _, text := range []string{"create user ann password 'hush' login", "alter  role ann pasword 'hush'", "select 'éé password=hush'", "modify user ann as password = hush"} {
		for limit := range len(text) + 1 {
			require.NotContains(t, Rule{TextLimit: int64(limit)}.kept(text), "hu")
			require.NotContains(t, Rule{WithSQL: true}.kept("/*"+strings.Repeat("-", MaxText-limit-4)+"*/"+text), "hu")
		}
	}
}

func TestAFloodPushesOutOnlyItsOwnClass(t *testing.T) {
	for _, limits := range []Limits{{Entries: 1600, Bytes: 1 << 30, Age: month}, {Entries: 1 << 30, Bytes: 100_000, Age: month}} {
		cfg := newConfig(t)
		cfg.Limits[Keyed] = limits
		l := open(t, cfg)
		r := l.Recorder(ann)
		r.Record(heavyQuery(0))
		for n := range int64(10_000) {
			if r.Record(keyedRead(n)); n%50 == 49 {
				require.NoError(t, l.Flush())
			}
		}
		kept, status := numbers(t, l, Keyed), l.Status(Keyed)
		require.Len(t, kept, int(status.Entries))
		require.Equal(t, 10_000-status.Entries, kept[0])
		require.True(t, status.Entries > 1000 && status.Entries <= limits.Entries && status.Bytes <= limits.Bytes, "%+v", status)
		require.Equal(t, []int64{0}, numbers(t, l, Heavy))
		files, err := filepath.Glob(filepath.Join(cfg.Dir, "keyed-*"))
		require.NoError(t, err)
		require.Len(t, files, len(l.shelves[Keyed].list()))
	}
}

func TestOldEntriesGo(t *testing.T) {
	l := open(t, newConfig(t))
	l.stop()
	r, began := l.Recorder(ann), time.Now()
	for day := range int64(100) {
		r.Record(heavyQuery(day))
		r.collect()
		require.NoError(t, l.write(began.Add(time.Duration(day)*24*time.Hour)))
	}
	require.Equal(t, int64(68), numbers(t, l, Heavy)[0])
	require.NoError(t, l.write(began.Add(5*month)))
	require.Empty(t, numbers(t, l, Heavy))
}

func TestAStuckDiskCostsEntriesAndNoTime(t *testing.T) {
	const sent = 300_000
	l := open(t, newConfig(t))
	r := l.Recorder(ann)
	l.writing.Lock()
	for n := range int64(sent) {
		r.Record(keyedRead(n))
	}
	r.Record(heavyQuery(0))
	l.writing.Unlock()
	require.NoError(t, l.Flush())
	status := l.Status(Keyed)
	require.Positive(t, status.Dropped)
	require.EqualValues(t, sent, status.Entries+status.Dropped)
	require.Len(t, numbers(t, l, Heavy), 1)
}

func TestAFailedWriteIsCountedAndPasses(t *testing.T) {
	cfg := newConfig(t)
	l := open(t, cfg)
	l.stop()
	r := l.Recorder(ann)
	require.NoError(t, os.Remove(cfg.Dir))
	r.Record(keyedRead(1))
	require.Error(t, l.Flush())
	require.NoError(t, os.Mkdir(cfg.Dir, 0o700))
	r.Record(keyedRead(2))
	require.NoError(t, l.Flush())
	require.Equal(t, []int64{2}, numbers(t, l, Keyed))
	require.EqualValues(t, 1, l.Status(Keyed).Dropped)
}

func TestAFileIsReadUpToWhereItWasCut(t *testing.T) {
	cfg := newConfig(t)
	l := open(t, cfg)
	r := l.Recorder(ann)
	for n := range int64(3) {
		r.Record(keyedRead(n))
		require.NoError(t, l.Flush())
	}
	l.Close()
	path := l.shelves[Keyed].list()[0].path
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	for size := range len(whole) + 1 {
		require.NoError(t, os.WriteFile(path, whole[:size], 0o600))
		l := open(t, cfg)
		require.Len(t, numbers(t, l, Keyed), max(size-headerSize, 0)*3/(len(whole)-headerSize), "at %d bytes", size)
		l.Close()
	}
	whole[0]++
	require.NoError(t, os.WriteFile(path, whole, 0o600))
	_, err = Open(cfg)
	require.True(t, sqlerr.Is(err, sqlerr.FeatureNotSupported), "%v", err)
}

func TestAFlushShowsWhatEverySessionHasRecorded(t *testing.T) {
	l := open(t, newConfig(t))
	var sessions sync.WaitGroup
	for session := range int64(8) {
		sessions.Go(func() {
			r := l.Recorder(ann)
			defer r.Close()
			for n := session * 100; n < session*100+20; n++ {
				r.Record(keyedRead(n))
				if l.Flush() != nil || !slices.Contains(numbers(t, l, Keyed), n) {
					t.Errorf("entry %d is missing", n)
				}
			}
		})
	}
	sessions.Wait()
	require.Len(t, numbers(t, l, Keyed), 160)
}

func TestRecordingDoesNotAllocate(t *testing.T) {
	r, e := open(t, newConfig(t)).Recorder(ann), keyedRead(1)
	require.Zero(t, testing.AllocsPerRun(10_000, func() { r.Record(e) }))
}

// BenchmarkRecord includes the background work if it is run with -cpu 1.
func BenchmarkRecord(b *testing.B) {
	for name, prepared := range map[string]bool{"prepared": true, "simple": false} {
		b.Run(name, func(b *testing.B) {
			l, e := open(b, newConfig(b)), keyedRead(123_456)
			r := l.Recorder(ann)
			for e.Prepared = prepared; b.Loop(); e.Number++ {
				e.Start += 250
				e.End, e.FirstResponse = e.Start+5, e.Start+5
				if r.Record(e); e.Number%10_000 == 0 {
					require.NoError(b, l.Flush())
				}
			}
		})
	}
}
