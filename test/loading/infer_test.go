package loading

import (
	"fmt"
	"strings"
	"testing"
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
