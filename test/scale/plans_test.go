package scale

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/bench/tpc"
	"github.com/tarn-db/tarn/test/process"
)

// outlineParts pick out of EXPLAIN where each step runs, what it reads and where its rows go.
var outlineParts = []struct {
	pattern *regexp.Regexp
	short   string
}{
	{regexp.MustCompile(`^ *(\d+)\) Each of the .*`), "\n$1) all nodes:"},
	{regexp.MustCompile(`^ *(\d+)\) One node .*`), "\n$1) one node:"},
	{regexp.MustCompile(`^ *(\d+)\) .*primary.*`), "\n$1) primary:"},
	{regexp.MustCompile(`^ *into (Spool \d+), which is (.*)\.$`), " $1, $2"},
	{regexp.MustCompile(`^ *scan (\w+).*`), "\n     $1"},
	{regexp.MustCompile(`^ *read from: (Spool.*)`), "\n     $1"},
	{regexp.MustCompile(`^ *(split among|read whole|pruned by)(.*)`), ", $1$2"},
	{regexp.MustCompile(`^ *(aggregate|window|sort|limit)\b.*`), "\n     $1"},
	{regexp.MustCompile(`^ *after pruning: .* (objects=\d+ of 12)$`), ", $1"},
	{regexp.MustCompile(`^ *(Its input was skewed.*)`), "\n     $1"},
}

func outline(t *testing.T, conn *pgx.Conn, explain string) string {
	var out strings.Builder
	for line := range strings.SplitSeq(process.Run(t, conn, explain), "\n") {
		for _, part := range outlineParts {
			if part.pattern.MatchString(line) {
				out.WriteString(part.pattern.ReplaceAllString(line, part.short))
				break
			}
		}
	}
	return strings.TrimPrefix(out.String(), "\n") + "\n"
}

// TestTPCHPlans holds each query's plan for 8 nodes, over tables with primary indexes.
func TestTPCHPlans(t *testing.T) {
	data, err := tpc.TPCH.Generate(t.Context(), 0.01, t.TempDir())
	require.NoError(t, err)
	conn := freshConn(t)
	require.NoError(t, data.LoadAs(t.Context(), conn, tpc.Table.CreateIndexed))
	runAll(t, conn, "VACUUM", "ANALYZE")
	enter(t, conn, newGroup(t, 8))
	largestFirst := []string{"lineitem", "orders", "partsupp"}
	datadriven.RunTest(t, "testdata/tpch_plans", func(t *testing.T, d *datadriven.TestData) string {
		var number int
		d.ScanArgs(t, "query", &number)
		plan := outline(t, conn, "EXPLAIN "+data.Queries[number-1].SQL)
		largest := largestFirst[slices.IndexFunc(largestFirst, func(table string) bool { return strings.Contains(plan, "     "+table+",") })]
		require.Equal(t, strings.Count(plan, "     "+largest), strings.Count(plan, "     "+largest+", split among"), "every scan of %s is split", largest)
		return plan
	})
}

// TestPlans plays statements in a group of 4 nodes. Each query must give the rows that it does on the primary.
//
//	exec              statements, on the primary
//	plan [analyze]    a query; the outline of its plan
//	                  With by-cost, it is split only where that pays.
//	rows              a query; its rows, sorted
func TestPlans(t *testing.T) {
	conn, group := freshConn(t), newGroup(t, 4)
	sorted := func(query string) string {
		rows := strings.Split(process.Run(t, conn, query), "\n")
		slices.SortFunc(rows, cmp.Compare)
		return strings.Join(rows, "\n")
	}
	datadriven.RunTest(t, "testdata/plans", func(t *testing.T, d *datadriven.TestData) string {
		leave(t, conn)
		if d.Cmd == "exec" {
			runAll(t, conn, strings.Split(d.Input, ";\n")...)
			return ""
		}
		want := sorted(d.Input)
		if enter(t, conn, group); d.HasArg("by-cost") {
			process.Run(t, conn, "RESET compute_split")
		}
		require.Equal(t, want, sorted(d.Input), "%s: the group and the primary differ", d.Pos)
		if d.Cmd == "rows" {
			return want
		}
		return outline(t, conn, fmt.Sprintf("EXPLAIN (ANALYZE %t) %s", d.HasArg("analyze"), d.Input))
	})
}
