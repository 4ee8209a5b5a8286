//go:build interop

package restcatalog

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

// startReader runs read_catalog.py, and returns what asks it for the table.
func startReader(t *testing.T, properties map[string]any) func() []string {
	requests, answers := process.StartPython(t, "read_catalog.py")
	require.NoError(t, requests.Encode(properties))
	return func() (lines []string) {
		require.NoError(t, requests.Encode(nil))
		require.NoError(t, answers.Decode(&lines))
		return lines
	}
}

func (f *fixture) table() (lines []string) {
	if rows := f.sql("SELECT * FROM t"); rows != "" {
		lines = slices.Sorted(strings.SplitSeq(rows, "\n"))
	}
	header := f.sql("SELECT string_agg(column_name, '|' ORDER BY ordinal_position) FROM information_schema.columns WHERE table_name = 't'")
	return append([]string{header}, lines...)
}

func TestPyIcebergSeesEachChangeAtOnce(t *testing.T) {
	f := newFixture(t, shared)
	f.sql("CREATE TABLE t (id int NOT NULL, name text); CREATE TABLE hidden (id int); GRANT SELECT ON t TO $user")
	read := startReader(t, map[string]any{
		"uri": f.uri(), "warehouse": f.database, "credential": f.user + ":" + password, "oauth2-server-uri": f.uri() + "/v1/oauth/tokens",
	})
	for _, sql := range []string{
		"SELECT 1",
		"ALTER TABLE t ADD price numeric(9,2)",
		"INSERT INTO t VALUES (1, 'one', 1.5)",
		"INSERT INTO t SELECT n, 'n' || n, n / 100.0 FROM generate_series(2, 30000) n",
		"UPDATE t SET name = 'changed' WHERE id = 7",
		"DELETE FROM t WHERE id = 8",
		"DELETE FROM t WHERE id > 100",
		"ALTER TABLE t RENAME price TO cost",
		"ALTER TABLE t ADD note text",
		"ALTER TABLE t ADD grade int DEFAULT 5",
		"INSERT INTO t (id) VALUES (-1); ALTER TABLE t ALTER id TYPE bigint",
		"ALTER TABLE t ALTER id DROP NOT NULL; INSERT INTO t (name) VALUES ('nameless')",
		"ALTER TABLE t DROP name",
		"ALTER TABLE t ADD name date",
		"ALTER USER $user PASSWORD '" + password + "'", // The token ends, and PyIceberg asks for another.
		"TRUNCATE t",
		"DROP TABLE t; CREATE TABLE t AS SELECT 1 AS fresh; GRANT SELECT ON t TO $user",
	} {
		f.sql(sql)
		require.Equal(t, f.table(), read(), "after %s", sql)
	}

	basic := map[string]any{"type": "basic", "basic": map[string]string{"username": f.user, "password": password}}
	require.Equal(t, f.table(), startReader(t, map[string]any{"uri": f.uri(), "warehouse": f.database, "auth": basic})())
}
