//go:build interop

package lakeformats

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func (s *site) deltaRS(table string, queries ...string) string {
	s.T.Helper()
	python := filepath.Join(process.Peer(s.T, "TARN_TEST_PEERS"), "deltalake/bin/python")
	cmd := exec.CommandContext(s.T.Context(), python, append([]string{"testdata/deltars.py", filepath.Join(s.dir, table)}, queries...)...)
	var failure strings.Builder
	cmd.Stderr = &failure
	out, err := cmd.Output()
	require.NoError(s.T, err, failure.String())
	return strings.TrimSpace(string(out))
}

func TestDeltaRS(t *testing.T) {
	const (
		ours   = "-7|a b/%41é+|t|1234567890123456789.01|0.1|2024-02-29|2024-01-01 00:00:00.0009+00|1969-12-31 23:59:59.0009"
		theirs = "-7|a b/%41é+|True|1234567890123456789.01|0.1|2024-02-29|2024-01-01 00:00:00.000900+00:00|1969-12-31 23:59:59.000900"
		// Each of these would lose the row if a bound or a partition value were wrong.
		matches = `tiny = -7 AND name = 'a b/%41é+' AND flag AND price = CAST('1234567890123456789.01' AS decimal(30,2)) AND ratio = 0.1 AND day = '2024-02-29'
 AND at = '2024-01-01T00:00:00.000900Z' AND wall = '1969-12-31 23:59:59.000900'`
	)
	s := newSites(t)(t)
	s.deltaRS("")
	for _, name := range []string{"plain", "parted"} {
		table := "d.db." + name
		s.Expect("1|"+ours+"\n2"+strings.Repeat("|NULL", 8), "SELECT * FROM "+table+" FOR SNAPSHOT AS OF '0' ORDER BY id")
		s.Expect("{1,2,4,5,16}\n{1,5}\n{2,4,16}",
			fmt.Sprintf("%s\n%[1]s WHERE %s\n%[1]s WHERE day IS NULL", "SELECT array_agg(id ORDER BY id) FROM "+table, matches))
		s.Expect("", fmt.Sprintf(`INSERT INTO %s SELECT id + 100, tiny, name, flag, price, ratio, day, at, wall FROM %[1]s WHERE id < 3
CREATE TABLE %[1]s_copy AS SELECT * FROM %[1]s`, table))
		// Only Tarn's rows are sought, since delta-rs loses its own where a decimal has more digits than a float.
		for _, written := range []string{name, name + "_copy"} {
			require.Equal(t, "101|"+theirs+"\n102"+strings.Repeat("|None", 8)+"\n101\n2\n4\n16\n102", s.deltaRS(written,
				"SELECT * FROM t WHERE id > 100 ORDER BY id", "SELECT id FROM t WHERE id > 100 AND "+matches, "SELECT id FROM t WHERE name IS NULL ORDER BY id"))
		}
	}
	s.Expect("", `CREATE TABLE d.db.odd (f float8, b bytea, s text, n numeric(4,4))
INSERT INTO d.db.odd VALUES ('NaN', 'x', repeat('é', 40), 0.5), (1, NULL, 'a', -0.5)`)
	require.Equal(t, "1.0|None|-0.5000\nnan|b'x'|0.5000", s.deltaRS("odd", "SELECT f, b, n FROM t WHERE f = 1", "SELECT f, b, n FROM t WHERE s = repeat('é', 40)"))
}
