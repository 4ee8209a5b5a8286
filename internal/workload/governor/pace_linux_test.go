package governor

import (
	"context"
	"runtime"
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
	require.Eventually(t, func() bool { return time.Duration(top.cpu.Load()) > time.Duration(Cores)*600*time.Millisecond }, time.Minute, tick)
	stop()
	running.Wait()
	require.Positive(t, low.cpu.Load())
	require.Greater(t, top.cpu.Load(), 2*low.cpu.Load())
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
