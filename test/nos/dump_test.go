//go:build interop

package nos

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestDumpRestoresForeignTablesAndTheirViews(t *testing.T) {
	_, newSite := newSites(t)
	from, to := newSite(t), newSite(t)
	from.put("j/k=1/a.json", `{"siteNo": 7}`)
	const keys = "create authorization keys user 'id' password 'hidden';"
	from.do(keys + `create foreign table j, external security invoker trusted keys using (location('@/j/') pathpattern('$top')) partition by (column, top text);
		create view a as select payload.siteNo, $path.$top, top, k from j;
		create view b as select * from read_nos(using location('@/j/') authorization(keys)) r;
		create foreign table early (n int) using (location('@/none/')) log into late reject limit 1`)
	for _, sql := range []string{
		"create datalake pond using storage_location('@/pond') table format iceberg", "create database pond.db", "create table pond.db.t (n int)",
		"create alias table t, datalake = pond, datalake table = db.t",
	} {
		from.do(sql)
	}
	to.do(keys)

	programs := filepath.Join(process.Peer(t, "TARN_TEST_PEERS"), "postgres", "bin")
	dump, err := exec.Command(filepath.Join(programs, "pg_dump"), "--exclude-schema=dbc", "--no-table-access-method", from.url).Output()
	require.NoError(t, err)
	require.NotContains(t, string(dump), "hidden")
	restore := exec.Command(filepath.Join(programs, "psql"), "-X", "-v", "ON_ERROR_STOP=1", to.url)
	restore.Stdin = bytes.NewReader(dump)
	output, err := restore.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Equal(t, "7|j|j|1|1", to.do("select a.*, b.k from a, b"))
}
