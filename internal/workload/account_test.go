package workload

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/querylog"
	"github.com/tarn-db/tarn/internal/workload/demand"
	"github.com/tarn-db/tarn/internal/workload/tier"
)

func open(t *testing.T, workloads ...catalog.Workload) *Manager {
	m, err := Open(Config{
		Rules:  func() (*catalog.WorkloadRules, error) { return &catalog.WorkloadRules{Workloads: workloads}, nil },
		Memory: 1 << 30, Waits: func() map[uint32][]uint32 { return nil },
		Members: member.NewAlone(member.Addresses{}, ""), Log: slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	t.Cleanup(m.Close)
	return m
}

func connect(m *Manager, id uint32) *Session {
	s := m.Connect(&activity.Backend{Identity: activity.Identity{PID: id}})
	s.SetSource(&Source{Identity: Identity{User: "ann"}})
	return s
}

func TestAKeyedRequestAllocatesNothing(t *testing.T) {
	s, ctx := connect(open(t), 1), t.Context()
	var use querylog.Use
	var failure error
	require.Zero(t, testing.AllocsPerRun(10_000, func() {
		a := s.Begin(ctx, time.Now())
		failure = a.Admit(a, demand.Demand{Kinds: demand.Select, AMPs: 1})
		tier.AccountOf(a).Charge(tier.Primary, tier.Use{IO: 100})
		_ = a.End()
		a.Report(&use)
		s.Recycle(a)
	}))
	require.NoError(t, failure)
	require.Equal(t, querylog.Workload{ID: 1, Name: "WD_TACTICAL"}, use.Workload)
}

func TestMemoryDelaysLargeRequestsButNotSmallOnesOrAnotherWorkloads(t *testing.T) {
	m := open(t)
	admit := func(ctx context.Context, id uint32, d demand.Demand) (*Account, error) {
		a := connect(m, id).Begin(ctx, time.Now())
		return a, a.Admit(a, d)
	}
	large := demand.Demand{Worker: true, Seconds: 100, Memory: 1 << 40}
	var first *Account
	for id := range uint32(mostMemoryPart) {
		a, err := admit(t.Context(), id+1, large)
		require.NoError(t, err)
		first = a
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := admit(ended, 10, large)
	require.ErrorIs(t, err, context.Canceled)
	for _, d := range []demand.Demand{{Worker: true, Remote: true, Seconds: 100, Memory: 1 << 40}, {Worker: true, Seconds: 100}, {Worker: true, Memory: 1 << 40}} {
		a, err := admit(ended, 11, d)
		require.NoError(t, err)
		require.NoError(t, a.End())
	}
	release := first.Hold()
	require.NoError(t, first.End())
	_, err = admit(ended, 12, large)
	require.ErrorIs(t, err, context.Canceled, "its job still runs")
	release()
	_, err = admit(ended, 13, large)
	require.NoError(t, err)
}

func TestAThrottleHoldsUnderContention(t *testing.T) {
	w := Define("w", "HIGH")
	w.ID, w.Concurrency, w.Patterns, w.Limits.CPU = 100, new(3), map[string][]string{"user": {"A*"}}, time.Hour
	m, slots := open(t, w), make(chan struct{}, *w.Concurrency)
	var sessions sync.WaitGroup
	for id := range uint32(20) {
		sessions.Go(func() {
			s := connect(m, id+1)
			defer s.Close()
			for i := range 100 {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*10*time.Microsecond)
				a := s.Begin(ctx, time.Now())
				if a.Admit(a, demand.Demand{Worker: true}) == nil {
					select {
					case slots <- struct{}{}:
					default:
						t.Error("too many run at once")
						slots <- struct{}{}
					}
					release := a.Hold()
					sessions.Go(func() {
						a.Charge("node", tier.Use{CPU: time.Millisecond})
						m.OwnStatus()
						<-slots
						release()
					})
				}
				_ = a.End()
				cancel()
			}
		})
	}
	sessions.Wait()
	require.Empty(t, m.ownRequests())
	require.Zero(t, m.small.used)
	require.EqualValues(t, 2000, m.OwnStatus()[Low].Requests)
}
