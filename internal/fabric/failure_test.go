package fabric

import (
	"context"
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func large() *Task { return query("FROM range(1000000)", bigint) }

// endless uses no processor time to speak of, and ends only when it is stopped.
func endless() *Task {
	return query("SELECT count(sleep_ms(50 + i % 2)) FROM range(1000000) r(i)", bigint)
}

// begin starts a task and returns once it is running.
func (c *cluster) begin(ctx context.Context, r *Request, n *Node, t *Task) <-chan error {
	ended := make(chan error, 1)
	go func() {
		_, err := r.Run(ctx, n, t)
		ended <- err
	}()
	c.await(n, isBusy)
	return ended
}

func requireLost(t *testing.T, want *Node, err error) {
	t.Helper()
	lost, ok := errors.AsType[*LostError](err)
	require.True(t, ok, err)
	require.Same(t, want, lost.Node)
	require.Equal(t, sqlerr.SystemError, sqlerr.From(err).Code)
}

func TestAKilledNodeIsNamed(t *testing.T) {
	c := newCluster(t)
	victim, process := c.spawn()
	r, bystander, puller, newcomer := c.request(), c.start(), c.start(), c.start()
	count := query("SELECT count(*) FROM t", bigint).reading(justBigint, c.run(r, bystander, large()).Pieces[0], c.run(r, victim, large()).Pieces[0])
	require.Equal(t, types.NewInt(2000000), c.value(r, puller, count))

	ended := c.begin(t.Context(), r, victim, endless())
	require.NoError(t, process.Kill())
	requireLost(t, victim, <-ended)
	for _, n := range []*Node{victim, puller, newcomer} {
		_, err := r.Run(t.Context(), n, count)
		requireLost(t, victim, err)
	}
	c.await(puller, isEmpty)
	_, err := Dial(victim.Address(), Credentials{Secret: secret})
	require.ErrorAs(t, err, new(*LostError))
}

func TestAHungNodeIsLostAndASlowOneIsNot(t *testing.T) {
	t.Parallel() // It only waits.
	c := newCluster(t)
	hung, process := c.spawn()
	r, slow, puller := c.request(), c.start(), c.start()
	count := query("SELECT count(*) FROM t", bigint).reading(justBigint, c.run(r, hung, large()).Pieces[0])
	c.run(r, puller, count)
	slowEnded, hungEnded := c.begin(t.Context(), r, slow, endless()), c.begin(t.Context(), r, hung, endless())

	require.NoError(t, process.Signal(syscall.SIGSTOP))
	defer process.Kill() //nolint:errcheck // It may have gone.
	require.Eventually(t, func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		_, err := hung.Status(ctx)
		return err != nil
	}, silence, time.Millisecond, "the signal takes effect")
	_, err := r.Run(t.Context(), puller, count)
	requireLost(t, hung, err)
	requireLost(t, hung, <-hungEnded)
	require.Empty(t, slowEnded)

	require.NoError(t, process.Signal(syscall.SIGCONT))
	c.await(hung, isEmpty) // It is reached again, and its old session has gone.
	_, err = r.Run(t.Context(), hung, count)
	requireLost(t, hung, err)
}

func TestCancelStopsOneTaskAndCloseFreesAll(t *testing.T) {
	c := newCluster(t)
	r, n := c.request(), c.start()
	piece := c.run(r, n, large()).Pieces[0]
	ctx, cancel := context.WithCancelCause(t.Context())
	ended, cause := c.begin(ctx, r, n, endless()), errors.New("the user's wish")
	cancel(cause)
	require.Same(t, cause, <-ended)
	c.await(n, func(s Status) bool { return s.Running == 0 })
	require.Equal(t, types.NewInt(1000000), c.value(r, n, query("SELECT count(*) FROM t", bigint).reading(justBigint, piece)))

	ended = c.begin(t.Context(), r, n, query("FROM range(1000000000000)", bigint))
	c.await(n, func(s Status) bool { return s.SpoolBytes > piece.Bytes })
	r.Close()
	require.ErrorIs(t, <-ended, errRequestClosed)
	c.await(n, isEmpty)
	_, err := r.Run(t.Context(), n, large())
	require.True(t, sqlerr.Is(err, sqlerr.QueryCanceled), err)
}

func TestAPrimaryThatGoesLeavesNothing(t *testing.T) {
	c := newCluster(t)
	s := c.serve()
	r, primary, observer := c.request(), c.dial(s.Address()), c.dial(s.Address())
	c.run(r, primary, large())
	ended := c.begin(t.Context(), r, primary, endless())
	require.Positive(t, c.status(observer).SpoolBytes)
	require.NoError(t, primary.Close()) // To the node this is a death: the socket closes without a word.
	requireLost(t, primary, <-ended)
	c.await(observer, isEmpty)
}

func TestAFolderServesOneNode(t *testing.T) {
	config := newCluster(t).serve().config
	_, err := Serve(config)
	require.ErrorContains(t, err, "another node is using")
}
