package test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestNightlyExample(t *testing.T) {
	database, dir := newDatabase(t, shared.URL("tarn"), "DBCOMPATIBILITY 'TD'"), t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("../examples/nightly")))
	for _, run := range []struct {
		folder, script string
		status         int
	}{
		{".", "setup.bteq", 0},
		{"feeds/2026-03-01", "nightly.bteq", 0},
		{"feeds/2026-03-02", "nightly.bteq", 4},
		{"feeds/2026-03-02", "nightly.bteq", 4}, // It changes nothing.
	} {
		out, status := runTarn(t, filepath.Join(dir, run.folder), "", "bteq", database, filepath.Join(dir, run.script))
		require.Equal(t, run.status, status, out)
	}
	report, err := os.ReadFile(filepath.Join(dir, "feeds/2026-03-02/takings.txt"))
	require.NoError(t, err)
	require.Equal(t, `
Day         | Tier   |    Receipts | Takings    |   Average
----------- | ------ | ----------- | ---------- | ---------
01 Mar 2026 | BRONZE |           1 |       7.25 |      7.25
01 Mar 2026 | GOLD   |           2 |   1,220.50 |    610.25
01 Mar 2026 | SILVER |           2 |      50.00 |     25.00
02 Mar 2026 | BRONZE |           1 |      99.99 |     99.99
02 Mar 2026 | GOLD   |           2 |     325.25 |    162.62
`[1:], string(report))
	conn := connect(t, database)
	require.Equal(t, `
C100|GOLD  |2026-03-01|9999-12-31
C200|SILVER|2026-03-01|2026-03-01
C200|GOLD  |2026-03-02|9999-12-31
C300|BRONZE|2026-03-01|9999-12-31
C400|BRONZE|2026-03-02|9999-12-31`[1:], process.Run(t, conn, "SEL customer_no, tier, valid_from, valid_to FROM edw.customer ORDER BY 1, 3"))
	require.Equal(t, "10|bad date\n11|bad amount\n9|unknown customer", process.Run(t, conn, "SEL receipt_no, reason FROM edw.rejected_sale ORDER BY 1"))

	out, status := runTarn(t, dir, "", "check", "--dialect", "td", ".")
	require.Zero(t, status, out)
}
