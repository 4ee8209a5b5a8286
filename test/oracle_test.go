package test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestOracleTakesEmptyArgumentsAndFieldsForNull(t *testing.T) {
	conn := connect(t, newDatabase(t, shared.URL("tarn"), "DBCOMPATIBILITY 'ora'"))
	process.Run(t, conn, "CREATE TABLE t (id NUMBER(5), s VARCHAR2(5), n NUMBER GENERATED ALWAYS AS (LENGTH(s)))")
	for id, s := range []string{"a", "b", "c", ""} {
		_, err := conn.Exec(t.Context(), "INSERT INTO t (id, s) VALUES ($1, $2)", id, s)
		require.NoError(t, err)
	}
	_, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader("4,\"\"\n5,\" \"\n"), "COPY t (id, s) FROM STDIN (FORMAT csv)")
	require.NoError(t, err)
	require.Equal(t, "3|NULL\n4|NULL", process.Run(t, conn, "SELECT id, n FROM t WHERE s IS NULL ORDER BY id"))
}
