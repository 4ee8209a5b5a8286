package test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/test/process"
)

// TestSQL plays the files under testdata/postgres, whose answers are PostgreSQL's
// (see TestPostgresGivesTheSameAnswers), and under testdata/tarn.
func TestSQL(t *testing.T) {
	url := serverForFiles(t)
	playFiles(t, "testdata/postgres", url)
	playFiles(t, "testdata/tarn", url)
}

// TestDialects plays the files under testdata/td, testdata/ora and testdata/mysql, each in a database of that dialect.
func TestDialects(t *testing.T) {
	for _, name := range []string{"td", "ora", "mysql"} {
		t.Run(name, func(t *testing.T) { playFiles(t, "testdata/"+name, serverForFiles(t), "DBCOMPATIBILITY '"+name+"'") })
	}
}

// watchesExecution matches a file that may show how a query ran. Any other is played with the result cache on.
var watchesExecution = regexp.MustCompile(`(?i)explain[^;]*analy[sz]e|qrylog|dbql|compute|workload|resusage|statement_timeout`)

// serverForFiles returns the URL of a server that moves no rows and gathers no statistics by itself, since files record plans, sizes and orders.
func serverForFiles(t *testing.T) string {
	server := ownServer(t, process.NoAutovacuum)
	t.Cleanup(func() { require.NotContains(t, server.Log(), "level=ERROR") })
	return server.URL("tarn")
}

// playFiles runs each file in a new database. A case is a command, statements, and what they print:
//
//	sql       their rows, or the SQLSTATE of each that fails
//	tags      also their command tags
//	describe  the names and type numbers of their columns, in place of rows
//	errors    also each error's position, message and hint
//
// With conn=NAME the statements go through another connection, and with only=TEXT
// just the lines that hold the text are printed.
func playFiles(t *testing.T, dir, serverURL string, options ...string) {
	datadriven.Walk(t, dir, func(t *testing.T, path string) {
		database, conns := newDatabase(t, serverURL, options...), map[string]*pgx.Conn{}
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		if serverURL != os.Getenv("TARN_TEST_POSTGRES") && !watchesExecution.Match(text) {
			database += "&result_cache=on"
		}
		datadriven.RunTest(t, path, func(_ *testing.T, d *datadriven.TestData) string {
			var name, only string
			d.MaybeScanArgs(t, "conn", &name)
			d.MaybeScanArgs(t, "only", &only)
			if conns[name] == nil {
				conns[name] = connect(t, database)
			}
			spoken, _ := dialect.Named(conns[name].PgConn().ParameterStatus("dialect"))
			statements, _ := parser.SplitIn(spoken, d.Input+"\n;")
			var out strings.Builder
			for _, statement := range statements {
				for line := range strings.Lines(play(t, conns[name], d.Cmd, strings.TrimSpace(statement))) {
					if strings.Contains(line, only) {
						out.WriteString(line)
					}
				}
			}
			return out.String()
		})
	})
}

func play(t *testing.T, conn *pgx.Conn, command, statement string) string {
	results, err := conn.PgConn().Exec(t.Context(), statement).ReadAll()
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		if command == "errors" {
			return strings.TrimSpace(fmt.Sprintf("ERROR %s at %d: %s. %s", e.Code, e.Position, e.Message, e.Hint)) + "\n"
		}
		return "ERROR " + e.Code + "\n"
	}
	require.NoError(t, err, statement)
	switch command {
	case "tags":
		return printRows(results[0]) + results[0].CommandTag.String() + "\n"
	case "describe":
		var columns []string
		for _, f := range results[0].FieldDescriptions {
			columns = append(columns, fmt.Sprintf("%s:%d", f.Name, f.DataTypeOID))
		}
		return strings.Join(columns, " ") + "\n"
	}
	return printRows(results[0])
}
