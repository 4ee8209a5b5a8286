//go:build interop

package librarytest_test

import (
	"errors"
	"os"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// TestPostgreSQL checks the recorded values, and with -rewrite records them.
func TestPostgreSQL(t *testing.T) {
	url := os.Getenv("TARN_TEST_POSTGRES")
	require.NotEmpty(t, url, "TARN_TEST_POSTGRES must be the URL of a PostgreSQL 18 database in UTF8 with the C locale")
	conn, err := pgconn.Connect(t.Context(), url)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	require.NoError(t, conn.Exec(t.Context(), "SET TIME ZONE '"+zone+"'").Close())

	runCases(t, func(t *testing.T, directive, expr string) (string, bool) {
		query, ok := map[string]string{
			"value":     "SELECT " + expr,
			"rows":      "SELECT * FROM " + expr,
			"aggregate": "SELECT " + expr + " FROM " + source,
		}[directive]
		if !ok {
			return "", false
		}
		reader := conn.ExecParams(t.Context(), query, nil, nil, nil, nil)
		var names []string
		for _, field := range reader.FieldDescriptions() {
			typ, _ := types.FromOID(field.DataTypeOID)
			names = append(names, typ.Name())
		}
		result := reader.Read()
		if refusal, ok := errors.AsType[*pgconn.PgError](result.Err); ok {
			return failure(sqlerr.Code(refusal.Code)), true
		}
		require.NoError(t, result.Err)
		return outcome(result.Rows, names), true
	})
}
