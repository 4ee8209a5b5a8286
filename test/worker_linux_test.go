package test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestKillingAWorkerCostsAtMostItsQuery(t *testing.T) {
	t.Parallel()
	s := ownServer(t)
	victim, bystander := connect(t, s.URL("tarn")), connect(t, s.URL("tarn"))
	run(t, victim, "CREATE TABLE t AS SELECT n::bigint FROM generate_series(1, 20000) n")
	run(t, bystander, "BEGIN; DELETE FROM t WHERE n > 100")
	killWorkers := func() {
		for _, pid := range s.Workers() {
			_ = syscall.Kill(pid, syscall.SIGKILL) // It may have retired.
			eventually(t, "the worker has ended", func() bool { return !process.Alive(pid) })
		}
	}
	for _, sql := range []string{endless, "INSERT INTO t " + endless} {
		err := repeatUntilDone(t, victim, sql, killWorkers)
		require.Equal(t, "58000", sqlState(err), "%v", err)
		require.Equal(t, "20000|200010000", run(t, victim, "SELECT count(*), sum(n) FROM t"))
	}

	require.NotEmpty(t, s.Workers())
	killWorkers() // They have no query, so this costs nothing.
	require.Equal(t, "5050", run(t, bystander, "COMMIT; SELECT sum(n) FROM t"))
}
