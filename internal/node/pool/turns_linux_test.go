package pool_test

import (
	"context"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/node/pool/pooltest"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/workload/governor"
	"github.com/tarn-db/tarn/internal/workload/tier"
)

type account struct {
	tier tier.Tier
	cpu  atomic.Int64
}

func (a *account) Class(string) tier.Class        { return tier.Class{Tier: a.tier} }
func (a *account) Charge(_ string, more tier.Use) { a.cpu.Add(int64(more.CPU)) }

// spin runs a task without end for each account. It returns once all have been charged.
func spin(t *testing.T, p *pooltest.Pool, accounts ...*account) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for _, a := range accounts {
		running.Go(func() {
			task := &pool.Task{SQL: "SELECT max(hash(i) % 7)::BIGINT FROM range(1000000000000) t(i)", Result: []types.Type{types.Of(types.Int8)}}
			assert.ErrorIs(t, p.Run(context.WithValue(ctx, tier.Key{}, a), task, func(arrow.RecordBatch) error { return nil }), context.Canceled)
		})
		require.Eventually(t, func() bool { return a.cpu.Load() > 0 }, time.Minute, time.Millisecond)
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func TestTasksThatDoNotEndMakeRoomForOthers(t *testing.T) {
	p := pooltest.New(t, 4096*mib+int64(governor.Cores)*512*mib)
	stop := spin(t, p, &account{}, &account{tier: tier.Low}, &account{tier: tier.Low}, &account{tier: tier.Top}, &account{tier: tier.Low})
	require.Equal(t, 5, p.Status().Running)
	stop()
	require.Equal(t, types.NewInt(1), p.Value(types.Int8, pool.Task{SQL: "SELECT 1::BIGINT"}))
}

func TestWorkersKeepOffAReservedCoreAndGetItBack(t *testing.T) {
	p := pooltest.New(t, 1024*mib)
	defer spin(t, p, &account{})()
	var all unix.CPUSet
	require.NoError(t, unix.SchedGetaffinity(0, &all))
	everyThread := func(has func(cores int) bool) bool {
		workers := p.Status().Workers
		threads, _ := os.ReadDir("/proc/" + strconv.Itoa(workers[len(workers)-1]) + "/task")
		return len(threads) > 0 && !slices.ContainsFunc(threads, func(thread os.DirEntry) bool {
			var set unix.CPUSet
			id, _ := strconv.Atoi(thread.Name())
			return unix.SchedGetaffinity(id, &set) != nil || !has(set.Count())
		})
	}
	require.Eventually(t, func() bool {
		governor.Arrived()
		return everyThread(func(cores int) bool { return cores < max(all.Count(), 2) })
	}, time.Minute, time.Millisecond)
	require.Eventually(t, func() bool { return everyThread(func(cores int) bool { return cores == all.Count() }) }, time.Minute, 10*time.Millisecond)
}
