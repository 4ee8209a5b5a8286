package fabric

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/workload/tier"
)

// sinking falls from Tactical to Low on a node once it has used a little there.
type sinking struct {
	node string
	cpu  atomic.Int64
}

func (s *sinking) Class(node string) tier.Class {
	if node == s.node && time.Duration(s.cpu.Load()) > 50*time.Millisecond {
		return tier.Class{Tier: tier.Low}
	}
	return tier.Class{Tier: tier.Tactical}
}

func (s *sinking) Charge(node string, more tier.Use) {
	if node == s.node {
		s.cpu.Add(int64(more.CPU))
	}
}

func TestARunningTaskIsChargedAndHearsOfItsDemotion(t *testing.T) {
	c := newCluster(t)
	server, r := c.serve(), c.request()
	n := c.dial(server.Address())
	ctx, cancel := context.WithCancel(context.WithValue(t.Context(), tier.Key{}, &sinking{node: n.Address()}))
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		_, err := r.Run(ctx, n, query("SELECT max(hash(i) % 7)::BIGINT FROM range(1000000000000) t(i)", bigint))
		ended <- err
	}()
	require.Eventually(t, func() bool {
		h, err := server.holdings.enter(&call{Request: r.id})
		if err != nil {
			return false
		}
		defer h.leave()
		return h.account.Class(tier.Primary).Tier == tier.Low
	}, time.Minute, time.Millisecond)
	cancel()
	require.ErrorIs(t, <-ended, context.Canceled)
}
