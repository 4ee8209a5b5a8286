//go:build interop

package catalogs

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

// TestBuiltInRowsArePostgreSQLs checks that each row which Tarn gives is one that PostgreSQL gives, but for its own types and collations.
func TestBuiltInRowsArePostgreSQLs(t *testing.T) {
	tarn, postgres := process.Connect(t, shared.URL("tarn")), process.Connect(t, process.Peer(t, "TARN_TEST_POSTGRES"))
	for name, query := range map[string]string{
		"columns": `select relname, relkind, string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' order by attnum)
			from pg_class c join pg_attribute on attrelid = c.oid where relnamespace = 11 and attnum > 0 group by 1, 2`,
		"oids": "select relname, oid from pg_class where relnamespace = 11 and relkind = 'r'",
		"types": `select oid, typname, oid::regtype, typlen, typbyval, typtype, typcategory, typispreferred, typelem,
			case when typtype = 'b' and typcategory <> 'A' then typarray end, typinput, typoutput, typalign, typstorage, typcollation from pg_type
			where typname !~ '^_?period_'`,
		"operator classes": "select c.oid, opcname, opcintype, opcfamily, opfname from pg_opclass c join pg_opfamily f on f.oid = opcfamily",
		"collations":       "select * from pg_collation where collname not in ('pad_space', 'case_blind')",
		"keywords":         "select * from pg_get_keywords()",
	} {
		t.Run(name, func(t *testing.T) {
			theirs := map[string]bool{}
			for _, line := range lines(t, postgres, query) {
				theirs[strings.ReplaceAll(line, " pg_lsn", " text")] = true
			}
			ours := lines(t, tarn, query)
			require.NotEmpty(t, ours)
			for _, line := range ours {
				if !theirs[line] {
					t.Errorf("PostgreSQL has no row %s", line)
				}
			}
		})
	}
}
