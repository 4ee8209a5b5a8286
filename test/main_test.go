// Package test checks the product from outside: the real binary, through real clients.
package test

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var (
	executable = flag.String("tarn", "", "a tarn binary to test, in place of building one")
	// shared serves the tests that do not stop or harm their server.
	shared *process.Server
)

func TestMain(m *testing.M) {
	flag.Parse()
	if err := runWithServer(m); err != nil {
		log.Fatal(err)
	}
}

func runWithServer(m *testing.M) error {
	dir, err := os.MkdirTemp("", "tarn-test")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if *executable == "" {
		*executable = filepath.Join(dir, "tarn")
		if err := process.Build(context.Background(), *executable); err != nil {
			return err
		}
	}
	shared = &process.Server{Executable: *executable, Data: filepath.Join(dir, "data"), Flags: []string{"--memory", "2GB"}}
	if err := shared.Start(); err != nil {
		return err
	}
	m.Run()
	if strings.Contains(shared.Log(), "level=ERROR") {
		err = fmt.Errorf("the server logged an error:\n%s", shared.Log())
	}
	return errors.Join(err, shared.Stop())
}

// ownServer starts a server that the test may stop, kill and start again.
func ownServer(t *testing.T, flags ...string) *process.Server {
	t.Helper()
	s := &process.Server{Executable: *executable, Data: t.TempDir(), Flags: append([]string{"--memory", "2GB"}, flags...)}
	require.NoError(t, s.Start())
	t.Cleanup(func() { require.NoError(t, s.Stop()) })
	return s
}

func connect(t testing.TB, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

// newDatabase makes an empty database on the server at serverURL, and returns its URL.
func newDatabase(t testing.TB, serverURL string) string {
	t.Helper()
	name := "test_" + strings.ToLower(rand.Text())
	run(t, connect(t, serverURL), "CREATE DATABASE "+name)
	parsed, err := url.Parse(serverURL)
	require.NoError(t, err)
	parsed.Path = name
	return parsed.String()
}

// run sends a simple request, and returns the rows of its last statement as lines of a|b.
func run(t testing.TB, conn *pgx.Conn, sql string) string {
	t.Helper()
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	require.NoError(t, err, sql)
	return strings.TrimSuffix(printRows(results[len(results)-1]), "\n")
}

func printRows(result *pgconn.Result) string {
	var out strings.Builder
	for _, row := range result.Rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = string(cell); cell == nil {
				cells[i] = "NULL"
			}
		}
		out.WriteString(strings.Join(cells, "|") + "\n")
	}
	return out.String()
}

// sqlState returns the code of a server's error, or "" for any other error or none.
func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}
