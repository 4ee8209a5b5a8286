package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/clusteradmin"
	"github.com/tarn-db/tarn/test/process"
)

const whereAmI = "select SQLAddress from dbc.ClusterMembersV, dbc.ClusterV where MemberName = LocalMemberName"

// frontedCluster returns three members, and a gateway that was told of only one and now knows all.
func frontedCluster(t *testing.T) (*process.Cluster, *process.Server) {
	c := shared.Cluster(t, 3)
	gateway := process.Gateway(t, []*process.Server{&c.Members[0].Server}, "--wait", patience.String())
	process.Await(t, "the gateway to know the members", func() bool {
		for _, m := range c.Members {
			if !strings.Contains(gateway.Log(), `serving" member=`+nameOf(t, m)) {
				return false
			}
		}
		return true
	})
	return c, gateway
}

func nameOf(t *testing.T, m *process.Member) string {
	conn := connect(t, &m.Server)
	defer conn.Close(t.Context())
	return run(t, conn, "select LocalMemberName from dbc.ClusterV")
}

// connectTo returns a connection that the gateway has given to a member.
func connectTo(t *testing.T, gateway *process.Server, m *process.Member) (conn *pgx.Conn) {
	process.Await(t, "a connection to "+m.Address, func() bool {
		conn = connect(t, gateway)
		return run(t, conn, whereAmI) == m.Address
	})
	return conn
}

// swap adds three members, and then removes and stops those that there were.
func swap(t *testing.T, c *process.Cluster, gateway *process.Server) {
	blue := c.Members
	for range blue {
		green, err := c.Add()
		require.NoError(t, err)
		t.Log(mustCommand(t, gateway, "add", green.Peer()))
	}
	for _, m := range blue {
		t.Log(mustCommand(t, gateway, "drain", m.Address))
	}
	for _, m := range blue {
		t.Log(mustCommand(t, gateway, "remove", m.Peer()))
		m.Kill()
	}
	var status clusteradmin.Status
	require.NoError(t, json.Unmarshal([]byte(mustCommand(t, gateway, "status", "--json")), &status))
	require.Len(t, status.Members, len(blue))
	for i, m := range status.Members {
		assert.Equal(t, c.Members[len(blue)+i].Address, m.SQL)
	}
}

func TestBlueGreenSwapFailsNoTransaction(t *testing.T) {
	t.Parallel()
	const accounts = 50
	c, gateway := frontedCluster(t)
	idle := connect(t, gateway)
	run(t, idle, fmt.Sprintf(`create table accounts (id int primary key, balance int) with (orientation = row);
		insert into accounts select g, 0 from generate_series(1, %d) g; set app.colour = 'blue'`, accounts))
	loading, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	var committed atomic.Int64
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeSimpleProtocol, pgx.QueryExecModeDescribeExec, pgx.QueryExecModeCacheStatement} {
		conn := connect(t, gateway)
		clients.Go(func() {
			for ; loading.Err() == nil; time.Sleep(5 * time.Millisecond) {
				if !assert.NoError(t, pgx.BeginFunc(t.Context(), conn, func(tx pgx.Tx) error {
					_, err := tx.Exec(t.Context(), "update accounts set balance = balance + 1 where id = $1", mode, 1+rand.IntN(accounts))
					return err
				})) {
					return
				}
				committed.Add(1)
			}
		})
	}
	swap(t, c, gateway)
	stop()
	clients.Wait()
	assert.Equal(t, fmt.Sprint(committed.Load(), "|blue"), run(t, idle, "select sum(balance), current_setting('app.colour') from accounts"))
}

func TestOperatingACluster(t *testing.T) {
	t.Parallel()
	c, gateway := frontedCluster(t)
	admin, m := connect(t, &c.Members[0].Server), c.Members[2]
	run(t, admin, "create table t (id int primary key, v int) with (orientation = row); insert into t select g, 0 from generate_series(1, 1000) g")

	assert.NotContains(t, mustCommand(t, gateway, "status"), "warning")
	t.Run("connections are shared", func(t *testing.T) {
		process.Await(t, "an even share", func() bool {
			connect(t, gateway)
			return run(t, admin, "select min(GatewaySessions) > 1 and min(GatewaySessions) = max(GatewaySessions) from dbc.ClusterMembersV") == "t"
		})
	})
	t.Run("each member shows its own rows", func(t *testing.T) {
		counts := run(t, admin, "execute direct on (member1, member2, member3) 'select count(*) from t'")
		assert.Equal(t, run(t, admin, "select sum(RowCount) from dbc.TableSkewV where TableName = 't' group by MemberName order by MemberName"), counts)
		total := 0
		for count := range strings.FieldsSeq(counts) {
			n, _ := strconv.Atoi(count)
			total += n
		}
		assert.Equal(t, 1000, total)
		assert.Equal(t, "1000", run(t, admin, "execute direct on (member1, member2, member3) 'select id from t where id = 1000'"))
		assert.Equal(t, "member2", run(t, admin, "execute direct on (member2) 'select LocalMemberName from dbc.ClusterV'"))
	})
	t.Run("a drain waits for what cannot move", func(t *testing.T) {
		free, busy, pinned := connectTo(t, gateway, m), connectTo(t, gateway, m), connectTo(t, gateway, m)
		run(t, busy, "begin; update t set v = 1 where id = 1")
		run(t, pinned, "select pg_advisory_lock(1)")
		copyAsLibpqDoes(t, free)
		leavesWithoutResting(t, connectTo(t, gateway, m), m.Address, func() { run(t, admin, "select tarn_drain_member('"+m.Address+"')") })
		process.Await(t, "the move", func() bool { return run(t, free, whereAmI) != m.Address })
		response, err := http.Get("http://" + m.HTTPAddress + "/health/ready")
		require.NoError(t, err)
		response.Body.Close()
		assert.Equal(t, http.StatusServiceUnavailable, response.StatusCode)
		assert.Equal(t, m.Address, run(t, busy, whereAmI))
		run(t, busy, "commit")
		assert.Equal(t, m.Address, run(t, pinned, whereAmI))
		run(t, pinned, "select pg_advisory_unlock(1)")
		process.Await(t, "the moves", func() bool { return run(t, busy, whereAmI) != m.Address && run(t, pinned, whereAmI) != m.Address })
		testCancel(t, admin, busy)
		mustCommand(t, gateway, "add", m.Address)
	})
	t.Run("a paused member is left", func(t *testing.T) {
		idle, busy := connectTo(t, gateway, m), connectTo(t, gateway, m)
		run(t, busy, "begin; update t set v = 2 where id = 1")
		require.NoError(t, m.Pause())
		defer m.Kill()
		assert.Equal(t, "40001 E", attempt(t, busy, "update t set v = 2 where id = 2"))
		assert.Equal(t, "1 I", attempt(t, idle, "select 1"))
		assert.Equal(t, "I", attempt(t, idle, "update t set v = v + 10 where id = 1"))
		assert.Equal(t, "11 I", attempt(t, busy, "rollback; select sum(v) from t"))
	})
	t.Run("a refused removal says what it has left", func(t *testing.T) {
		mustCommand(t, &c.Members[0].Server, "drain", m.Address, "--timeout", "1m") // It is dead, and its copies go now.
		output, err := command(t, &c.Members[0].Server, "remove", c.Members[1].Address, "--force", "--timeout", "1m")
		require.Error(t, err)
		assert.Contains(t, output, "too few voters would be up")
		assert.Contains(t, output, "goes on draining until tarn cluster add takes it back")
		assert.Contains(t, output, "warning: 8 of 8 AMPs have fewer than two copies")
	})
}
