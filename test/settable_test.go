package test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

func TestSessionsTogetherPutEachRowInASetTableOnce(t *testing.T) {
	t.Parallel()
	for store, clause := range map[string]string{"BFS": "PRIMARY INDEX (k)", "OFS": ""} {
		t.Run(store, func(t *testing.T) {
			database := newDatabase(t, shared.URL("tarn"), "DBCOMPATIBILITY 'TD'")
			conn := connect(t, database)
			run(t, conn, "CREATE SET TABLE t (k INTEGER, n INTEGER) "+clause)
			together(t, database, 4, func(ctx context.Context, conn *pgx.Conn, _ int) (err error) {
				for n := 0; n < 50 && err == nil; n++ {
					_, err = conn.Exec(ctx, "INSERT INTO t SELECT 1, CAST($1 AS INTEGER)", n)
				}
				return err
			})
			require.Equal(t, "50", run(t, conn, "SELECT COUNT(*) FROM t"))

			_, err := conn.CopyFrom(t.Context(), pgx.Identifier{"t"}, []string{"k", "n"}, pgx.CopyFromRows([][]any{{2, 1}, {1, 1}}))
			require.ErrorContains(t, err, "2802")
		})
	}
}
