//go:build interop

package backup

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestPyIcebergReadsRestoredTables(t *testing.T) {
	s := newSystem(t)
	s.expect("", `CREATE TABLE c (id int, day date, price numeric(9,2), word text) WITH (orientation = column) PARTITION BY month(day), price, truncate(1, word)
INSERT INTO c SELECT g, date '2026-01-01' + g % 40, g % 2, g % 3 || 'w' FROM generate_series(1, 30000) g
VACUUM c
DELETE FROM c WHERE id % 37 = 0
VACUUM c`)
	const query = "SELECT count(*), sum(id), count(*) FILTER (WHERE day >= '2026-02-01' AND price = 1) FROM c"
	want := s.run(query)
	s.run("BACKUP")
	require.NoError(t, s.Stop())
	require.NoError(t, os.RemoveAll(s.Data))

	r := s.restored()
	r.run("RESTORE FROM BACKUP TABLE c AS d")
	tables, err := filepath.Glob(filepath.Join(r.Data, "objects", "*", "*", "metadata"))
	require.NoError(t, err)
	require.Len(t, tables, 2)
	for _, table := range tables {
		versions, err := filepath.Glob(filepath.Join(table, "*.metadata.json"))
		require.NoError(t, err)
		deletes, err := filepath.Glob(filepath.Join(table, "..", "data", "*.deletes.parquet"))
		require.NoError(t, err)
		require.NotEmpty(t, deletes)
		out, err := exec.Command(process.Peer(t, "TARN_TEST_PYTHON"), "testdata/read.py", versions[len(versions)-1]).CombinedOutput()
		require.NoError(t, err, "%s", out)
		require.Equal(t, want, strings.TrimSpace(string(out)))
	}
}
