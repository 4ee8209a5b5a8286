package scale

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

const patience = process.Patience

// await polls, often enough to catch a statement in the middle.
func await(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waited in vain")
	}
}

func inBackground(t *testing.T, conn *pgx.Conn, sql string) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := conn.Exec(t.Context(), sql)
		done <- err
	}()
	return done
}

// dataFiles lists the objects and delete files in the server's store, whole or not.
func dataFiles(t *testing.T) (files []string) {
	err := filepath.WalkDir(filepath.Join(shared.Data, "objects"), func(path string, _ fs.DirEntry, err error) error {
		if strings.Contains(path, ".parquet") {
			files = append(files, path)
		}
		if os.IsNotExist(err) {
			return nil
		}
		return err
	})
	require.NoError(t, err)
	return files
}

// liveNodes waits until a group has all its nodes.
func liveNodes(t *testing.T, conn *pgx.Conn, group string) (nodes []process.Node) {
	await(t, func() bool {
		var err error
		nodes, err = process.Nodes(t.Context(), conn, group)
		require.NoError(t, err)
		return len(nodes) == writers && !slices.ContainsFunc(nodes, func(n process.Node) bool { return !process.Alive(n.PID) })
	})
	return nodes
}

// interrupted runs a statement in the group, and calls fault when the first of its files appears in the store. The nodes
// stand still until fault returns, so the statement cannot end first. It reports whether that was really in mid-write.
func (w *twins) interrupted(t *testing.T, sql string, fault func([]process.Node)) bool {
	nodes, before := liveNodes(t, process.Connect(t, w.url), w.group), dataFiles(t)
	signalAll := func(signal syscall.Signal) {
		for _, n := range nodes {
			_ = syscall.Kill(n.PID, signal) // One may have been killed.
		}
	}
	done := inBackground(t, w.grouped, sql)
	await(t, func() bool {
		return len(done) > 0 || slices.ContainsFunc(dataFiles(t), func(file string) bool { return !slices.Contains(before, file) })
	})
	signalAll(syscall.SIGSTOP)
	time.Sleep(100 * time.Millisecond)
	caught := len(done) == 0
	fault(nodes)
	signalAll(syscall.SIGCONT)
	require.NoError(t, <-done, sql)
	return caught
}

func kill(t *testing.T, nodes ...process.Node) {
	for _, n := range nodes {
		if err := syscall.Kill(n.PID, syscall.SIGKILL); !errors.Is(err, syscall.ESRCH) { // Its group may have stopped it.
			require.NoError(t, err)
		}
	}
}

// expectNoOrphans checks that the store comes to hold just the files of the tables, which must keep no history.
// Maintenance that is under way can keep old files for a while.
func expectNoOrphans(t *testing.T, conn *pgx.Conn) {
	t.Helper()
	await(t, func() bool {
		process.Run(t, conn, "VACUUM")
		if process.Run(t, conn, "SELECT sum(objects + deletefiles) FROM dbc.OFSTablesV") == strconv.Itoa(len(dataFiles(t))) {
			return true
		}
		time.Sleep(200 * time.Millisecond)
		return false
	})
}

func TestNodesDieInMidWrite(t *testing.T) {
	const definition = "CREATE TABLE t (" + columns + ") DISTRIBUTE BY HASH (k) PARTITION BY (month(d)) WITH (retention = '0 seconds')"
	onOwnServer(t)
	w := newTwins(t)
	w.both(t, definition)
	process.Run(t, w.grouped, "SELECT count(*) FROM src")
	caught := 0
	for i, c := range []struct{ begin, sql string }{
		{"", "INSERT INTO t SELECT * FROM src"},
		{"BEGIN ISOLATION LEVEL REPEATABLE READ", merge},
		{"BEGIN ISOLATION LEVEL READ COMMITTED", "UPDATE t SET k = k + 1, s = s || '?'"},
		{"", "DELETE FROM t WHERE id % 7 = 0"},
		{"BEGIN ISOLATION LEVEL REPEATABLE READ", "INSERT INTO t SELECT -id, k, d, amount, s, tags FROM src RETURNING id"},
	} {
		if c.begin != "" {
			w.both(t, c.begin, "UPDATE t SET amount = 5 WHERE id = 3")
		}
		process.Run(t, w.primary, c.sql)
		if w.interrupted(t, c.sql, func(nodes []process.Node) { kill(t, nodes[i%writers], nodes[(i+1)%writers]) }) {
			caught++
		}
		if c.begin != "" {
			w.both(t, "COMMIT")
		}
		require.Equal(t, digest(t, w.primary, "alone.t"), digest(t, w.primary, "spread.t"), c.sql)
		expectNoOrphans(t, w.primary)
	}
	// A statement may end before the test can stop its nodes.
	await(t, func() bool {
		const again = "INSERT INTO t SELECT * FROM src"
		if caught < 3 {
			process.Run(t, w.primary, again)
			if w.interrupted(t, again, func(nodes []process.Node) { kill(t, nodes[0]) }) {
				caught++
			}
			require.Equal(t, digest(t, w.primary, "alone.t"), digest(t, w.primary, "spread.t"))
		}
		return caught >= 3
	})
}

func TestThePrimaryTakesOverFromAGroupThatIsGone(t *testing.T) {
	onOwnServer(t)
	for _, sql := range []string{"INSERT INTO t SELECT * FROM src", "INSERT INTO t SELECT * FROM src RETURNING id"} {
		w := newTwins(t)
		process.Run(t, w.grouped, "CREATE TABLE t ("+columns+") DISTRIBUTE BY HASH (k) PARTITION BY (month(d))")
		process.Run(t, w.grouped, "SELECT count(*) FROM src")
		w.interrupted(t, sql, func(nodes []process.Node) {
			process.Run(t, w.primary, "SUSPEND COMPUTE FOR COMPUTE GROUP "+w.group)
			kill(t, nodes...)
		})
		require.Equal(t, digest(t, w.primary, "src"), digest(t, w.primary, "spread.t"), sql)
		requests := logged(t, w.grouped, func() { process.Run(t, w.grouped, sql) })
		require.Empty(t, requests[0].Group)
	}
}
