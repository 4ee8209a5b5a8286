// Package stores tests column tables, sequences, statistics and temporary tables across the members of real clusters.
package stores

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var shared *process.Server

func TestMain(m *testing.M) { process.Main(m, &shared) }

// storesTest is a new database, with a connection to each member. The first is the leader's.
type storesTest struct {
	*testing.T
	cluster *process.Cluster
	members []*process.Member
	conns   []*pgx.Conn
}

func newStoresTest(t *testing.T, c *process.Cluster) *storesTest {
	s := &storesTest{T: t, cluster: c}
	database, err := url.Parse(process.NewDatabase(t, c.Members[0].URL("tarn")))
	require.NoError(t, err)
	first := c.AwaitLeader(t)
	s.members = slices.Concat(c.Members[first:], c.Members[:first])
	for _, m := range s.members {
		s.conns = append(s.conns, process.Connect(t, m.URL(strings.TrimPrefix(database.Path, "/"))))
	}
	return s
}

func (s *storesTest) run(member int, sql string) string {
	s.Helper()
	return process.Run(s, s.conns[member], sql)
}

func (s *storesTest) gives(member int, sql, want string) {
	s.Helper()
	require.Equal(s, want, s.run(member, sql), sql)
}

func (s *storesTest) fails(member int, sql, code string) {
	s.Helper()
	_, err := s.conns[member].Exec(s.Context(), sql)
	require.Equal(s, code, process.SQLState(err), "%s: %v", sql, err)
}

// await repeats a request, which may fail meanwhile, until it gives an answer.
func (s *storesTest) await(member int, sql, want string) {
	s.Helper()
	process.AwaitAnswer(s, want+"\n", sql, func() string { return process.Answer(s, s.conns[member], sql) })
}

// files counts the objects of a table.
func (s *storesTest) files(table string) (n int) {
	folder := "/" + s.run(0, "SELECT '"+table+"'::regclass::oid") + "/"
	require.NoError(s, filepath.WalkDir(s.cluster.Objects(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(strings.TrimPrefix(path, s.cluster.Objects()), folder) {
			n++
		}
		return nil
	}))
	return n
}

const (
	columnTable = "CREATE TABLE t (a int) WITH (orientation = column)"
	bulkLoad    = "INSERT INTO t SELECT generate_series(1, 20000)"
	smallLoad   = "INSERT INTO t SELECT generate_series(1, 1000)"
	deltaRows   = "SELECT DeltaRows FROM dbc.OFSTablesV WHERE TableName = 't'"
)

func TestStores(t *testing.T) {
	t.Parallel()
	c := shared.Cluster(t, 3)
	in := func(test func(*storesTest)) func(*testing.T) {
		return func(t *testing.T) { test(newStoresTest(t, c)) }
	}
	t.Run("sequences", in(sequencesRiseAcrossMembers))
	t.Run("concurrent sequences", in(sequencesAreUnique))
	t.Run("row counts", in(rowCountsAreShared))
	t.Run("sweep", in(sweepsSpareOpenUploads))
	t.Run("time travel", in(expirySparesTravellers))
	t.Run("store outage", in(anOutageOfTheStorePasses))
	t.Run("pause", in(aPausedWriterLosesOnlyItsOwn))
	t.Run("failover", in(aNewLeaderTakesOver))
}

func sequencesRiseAcrossMembers(s *storesTest) {
	s.run(1, "CREATE SEQUENCE q; CREATE TABLE t (id serial PRIMARY KEY, a int)")
	for n := range 6 {
		s.gives(n%3, "SELECT nextval('q')", strconv.Itoa(n+1))
	}
	s.gives(1, "SELECT currval('q')", "5")
	s.run(2, "SELECT setval('q', 100)")
	s.gives(1, "SELECT nextval('q')", "101")
	s.run(1, "ALTER SEQUENCE q RESTART WITH 7 MAXVALUE 90")
	s.gives(2, "SELECT count(DISTINCT nextval('q')), last_value IS NULL FROM generate_series(1, 84), pg_sequences WHERE sequencename = 'q' GROUP BY 2", "84|t")
	s.fails(1, "SELECT nextval('q')", "2200H")

	for member := range 3 {
		s.run(member, "INSERT INTO t (a) SELECT generate_series(1, 1000)")
	}
	s.gives(1, "INSERT INTO t (a) VALUES (0) RETURNING id", "3001")
}

func sequencesAreUnique(s *storesTest) {
	s.run(0, "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, a int)")
	var writers sync.WaitGroup
	for _, conn := range s.conns {
		writers.Go(func() {
			for rows := range 15 {
				assert.Empty(s, process.Answer(s, conn, fmt.Sprintf("INSERT INTO t (a) SELECT generate_series(0, %d)", 10*rows)))
			}
		})
	}
	writers.Wait()
	s.gives(2, "SELECT count(*), count(DISTINCT id) FROM t", "3195|3195")
}

