package nos

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// Small files are converted at once, but give what they would one after another.
func TestManySmallFilesKeepTheirOrder(t *testing.T) {
	_, newSite := newSites(t)
	s := newSite(t)
	for i := range 70 {
		s.put(fmt.Sprintf("a/%02d.csv", i), fmt.Sprintf("id,v\n%d,x\n", i))
	}
	s.do("create foreign table a (id int, v text) using (location('@/a/'))")
	require.Equal(t, "70|70", s.do("select count(*), count(*) filter (where location like '%/' || lpad(id::text, 2, '0') || '.csv') from a"))
	for i := 40; i < 50; i++ {
		s.put(fmt.Sprintf("a/%02d.csv", i), "id,v\n1,x\n2,x\n3,x,extra\n")
	}
	require.Contains(t, s.answer(s.conn, "select count(*) from read_nos(using location('@/a/') reject_limit(10) log_into('bad')) r"), "80")
	require.Equal(t, "10", s.do("select count(distinct filename) from bad where rownum = 4"))
	require.Contains(t, s.answer(s.conn, "select sum(id) from a"), "@/a/40.csv")
}
