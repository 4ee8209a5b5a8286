// Package datalakes tests datalakes and their Iceberg tables.
package datalakes

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

// site is a database and an allowed folder, for which @ stands in a location.
type site struct {
	t        *testing.T
	url, dir string
	conn     *pgx.Conn
}

// newSites starts a server, and returns what gives each test a site on it.
func newSites(t *testing.T) func(*testing.T) *site {
	root := t.TempDir()
	server := shared.Another(t, "--allow-location", root, "--compute-memory", "4GiB")
	return func(t *testing.T) *site {
		dir, err := os.MkdirTemp(root, "")
		require.NoError(t, err)
		s := &site{t: t, url: process.NewDatabase(t, server.URL("tarn")), dir: dir}
		s.conn = process.Connect(t, s.url)
		return s
	}
}

func (s *site) answer(conn *pgx.Conn, lines string) string {
	folder := "file://" + s.dir + "/"
	return strings.ReplaceAll(process.Answer(s.t, conn, strings.ReplaceAll(lines, "@/", folder)), folder, "@/")
}

func (s *site) do(lines string) string { return strings.TrimSpace(s.answer(s.conn, lines)) }

func (s *site) expect(want, lines string) {
	s.t.Helper()
	require.Equal(s.t, want, s.do(lines), lines)
}

func (s *site) files(pattern string) []string {
	found, err := filepath.Glob(filepath.Join(s.dir, pattern))
	require.NoError(s.t, err)
	return found
}

const pond = "CREATE DATALAKE pond USING storage_location('@/') TABLE FORMAT iceberg\nCREATE DATABASE pond.db\n"

// TestStatements plays "run", perhaps as a user whose password is its name, and "files", which counts those that match a pattern.
func TestStatements(t *testing.T) {
	newSite := newSites(t)
	datadriven.Walk(t, "testdata/sql", func(t *testing.T, path string) {
		s := newSite(t)
		s.expect("", pond)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "files" {
				return fmt.Sprintln(len(s.files(d.Input)))
			}
			var user string
			if !d.MaybeScanArgs(t, "as", &user) {
				return s.answer(s.conn, d.Input)
			}
			address, err := url.Parse(s.url)
			require.NoError(t, err)
			address.User = url.UserPassword(user, user)
			return s.answer(process.Connect(t, address.String()), d.Input)
		})
	})
}

func TestBesideOthers(t *testing.T) {
	newSite := newSites(t)
	t.Run("writers lose nothing", func(t *testing.T) {
		s := newSite(t)
		s.expect("", pond)
		raceWriters(s, "pond.db.t")
	})
	t.Run("small manifests are merged", func(t *testing.T) {
		s := newSite(t)
		s.expect("", pond+"CREATE TABLE pond.db.t (a int)\n"+strings.Repeat("INSERT INTO pond.db.t VALUES (1)\n", 101))
		s.expect("2\n101", "SELECT count(*) FROM TD_MANIFESTS(ON (pond.db.t)) AS d\nSELECT sum(a) FROM pond.db.t")
	})
	t.Run("a snapshot is found by id and by time", func(t *testing.T) {
		s := newSite(t)
		s.expect("", pond+"CREATE TABLE pond.db.t AS SELECT 1 AS a")
		id, at, _ := strings.Cut(s.do("SELECT snapshotid, snapshottimestamp FROM TD_SNAPSHOTS(ON (pond.db.t)) AS d"), "|")
		s.expect("", "ALTER TABLE pond.db.t ADD b text\nUPDATE pond.db.t SET a = 2, b = 'x'")
		s.expect("1\n1\n2|x", fmt.Sprintf("SELECT * FROM pond.db.t FOR SNAPSHOT AS OF '%s'\nSELECT * FROM pond.db.t FOR SNAPSHOT AS OF TIMESTAMP '%s'\nTABLE pond.db.t", id, at))
	})
	t.Run("metadata cannot lead out of the allowed folder, or be too new", func(t *testing.T) {
		s := newSite(t)
		s.expect("", pond+"CREATE TABLE pond.db.t AS SELECT 1 AS a")
		path := filepath.Join(s.dir, "db/t/metadata/v2.metadata.json")
		document, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, damage := range [][3]string{
			{"42501", `"manifest-list":"file://` + s.dir, `"manifest-list":"file://` + t.TempDir()},
			{"0A000: version 3", `"format-version":2`, `"format-version":3`},
			{"0A000: Iceberg's type variant", `"type":"int"`, `"type":"variant"`},
			{"XX001", `"schemas":[`, `"schemas":`},
		} {
			require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(document), damage[1], damage[2], 1)), 0o600))
			require.Regexp(t, "^"+damage[0], s.do("TABLE pond.db.t"))
		}
	})
}

func TestOnAComputeCluster(t *testing.T) {
	s := newSites(t)(t)
	s.expect("", pond+strings.Join(process.CreateGroup("pair", 2), "\n")+"\nSET SESSION COMPUTE GROUP pair\nSET compute_split = always\n"+process.Band("lake"))
	s.expect("39999|800019993", `CREATE TABLE pond.db.t AS SELECT i, repeat(md5(i::text), 16) AS wide FROM generate_series(1, 40000) i PARTITIONED BY (BUCKET(4, i))
DELETE FROM pond.db.t WHERE i = 7
SELECT count(*), sum(i) FROM pond.db.t`)
	requests, err := process.Logged(t.Context(), s.conn, "lake")
	require.NoError(t, err)
	used := map[string]process.Request{}
	for _, r := range requests {
		used[strings.Fields(r.Text)[0]] = r
	}
	require.Equal(t, 2, used["CREATE"].Writers)
	require.Equal(t, 1, used["DELETE"].Writers)
	require.Equal(t, 2, used["SELECT"].Nodes)
}

// raceWriters has sessions append rows and add to one counter at once. Each change that was acknowledged must be there, and no other.
func raceWriters(s *site, table string) {
	const writers, rounds = 3, 4
	s.expect("", "CREATE TABLE "+table+" AS SELECT 0 AS id, 0 AS n")
	var group sync.WaitGroup
	outcomes := make([]string, writers*rounds)
	for w := range writers {
		conn := process.Connect(s.t, s.url)
		group.Go(func() {
			for i := w * rounds; i < (w+1)*rounds; i++ {
				assert.Empty(s.t, s.answer(conn, fmt.Sprintf("INSERT INTO %s VALUES (%d, 0)", table, i+1)))
				outcomes[i] = s.answer(conn, "UPDATE "+table+" SET n = n + 1 WHERE id = 0")
			}
		})
	}
	group.Wait()
	updates := 0
	for _, outcome := range outcomes {
		if require.Regexp(s.t, "^$|^40001", outcome); outcome == "" {
			updates++
		}
	}
	require.Positive(s.t, updates)
	s.expect(fmt.Sprintf("%d|%[1]d|%d", writers*rounds+1, updates), "SELECT count(*), count(DISTINCT id), sum(n) FROM "+table)
}
