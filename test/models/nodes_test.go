package models

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestResultsDependOnNeitherNodesNorOrder(t *testing.T) {
	conn := process.Connect(t, shared.Another(t, process.NoAutovacuum, "--compute-memory", "4GB").URL("tarn"))
	process.Run(t, conn, "CREATE TABLE fact (id int, a float8, b float8, c int, y float8, class int)")
	for part := range 8 { // In several objects, so that every node has some.
		process.Run(t, conn, fmt.Sprintf(`INSERT INTO fact SELECT g, a, b, g %% 5, a * b + g %% 5, (a + b * b > 0.5)::int + (g %% 11 = 0)::int
			FROM (SELECT g, sin(g) AS a, cos(g * 1.7) AS b FROM generate_series(%d, 96000, 8) g) s`, part))
	}
	process.Run(t, conn, `CREATE TABLE goal AS VALUES (2); CREATE TABLE rule (id, model) AS VALUES (0, 'SIMPLE'), (1, 'EXPONENTIAL:0.5,ROW')`)
	scored := func(trainer, arguments string) string {
		return fmt.Sprintf(`SELECT round(sum(prediction * (id %% 7))::numeric, 3) FROM %[1]sPredict (ON fact AS InputTable
			ON (SELECT * FROM %[1]s (ON @ USING InputColumns('a', 'b', 'c') %[2]s) m) AS ModelTable DIMENSION USING IDColumn('id')) p`, trainer, arguments)
	}
	queries := []string{
		"SELECT a, b, td_size_kmeans FROM TD_KMeans (ON @ USING IdColumn('id') TargetColumns('a', 'b') NumClusters(3) NumInit(2)) m WHERE a IS NOT NULL ORDER BY td_clusterid_kmeans",
		"SELECT sum(td_clusterid_kmeans * id) FROM TD_KMeans (ON @ USING IdColumn('id') TargetColumns('a', 'b') NumClusters(3) OutputClusterAssignment('true')) m",
		scored("TD_GLM", "ResponseColumn('y')"),
		scored("TD_DecisionForest", "ResponseColumn('class') ModelType('Classification') NumTrees(3) Mtry(2)"),
		scored("TD_XGBoost", "ResponseColumn('y') NumBoostRounds(3) ColumnSampling(0.7) NumParallelTrees(2)"),
		`SELECT count(*), sum(n * began) FROM nPath (ON @ PARTITION BY id % 13 ORDER BY id USING Mode(NONOVERLAPPING) Pattern('UP+.DOWN')
			Symbols(b > LAG(b, 1) AS UP, a < 0 AS DOWN) Result(FIRST(id OF UP) AS began, COUNT(* OF UP) AS n)) p`,
		`SELECT round(sum(attribution * (id % 7))::numeric, 3) FROM Attribution (ON @ PARTITION BY c ORDER BY id ON goal AS ConversionEventTable DIMENSION
			ON rule AS FirstModelTable DIMENSION USING EventColumn('class') TimeColumn('id') WindowSize('rows:4')) p`,
	}
	answers := func(input string) (all []string) {
		for _, query := range queries {
			all = append(all, process.Run(t, conn, strings.ReplaceAll(query, "@", input)))
		}
		return all
	}
	alone := answers("fact")
	require.Equal(t, alone, answers("(SELECT * FROM fact ORDER BY b LIMIT 1000000)"))

	for _, statement := range append(process.CreateGroup("four", 4), "BEGIN QUERY LOGGING ON ALL", "SET SESSION COMPUTE GROUP four", process.Band("four")) {
		process.Run(t, conn, statement)
	}
	require.Equal(t, alone, answers("fact"))
	requests, err := process.Logged(t.Context(), conn, "four")
	require.NoError(t, err)
	require.Len(t, requests, len(queries))
	for _, request := range requests[1:] {
		require.Equal(t, 4, request.Nodes, request.Text)
	}
}
