package compute_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/compute"
	"github.com/tarn-db/tarn/internal/compute/provision"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

func TestSleepAndWake(t *testing.T) {
	f := newFixture(t)
	f.define(group(1, profile(10, 2, 0, 1)))
	_, nodes := f.Size(1)
	require.Equal(t, 2, nodes)
	require.Empty(t, f.status(1).Clusters, "asking for the size wakes nothing")
	for range 2 {
		lease := f.acquire(1)
		require.Positive(t, lease.Delay)
		pids := f.pids(lease)
		require.NotEqual(t, pids[0], pids[1])
		lease.Release()
		f.awaitClusters(1)
		require.False(t, slices.ContainsFunc(pids, alive))
		require.Equal(t, []string{"10-1-0", "10-1-1"}, f.folders())
	}
	f.define()
	f.requirePrimary(1)
	f.await("the dropped profile's folders go", func() bool { return len(f.folders()) == 0 })
}

func TestResizingDrains(t *testing.T) {
	f := newFixture(t)
	f.define(group(1, profile(10, 1, 1, 1)))
	old := f.acquire(1)
	before := f.pids(old)

	f.define(group(1, profile(10, 2, 1, 1)))
	resized := f.acquire(1)
	require.Equal(t, []any{2, "p_2"}, []any{resized.Size, resized.Cluster})
	f.awaitClusters(1, compute.Hibernating, compute.Active)
	require.Equal(t, before, f.pids(old))
	cramped := f.status(1).Clusters[1].Nodes[0].Memory

	old.Release()
	f.awaitClusters(1, compute.Active)
	require.False(t, alive(before[0]))
	resized.Release()
	renewed := f.acquire(1)
	require.Equal(t, "p_1", renewed.Cluster)
	require.Greater(t, f.status(1).Clusters[0].Nodes[0].Memory, cramped, "it takes the memory that the old cluster has left")
}

func TestSuspendingAndDroppingDrain(t *testing.T) {
	f := newFixture(t)
	running, suspended := profile(10, 1, 1, 1), profile(10, 1, 1, 1)
	suspended.Suspended = true
	f.define(group(1, running))
	leases := f.fill(1)
	pids := f.pids(leases[0])
	queued := make(chan *compute.Lease)
	go func() {
		lease, _ := f.Acquire(t.Context(), 1, nil)
		queued <- lease
	}()
	f.await("a queue", func() bool { return f.status(1).Queued == 1 })

	f.define(group(1, suspended))
	require.Nil(t, <-queued, "those that were waiting go to the primary")
	f.requirePrimary(1)
	require.Equal(t, compute.Suspended, f.status(1).Profiles[0].State)

	leases[0].Release()
	f.define(group(1, running))
	leases[0] = f.acquire(1)
	require.Equal(t, pids, f.pids(leases[0]), "a cluster that still drains is taken back")

	f.define()
	require.Equal(t, pids, f.pids(leases[0]))
	for _, lease := range leases {
		lease.Release()
	}
	f.await("the node's end", func() bool { return !alive(pids[0]) })
}

func TestTheLargestOpenProfileServes(t *testing.T) {
	f := newFixture(t)
	small, open, shut := profile(10, 1, 0, 1), profile(11, 2, 0, 1), profile(12, 4, 0, 1)
	hour := time.Now().UTC().Hour()
	open.Start, open.End = fmt.Sprintf("0 %d * * *", (hour+22)%24), fmt.Sprintf("0 %d * * *", (hour+2)%24)
	shut.Start, shut.End = open.End, open.Start
	f.define(group(1, small, open, shut))
	require.Equal(t, 2, f.acquire(1).Size)
	states := f.status(1).Profiles
	require.Equal(t, []compute.ProfileState{compute.Hibernated, compute.Running, compute.Hibernated}, []compute.ProfileState{states[0].State, states[1].State, states[2].State})

	open.Suspended = true
	f.define(group(1, small, open, shut))
	_, nodes := f.Size(1)
	require.Equal(t, 1, nodes)
	f.define(group(1, open, shut))
	f.requirePrimary(1)
}

func TestTheQueueIsOrderedBoundedAndTheGroupsOwn(t *testing.T) {
	f := newFixture(t)
	analytic := profile(10, 1, 1, 1)
	analytic.Analytic = true
	f.define(group(1, analytic), group(2, profile(20, 1, 1, 1)))
	leases := f.fill(1)
	require.Less(t, len(leases), len(f.fill(2)))

	type answer struct {
		place int
		lease *compute.Lease
		err   error
	}
	answers, cancels := make(chan answer, compute.MaxQueued), make([]context.CancelCauseFunc, compute.MaxQueued)
	for place := range cancels {
		ctx, cancel := context.WithCancelCause(t.Context())
		cancels[place] = cancel
		go func() {
			lease, err := f.Acquire(ctx, 1, nil)
			answers <- answer{place, lease, err}
		}()
		if place < 3 || place == compute.MaxQueued-1 {
			f.await("its place", func() bool { return f.status(1).Queued == place+1 })
		}
	}
	_, err := f.Acquire(t.Context(), 1, nil)
	require.True(t, sqlerr.Is(err, sqlerr.InsufficientResources), err)
	require.Zero(t, f.status(2).Queued)

	canceled := errors.New("canceled")
	cancels[1](canceled)
	require.Equal(t, answer{place: 1, err: canceled}, <-answers)
	for i, place := range []int{0, 2} {
		leases[i].Release()
		leases[i].Release()
		next := <-answers
		require.Equal(t, place, next.place)
		leases[i] = next.lease
	}

	// Those that are canceled as they are admitted must give their places back.
	var racing sync.WaitGroup
	for _, lease := range leases {
		racing.Go(lease.Release)
	}
	for _, cancel := range cancels {
		cancel(canceled)
	}
	for range compute.MaxQueued - 3 {
		(<-answers).lease.Release()
	}
	racing.Wait()
	require.Zero(t, f.status(1).Queued+f.status(1).Clusters[0].Requests)
}

