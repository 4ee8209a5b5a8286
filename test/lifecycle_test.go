package test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

// eventually waits for a condition, which it tests on the caller's goroutine.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	process.Await(t, what, holds)
}

// endWithWorkers ends a server in the way given, and requires its workers to follow it.
func endWithWorkers(t *testing.T, s *process.Server, end func()) {
	t.Helper()
	workers := s.Workers()
	end()
	for _, pid := range workers {
		eventually(t, "every worker has ended", func() bool { return !process.Alive(pid) })
	}
	require.NotContains(t, s.Log(), "level=ERROR")
}

func TestSecondServerOnAFolderIsRefused(t *testing.T) {
	second := &process.Server{Executable: shared.Executable, Data: shared.Data}
	t.Cleanup(func() { require.NoError(t, second.Stop()) })
	require.ErrorContains(t, second.Start(), "in use")
	require.Equal(t, "55", run(t, freshConn(t), "SELECT sum(n) FROM generate_series(1, 10) n"))
}

func TestShutdownEndsEveryClientAndKeepsWhatWasCommitted(t *testing.T) {
	t.Parallel()
	s := ownServer(t)
	conn := connect(t, s.URL("tarn"))
	run(t, conn, createEveryType("kinds")+";"+insertEveryType("kinds")+`;
		CREATE TABLE t AS SELECT n FROM generate_series(1, 50000) n;
		CREATE VIEW v AS SELECT count(*), sum(n) FROM t`)
	run(t, conn, "DELETE FROM t WHERE n <= 10")
	const everything = "SELECT * FROM v, kinds ORDER BY id"
	before := run(t, conn, everything)

	client := func() *wire { return loggedIn(t, s.URL("tarn")) }
	idle, writing, waiting, loading, deaf, busy := client(), client(), client(), client(), client(), client()
	writing.query("BEGIN; DELETE FROM t WHERE n = 11").expect("BEGIN, DELETE 1, Ready T")
	loading.query("COPY t FROM STDIN").expect("CopyInResponse")
	loading.send(copyData("1\n"))
	waiting.query("BEGIN").expect("BEGIN, Ready T")
	waiting.query("DELETE FROM t WHERE n = 11")
	deaf.query("SELECT n, repeat('x', 1000) FROM t").expect("RowDescription")
	busy.start(endless).sync()

	endWithWorkers(t, s, func() { require.NoError(t, s.Stop()) })
	for _, w := range []*wire{idle, writing, loading} {
		w.expect("FATAL 57P01, closed")
	}
	require.NoError(t, s.Start())
	require.Equal(t, before, run(t, connect(t, s.URL("tarn")), everything))
}

func TestADataFolderMovesButNeedsItsObjectStore(t *testing.T) {
	t.Parallel()
	s := ownServer(t)
	run(t, connect(t, s.URL("tarn")), "CREATE TABLE t AS SELECT n FROM generate_series(1, 50000) n; DELETE FROM t WHERE n <= 11000")
	require.NoError(t, s.Stop())
	moved := filepath.Join(t.TempDir(), "another place")
	require.NoError(t, os.Rename(s.Data, moved))
	s.Data = moved

	flags := s.Flags
	s.Flags = append(s.Flags, "--object-store", "file://"+t.TempDir())
	require.ErrorContains(t, s.Start(), "Give the --object-store")
	s.Flags = flags
	require.NoError(t, s.Start())
	conn := connect(t, s.URL("tarn"))
	require.Equal(t, "28000", run(t, conn, "DELETE FROM t WHERE n <= 22000; SELECT count(*) FROM t"))
	require.NoError(t, s.Stop())
}
