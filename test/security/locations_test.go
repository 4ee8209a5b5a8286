package security

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestOnlyAllowedFoldersAreReached(t *testing.T) {
	top := t.TempDir()
	for name, content := range map[string]string{
		"open/a.csv": "n\n1\n", "closed/a.csv": "n\n2\n",
		"open/manifest": `{"entries": [{"url": "file://` + top + `/closed/a.csv"}]}`,
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(top, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(top, name), []byte(content), 0o600))
	}
	require.NoError(t, os.Symlink("../closed", top+"/open/out"))
	server := &process.Server{Executable: shared.Executable, Data: top + "/open/data", Flags: []string{
		"--memory", "2GB", "--allow-location", top + "/open", "--allow-location", "/proc",
		"--object-store", "file://" + top + "/open/objects", "--authorization-key", top + "/open/key",
	}}
	require.NoError(t, server.Start())
	defer func() { require.NoError(t, server.Stop()) }()
	admin := process.Connect(t, server.URL("tarn"))
	state := func(format string, args ...any) string {
		_, err := admin.Exec(t.Context(), fmt.Sprintf(format, args...))
		return process.SQLState(err)
	}

	const read = "select n from read_nos(using location('%s')) r"
	require.Equal(t, "1", process.Run(t, admin, fmt.Sprintf(read, top+"/open/a.csv")))
	for _, place := range []string{
		top + "/closed/", top + "/none/", top + "/open/../closed/", top + "/open/out/", top + "/open/out/none",
		top + "/open/data/cluster-secret", top + "/open/objects/", top + "/open/key", "/proc/self/environ",
	} {
		require.Equal(t, denied, state(read, place), place)
		require.Equal(t, denied, state("select * from write_nos(on (select 1 n) using location('%s') storedas('PARQUET')) w", place), place)
		require.Equal(t, denied, state("create foreign table f using (location('%s'))", place), place)
	}
	require.Equal(t, denied, state("select n from read_nos(using location('%s/open/manifest') manifest('TRUE')) r", top))

	process.Run(t, admin, "create authorization keys user '' password ''")
	const withKeys = "select n from read_nos(using location('%s/open/a.csv') authorization(keys)) r"
	process.Run(t, admin, "create view v as "+fmt.Sprintf(withKeys, top))
	require.Equal(t, "2BP01", state("drop authorization keys"))

	require.NoError(t, server.Stop())
	require.NoError(t, os.Remove(top+"/open/key"))
	require.NoError(t, server.Start())
	admin = process.Connect(t, server.URL("tarn"))
	require.Equal(t, "55000", state("select * from v"), "the row store alone does not hold the credentials")
	require.Equal(t, "1", process.Run(t, admin, "replace authorization keys user '' password ''; select * from v"))
}
