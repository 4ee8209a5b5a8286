package parser_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// FuzzOracleAndMySQL requires that any text is parsed or refused, and that its shape agrees with its tree.
func FuzzOracleAndMySQL(f *testing.F) {
	for _, folder := range []string{"ora", "mysql"} {
		files, err := filepath.Glob(filepath.Join("../../../test/testdata", folder, "*"))
		require.NoError(f, err)
		for _, file := range files {
			data, err := os.ReadFile(file)
			require.NoError(f, err)
			for piece := range strings.SplitSeq(string(data), ";\n") {
				if _, statement, first := strings.Cut(piece, "\nsql\n"); first {
					piece = statement
				}
				f.Add(piece)
			}
		}
	}
	f.Fuzz(func(t *testing.T, sql string) {
		for _, d := range []dialect.Dialect{dialect.Oracle, dialect.MySQL} {
			parser.SplitIn(d, sql)
			_, lifted, shaped := parser.Shape(d, nil, nil, sql)
			statements, err := parser.ParseIn(d, sql)
			if err != nil {
				require.NotEqual(t, sqlerr.InternalError, sqlerr.From(err).Code)
				continue
			}
			ast.Inspect(statements, func(n ast.Node) bool {
				literal, ok := n.(*ast.Literal)
				for _, l := range lifted {
					if ok && shaped && l.Position == literal.Position() {
						require.Equal(t, l.Text, literal.Text)
					}
				}
				return true
			})
		}
	})
}

func TestMySQLQuotesHideNoPassword(t *testing.T) {
	for _, sql := range []string{
		`CREATE USER u IDENTIFIED BY "hunter2"`, `CREATE USER u PASSWORD 'a\' -- hunter2'`, "CREATE USER `u'` PASSWORD 'hunter2' -- '",
		`SELECT 'a\''; ALTER USER u PASSWORD 'hunter2'; -- '`, "SELECT 1 # '\n; ALTER USER u PASSWORD \"hunter2\"; -- '",
		`CREATE AUTHORIZATION a USER "u" PASSWORD "hunter2"`, `CREATE USER u PASSWORD q'[a' -- hunter2]'`,
		`ALTER USER u /*!50000 PASSWORD 'hunter2' */`, `SELECT "password='hunter2'"`,
	} {
		require.NotContains(t, parser.Redact(sql), "hunter2")
	}
}
