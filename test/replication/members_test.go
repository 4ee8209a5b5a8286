package replication

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

const checksum = "SELECT count(*), sum(id), sum(length(body)) FROM t"

func TestLostCopiesAreRebuiltAndTheMemberReturns(t *testing.T) {
	t.Parallel()
	c := shared.Cluster(t, 3, "--rebuild-after", "1s")
	leader, followers := roles(t, c)
	conn, lost := connect(t, leader), followers[0]
	process.Run(t, conn, "CREATE TABLE t (id int PRIMARY KEY, body text); INSERT INTO t SELECT i, 'a' FROM generate_series(1, 3000) i")
	lost.Kill()
	awaitSettled(t, conn, 2)
	// More than the log keeps for a member without copies.
	process.Run(t, conn, "DELETE FROM t WHERE id % 3 = 0; UPDATE t SET body = repeat('b', 40000)")
	want := process.Run(t, conn, checksum)

	require.NoError(t, lost.Start())
	awaitSettled(t, conn, 3)
	require.Contains(t, lost.Log(), "starting again")
	leader.Kill()
	require.Equal(t, want, process.Run(t, connect(t, lost), checksum))
}

func TestASingleServerGrowsIntoACluster(t *testing.T) {
	t.Parallel()
	c := &process.Cluster{Executable: shared.Executable, Dir: t.TempDir(), Flags: []string{"--memory", "2GB"}}
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	members, err := c.New(3)
	require.NoError(t, err)
	alone := process.Server{Executable: c.Executable, Data: members[1].Data, Password: c.Password, Flags: []string{"--object-store", "file://" + c.Objects()}}
	require.NoError(t, alone.Start())
	process.Run(t, process.Connect(t, alone.URL("tarn")), `CREATE TABLE t (id int PRIMARY KEY, body text);
		INSERT INTO t SELECT i, 'row ' || i FROM generate_series(1, 50000) i; CREATE TABLE columns WITH (orientation = column) AS SELECT * FROM t`)
	require.NoError(t, alone.Stop())

	require.NoError(t, process.StartAll(members...))
	conn := connect(t, members[0])
	awaitSettled(t, conn, 3)
	require.NoError(t, members[1].Stop())
	require.ErrorContains(t, alone.Start(), "does not hold all the data")
	require.Equal(t, "50000|1250025000|438894", process.Run(t, conn, checksum))
	require.Equal(t, "50000", process.Run(t, conn, "SELECT count(*) FROM t JOIN columns USING (id, body)"))

	t.Run("its wiped founder joins anew", func(t *testing.T) {
		require.NoError(t, members[1].Wipe())
		require.NoError(t, members[1].Start())
		awaitSettled(t, conn, 3)
		require.Equal(t, "2\n3\n4", process.Run(t, conn, "SELECT MemberId FROM dbc.ClusterMembersV ORDER BY 1"))
	})
	t.Run("strangers are refused", func(t *testing.T) {
		elsewhere := filepath.Join(t.TempDir(), "objects")
		require.NoError(t, os.Mkdir(elsewhere, 0o700))
		_, err := c.Add("--object-store", "file://"+elsewhere)
		require.ErrorContains(t, err, "object store is not the cluster's")
		added, err := c.New(1)
		require.NoError(t, err)
		added[0].Env = []string{"TARN_CLUSTER_SECRET=the secret of another cluster"}
		require.ErrorContains(t, added[0].Start(), "same cluster secret")
	})
}
