//go:build interop

package test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

// pyIceberg is a running read_iceberg.py.
type pyIceberg struct {
	requests *json.Encoder
	answers  *json.Decoder
}

func startPyIceberg(t *testing.T) *pyIceberg {
	requests, answers := process.StartPython(t, "read_iceberg.py")
	return &pyIceberg{requests, answers}
}

// requireSameRows compares the rows of table t that pass a filter, which both SQL and PyIceberg must understand.
// Tarn spells what PyIceberg read, so that values are compared and not notations.
func (p *pyIceberg) requireSameRows(t *testing.T, conn *pgx.Conn, filter, when string) {
	t.Helper()
	run(t, conn, "VACUUM t")
	location := run(t, conn, "SELECT metadatalocation FROM dbc.OFSTablesV WHERE tablename = 't'")
	require.NoError(t, p.requests.Encode(map[string]string{"location": location, "filter": filter}))
	var rows []map[string]*string
	require.NoError(t, p.answers.Decode(&rows), when)

	ours := conn.PgConn().ExecParams(t.Context(), "SELECT * FROM t WHERE "+filter, nil, nil, nil, nil).Read()
	require.NoError(t, ours.Err)
	require.Equal(t, len(ours.Rows), len(rows), "rows where %s, %s", filter, when)
	var csv strings.Builder
	for _, row := range rows {
		require.Len(t, row, len(ours.FieldDescriptions), when)
		cells := make([]string, len(row))
		for i, field := range ours.FieldDescriptions {
			require.Contains(t, row, field.Name, when)
			if text := row[field.Name]; text != nil {
				cells[i] = `"` + strings.ReplaceAll(*text, `"`, `""`) + `"`
			}
		}
		csv.WriteString(strings.Join(cells, ",") + "\n")
	}
	run(t, conn, "BEGIN; CREATE TEMP TABLE theirs AS SELECT * FROM t LIMIT 0")
	_, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader(csv.String()), "COPY theirs FROM STDIN CSV")
	require.NoError(t, err, when)
	lines := func(text string) []string { return slices.Sorted(strings.SplitSeq(text, "\n")) }
	want, got := lines(strings.TrimSuffix(printRows(ours), "\n")), lines(run(t, conn, "SELECT * FROM theirs"))
	run(t, conn, "ROLLBACK")
	for i := range min(len(want), len(got)) {
		require.Equal(t, want[i], got[i], "where %s, %s", filter, when)
	}
}

func TestPyIcebergReadsEveryType(t *testing.T) {
	python, conn := startPyIceberg(t), freshConn(t)
	var columns []string
	for i := range everyType {
		columns = append(columns, fmt.Sprintf("c%d", i))
	}
	for _, sql := range []string{
		createEveryType("t"),
		insertEveryType("t"),
		fmt.Sprintf("INSERT INTO t SELECT 4 * n + id, %s FROM t, generate_series(1, %d) n", strings.Join(columns, ", "), bulk/4),
		"UPDATE t SET id = -id WHERE id < 8",
		"DELETE FROM t WHERE id > 100",
		"ALTER TABLE t REORGANIZE",
	} {
		run(t, conn, sql)
		python.requireSameRows(t, conn, "true", "after "+sql)
	}
	// PyIceberg prunes by the bounds that Tarn wrote.
	for _, filter := range []string{"c1 = -32768", "c3 > 0", "c4 < -1.00", "c7 < 0", "c9 = ''", "c10 > 'it'", "c12 = '0001-01-01'", "c14 < '1970-01-01T00:00:00'", "c0 IS NULL"} {
		python.requireSameRows(t, conn, filter, "at the end")
	}
}

func TestPyIcebergFollowsEveryChange(t *testing.T) {
	for _, layout := range []string{"", "ORDER BY (day) DISTRIBUTE BY HASH (id)", "PARTITION BY (region)", "PARTITION BY (month(day), bucket(3, region))"} {
		t.Run(layout, func(t *testing.T) {
			python, conn := startPyIceberg(t), freshConn(t)
			const rows = "INSERT INTO t SELECT n, date '2024-01-01' + n %% 70, (ARRAY['north', 'a/b=c d', NULL])[n %% 3 + 1], n / 100.0 FROM generate_series(%d, %d) n"
			run(t, conn, "CREATE TABLE t (id int NOT NULL, day date, region text, price numeric(9,2)) "+layout)
			for _, sql := range []string{
				fmt.Sprintf(rows, 1, 10),
				fmt.Sprintf(rows, 11, 2*bulk),
				"UPDATE t SET region = 'south', day = day + 31 WHERE id % 1000 = 1",
				"DELETE FROM t WHERE id % 1000 = 2",
				"UPDATE t SET price = -price WHERE id % 2 = 1",
				"DELETE FROM t WHERE id > 3000",
				"ALTER TABLE t ADD note text",
				"ALTER TABLE t ADD grade int DEFAULT 5",
				"ALTER TABLE t RENAME price TO cost; ALTER TABLE t ALTER cost TYPE numeric(20,2), ALTER id TYPE bigint",
				"MERGE INTO t USING (VALUES (3), (5000000000)) v (id) ON t.id = v.id WHEN MATCHED THEN UPDATE SET note = 'old' WHEN NOT MATCHED THEN INSERT (id, note) VALUES (v.id, 'new')",
				"ALTER TABLE t DROP note; ALTER TABLE t ADD note date",
				"ALTER TABLE t REORGANIZE",
				"TRUNCATE t",
			} {
				run(t, conn, sql)
				for _, filter := range []string{"true", "day >= '2024-03-01' AND region = 'a/b=c d'", "id = 1001"} {
					python.requireSameRows(t, conn, filter, "after "+sql)
				}
			}
		})
	}
}
