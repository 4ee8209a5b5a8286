// Package lakeformats tests datalakes of Delta Lake and Hudi tables.
package lakeformats

import (
	"fmt"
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

// site is a database with the datalakes d, of Delta tables, and h, of Hudi's. Their database db is the folder dir.
type site struct {
	t        *testing.T
	url, dir string
	conn     *pgx.Conn
}

func newSites(t *testing.T) func(*testing.T) *site {
	root := t.TempDir()
	server := shared.Another(t, "--allow-location", root)
	return func(t *testing.T) *site {
		dir, err := os.MkdirTemp(root, "")
		require.NoError(t, err)
		s := &site{t: t, url: process.NewDatabase(t, server.URL("tarn")), dir: filepath.Join(dir, "db")}
		s.conn = process.Connect(t, s.url)
		s.expect("", fmt.Sprintf(`CREATE DATALAKE d USING storage_location('file://%s/') TABLE FORMAT deltalake
CREATE DATALAKE h USING storage_location('file://%[1]s/') TABLE FORMAT hudi
CREATE DATABASE d.db`, dir))
		return s
	}
}

func (s *site) answer(conn *pgx.Conn, lines string) string {
	return strings.ReplaceAll(process.Answer(s.t, conn, lines), s.dir, "")
}

func (s *site) expect(want, lines string) {
	s.t.Helper()
	require.Equal(s.t, want, strings.TrimSpace(s.answer(s.conn, lines)), lines)
}

// TestTables plays "run", "files", which counts those that match a pattern, and the commands of [site.build].
func TestTables(t *testing.T) {
	newSite := newSites(t)
	datadriven.Walk(t, "testdata/sql", func(t *testing.T, path string) {
		s := newSite(t)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			switch d.Cmd {
			case "run":
				return s.answer(s.conn, d.Input)
			case "files":
				found, err := filepath.Glob(filepath.Join(s.dir, d.Input))
				require.NoError(t, err)
				return fmt.Sprintln(len(found))
			}
			s.build(d)
			return ""
		})
	})
}

func TestAppendsAtOnceLoseNothing(t *testing.T) { newSites(t)(t).raceAppends() }

func (s *site) raceAppends() {
	const writers, rounds = 4, 5
	t := s.t
	s.expect("", "CREATE TABLE d.db.t (id int)")
	var group sync.WaitGroup
	for w := range writers {
		conn := process.Connect(t, s.url)
		group.Go(func() {
			for i := range rounds {
				assert.Empty(t, s.answer(conn, fmt.Sprintf("INSERT INTO d.db.t VALUES (%d)", w*rounds+i)))
			}
		})
	}
	group.Wait()
	s.expect("20|20\n20", "SELECT count(*), count(DISTINCT id) FROM d.db.t\nSELECT max(snapshotid) FROM TD_HISTORY(ON (d.db.t)) AS h")
}
