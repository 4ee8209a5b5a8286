package nos

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/process"
)

func TestHotObjectsGetSegmentsThatNeverHideAChange(t *testing.T) {
	t.Parallel()
	server, newSite := newSites(t)
	s := newSite(t)
	s.parquet("p/k=1/a.parquet", "SELECT 1 n", "")
	s.parquet("p/k=2/a.parquet", "SELECT 20 n", "")
	s.put("c/a.csv", "n\n300\n")
	s.do("create foreign table p using (location('@/p/')); create foreign table c using (location('@/c/'))")
	const query = "select (select sum(n * k) from p), (select sum(n) from c), (select count(*) from p where k = 2)"
	for range 2 {
		require.Equal(t, "41|300|1", s.do(query))
	}
	require.Eventually(t, func() bool {
		return strings.Count(s.do("explain "+query), "cached segments=1, objects=0") == 3
	}, process.Patience, 50*time.Millisecond)
	require.Equal(t, "41|300|1", s.do(query))

	s.parquet("p/k=2/a.parquet", "SELECT 30 n", "")
	s.put("c/a.csv", "n\n400\n")
	require.Equal(t, "61|400|1", s.do(query))
	s.parquet("p/k=2/b.parquet", "SELECT 100 n", "")
	require.NoError(t, os.Remove(filepath.Join(s.dir, "p/k=1/a.parquet")))
	require.Equal(t, "260|400|2", s.do(query))

	require.NoError(t, server.Stop())
	left, err := os.ReadDir(filepath.Join(server.Data, "cache"))
	require.NoError(t, err)
	require.Empty(t, left)
	require.NoError(t, server.Start())
}

func TestDamagedPageIsBlamedOnItsObject(t *testing.T) {
	t.Parallel()
	_, newSite := newSites(t)
	s := newSite(t)
	for i := range 5 {
		s.parquet(fmt.Sprintf("t/%d.parquet", i), "SELECT range n, md5(range::VARCHAR) s FROM range(1000)", "")
	}
	content, err := os.ReadFile(filepath.Join(s.dir, "t/3.parquet"))
	require.NoError(t, err)
	for _, at := range []int{4, 30} { // The header of the first page, and its compressed content.
		damaged := bytes.Clone(content)
		copy(damaged[at:], bytes.Repeat([]byte{0xFF}, 200))
		s.put("t/3.parquet", string(damaged))
		require.Contains(t, s.answer(s.conn, "select sum(n) from read_nos(using location('@/t/')) r"), `XX001: object "@/t/3.parquet" cannot be read`)
		require.Equal(t, "5000", s.do("select count(s) from read_nos(using location('@/t/')) r"))
	}
}

func TestClusterWritesAndReads(t *testing.T) {
	t.Parallel()
	_, newSite := newSites(t)
	s := newSite(t)
	for _, statement := range process.CreateGroup("pair", 2) {
		s.do(statement)
	}
	s.do("set session compute group pair; set compute_split = always")
	for _, format := range []string{"PARQUET", "CSV"} {
		s.do(fmt.Sprintf(`create table written as select * from write_nos(on (select n, n %% 4 k, repeat('x', 200) pad from generate_series(1, 100000) n)
			partition by k using location('@/%s/') storedas('%[1]s') naming('HIVE')) w`, format))
		require.Equal(t, "2|100000", s.do("select count(distinct nodeid), sum(recordcount) from written"))
		s.do("drop table written")
		query := fmt.Sprintf("select count(*), sum(a.n) from (location = '@/%s/') a join (location = '@/%[1]s/') b using (n) where b.k > 0", format)
		require.Equal(t, "75000|3750000000", s.do(query))
		require.Contains(t, s.do("explain analyze "+query), "2 nodes")
	}
	require.Contains(t, s.answer(s.conn, "select * from write_nos(on (select 1 k) partition by k using location('@/CSV/') storedas('CSV') naming('HIVE')) w\n"+
		"select * from write_nos(on (select 1 k) partition by k using location('@/CSV/') storedas('CSV') naming('HIVE')) w"), "42710")
}
