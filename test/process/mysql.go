//go:build interop

package process

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql" // It registers itself.
	"github.com/stretchr/testify/require"
)

// StartMariaDB runs one until the test ends. It returns root's connection, and the address.
func StartMariaDB(t *testing.T) (*sql.DB, string) {
	return startMySQL(t, filepath.Join(Peer(t, "TARN_TEST_PEERS"), "mariadb", "usr"),
		[]string{"bin/mariadb-install-db", "--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve", "--innodb-log-file-size=8M"},
		[]string{"sbin/mariadbd", "--innodb-log-file-size=8M"})
}

// StartMySQL is [StartMariaDB] for MySQL.
func StartMySQL(t *testing.T) (*sql.DB, string) {
	return startMySQL(t, filepath.Join(Peer(t, "TARN_TEST_PEERS"), "mysql"),
		[]string{"bin/mysqld", "--initialize-insecure", "--innodb-redo-log-capacity=8M"},
		[]string{"bin/mysqld", "--mysqlx=OFF", "--skip-log-bin", "--innodb-redo-log-capacity=8M"})
}

// startMySQL makes a data folder with one program and serves it with another. It returns root's connection, and the address.
func startMySQL(t *testing.T, base string, install, serve []string) (*sql.DB, string) {
	address := FreePort(t)
	me, err := user.Current()
	require.NoError(t, err)
	dir := t.TempDir()
	command := func(words []string, more ...string) *exec.Cmd {
		args := append([]string{"--no-defaults", "--basedir=" + base, "--datadir=" + filepath.Join(dir, "data"), "--user=" + me.Username}, words[1:]...)
		cmd := exec.Command(filepath.Join(base, words[0]), append(args, more...)...)
		libraries, _ := filepath.Glob(filepath.Join(base, "lib", "*-linux-gnu"))
		for _, folder := range libraries {
			cmd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+folder)
		}
		return cmd
	}
	output, err := command(install).CombinedOutput()
	require.NoError(t, err, "%s", output)

	socket := filepath.Join(dir, "socket")
	server := command(serve, "--bind-address=127.0.0.1", fmt.Sprint("--port=", address.Port()), "--socket="+socket, "--skip-name-resolve",
		"--default-time-zone=+05:00", "--sql-mode=", "--local-infile=1", "--log-error="+filepath.Join(dir, "log"))
	require.NoError(t, server.Start())
	t.Cleanup(func() {
		require.NoError(t, server.Process.Kill())
		_ = server.Wait() // It was killed.
	})
	root, err := sql.Open("mysql", "root@unix("+socket+")/?multiStatements=true")
	require.NoError(t, err)
	t.Cleanup(func() { root.Close() })
	require.Eventually(t, func() bool { return root.Ping() == nil }, Patience, 100*time.Millisecond)
	return root, address.String()
}
