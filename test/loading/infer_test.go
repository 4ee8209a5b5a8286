package loading

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A load that stops before the rows that widened its columns has still made the table for them.
func TestLateRowsWidenResumedLoad(t *testing.T) {
	const rows = 150_000
	var early strings.Builder
	early.WriteString("id,code,price,day,note\n")
	for i := 1; i <= rows; i++ {
		fmt.Fprintf(&early, "%d,%d,%d.25,2024-01-%02d,\"some, text\"\n", i, i%900, i%70, i%28+1)
	}
	late := "-1,007,1.25,2024-01-01,a\n-2,7,1.2555,2024-01-01,b\n-3,7,1.25,2024-01-01 10:30:00,c\n-12345678901234567890,7,1.25,2024-01-01,d\n"
	last := "0,7,1.25,2024-01-01," + strings.Repeat("z", 100) + "\n"
	b := newBench(t, shared)
	b.write("a.csv", early.String()+"short,row\n"+late+last)
	b.load("a.csv t --commit-every 1B", false, "What was committed stays in the table")
	b.write("a.csv", early.String()+late+last)
	b.load("a.csv t", true, "Resuming at line")
	b.expect("select count(*), count(distinct id) from t", "150005|150005")
	b.expect("select id, code, price, day from t where id < 0 order by id desc",
		"-1|007|1.2500|2024-01-01 00:00:00", "-2|7|1.2555|2024-01-01 00:00:00", "-3|7|1.2500|2024-01-01 10:30:00",
		"-12345678901234567890|7|1.2500|2024-01-01 00:00:00")
}

// A table that is made in one reading has the types that looking at every row gives, whatever comes after the first rows.
func TestOneReadingGivesTheSameTable(t *testing.T) {
	var early strings.Builder
	early.WriteString("id,price,day,at,flag,note\n")
	for i := range 8000 {
		fmt.Fprintf(&early, "%d,%d.25,2024-01-%02d,2024-01-31 10:00:00,true,%s\n", i, i%70, i%28+1, strings.Repeat("n", 100))
	}
	b := newBench(t, shared)
	for i, late := range []string{
		`"-1",NA,,2024-01-01,FALSE,7`, "007,,,,,a", "1.0,,,,,a", ",1.250,,,,a", ",1.,,,,a", ",12345678901234567,,,,a", `,"1,5",,,,a`,
		",,31/01/2024,,,a", ",,2024-01-01 00:00:00,,,a", ",,2023-02-29,,,a", ",,,2024-01-01 10:00:00Z,,a", ",,,2024-01-01 10:00:00.1234567,,a", ",,,,fals,a",
		",,,2024-01-01_10:00:00,,a",
	} {
		b.write("a.csv", early.String()+late)
		table := fmt.Sprint("t", i)
		foretold, err := b.command("load", b.url, "a.csv", table, "--dry-run").Output()
		require.NoError(t, err, late)
		b.load("a.csv "+table, true, string(foretold)+"Loaded 8,001 rows")
	}
}
