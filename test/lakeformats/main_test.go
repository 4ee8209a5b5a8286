// Package lakeformats tests datalakes of Delta Lake and Hudi tables.
package lakeformats

import (
	"fmt"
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

// site is a database with the datalakes d, of Delta tables, and h, of Hudi's. Their database db is the folder dir.
type site struct {
	*process.Site
	dir string
}

func newSites(t *testing.T) func(*testing.T) *site {
	newSite := shared.Sites(t)
	return func(t *testing.T) *site {
		s := &site{Site: newSite(t)}
		s.dir = filepath.Join(s.Dir, "db")
		s.Expect("", `CREATE DATALAKE d USING storage_location('@/') TABLE FORMAT deltalake
CREATE DATALAKE h USING storage_location('@/') TABLE FORMAT hudi
CREATE DATABASE d.db`)
		return s
	}
}

// TestTables plays "run", "files", which counts those that match a pattern, and the commands of [site.build].
func TestTables(t *testing.T) {
	newSite := newSites(t)
	datadriven.Walk(t, "testdata/sql", func(t *testing.T, path string) {
		s := newSite(t)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			switch d.Cmd {
			case "run":
				return strings.ReplaceAll(s.Answer(s.Conn, d.Input), s.dir, "")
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
	t := s.T
	s.Expect("", "CREATE TABLE d.db.t (id int)")
	var group sync.WaitGroup
	for w := range writers {
		conn := process.Connect(t, s.URL)
		group.Go(func() {
			for i := range rounds {
				assert.Empty(t, s.Answer(conn, fmt.Sprintf("INSERT INTO d.db.t VALUES (%d)", w*rounds+i)))
			}
		})
	}
	group.Wait()
	s.Expect("20|20\n20", "SELECT count(*), count(DISTINCT id) FROM d.db.t\nSELECT max(snapshotid) FROM TD_HISTORY(ON (d.db.t)) AS h")
}
