package pool

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const mib = 1 << 20

var fourGiB = policy{budget: 4096 * mib}

func TestAdmit(t *testing.T) {
	query := func(ticket, grant int64) claim { return claim{ticket: ticket, grant: grant * mib} }
	build := func(ticket, grant int64) claim { return claim{ticket: ticket, grant: grant * mib, background: true} }
	retry := func(ticket, outgrew int64) claim { return claim{ticket: ticket, outgrew: outgrew * mib} }
	for name, c := range map[string]struct {
		running, waiting []claim
		grants           []int64
		preempt          bool
	}{
		"a lone query gets most":         {waiting: []claim{query(1, 0)}, grants: []int64{3072}},
		"the next gets most of the rest": {running: []claim{query(1, 3072)}, waiting: []claim{query(2, 0)}, grants: []int64{768}},
		"a crowd shares":                 {waiting: []claim{query(1, 0), query(2, 0), query(3, 0), query(4, 0)}, grants: []int64{768, 768, 768, 768}},
		"the rest queue":                 {running: []claim{query(1, 3800)}, waiting: []claim{query(2, 0), query(3, 0)}, grants: []int64{256, 0}},
		"a retry takes all there is":     {running: []claim{query(2, 256)}, waiting: []claim{retry(1, 768)}, grants: []int64{3840}},
		"a lone query's retry needs all": {running: []claim{query(2, 256)}, waiting: []claim{retry(1, 3072)}, grants: []int64{0}},
		"a blocked retry is passed only with what it will not need": {
			running: []claim{query(1, 2048), query(3, 768)}, waiting: []claim{retry(2, 256), query(4, 0), query(5, 0)}, grants: []int64{0, 256, 0},
		},
		"builds run one at a time beside a query": {
			running: []claim{query(1, 3072)}, waiting: []claim{build(2, 0), build(3, 0)}, grants: []int64{819, 0},
		},
		"a build waits behind later queries": {
			running: []claim{query(1, 3072)}, waiting: []claim{build(2, 0), query(3, 0)}, grants: []int64{0, 768},
		},
		"a build is left alone while there is room": {running: []claim{build(1, 800)}, waiting: []claim{query(2, 0)}, grants: []int64{2472}},
		"a build makes way": {
			running: []claim{build(1, 819), query(2, 3072)}, waiting: []claim{query(3, 0)}, grants: []int64{0}, preempt: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			grants, preempt := fourGiB.admit(c.running, c.waiting)
			for i := range grants {
				grants[i] /= mib
			}
			require.Equal(t, c.grants, grants)
			require.Equal(t, c.preempt, preempt)
		})
	}
}

func TestBudgetHoldsAndEveryClaimRuns(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		p := policy{budget: rapid.Int64Range(MinMemory, 64<<30).Draw(r, "budget")}
		var running, waiting []claim
		arrivals := rapid.Int64Range(1, 40).Draw(r, "arrivals")
		for ticket := int64(1); ticket <= arrivals || len(running) > 0; {
			if ticket <= arrivals && (len(running) == 0 || rapid.Bool().Draw(r, "arrive")) {
				waiting = append(waiting, claim{ticket: ticket, background: rapid.IntRange(0, 4).Draw(r, "kind") == 4})
				ticket++
			} else {
				i := rapid.IntRange(0, len(running)-1).Draw(r, "ends")
				if c := running[i]; c.outgrew == 0 && c.grant < p.budget && rapid.Bool().Draw(r, "outgrew") {
					waiting = append(waiting, claim{ticket: c.ticket, background: c.background, outgrew: c.grant})
					slices.SortFunc(waiting, func(a, b claim) int { return int(a.ticket - b.ticket) })
				}
				running = slices.Delete(running, i, i+1)
			}
			grants, _ := p.admit(running, waiting)
			for i, grant := range slices.Backward(grants) {
				if grant > 0 {
					require.Greater(r, grant, waiting[i].outgrew)
					require.GreaterOrEqual(r, grant, int64(MinMemory))
					waiting[i].grant = grant
					running, waiting = append(running, waiting[i]), slices.Delete(waiting, i, i+1)
				}
			}
			require.GreaterOrEqual(r, p.room(running, nil), int64(0))
		}
		require.Empty(r, waiting)
	})
}

func TestReclaimTakesFromTheOldestFirst(t *testing.T) {
	idle := []idleWorker{{resident: bareWorker, shrunk: true}, {resident: 1000 * mib}, {resident: 2000 * mib}}
	for grant, want := range map[int64][]fate{
		1000: {keep, keep, keep},
		1900: {keep, shrink, keep},
		2040: {retire, shrink, keep},
		3000: {keep, shrink, shrink},
		4096: {retire, retire, retire},
	} {
		require.Equal(t, want, fourGiB.reclaim([]claim{{grant: grant * mib}}, idle), "beside a grant of %d MiB", grant)
	}
}

func TestIdleWorkersExpire(t *testing.T) {
	var start time.Time
	idle := []idleWorker{{}, {shrunk: true}, {}, {background: true}}
	require.Equal(t, []fate{keep, keep, keep, keep}, fourGiB.expire(start.Add(time.Second), idle))
	require.Equal(t, []fate{retire, keep, keep, retire}, fourGiB.expire(start.Add(retireAfter), idle))
	require.Equal(t, []fate{retire, keep, shrink, retire}, fourGiB.expire(start.Add(shrinkAfter), idle))
}

func TestSpareIsStartedOnlyIfItCouldBeUsed(t *testing.T) {
	lone := []claim{{grant: 3072 * mib}}
	require.True(t, fourGiB.wantsSpare(lone, []idleWorker{{background: true, resident: bareWorker}}))
	require.False(t, fourGiB.wantsSpare(lone, []idleWorker{{resident: bareWorker}}))
	require.False(t, fourGiB.wantsSpare([]claim{{grant: 4000 * mib}}, nil))
}

func TestARoomyPoolRunsFewerTasksWithMoreEach(t *testing.T) {
	crowd := make([]claim, 6)
	grants, _ := fourGiB.admit(nil, crowd)
	require.NotContains(t, grants, int64(0))
	grants, _ = policy{budget: fourGiB.budget, roomy: true}.admit(nil, crowd)
	require.Equal(t, []int64{1024 * mib, 1024 * mib, 1024 * mib, 1024 * mib, 0, 0}, grants)
}
