package streams

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAStreamFollowsTheLeader(t *testing.T) {
	t.Parallel()
	c := shared.Cluster(t, 3)
	members, leader := c.Members, c.AwaitLeader(t)
	f := newFixtureOn(t, &members[(leader+1)%3].Server, 1)
	f.run(table + create)
	f.send(0, ids(1, 100)...)
	f.settle(100)
	f.await("SELECT State, Lag FROM dbc.StreamsV", "RUNNING|0")

	// The leader that was only paused wakes with the same messages before it.
	require.NoError(t, members[leader].Pause())
	f.send(0, ids(101, 200)...)
	f.settle(200)
	require.NoError(t, members[leader].Resume())
	f.await("SELECT MembersUp FROM dbc.ClusterV", "3")
	f.send(0, ids(201, 300)...)
	f.settle(300)
	f.gives("SELECT count(*), count(DISTINCT id) FROM t", "300|300")
}
