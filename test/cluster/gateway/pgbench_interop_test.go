//go:build interop

package gateway

import (
	"bytes"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestBlueGreenSwapUnderStockPgbench(t *testing.T) {
	program := process.Peer(t, "TARN_TEST_PGBENCH")
	c, gateway := frontedCluster(t)
	pgbench := func(args string) *exec.Cmd {
		return exec.CommandContext(t.Context(), program, append(strings.Fields(args), gateway.URL("tarn"))...)
	}
	output, err := pgbench("-i").CombinedOutput()
	require.NoError(t, err, "%s", output)
	conn := connect(t, gateway)
	var runs []*exec.Cmd
	for _, protocol := range []string{"simple", "extended", "prepared"} {
		cmd, printed := pgbench("-n -c 2 -T 3600 -M "+protocol), &bytes.Buffer{}
		cmd.Stdout, cmd.Stderr, runs = printed, printed, append(runs, cmd)
		require.NoError(t, cmd.Start())
	}
	await(t, conn, "select count(*) > 100 from pgbench_history", "t")
	swap(t, c, gateway)
	for _, cmd := range runs {
		require.NoError(t, cmd.Process.Signal(syscall.SIGALRM)) // As if its time were up.
		assert.NoError(t, cmd.Wait())
		printed := cmd.Stdout.(*bytes.Buffer).String()
		t.Log(printed)
		assert.Contains(t, printed, "number of failed transactions: 0 ")
		assert.NotContains(t, printed, "error")
	}
	assert.Equal(t, "t", run(t, conn, `select sum(delta) = all (array[(select sum(abalance) from pgbench_accounts),
		(select sum(tbalance) from pgbench_tellers), (select sum(bbalance) from pgbench_branches)]) from pgbench_history`))
}
