// Package loading tests tarn load, tarn gds and error tables, with the real programs.
package loading

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/ingest/gds"
	"github.com/tarn-db/tarn/test/process"
)

const secret = "a secret of some length"

var shared *process.Server

func TestMain(m *testing.M) {
	os.Setenv(gds.SecretVariable, secret)
	process.Main(m, &shared)
}

// bench is a database and a folder.
type bench struct {
	*testing.T
	url, dir string
	conn     *pgx.Conn
}

func newBench(t *testing.T, server *process.Server) *bench {
	b := &bench{T: t, url: process.NewDatabase(t, server.URL("tarn")), dir: t.TempDir()}
	b.conn = process.Connect(t, b.url)
	return b
}

// as returns the same bench for a new user, and that user's name.
func (b *bench) as() (*bench, string) {
	name, other := "user_"+process.RandomName(), *b
	b.run("create user " + name + " password 'mountain-lake'")
	parsed, err := url.Parse(b.url)
	require.NoError(b, err)
	parsed.User = url.UserPassword(name, "mountain-lake")
	other.url = parsed.String()
	other.conn = process.Connect(b.T, other.url)
	return &other, name
}

func (b *bench) write(name, content string) {
	require.NoError(b, os.WriteFile(filepath.Join(b.dir, name), []byte(content), 0o600))
}

func (b *bench) run(sql string) string {
	b.Helper()
	return process.Run(b.T, b.conn, sql)
}

func (b *bench) expect(sql string, rows ...string) {
	b.Helper()
	require.Equal(b, strings.Join(rows, "\n"), b.run(sql))
}

func (b *bench) refuse(sql, state, message string) {
	b.Helper()
	_, err := b.conn.PgConn().Exec(b.Context(), sql).ReadAll()
	require.ErrorContains(b, err, message)
	require.Equal(b, state, process.SQLState(err), "%v", err)
}

func (b *bench) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.Context(), shared.Executable, args...)
	cmd.Dir = b.dir
	return cmd
}

// load runs tarn load, and checks its success and a part of what it prints.
func (b *bench) load(args string, succeeds bool, says string) {
	b.Helper()
	output, err := b.command(append([]string{"load", b.url}, strings.Fields(args)...)...).CombinedOutput()
	require.Equal(b, succeeds, err == nil, "%s", output)
	require.Contains(b, string(output), says)
}
