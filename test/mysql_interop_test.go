//go:build interop

package test

import (
	"database/sql"
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

var errorCodes = regexp.MustCompile(`(?m)^ERROR \w+$`)

// TestMariaDBGivesTheSameAnswers plays testdata/mysql, but for the files about Tarn itself. The same statements
// must fail, though with other codes.
func TestMariaDBGivesTheSameAnswers(t *testing.T) {
	root, _ := process.StartMariaDB(t)
	datadriven.Walk(t, "testdata/mysql", func(t *testing.T, path string) {
		name := filepath.Base(path)
		if name == "own" || name == "setting" || name == "analytics" {
			return
		}
		conn, err := root.Conn(t.Context())
		require.NoError(t, err)
		defer conn.Close()
		_, err = conn.ExecContext(t.Context(), "SET NAMES utf8mb4; SET sql_mode = 'STRICT_ALL_TABLES', time_zone = '+00:00'; "+
			"CREATE DATABASE "+name+" CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci; USE "+name)
		require.NoError(t, err)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var out strings.Builder
			for statement := range strings.SplitSeq(d.Input, ";\n") {
				out.WriteString(playInMariaDB(t, conn, statement))
			}
			assert.Equal(t, errorCodes.ReplaceAllString(d.Expected, "ERROR"), out.String(), d.Pos)
			return d.Expected
		})
	})
}

func playInMariaDB(t *testing.T, conn *sql.Conn, statement string) string {
	rows, err := conn.QueryContext(t.Context(), statement)
	if _, refused := errors.AsType[*mysql.MySQLError](err); refused {
		t.Log(err)
		return "ERROR\n"
	}
	require.NoError(t, err, statement)
	defer rows.Close()
	columns, err := rows.Columns()
	require.NoError(t, err)
	values, places, cells := make([]sql.NullString, len(columns)), make([]any, len(columns)), make([]string, len(columns))
	for i := range values {
		places[i] = &values[i]
	}
	var out strings.Builder
	for rows.Next() {
		require.NoError(t, rows.Scan(places...))
		for i, v := range values {
			if cells[i] = v.String; !v.Valid {
				cells[i] = "NULL"
			}
		}
		out.WriteString(strings.Join(cells, "|") + "\n")
	}
	require.NoError(t, rows.Err(), statement)
	return out.String()
}
