package querygrid

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// respell returns the name of the one table that differs only by its capitals from a name that has failed, or nil.
// Teradata's SQL has no other way to name such a table, since it folds even what is in quotes.
func (s *server) respell(name []string, failure error) []string {
	// MySQL refuses a database that is not there as it does a forbidden one.
	if !slices.Contains([]sqlerr.Code{sqlerr.UndefinedTable, sqlerr.InvalidSchemaName, sqlerr.InsufficientPrivilege}, sqlerr.From(failure).Code) {
		return nil
	}
	var found [][]string
	ctx, query := s.request.Ctx, s.product.namesakes(strings.Join(name[:len(name)-1], ""), name[len(name)-1])
	err := s.with(ctx, reading, func(conn connection) error {
		return conn.read(ctx, query, textColumns("schema", "table").columns, func(row []types.Value) error {
			found = append(found, []string{strings.Clone(row[0].Str()), strings.Clone(row[1].Str())}[2-len(name):])
			return nil
		})
	})
	if err != nil || len(found) != 1 || slices.Equal(found[0], name) {
		return nil
	}
	return found[0]
}

func (postgres) namesakes(schema, table string) *statement {
	return &statement{`SELECT n.nspname::text, r.relname::text FROM pg_catalog.pg_class r JOIN pg_catalog.pg_namespace n ON n.oid = r.relnamespace
		WHERE r.relkind IN ('r', 'p', 'f', 'v', 'm') AND pg_catalog.lower(r.relname::text) = $2::text
			AND (pg_catalog.lower(n.nspname::text) = $1::text OR $1::text = '' AND pg_catalog.pg_table_is_visible(r.oid))`, []any{schema, table}}
}

func (mysql) namesakes(schema, table string) *statement {
	return &statement{`SELECT table_schema, table_name FROM information_schema.tables WHERE CAST(LOWER(table_name) AS BINARY) = ?
		AND (CAST(LOWER(table_schema) AS BINARY) = ? OR ? = '' AND CAST(table_schema AS BINARY) = CAST(DATABASE() AS BINARY))`, []any{table, schema, schema}}
}
