//go:build interop

package types_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

// TestPostgreSQL checks the recorded answers, and with -rewrite records them.
func TestPostgreSQL(t *testing.T) {
	url := os.Getenv("TARN_TEST_POSTGRES")
	require.NotEmpty(t, url, "TARN_TEST_POSTGRES must be the URL of a PostgreSQL 18 database in UTF8")
	conn, err := pgconn.Connect(t.Context(), url)
	require.NoError(t, err)
	defer conn.Close(t.Context())

	runCases(t, func(t *testing.T, c testCase) (string, bool) {
		if c.differs {
			return "", false
		}
		require.NoError(t, conn.Exec(t.Context(), "DISCARD TEMP; SET TIME ZONE '"+testZone+"'").Close())
		literal := "'" + strings.ReplaceAll(c.input, "'", "''") + "'"
		var query string
		switch {
		case c.command == "zone":
			query = fmt.Sprintf("SET TIME ZONE %s; SELECT current_setting('TimeZone') || ', ' || timestamptz '%s'", literal, zoneProbe)
		case c.fields != nil:
			query = fmt.Sprintf("SELECT INTERVAL %s %s", literal, strings.Join(slices.Compact(slices.Clone(c.fields)), " TO "))
		default: // An insert applies modifiers as an assignment; a cast would truncate.
			query = fmt.Sprintf("CREATE TEMP TABLE t (v %s); INSERT INTO t VALUES (%s); DECLARE c %s CURSOR FOR TABLE t; FETCH c",
				c.typ, literal, strings.TrimPrefix(c.command, "text"))
		}
		results, err := conn.Exec(t.Context(), query).ReadAll()
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
			return "error " + refusal.Code, true
		}
		require.NoError(t, err)
		value := results[len(results)-1].Rows[0][0]
		if c.command == "binary" {
			return fmt.Sprintf("%x", value), true
		}
		return shown(value), true
	})
}
