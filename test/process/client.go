package process

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Connect opens a connection that lasts as long as the test.
func Connect(t testing.TB, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

// RandomName returns twelve letters. They cannot spell a word that a test looks for, in a log or a view.
func RandomName() string {
	const letters = "bcdfgjklmnprstvw"
	name := make([]byte, 12)
	for i := range name {
		name[i] = letters[rand.N(len(letters))]
	}
	return string(name)
}

// NewDatabase makes an empty database on the server at serverURL, and returns its URL.
func NewDatabase(t testing.TB, serverURL string, options ...string) string {
	t.Helper()
	name := "test_" + RandomName()
	conn := Connect(t, serverURL)
	Run(t, conn, "CREATE DATABASE "+name+" "+strings.Join(options, " "))
	require.NoError(t, conn.Close(t.Context()))
	parsed, err := url.Parse(serverURL)
	require.NoError(t, err)
	parsed.Path = name
	return parsed.String()
}

// Run sends a simple request, and returns the rows of its last statement as lines of a|b.
func Run(t testing.TB, conn *pgx.Conn, sql string) string {
	t.Helper()
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	require.NoError(t, err, sql)
	return strings.TrimSuffix(PrintRows(results[len(results)-1]), "\n")
}

// PrintRows returns a line of a|b for each row, with NULL for a null.
func PrintRows(result *pgconn.Result) string {
	var out strings.Builder
	for _, row := range result.Rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = string(cell); cell == nil {
				cells[i] = "NULL"
			}
		}
		out.WriteString(strings.Join(cells, "|") + "\n")
	}
	return out.String()
}

// SQLState returns the code of a server's error, or "" for any other error or none.
func SQLState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// Answer runs each line as a request, and prints its rows or its error. A line that starts with a blank goes on from the last.
func Answer(t testing.TB, conn *pgx.Conn, lines string) string {
	var out strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(lines, "\n ", " ")) {
		results, err := conn.PgConn().Exec(t.Context(), line).ReadAll()
		if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
			fmt.Fprintf(&out, "%s: %s\n", failure.Code, failure.Message)
			continue
		}
		assert.NoError(t, err)
		for _, result := range results {
			out.WriteString(PrintRows(result))
		}
	}
	return out.String()
}