func rowCountsAreShared(s *storesTest) {
	const count = "SELECT RowCount FROM dbc.BFSTablesV WHERE TableName = 't'"
	s.run(0, "CREATE TABLE t (a int PRIMARY KEY)")
	for member := range 3 {
		s.run(member, fmt.Sprintf("INSERT INTO t SELECT %d + generate_series(1, 10)", 10*member))
	}
	s.run(1, "ANALYZE t")
	for member := range 3 {
		s.await(member, count, "30")
	}
	s.run(2, "INSERT INTO t SELECT generate_series(31, 2000)")
	s.await(1, count, "2000")
}

func sweepsSpareOpenUploads(s *storesTest) {
	s.run(2, "CREATE TABLE t (a int) WITH (orientation = column, colversion = 2.0)")
	s.run(1, "BEGIN; "+bulkLoad)
	s.run(0, "VACUUM")
	s.run(2, "VACUUM t")
	s.run(1, "COMMIT")
	for member := range 3 {
		s.gives(member, "SELECT sum(a) FROM t", "200010000")
	}
}

func expirySparesTravellers(s *storesTest) {
	s.run(0, columnTable)
	s.run(0, bulkLoad)
	s.run(2, "UPDATE t SET a = 0")
	s.run(2, "UPDATE t SET a = 1")
	s.run(1, "BEGIN; DECLARE c CURSOR FOR SELECT max(a) FROM t AS OF 2")
	s.run(0, "ALTER TABLE t SET (retention = '0')")
	before := s.files("t")
	process.Await(s, "the first version to expire", func() bool { return s.run(2, "VACUUM t") == "" && s.files("t") < before })
	s.gives(1, "FETCH c", "0")
	s.run(1, "COMMIT")
	s.fails(1, "SELECT max(a) FROM t AS OF 1", "72000")
	s.gives(1, "SELECT sum(a) FROM t", "20000")
}

func anOutageOfTheStorePasses(s *storesTest) {
	s.run(0, columnTable)
	store := s.cluster.Objects()
	require.NoError(s, os.Rename(store, store+".away"))
	s.fails(1, bulkLoad, "58030")
	s.run(1, "INSERT INTO t VALUES (1)")
	require.NoError(s, os.Rename(store+".away", store))
	s.run(1, bulkLoad)
	s.gives(2, "SELECT count(*) FROM t", "20001")
}

func aPausedWriterLosesOnlyItsOwn(s *storesTest) {
	s.run(0, columnTable+"; "+bulkLoad)
	s.run(1, "CREATE TEMP TABLE mine AS SELECT 1 AS a")
	committed := s.files("t")
	s.run(1, "BEGIN; UPDATE t SET a = 0")
	require.NoError(s, s.members[1].Pause())
	defer func() { require.NoError(s, s.members[1].Resume()) }()
	s.run(2, "VACUUM t") // It waits for the rows lock until the member is given up.
	require.Equal(s, committed, s.files("t"))
	require.NoError(s, s.members[1].Resume())
	s.fails(1, "COMMIT", "40001")
	s.await(1, "SELECT sum(t.a) FROM t, mine", "200010000")
}

func aNewLeaderTakesOver(s *storesTest) {
	const temporary = "SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'pg_temp%'"
	s.run(1, columnTable+"; CREATE SEQUENCE q; SELECT nextval('q')")
	for member := range 3 {
		s.run(member, fmt.Sprintf("CREATE TEMP TABLE mine AS SELECT %d AS a", member))
	}
	s.run(1, smallLoad)
	s.members[0].Kill()
	s.await(2, "SELECT nextval('q') > 1", "t")
	s.await(2, deltaRows, "0")

	s.gives(1, temporary, "3")
	require.NoError(s, s.members[0].Start())
	s.await(1, temporary, "2")
	s.gives(2, "TABLE mine", "2")
}

func TestLocalTablesJoinTheClusterWithTheirServer(t *testing.T) {
	t.Parallel()
	c := &process.Cluster{Executable: shared.Executable, Dir: t.TempDir(), Flags: []string{"--memory", "2GB"}}
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	founders, err := c.New(1)
	require.NoError(t, err)
	first := founders[0]
	alone := &process.Server{Executable: c.Executable, Data: first.Data, Password: c.Password, Flags: append(c.Flags, "--object-store", "file://"+c.Objects())}
	require.NoError(t, alone.Start())
	process.Answer(t, process.Connect(t, alone.URL("tarn")), "CREATE TABLE t (a int) WITH (colversion = 2.0)\n"+bulkLoad+"\nDELETE FROM t WHERE a > 1000 AND a < 12000")
	require.NoError(t, alone.Stop())

	require.NoError(t, first.Start())
	second, err := c.Add()
	require.NoError(t, err)
	assert.Equal(t, "9001\n20000\n1000\n", process.Answer(t, process.Connect(t, second.URL("tarn")),
		"SELECT count(*) FROM t\nSELECT count(*) FROM t AS OF 1\nDELETE FROM t WHERE a > 1000\nVACUUM FULL t\nSELECT count(*) FROM t"))
}
