package parser_test

import (
	"os"
	"regexp"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// FuzzTeradataQueries checks that any text gives either a placed error, or trees that have no cycle.
func FuzzTeradataQueries(f *testing.F) {
	for _, file := range []string{"select", "short_forms", "table_functions"} {
		data, err := os.ReadFile("../../../test/testdata/td/" + file)
		require.NoError(f, err)
		for _, seed := range seedStatements.FindAllString(string(data), -1) {
			f.Add(seed)
		}
	}
	f.Fuzz(func(t *testing.T, sql string) {
		statements, err := parser.ParseIn(dialect.TeradataBTET, sql)
		if err != nil {
			e := sqlerr.From(err)
			require.NotEqual(t, sqlerr.InternalError, e.Code)
			require.True(t, 1 <= e.Position && e.Position <= utf8.RuneCountInString(sql)+1, "position %d", e.Position)
		}
		ast.Inspect(statements, func(ast.Node) bool { return true })
	})
}

var seedStatements = regexp.MustCompile(`(?m)^[A-Z]+ [^;\n]*(\n  [^;\n]*)*;$`)
