package types_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/node/pool/pooltest"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

func TestMain(m *testing.M) { pooltest.Main(m) }

func TestEngineReadsLiteralsExactly(t *testing.T) {
	workers, env := pooltest.New(t, 1<<30), testEnv(t)
	rapid.Check(t, func(r *rapid.T) {
		var literals, want []string
		for _, typ := range allTypes {
			v := drawValue(r, typ)
			literals, want = append(literals, types.Literal(typ, v)), append(want, string(types.AppendText(nil, typ, v, env)))
		}
		rows, err := workers.Rows(&pool.Task{SQL: "SELECT " + strings.Join(literals, ", "), Result: allTypes, Env: *env})
		require.NoError(r, err)
		for i, typ := range allTypes {
			require.Equal(r, want[i], string(types.AppendText(nil, typ, rows[0][i], env)), literals[i])
		}
	})

	withZero := types.Literal(types.Of(types.Text), types.NewString("a\x00'b"))
	assert.Equal(t, "a\x00'b", workers.Value(types.Text, pool.Task{SQL: "SELECT " + withZero, Env: *env}).Str())
}

func TestEngineAgreesOnZones(t *testing.T) {
	workers := pooltest.New(t, 1<<30)
	instant, err := types.ParseText(types.Of(types.Timestamptz), zoneProbe, nil)
	require.NoError(t, err)
	for _, name := range []string{"utc", "gmt", "0", "5.75", "-13", "GMT+03:30", "est", "cet", "asia/kolkata", "Europe/Kyiv", "Etc/GMT+5"} {
		zone, err := types.LoadZone(name)
		require.NoError(t, err)
		sql := fmt.Sprintf("SELECT CAST(%s AS TIMESTAMP)", types.Literal(types.Of(types.Timestamptz), instant))
		local := workers.Value(types.Timestamp, pool.Task{SQL: sql, Env: types.Env{Zone: zone}})
		assert.Equal(t, chrono.Offset(instant.Int(), zone), local.Int()-instant.Int(), name)
	}
}
