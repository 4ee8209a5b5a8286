package test

import (
	"fmt"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

func TestObjectsFollowTheirTable(t *testing.T) {
	t.Parallel()
	store := t.TempDir()
	s := ownServer(t, "--object-store", "file://"+store)
	conn := connect(t, s.URL("tarn"))
	// A snapshot of the server's own may put off the removal of a file for a moment.
	requireObjects := func(inStore, onDisk bool) {
		t.Helper()
		holds := func(dir string) bool {
			files, err := filepath.Glob(filepath.Join(dir, "*/*/data/*.parquet"))
			require.NoError(t, err)
			return len(files) > 0
		}
		for start := time.Now(); holds(store) != inStore || holds(filepath.Join(s.Data, "local")) != onDisk; run(t, conn, "VACUUM") {
			require.Less(t, time.Since(start), patience, "the objects are not where they belong")
		}
		require.Equal(t, "50000|1250025000", run(t, conn, "SELECT count(*), sum(n) FROM t"))
	}
	run(t, conn, "CREATE TABLE t WITH (colversion = 2.0) AS SELECT n FROM generate_series(1, 50000) n")
	requireObjects(false, true)

	require.NoError(t, s.Stop())
	require.NoError(t, s.Start())
	conn = connect(t, s.URL("tarn"))
	run(t, conn, "ALTER TABLE t SET (orientation = row), ADD PRIMARY KEY (n)")
	requireObjects(false, false)
	run(t, conn, "ALTER TABLE t SET (orientation = column, retention = 0)")
	requireObjects(true, false)
	run(t, conn, "ALTER TABLE t SET (colversion = 2.0)")
	requireObjects(false, true)
	require.Equal(t, "77", run(t, conn, "SELECT n FROM t WHERE n = 77"))
}

// TestDefinitionsRaceWithRows moves and indexes a table while others change it and read it. Each
// change keeps the total, so every reader must see the same one, and no acknowledged row may be lost.
func TestDefinitionsRaceWithRows(t *testing.T) {
	t.Parallel()
	database := newDatabase(t, shared.URL("tarn"))
	conn := connect(t, database)
	run(t, conn, "CREATE TABLE t AS SELECT g AS id, 10 AS n FROM generate_series(1, 500) g")

	var stop atomic.Bool
	var added atomic.Int64
	var clients errgroup.Group
	repeat := func(sql func() string, want string) {
		conn := connect(t, database)
		clients.Go(func() error {
			for !stop.Load() {
				text := sql()
				results, err := conn.PgConn().Exec(t.Context(), text).ReadAll()
				if err != nil {
					return fmt.Errorf("%s: %w", text, err)
				} else if got := printRows(results[0]); got != want {
					return fmt.Errorf("%s gave %q", text, got)
				}
			}
			return nil
		})
	}
	repeat(func() string { return fmt.Sprintf("INSERT INTO t VALUES (%d, 0)", 500+added.Add(1)) }, "")
	repeat(func() string { return "UPDATE t SET n = n + CASE id WHEN 1 THEN 1 ELSE -1 END WHERE id IN (1, 2)" }, "")
	repeat(func() string { return "SELECT sum(n) FROM t" }, "5000\n")
	repeat(func() string { return "SELECT n FROM t WHERE id = 77" }, "10\n")
	for _, change := range []string{
		"ALTER TABLE t ADD PRIMARY KEY (id)", "CREATE INDEX ON t (n)", "ALTER TABLE t SET (orientation = column)", "VACUUM t",
		"ALTER TABLE t SET (colversion = 2.0)", "ALTER TABLE t SET (orientation = row)", "ALTER TABLE t MODIFY PRIMARY INDEX (n)",
		"DROP INDEX t_n_idx", "ALTER TABLE t SET (orientation = column)", "CREATE INDEX ON t (n)", "ALTER TABLE t SET (orientation = row)",
	} {
		run(t, conn, change)
	}
	stop.Store(true)
	require.NoError(t, clients.Wait())
	require.Equal(t, fmt.Sprint(500+added.Load()), run(t, conn, "SELECT count(DISTINCT id) FROM t"))
	require.Equal(t, run(t, conn, "SELECT count(*) FROM t WHERE n + 0 = 0"), run(t, conn, "SELECT count(*) FROM t WHERE n = 0"))
}