func TestScalingOutAndIn(t *testing.T) {
	f := newFixture(t)
	f.define(group(1, profile(10, 1, 1, 2)))
	leases := f.fill(1)
	overflow := f.acquire(1, 77)
	require.Equal(t, "p_2", overflow.Cluster)
	for _, lease := range leases {
		lease.Release()
	}
	warm, cold := f.acquire(1, 77), f.acquire(1, 78)
	require.Equal(t, []string{"p_2", "p_1"}, []string{warm.Cluster, cold.Cluster})
	for _, lease := range []*compute.Lease{overflow, warm, cold} {
		lease.Release()
	}
	f.awaitClusters(1, compute.Active)
	require.Contains(t, f.status(1).Profiles[0].Reason, "scaled in")
}

func TestLostNodesAreReplaced(t *testing.T) {
	f := newFixture(t)
	f.define(group(1, profile(10, 2, 1, 1)))
	lease := f.acquire(1)
	whole := func() bool { return len(f.status(1).Clusters[0].Nodes) == 2 }

	nodes, before := lease.Nodes(t.Context()), f.pids(lease)
	lease.Lost(nodes[0])
	standingIn := lease.Nodes(t.Context())
	require.NotContains(t, standingIn, nodes[0])
	require.Same(t, nodes[1], standingIn[1])
	f.await("a replacement", whole)
	require.False(t, alive(before[0]))

	before = f.pids(lease)
	require.NoError(t, syscall.Kill(before[1], syscall.SIGKILL))
	f.await("the death is noticed without a report", func() bool {
		return !slices.Contains(lease.Nodes(t.Context()), nodes[1]) && whole()
	})
	require.Equal(t, before[0], f.pids(lease)[0])

	before = f.pids(lease)
	for _, node := range lease.Nodes(t.Context()) {
		lease.Lost(node)
	}
	require.NotContains(t, before, f.pids(lease)[0], "with none to stand in, a request waits for a new one")
}

func TestWhatDoesNotFitWaitsForRoom(t *testing.T) {
	f := newFixture(t, func(c *provision.Config) { c.Memory = 2 * provision.MinNodeMemory })
	first, second := group(1, profile(10, 1, 1, 1)), group(2, profile(20, 2, 0, 1))
	f.define(first, second)
	f.acquire(1).Release()
	f.requirePrimary(2)
	state := f.status(2).Profiles[0]
	require.Equal(t, compute.Failed, state.State)
	require.Contains(t, state.Reason, "need 512 MiB of memory, and 256 MiB of the server's --compute-memory")

	f.define(second)
	f.await("it starts unasked", func() bool { return f.status(2).Profiles[0].State == compute.Running })
	require.Equal(t, 2, f.acquire(2).Size)
}

func TestANodeThatCannotStartSaysWhy(t *testing.T) {
	f := newFixture(t)
	obstacle := filepath.Join(f.dir, "10-1-1")
	f.define(group(1, profile(10, 2, 0, 1)))
	require.NoError(t, os.WriteFile(obstacle, nil, 0o600))
	f.requirePrimary(1)
	require.Contains(t, f.status(1).Profiles[0].Reason, "not a directory")
	require.NoError(t, os.Remove(obstacle))
	f.awaitClusters(1, compute.Active)
	require.Equal(t, 2, f.acquire(1).Size)
}

func TestTheBudgetSuspendsAndIsRemembered(t *testing.T) {
	f := newFixture(t)
	frugal, generous := group(1, profile(10, 2, 1, 1)), group(1, profile(10, 2, 1, 1))
	frugal.MonthlyBudget, generous.MonthlyBudget = 1, 1e6
	f.define(generous)
	lease := f.acquire(1)
	f.define(frugal)
	f.await("the budget's end", func() bool { return f.status(1).OverBudget })
	f.requirePrimary(1)
	pids := f.pids(lease)

	require.NoError(t, f.Close())
	require.False(t, slices.ContainsFunc(pids, alive))
	f.open()
	require.GreaterOrEqual(t, f.status(1).Usage[0].NodeSeconds, 1.0)
	require.Equal(t, compute.Suspended, f.status(1).Profiles[0].State)
	f.define(generous)
	f.acquire(1)
}
