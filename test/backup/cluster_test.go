package backup

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

// TestClusters restores one server as three members, and those as one server.
func TestClusters(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	s.run(bank)
	transfer(t, s.URL("tarn"))()
	checksum := s.checksumAt(s.backUp("BACKUP"))
	require.NoError(t, s.Stop())
	require.NoError(t, os.RemoveAll(s.Data))

	c := &process.Cluster{Executable: s.Executable, Dir: t.TempDir(), Password: s.Password, Flags: []string{"--memory", "2GB", "--backup-location", s.url}}
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	members, err := c.New(3)
	require.NoError(t, err)
	mustRun(t, "restore", "--from", s.url, "--data", members[1].Data, "--object-store", "file://"+c.Objects())
	require.NoError(t, process.StartAll(members...))
	s.conn = process.Connect(t, members[0].URL("tarn"))
	s.expectBank(checksum)
	s.await("t", "SELECT Settled FROM dbc.ClusterV")

	stop := transfer(t, members[0].URL("tarn"), members[2].URL("tarn"))
	var name string
	for _, m := range members {
		s.conn = process.Connect(t, m.URL("tarn"))
		name = s.backUp("BACKUP INCREMENTAL")
	}
	stop()
	checksum = s.checksumAt(name)
	s.run("DROP TABLE accounts, transfers; RESTORE FROM BACKUP TABLE accounts; RESTORE FROM BACKUP TABLE transfers")
	s.conn = process.Connect(t, members[0].URL("tarn"))
	s.expectBank(checksum)

	require.NoError(t, c.Stop())
	require.NoError(t, os.RemoveAll(c.Dir))
	s.restored().expectBank(checksum)
}
