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
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

type site struct{ *process.Site }

func newSites(t *testing.T) func(*testing.T) *site {
	newSite := shared.Sites(t, "--compute-memory", "4GiB")
	return func(t *testing.T) *site { return &site{newSite(t)} }
}

func (s *site) files(pattern string) []string {
	found, err := filepath.Glob(filepath.Join(s.Dir, pattern))
	require.NoError(s.T, err)
	return found
}

const pond = "CREATE DATALAKE pond USING storage_location('@/') TABLE FORMAT iceberg\nCREATE DATABASE pond.db\n"

// TestStatements plays "run", perhaps as a user whose password is its name, and "files", which counts those that match a pattern.
func TestStatements(t *testing.T) {
	newSite := newSites(t)
	datadriven.Walk(t, "testdata/sql", func(t *testing.T, path string) {
		s := newSite(t)
		s.Expect("", pond)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "files" {
				return fmt.Sprintln(len(s.files(d.Input)))
			}
			var user string
			if !d.MaybeScanArgs(t, "as", &user) {
				return s.Answer(s.Conn, d.Input)
			}
			address, err := url.Parse(s.URL)
			require.NoError(t, err)
			address.User = url.UserPassword(user, user)
			return s.Answer(process.Connect(t, address.String()), d.Input)
		})
	})
}

func TestBesideOthers(t *testing.T) {
	newSite := newSites(t)
	t.Run("writers lose nothing", func(t *testing.T) {
		s := newSite(t)
		s.Expect("", pond)
		raceWriters(s, "pond.db.t")
	})
	t.Run("small manifests are merged", func(t *testing.T) {
		s := newSite(t)
		s.Expect("", pond+"CREATE TABLE pond.db.t (a int)\n"+strings.Repeat("INSERT INTO pond.db.t VALUES (1)\n", 101))
		s.Expect("2\n101", "SELECT count(*) FROM TD_MANIFESTS(ON (pond.db.t)) AS d\nSELECT sum(a) FROM pond.db.t")
	})
	t.Run("a snapshot is found by id and by time", func(t *testing.T) {
		s := newSite(t)
		s.Expect("", pond+"CREATE TABLE pond.db.t AS SELECT 1 AS a")
		id, at, _ := strings.Cut(s.Do("SELECT snapshotid, snapshottimestamp FROM TD_SNAPSHOTS(ON (pond.db.t)) AS d"), "|")
		s.Expect("", "ALTER TABLE pond.db.t ADD b text\nUPDATE pond.db.t SET a = 2, b = 'x'")
		s.Expect("1\n1\n2|x", fmt.Sprintf("SELECT * FROM pond.db.t FOR SNAPSHOT AS OF '%s'\nSELECT * FROM pond.db.t FOR SNAPSHOT AS OF TIMESTAMP '%s'\nTABLE pond.db.t", id, at))
	})
	t.Run("metadata cannot lead out of the allowed folder, or be too new", func(t *testing.T) {
		s := newSite(t)
		s.Expect("", pond+"CREATE TABLE pond.db.t AS SELECT 1 AS a")
		path := filepath.Join(s.Dir, "db/t/metadata/v2.metadata.json")
		document, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, damage := range [][3]string{
			{"42501", `"manifest-list":"file://` + s.Dir, `"manifest-list":"file://` + t.TempDir()},
			{"0A000: version 3", `"format-version":2`, `"format-version":3`},
			{"0A000: Iceberg's type variant", `"type":"int"`, `"type":"variant"`},
			{"XX001", `"schemas":[`, `"schemas":`},
		} {
			require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(document), damage[1], damage[2], 1)), 0o600))
			require.Regexp(t, "^"+damage[0], s.Do("TABLE pond.db.t"))
		}
	})
}

func TestOnAComputeCluster(t *testing.T) {
	s := newSites(t)(t)
	s.Expect("", pond+strings.Join(process.CreateGroup("pair", 2), "\n")+"\nSET SESSION COMPUTE GROUP pair\nSET compute_split = always\n"+process.Band("lake"))
	s.Expect("39999|800019993", `CREATE TABLE pond.db.t AS SELECT i, repeat(md5(i::text), 16) AS wide FROM generate_series(1, 40000) i PARTITIONED BY (BUCKET(4, i))
DELETE FROM pond.db.t WHERE i = 7
SELECT count(*), sum(i) FROM pond.db.t`)
	requests, err := process.Logged(t.Context(), s.Conn, "lake")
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
	s.Expect("", "CREATE TABLE "+table+" AS SELECT 0 AS id, 0 AS n")
	var group sync.WaitGroup
	outcomes := make([]string, writers*rounds)
	for w := range writers {
		conn := process.Connect(s.T, s.URL)
		group.Go(func() {
			for i := w * rounds; i < (w+1)*rounds; i++ {
				assert.Empty(s.T, s.Answer(conn, fmt.Sprintf("INSERT INTO %s VALUES (%d, 0)", table, i+1)))
				outcomes[i] = s.Answer(conn, "UPDATE "+table+" SET n = n + 1 WHERE id = 0")
			}
		})
	}
	group.Wait()
	updates := 0
	for _, outcome := range outcomes {
		if require.Regexp(s.T, "^$|^40001", outcome); outcome == "" {
			updates++
		}
	}
	require.Positive(s.T, updates)
	s.Expect(fmt.Sprintf("%d|%[1]d|%d", writers*rounds+1, updates), "SELECT count(*), count(DISTINCT id), sum(n) FROM "+table)
}
