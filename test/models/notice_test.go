package models

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestAnArgumentWithoutEffectIsReported(t *testing.T) {
	config, err := pgx.ParseConfig(process.NewDatabase(t, shared.URL("tarn")))
	require.NoError(t, err)
	var notices []string
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { notices = append(notices, n.Message) }
	conn, err := pgx.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	process.Run(t, conn, `create table model as select * from TD_GLM (on (select g as x, 2 * g as y from generate_series(1, 9) g) as InputTable
		using InputColumns('x') ResponseColumn('y') Momentum(0.5)) m`)
	require.Equal(t, []string{"argument Momentum of TD_GLM has no effect"}, notices)
}
