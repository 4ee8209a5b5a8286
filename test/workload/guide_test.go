package workload

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/test/process"
)

// example is a block of SQL and, if a block of text comes straight after, what its last statement prints.
var example = regexp.MustCompile("(?s)```sql\n(.*?)```\n(?:```text\n(.*?)\n```)?")

func TestTheGuideRuns(t *testing.T) {
	guide, err := os.ReadFile("../../docs/tactical-guide.md")
	require.NoError(t, err)
	conn := process.Connect(t, process.NewDatabase(t, shared.URL("tarn")))
	examples := example.FindAllStringSubmatch(string(guide), -1)
	require.NotEmpty(t, examples)
	for _, e := range examples {
		var printed string
		statements, _ := parser.Split(e[1])
		for _, sql := range statements {
			results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
			if printed = "ERROR " + process.SQLState(err); !strings.HasPrefix(e[2], "ERROR") {
				require.NoError(t, err, sql)
				printed = strings.TrimSuffix(process.PrintRows(results[0]), "\n")
			}
		}
		if e[2] != "" {
			require.Equal(t, e[2], printed, e[1])
		}
	}
}
