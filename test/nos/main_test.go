// Package nos tests READ_NOS, WRITE_NOS and foreign tables over a folder.
package nos

import (
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	_ "github.com/duckdb/duckdb-go/v2"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

// site is a database and an allowed folder, for which @ stands in a location.
type site struct {
	t     *testing.T
	url   string
	dir   string
	conn  *pgx.Conn
	other *sql.DB // DuckDB, as another program that reads and writes the folder.
}

// newSites starts a server, and returns what gives each test a site on it.
func newSites(t *testing.T) (*process.Server, func(*testing.T) *site) {
	root := t.TempDir()
	server := shared.Another(t, "--allow-location", root)
	other, err := sql.Open("duckdb", "")
	require.NoError(t, err)
	t.Cleanup(func() { other.Close() })
	return server, func(t *testing.T) *site {
		s := &site{t: t, url: process.NewDatabase(t, server.URL("tarn")), other: other}
		s.dir, err = os.MkdirTemp(root, "")
		require.NoError(t, err)
		s.conn = process.Connect(t, s.url)
		return s
	}
}

func (s *site) located(text string) string {
	return strings.ReplaceAll(text, "@/", "file://"+s.dir+"/")
}

func (s *site) do(text string) string {
	s.t.Helper()
	return process.Run(s.t, s.conn, s.located(text))
}

func (s *site) put(name, content string) {
	path := filepath.Join(s.dir, name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(s.t, os.WriteFile(path, []byte(content), 0o600))
}

// parquet has DuckDB write a query's rows.
func (s *site) parquet(name, query, options string) {
	path := filepath.Join(s.dir, name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	_, err := s.other.Exec(fmt.Sprintf("COPY (%s) TO '%s' (FORMAT parquet%s)", query, path, options))
	require.NoError(s.t, err)
}

func (s *site) answer(conn *pgx.Conn, lines string) string {
	return strings.ReplaceAll(process.Answer(s.t, conn, s.located(lines)), s.located("@/"), "@/")
}

func (s *site) logIn(user string) *pgx.Conn {
	address, err := url.Parse(s.url)
	require.NoError(s.t, err)
	address.User = url.UserPassword(user, "pw")
	return process.Connect(s.t, address.String())
}

// play runs a command of a file of cases:
//
//	sql [user]             statements, one on each line but for those that start with a space
//	pruning                the lines of EXPLAIN that count a query's objects
//	file name              writes the text
//	parquet name [column]  has DuckDB write the query's rows, in Hive partitions if a column is given
//	duckdb                 has DuckDB run a query of one value
//	spoil name             turns each ~~~ in a file into bytes that are not UTF-8
//	load name table        runs tarn load
//	remove name
func (s *site) play(_ *testing.T, d *datadriven.TestData) string {
	args := make([]string, 2)
	for i, arg := range d.CmdArgs {
		args[i] = arg.String()
	}
	switch d.Cmd {
	case "sql":
		if args[0] != "" {
			return s.answer(s.logIn(args[0]), d.Input)
		}
		return s.answer(s.conn, d.Input)
	case "pruning":
		var counts string
		for line := range strings.Lines(s.do("explain " + d.Input)) {
			if strings.Contains(line, "objects") && !strings.Contains(line, "read from") {
				counts += strings.TrimLeft(line, " ")
			}
		}
		return counts
	case "file":
		s.put(args[0], d.Input+"\n")
	case "parquet":
		if args[1] != "" {
			args[1] = ", PARTITION_BY (" + args[1] + ")"
		}
		s.parquet(args[0], d.Input, args[1])
	case "duckdb":
		var value string
		require.NoError(s.t, s.other.QueryRow(strings.ReplaceAll(d.Input, "@/", s.dir+"/")).Scan(&value))
		return value
	case "spoil":
		content, err := os.ReadFile(filepath.Join(s.dir, args[0]))
		require.NoError(s.t, err)
		s.put(args[0], strings.ReplaceAll(string(content), "~~~", "\xff\xfe~"))
	case "load":
		output, err := exec.Command(shared.Executable, "load", s.url, filepath.Join(s.dir, args[0]), args[1]).CombinedOutput()
		require.NoError(s.t, err, "%s", output)
	case "remove":
		require.NoError(s.t, os.RemoveAll(filepath.Join(s.dir, args[0])))
	default:
		s.t.Fatalf("unknown command %q", d.Cmd)
	}
	return ""
}

func TestCases(t *testing.T) {
	t.Parallel()
	_, newSite := newSites(t)
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) { datadriven.RunTest(t, path, newSite(t).play) })
}
