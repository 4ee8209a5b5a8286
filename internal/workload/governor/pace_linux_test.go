package governor

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/workload/tier"
)

type counter struct {
	tier tier.Tier
	cpu  atomic.Int64
}

func (c *counter) Class(string) tier.Class        { return tier.Class{Tier: c.tier} }
func (c *counter) Charge(_ string, more tier.Use) { c.cpu.Add(int64(more.CPU)) }

func TestADemotedRequestsGoroutinesGiveWay(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	top, low := &counter{tier: tier.Top}, &counter{tier: tier.Low}
	for range runtime.GOMAXPROCS(0) {
		for _, account := range []*counter{top, low} {
			running.Go(func() {
				var pace Pace
				defer pace.Rest()
				for ctx := context.WithValue(ctx, tier.Key{}, account); pace.Step(ctx) == nil; {
					continue
				}
			})
		}
	}
	defer running.Wait()
	defer stop()
	isWaiting := func(r *runner) bool { return r.waiting }
	require.Eventually(t, func() bool {
		machine.mu.Lock()
		defer machine.mu.Unlock()
		return slices.ContainsFunc(machine.requests, func(r *request) bool {
			return r.account == low && r.goroutinesRun == 0 && slices.ContainsFunc(r.paced, isWaiting)
		})
	}, time.Minute, tick)
	require.Eventually(t, func() bool { return top.cpu.Load() > 0 && low.cpu.Load() > 0 }, time.Minute, tick)
}

func TestAGoroutineThatBlocksLosesItsTurn(t *testing.T) {
	var pace Pace
	defer pace.Rest()
	require.NoError(t, pace.Step(t.Context()))
	require.Eventually(t, func() bool {
		machine.mu.Lock()
		defer machine.mu.Unlock()
		return machine.timer == nil
	}, time.Minute, tick)
	require.NoError(t, pace.Step(t.Context()))
}
