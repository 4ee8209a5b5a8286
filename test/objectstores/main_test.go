//go:build interop

// Package objectstores_test keeps column tables in S3, Azure Blob Storage and Google Cloud Storage.
package objectstores_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
	"github.com/tarn-db/tarn/test/stores"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

// warehouse has a table of two objects, of five row groups each, whose bytes are mostly in the column "note".
type warehouse struct {
	*process.Server
	t     *testing.T
	store *stores.Store
	conn  *pgx.Conn
}

func newWarehouse(t *testing.T, scheme string, flags ...string) *warehouse {
	w := &warehouse{t: t, store: stores.New(t, scheme)}
	w.Server = shared.Another(t, append(flags, process.NoAutovacuum, "--object-store", w.store.Prefix("ofs"), "--compute-memory", "2GiB")...)
	w.conn = process.Connect(t, w.URL("tarn"))
	w.run("create table sale (id int, amount int, note text) order by (id)")
	w.run("insert into sale select g, g % 10, md5(g::text) from generate_series(0, 499999) g")
	w.run("insert into sale select g, g % 10, md5(g::text) from generate_series(500000, 999999) g")
	return w
}

func (w *warehouse) run(sql string) string {
	w.t.Helper()
	return process.Run(w.t, w.conn, sql)
}

func (w *warehouse) restartCold() {
	require.NoError(w.t, w.Stop())
	require.NoError(w.t, os.RemoveAll(filepath.Join(w.Data, "cache")))
	require.NoError(w.t, w.Start())
	w.conn = process.Connect(w.t, w.URL("tarn"))
	w.store.Take()
}

// fetched returns how many data objects have been read since the last call, and how many bytes of them.
func (w *warehouse) fetched() (objects int, bytes int64) {
	requests, _ := w.store.Take()
	paths := map[string]bool{}
	for _, r := range requests {
		if r.Method == http.MethodGet && strings.HasSuffix(r.Path, ".parquet") {
			paths[r.Path], bytes = true, bytes+r.Bytes
		}
	}
	return len(paths), bytes
}

func TestColumnTablesLiveInEachStore(t *testing.T) {
	for _, scheme := range stores.Schemes {
		t.Run(scheme, func(t *testing.T) {
			w := newWarehouse(t, scheme)
			const digest = "select count(*), sum(amount), sum(id), count(*) filter (where note = md5(id::text)) from sale"

			// Each change finds its rows in an excerpt that starts in the middle of an object.
			w.restartCold()
			w.run("delete from sale where id between 800000 and 949999")
			w.run("update sale set amount = amount + 1 where id = 400000")
			const want = "850000|3825001|368749575000|850000"
			require.Equal(t, want, w.run(digest))

			w.restartCold()
			w.store.Inject(stores.Every(4, stores.CutOff, stores.Busy, stores.LoseReply))
			require.Equal(t, "50001|1", w.run("select count(*), min(amount) filter (where id = 400000) from sale where id = 400000 or id >= 800000"))
			require.Equal(t, "50000", w.run("select count(*) from sale where id >= 800000"))
			require.Equal(t, want, w.run(digest))
			w.store.Inject(nil)

			for _, sql := range process.CreateGroup("g", 2) {
				w.run(sql)
			}
			w.run("set session compute group g; set compute_split = always")
			w.run("create table copied as select * from sale")
			require.Equal(t, want, w.run(strings.Replace(digest, "sale", "copied", 1)))
			require.NoDirExists(t, filepath.Join(w.Data, "objects"))
			require.NotContains(t, w.Log(), "level=ERROR")
		})
	}
}

func TestASelectiveQueryFetchesOnlyWhatItNeeds(t *testing.T) {
	w := newWarehouse(t, "s3")
	require.Equal(t, "4500000", w.run("select sum(amount) from sale"))
	objects, _ := w.fetched()
	require.Zero(t, objects, "what the server wrote is in its cache")

	w.restartCold()
	require.Equal(t, "t", w.run("select note = md5('700000') from sale where id = 700000"))
	objects, oneGroup := w.fetched()
	require.Equal(t, 1, objects)

	require.Equal(t, "4500000", w.run("select sum(amount) from sale"))
	objects, oneColumn := w.fetched()
	require.Equal(t, 2, objects)
	w.run("select sum(amount) from sale where amount > 3")
	time.Sleep(3 * time.Second) // A segment, which needs every column, would be built by now.
	objects, _ = w.fetched()
	require.Zero(t, objects)

	// Scans that read most of the table do earn it one, made of what is here and the rest.
	for range 3 {
		w.run("select max(note), max(id) from sale")
	}
	require.Eventually(t, func() bool { return strings.HasPrefix(w.run("show cache"), "1|0|") }, process.Patience, 100*time.Millisecond)
	_, rest := w.fetched()
	require.Less(t, oneGroup, rest/6)
	require.Less(t, oneColumn, rest/30)

	w.restartCold()
	w.store.Inject(stores.Every(1, stores.Busy))
	_, err := w.conn.Exec(t.Context(), "select sum(amount) from sale")
	require.Equal(t, "58030", process.SQLState(err), "an outage is an error, not a short result")
	w.store.Inject(nil)
	require.Equal(t, "4500000", w.run("select sum(amount) from sale"))
}
