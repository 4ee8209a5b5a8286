package test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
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
			require.Less(t, time.Since(start), 20*time.Second, "the objects are not where they belong")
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
