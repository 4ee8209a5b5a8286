package parser_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// FuzzParse checks that any text gives either a placed error, or statements that Split
// agrees with and whose stored text parses back to the same tree.
func FuzzParse(f *testing.F) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(f, err)
	for _, file := range files {
		data, err := os.ReadFile(file)
		require.NoError(f, err)
		for block := range strings.SplitSeq(string(data), "\n\n") {
			input, _, _ := strings.Cut(block, "\n----")
			for line := range strings.SplitSeq(input, "\n") {
				if strings.Contains(input, "expr\n") {
					line = "create view v as select " + line
				}
				f.Add(line)
			}
		}
	}
	f.Fuzz(func(t *testing.T, sql string) {
		pieces, rest := parser.Split(sql)
		statements, err := parser.Parse(sql)
		if err != nil {
			e := sqlerr.From(err)
			require.NotEqual(t, sqlerr.InternalError, e.Code)
			require.True(t, 1 <= e.Position && e.Position <= utf8.RuneCountInString(sql)+1, "position %d", e.Position)
			require.True(t, utf8.ValidString(e.Message), e.Message)
			return
		}
		if rest != "" {
			pieces = append(pieces, rest)
		}
		require.Len(t, pieces, len(statements))
		for i, statement := range statements {
			again, err := parser.Parse(pieces[i])
			require.NoError(t, err)
			require.Equal(t, show(reflect.ValueOf(statement)), show(reflect.ValueOf(again[0])))
			if macro, ok := statement.(*ast.CreateMacro); ok {
				body, err := parser.ParseMacro(dialect.Postgres, macro.Body, macro.Params)
				require.NoError(t, err)
				require.Equal(t, show(reflect.ValueOf(macro.Statements)), show(reflect.ValueOf(body)))
			}
			if view, ok := statement.(*ast.CreateView); ok {
				query, err := parser.ParseQuery(view.Text)
				require.NoError(t, err)
				require.Equal(t, show(reflect.ValueOf(view.Query)), show(reflect.ValueOf(query)))
			}
		}
	})
}
