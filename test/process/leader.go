package process

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// ErrUnsettled says that a cluster has a member down, or an AMP that lacks a copy or is being moved.
var ErrUnsettled = errors.New("the cluster has not settled")

// SettledLeader returns the index of the member that leads, as the one at conn has it. Unless all is well it
// also fails with [ErrUnsettled], and the index is then -1 if no member is known to lead.
func (c *Cluster) SettledLeader(ctx context.Context, conn *pgx.Conn) (int, error) {
	var settled bool
	var up, members, lacking int
	var leader string
	if err := conn.QueryRow(ctx, `
		SELECT Settled, MembersUp, Members,
		       (SELECT count(*) FROM dbc.AMPsV WHERE StandbyMembers IS NULL OR BuildingMembers IS NOT NULL),
		       (SELECT coalesce(max(PeerAddress), '') FROM dbc.ClusterMembersV WHERE Leader)
		FROM dbc.ClusterV`).Scan(&settled, &up, &members, &lacking, &leader); err != nil {
		return 0, err
	}
	index := slices.IndexFunc(c.Members, func(m *Member) bool { return m.Peer() == leader })
	if !settled || up != members || up != len(c.Members) || lacking > 0 || index < 0 {
		return index, fmt.Errorf("%w: %d of %d members are up, %d AMPs lack a copy, and the leader is at %q", ErrUnsettled, up, members, lacking, leader)
	}
	return index, nil
}

// AwaitLeader waits until the cluster has settled, and returns the index of the member that then leads.
func (c *Cluster) AwaitLeader(t testing.TB) (index int) {
	t.Helper()
	conn := Connect(t, c.Members[0].URL("tarn"))
	AwaitAnswer(t, "<nil>", "the cluster to settle", func() string {
		var err error
		index, err = c.SettledLeader(t.Context(), conn)
		return fmt.Sprint(err)
	})
	require.NoError(t, conn.Close(t.Context()))
	return index
}
