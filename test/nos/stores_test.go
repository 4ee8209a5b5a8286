//go:build interop

package nos

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/test/stores"
)

func TestBuckets(t *testing.T) {
	for _, kind := range []string{"s3", "az", "gs"} {
		t.Run(kind, func(t *testing.T) {
			store := stores.New(t, kind)
			_, newSite := newSites(t)
			s := newSite(t)
			s.do(store.Authorization("keys"))
			at := func(path string) string { return "location('" + store.Location(path) + "') authorization(keys)" }
			write := `select sum(recordcount) from write_nos(on (select n, n % 2 k, md5(n::text) pad from generate_series(1, 400000) n order by n)
				using maxobjectsize('100MB') ` + at("p/") + ") w"
			require.Equal(t, "400000", s.do(write))
			require.Contains(t, s.answer(s.conn, strings.ReplaceAll(write, "\n", " ")), "42710")

			store.Take()
			require.Equal(t, "1|399999", s.do("select count(*), max(n) from read_nos(using "+at("p/")+") r where n = 399999"))
			_, bytes := store.Take()
			require.Less(t, int(bytes), 1<<20, "of about 14 MB")
			require.Equal(t, "400000|200000", s.do("select count(distinct pad), sum(k) from read_nos(using "+at("p/")+") r"))

			s.do("select * from write_nos(on (values (1, 'a b'), (2, 'c/d')) partition by column2 using storedas('CSV') compression('GZIP') naming('HIVE') " + at("c/") + ") w")
			require.Equal(t, "2", s.do("select column1 from read_nos(using "+at("c/")+") r where column2 = 'c/d'"))
		})
	}
}
