// Package librarytest_test holds the string, pattern, JSON, array, set, date and formatting
// functions to the values in testdata, which are PostgreSQL's. Each case runs as its Go body and,
// in a real worker, as its SQL with all, some and none of its arguments constant.
package librarytest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const zone = "America/New_York"

// source is the table that aggregates read. Its text means the same to PostgreSQL and to the engine.
const source = `(VALUES (1, 'b', '-'), (2, NULL, '+'), (3, 'a', NULL), (4, 'b', '-'), (5, 'c"', '/')) AS t(n, s, sep)`

// runCases runs each line of a directive as a case. The directives are value, rows
// (of a set-returning function), aggregate (over source), differs (a value that is not
// PostgreSQL's) and emits (the SQL for a first argument that is a column).
func runCases(t *testing.T, run func(t *testing.T, directive, expr string) (outcome string, ran bool)) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var out strings.Builder
			for expr := range strings.SplitSeq(d.Input, "\n") {
				outcome, ran := run(t, d.Cmd, expr)
				if !ran {
					return d.Expected
				}
				fmt.Fprintf(&out, "%s  =>  %s\n", expr, strings.ReplaceAll(outcome, "\n", "↵"))
			}
			return out.String()
		})
	})
}

// outcome prints rows of fields, each nil for NULL, and the columns' types.
func outcome(rows [][][]byte, typeNames []string) string {
	var out strings.Builder
	for _, row := range rows {
		fields := make([]string, len(row))
		for i, field := range row {
			if fields[i] = "NULL"; field != nil {
				fields[i] = "‹" + string(field) + "›"
			}
		}
		out.WriteString(strings.Join(fields, "") + " ")
	}
	return out.String() + strings.Join(typeNames, ", ")
}

func failure(code sqlerr.Code) string { return "error " + string(code) }
