//go:build interop

package test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPostgresHasTheSameAnomalies(t *testing.T) {
	playAnomalies(t, newDatabase(t, peer(t, "TARN_TEST_POSTGRES")), strings.Clone)
}

func TestStockPgbenchKeepsItsBooks(t *testing.T) {
	program, url := peer(t, "TARN_TEST_PGBENCH"), newDatabase(t, shared.URL("tarn"))
	pgbench := func(args string) {
		output, err := exec.CommandContext(t.Context(), program, append(strings.Fields(args), url)...).CombinedOutput()
		require.NoError(t, err, "pgbench %s\n%s", args, output)
		require.NotContains(t, string(output), "error", args)
	}
	pgbench("-i -I dtGvpf")
	pgbench("-i -s 2")
	for _, protocol := range []string{"simple", "extended", "prepared"} {
		pgbench("-n -c 4 -t 100 -b tpcb-like -b select-only -M " + protocol)
	}
	require.Equal(t, "t", run(t, connect(t, url), `select sum(delta) = all (array[(select sum(abalance) from pgbench_accounts),
		(select sum(tbalance) from pgbench_tellers), (select sum(bbalance) from pgbench_branches)]) from pgbench_history`))
	pgbench("-c 4 -t 50 -b simple-update")
}
