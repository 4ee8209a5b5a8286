package compute_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestChangesUnderLoadFailNoQuery(t *testing.T) {
	w := newWarehouse(t)
	w.createGroup("g", "instance = TD_COMPUTE_SMALL")
	load := w.startLoad("g", 3)
	for _, c := range []struct{ change, clusters string }{
		{"modify compute profile p in g, instance = TD_COMPUTE_MEDIUM", "Active|4"},
		{"modify compute profile p in g, instance = TD_COMPUTE_XSMALL using min_compute_count(2) max_compute_count(2)", "Active|1\nActive|1"},
		{"modify compute profile p in g, instance type = ANALYTIC using min_compute_count(1) max_compute_count(1)", "Active|1"},
		{"create compute profile larger in g, instance = TD_COMPUTE_SMALL", "Active|2"},
		{"suspend compute for compute group g", ""},
		{"resume compute for compute profile p in g", "Active|1"},
		{"drop compute profile p in g", ""},
	} {
		load.awaitMore(6)
		w.run("%s", c.change)
		w.await(c.clusters, "select CurrentState, NodeCount from dbc.ComputeStatusV")
	}
	load.awaitMore(3)
	load.stop()
	w.run("flush query logging with all")
	require.Equal(t, "1\n2\n4", w.run("select distinct NumOfNodes from dbc.DBQLogTbl where ComputeGroupName = 'g' order by 1"))
}

func TestASleepingClusterWakesWarm(t *testing.T) {
	w := newWarehouse(t)
	w.createGroup("g", "instance = TD_COMPUTE_SMALL using min_compute_count(0) cooldown_period(30)")
	conn := w.connect("g")
	require.Equal(t, "Running|0", w.run("select ComputeProfileState, ActiveComputeCount from dbc.ComputeProfilesV"))
	for range 3 {
		require.Equal(t, 2, w.report(conn))
	}
	const cached = "select count(*) from dbc.ComputeNodesV where Segments > 0"
	w.await("2", cached)
	pids := w.pids()

	w.run("modify compute profile p in g using cooldown_period(0)")
	w.awaitEnd(pids)
	w.run("modify compute profile p in g using cooldown_period(30) min_compute_count(1)")
	w.await("2", cached)
	w.run("modify compute profile p in g using cooldown_period(0) min_compute_count(0)")
	w.await("0", "select count(*) from dbc.ComputeStatusV")
	require.Equal(t, 2, w.report(conn))

	w.run("drop compute group g")
	require.Eventually(t, func() bool {
		folders, err := filepath.Glob(filepath.Join(w.Data, "compute", "*"))
		return err == nil && len(folders) == 0
	}, process.Patience, 10*time.Millisecond)
}

func TestNodesDropTheSegmentsOfDeadObjects(t *testing.T) {
	w := newWarehouse(t)
	w.createGroup("g", "instance = TD_COMPUTE_SMALL")
	conn := w.connect("g")
	for range 3 {
		w.report(conn)
	}
	const cached = "select count(*) from dbc.ComputeNodesV where Segments > 0"
	w.await("2", cached)
	w.run("truncate sale")
	w.await("0", cached)
}

func TestASaturatedGroupDelaysNoOther(t *testing.T) {
	w := newWarehouse(t)
	w.createGroup("busy", "instance type = ANALYTIC")
	w.createGroup("quiet", "instance = TD_COMPUTE_XSMALL")
	w.await("2", "select count(*) from dbc.ComputeStatusV where CurrentState = 'Active'")
	outcomes := map[*pgx.Conn]<-chan string{}
	for range w.numbers("select MaxRequests from dbc.ComputeStatusV where ComputeGroupName = 'busy'")[0] + 2 {
		conn := w.connect("busy")
		outcomes[conn] = start(conn, endless)
	}
	const queues = "select ComputeGroupName, QueuedRequests from dbc.ComputeGroupsV order by 1"
	w.await("busy|2\nquiet|0", queues)

	require.Equal(t, 1, w.report(w.connect("quiet")))
	require.Equal(t, "busy|2\nquiet|0", w.run(queues))

	for conn, outcome := range outcomes {
		require.NoError(t, conn.PgConn().CancelRequest(t.Context()))
		require.Contains(t, <-outcome, "57014")
	}
	w.await("0", "select sum(ActiveRequests) from dbc.ComputeStatusV")
}

func TestAGroupThatCannotServeFallsBackToThePrimary(t *testing.T) {
	w := newWarehouse(t)
	w.run("create compute group g")
	conn := w.connect("g")
	require.Zero(t, w.report(conn))
	const state = "select ComputeProfileState, StateReason from dbc.ComputeProfilesV"

	w.run("create compute profile p in g, instance = TD_COMPUTE_3XLARGE")
	require.Zero(t, w.report(conn))
	require.Regexp(t, `^Failed\|.*need 16 GiB of memory, and 4.0 GiB`, w.run(state))

	w.run("modify compute profile p in g, instance = TD_COMPUTE_XSMALL using start_time('0 0 1 1 *') end_time('* * * * *')")
	require.Zero(t, w.report(conn))
	require.Contains(t, w.run(state), "Hibernated|outside its window")

	w.run("modify compute profile p in g using start_time('') end_time('')")
	require.Equal(t, 1, w.report(conn))
	w.run("suspend compute for compute profile p in g")
	require.Zero(t, w.report(conn))
}

func TestABudgetHoldsAcrossACrash(t *testing.T) {
	w := newWarehouse(t)
	w.run("create compute group g using monthly_budget(3); create compute profile p in g, instance = TD_COMPUTE_SMALL")
	w.await("Suspended", "select ComputeProfileState from dbc.ComputeProfilesV")
	w.await("0", "select count(*) from dbc.ComputeStatusV")
	require.Zero(t, w.report(w.connect("g")))

	// The use is saved every few seconds, so by the time that much more is used the first part is safe.
	w.run("modify compute group g using monthly_budget(1000000)")
	require.Equal(t, 2, w.report(w.connect("g")))
	w.await("t", "select sum(NodeSeconds) > 12 from dbc.ComputeUsageV")
	w.run("modify compute group g using monthly_budget(3)")
	w.Kill()
	w.restart()
	require.Equal(t, "Y", process.Run(t, w.admin, "select OverBudget from dbc.ComputeGroupsV"))
	require.Zero(t, w.report(w.connect("g")))
}
