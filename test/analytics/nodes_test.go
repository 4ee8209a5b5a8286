package analytics

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

const sessions = "SELECT sum(sessionid * id) FROM Sessionize (ON fact PARTITION BY who ORDER BY id USING TimeColumn('id') TimeOut(0.1)) s"

var queries = []string{
	sessions,
	"SELECT * FROM TD_ColumnSummary (ON fact USING TargetColumns('[:]')) s ORDER BY 1",
	"SELECT y, attribute, statname, statvalue::numeric(30, 3) FROM TD_UnivariateStatistics (ON fact USING TargetColumns('a', 'b') PartitionColumns('y')) s ORDER BY 1, 2, 3",
	`SELECT sum(a * id)::numeric(20, 2), sum(b * id)::numeric(20, 2), sum(who_1 * id), sum(who * id) FROM TD_ColumnTransformer (ON fact AS InputTable
		ON (SELECT * FROM TD_SimpleImputeFit (ON fact USING ColsForStats('b') Stats('MEDIAN') PartitionColumn('y')) f) AS SimpleImputeFitTable DIMENSION
		ON (SELECT * FROM TD_OneHotEncodingFit (ON fact USING TargetColumn('who') Approach('AUTO') CategoryCounts(3)) f) AS OneHotEncodingFitTable DIMENSION
		ON (SELECT * FROM TD_OrdinalEncodingFit (ON fact USING TargetColumn('who')) f) AS OrdinalEncodingFitTable DIMENSION
		ON (SELECT * FROM TD_ScaleFit (ON fact USING TargetColumns('a') ScaleMethod('STD')) f) AS ScaleFitTable DIMENSION) t`,
	"SELECT y, count(*), sum(id) FROM TD_TrainTestSplit (ON fact USING IDColumn('id') Seed(3) StratifyColumn('y')) s WHERE td_istrainrow = 0 GROUP BY 1 ORDER BY 1",
	"SELECT count(*), sum(td_istrainrow), sum(id) FROM TD_TrainTestSplit (ON fact) s",
	"SELECT * FROM TD_ClassificationEvaluator (ON (SELECT y, id % 2 AS p FROM fact) USING ObservationColumn('y') PredictionColumn('p') NumLabels(3)) e ORDER BY 1",
	"SELECT r2::numeric(20, 8), p_value FROM TD_RegressionEvaluator (ON fact USING ObservationColumn('a') PredictionColumn('b') DegreesOfFreedom(1, 9)) e",
	"SELECT * FROM TD_ROC (ON (SELECT *, id % 5 AS m FROM fact) USING ProbabilityColumn('a') ObservationColumn('y') ModelIDColumn('m') NumThresholds(4) AUC('true')) r ORDER BY 1, 2",
	`SELECT count(*), sum(target_id::int8 * reference_id) FROM TD_VectorDistance (ON fact AS TargetTable ON (SELECT * FROM fact WHERE id < 20) AS ReferenceTable DIMENSION
		USING TargetIDColumn('id') TargetFeatureColumns('a', 'y') RefIDColumn('id') RefFeatureColumns('a', 'y') TopK(2)) d`,
	`SELECT sum(td_tf_idf * id)::numeric(20, 2) FROM TD_TFIDF (ON (SELECT * FROM TD_TextParser (ON fact USING TextColumn('who')) t)
		USING DocIdColumn('id') TokenColumn('token') Regularization('L2')) w`,
	"SELECT sum(frequency * id) FROM NGramSplitter (ON fact USING TextColumn('who') Grams(1, 2)) g",
	`SELECT count(*), sum(n * total) FROM (SELECT $TD_GROUP_BY_TIME AS n, sum(id) AS total FROM fact
		GROUP BY TIME (MINUTES(1) AND who) USING TIMECODE(timestamp '1970-01-01' + id * interval '1 second') FILL (PREVIOUS)) b`,
}

func TestResultsDoNotDependOnNodes(t *testing.T) {
	conn := process.Connect(t, shared.Another(t, process.NoAutovacuum, "--compute-memory", "4GB").URL("tarn"))
	process.Run(t, conn, "CREATE TABLE fact (id int, who text, a float8, b float8, y int) WITH (orientation = column)")
	for part := range 8 { // In several objects, so that every node has some.
		process.Run(t, conn, fmt.Sprintf(`INSERT INTO fact SELECT g, 'shop ' || g::int8 * g %% 101, abs(sin(g)), CASE WHEN g %% 7 > 0 THEN g %% 13 END, g %% 3
			FROM generate_series(%d, 96000, 8) g`, part))
	}
	var alone []string
	for _, query := range queries {
		alone = append(alone, process.Run(t, conn, query))
	}
	for _, nodes := range []int{1, 4} {
		group := fmt.Sprint("of", nodes)
		for _, statement := range append(process.CreateGroup(group, nodes), "SET SESSION COMPUTE GROUP "+group, "SET compute_split = always") {
			process.Run(t, conn, statement)
		}
		for i, query := range queries {
			require.Equal(t, alone[i], process.Run(t, conn, query), "on %d nodes: %s", nodes, query)
		}
	}
	require.Regexp(t, `(?s)redistributed by the hash of \(who\).*Each of the 4 nodes.*run Sessionize`, process.Run(t, conn, "EXPLAIN "+sessions))
}

func TestBodyEndsWithItsStatement(t *testing.T) {
	conn := process.Connect(t, shared.URL("tarn"))
	require.Equal(t, "57014: the statement was canceled by statement_timeout\n1\n", process.Answer(t, conn, `SET statement_timeout = 500
		SELECT count(*) FROM TD_VectorDistance (ON (SELECT g FROM generate_series(1, 500000) g) USING TargetIDColumn('g') TargetFeatureColumns('g') TopK(1)) d
		RESET statement_timeout
		SELECT count(*) FROM NGramSplitter (ON (SELECT 'a' AS s) USING TextColumn('s') Grams(1)) g`))
}
