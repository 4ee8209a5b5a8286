package gateway

import (
	"bytes"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestGatewayPassesTheWholeProtocol(t *testing.T) {
	t.Parallel()
	server, gateway := fronted(t)
	direct, conn := connect(t, server), connect(t, gateway)
	run(t, conn, "create table t (id int primary key, v text) with (orientation = row); create user ann password 'secret'")

	t.Run("the member sees the client", func(t *testing.T) {
		own := conn.PgConn().Conn().LocalAddr().(*net.TCPAddr)
		assert.Equal(t, fmt.Sprint(own.Port), run(t, conn, "select inet_client_port()"))
		assert.Equal(t, "2|1", run(t, conn, "select Sessions, GatewaySessions from dbc.ClusterMembersV"))
	})
	t.Run("the member judges the password", func(t *testing.T) {
		_, err := pgx.Connect(t.Context(), strings.Replace(urlFor(gateway, "ann", "sslmode=disable"), "secret", "wrong", 1))
		assert.Equal(t, "28P01", process.SQLState(err))
	})
	t.Run("copy and large messages", func(t *testing.T) {
		var rows, back bytes.Buffer
		for id := range 20_000 {
			fmt.Fprintf(&rows, "%d\trow %d\n", id, id)
		}
		_, err := conn.PgConn().CopyFrom(t.Context(), bytes.NewReader(rows.Bytes()), "copy t from stdin")
		require.NoError(t, err)
		_, err = conn.PgConn().CopyTo(t.Context(), &back, "copy (select * from t order by id) to stdout")
		require.NoError(t, err)
		assert.True(t, bytes.Equal(rows.Bytes(), back.Bytes()))
		long, echoed := strings.Repeat("x", 3<<20), ""
		require.NoError(t, conn.QueryRow(t.Context(), "select $1::text", long).Scan(&echoed))
		assert.True(t, long == echoed)
	})
	t.Run("pipelines", func(t *testing.T) {
		var batch pgx.Batch
		for id := range 2000 {
			batch.Queue("select id from t where id = $1", id)
		}
		require.NoError(t, conn.SendBatch(t.Context(), &batch).Close())
	})
	t.Run("cancel", func(t *testing.T) { testCancel(t, direct, conn) })
	t.Run("a session that the member ends is not resumed", func(t *testing.T) {
		run(t, direct, fmt.Sprintf("select pg_terminate_backend(%d, 60000)", conn.PgConn().PID()))
		assert.Equal(t, "57P01 closed", attempt(t, conn, "select 1"))
		await(t, direct, "select GatewaySessions from dbc.ClusterMembersV", "0")
	})
	t.Run("tarn cluster on a single server", func(t *testing.T) {
		assert.Contains(t, mustCommand(t, gateway, "status"), "member1  UP     CN,GTM,CM,CCN")
		for _, verb := range []string{"add", "drain", "remove"} {
			output, err := command(t, server, verb, "member1")
			assert.Error(t, err)
			assert.Contains(t, output, "not a member of a cluster")
		}
	})
}

func testCancel(t *testing.T, watcher, conn *pgx.Conn) {
	ended := make(chan string)
	go func() { ended <- attempt(t, conn, "select pg_sleep(600)") }()
	await(t, watcher, "select count(*) from pg_stat_activity where state = 'active' and query = 'select pg_sleep(600)'", "1")
	require.NoError(t, conn.PgConn().CancelRequest(t.Context()))
	assert.Equal(t, "57014 I", <-ended)
}

func TestGatewayEncryptsBothSides(t *testing.T) {
	t.Parallel()
	server, gateway := fronted(t, "--require-tls")
	run(t, connect(t, server), "create user ann password 'secret'")
	_, err := pgx.Connect(t.Context(), urlFor(gateway, "ann", "sslmode=disable"))
	assert.Equal(t, "28000", process.SQLState(err))
	conn := process.Connect(t, urlFor(gateway, "ann", "sslmode=require&channel_binding=require"))
	require.NoError(t, server.Stop())
	require.NoError(t, server.Start())
	assert.Equal(t, "t|TLSv1.3", run(t, conn, "select ssl, version from pg_stat_ssl where pid = pg_backend_pid()"))
	testCancel(t, connect(t, server), conn)
}

func TestGatewayWithAnotherSecretIsRefused(t *testing.T) {
	t.Parallel()
	stranger := &process.Server{Executable: shared.Executable, Address: shared.Address, Password: shared.Password, Env: []string{"TARN_CLUSTER_SECRET=not that of the server"}}
	gateway := process.Gateway(t, []*process.Server{stranger}, "--wait", "0")
	process.Await(t, "the refusal", func() bool { return strings.Contains(gateway.Log(), "same cluster secret") })
	_, err := pgx.Connect(t.Context(), gateway.URL("tarn"))
	assert.Equal(t, "57P03", process.SQLState(err))
	assert.ErrorContains(t, err, "same cluster secret")
}
