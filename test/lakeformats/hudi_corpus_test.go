//go:build corpus

package lakeformats

import (
	"archive/zip"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// TestTablesThatHudiWrote reads the sample tables of hudi-rs. The rows follow from the SQL script beside each.
func TestTablesThatHudiWrote(t *testing.T) {
	const (
		people   = "SELECT array_agg(id || left(isactive::text, 1) ORDER BY id) FROM @"
		payments = "SELECT array_agg(substr(txn_id, 5)::int ORDER BY txn_id) FROM @"
	)
	folder := os.Getenv("TARN_TEST_HUDI")
	require.NotEmpty(t, folder, "TARN_TEST_HUDI must name the folder crates/test/data/sample_table/cow of hudi-rs")
	s := newSites(t)(t)
	for _, c := range []struct{ tables, query, want string }{
		{"v[68]_empty", people, "NULL"},
		{"v[68]_nonpartitioned v[68]_*keygen_*style v[68]_*_no_metafields", people, "{1f,2f,3t,4t}"},
		{"v[68]_simplekeygen_*style v[68]_complexkeygen_*", people + " WHERE bytefield = 10", "{1f,3t}"},
		{"v6_*_overwritetable", people, "{4f}"},
		{"v6_*_overwritetable", people + " FOR SNAPSHOT AS OF '20240707001301554'", "{1t,2f,3t}"},
		{"v9_txns_nonpart_*", payments, "{1,3,4,6,7,8,9,10,11,12,13,14,15,16}"},
		{"v9_txns_simple_*meta v9_txns_complex_*", payments, "{1,3,7,8,11,12,13,14,15,16,17,18}"},
		{"v9_txns_simple_overwrite", payments, "{101,102,103}"},
		{"v9_txns_simple_overwrite", payments + " FOR SNAPSHOT AS OF '20260403183959838' WHERE region = 'eu'", "{3,4,8}"},
	} {
		for pattern := range strings.FieldsSeq(c.tables) {
			archives, err := filepath.Glob(filepath.Join(folder, pattern+".zip"))
			require.NoError(t, err)
			require.NotEmpty(t, archives, pattern)
			for _, archive := range archives {
				s.Expect(c.want, strings.Replace(c.query, "@", "h.db."+s.unzip(archive), 1))
			}
		}
	}
}

// unzip makes a table of an archive, and returns its name.
func (s *site) unzip(archive string) string {
	name := strings.TrimSuffix(filepath.Base(archive), ".zip")
	r, err := zip.OpenReader(archive)
	require.NoError(s.T, err)
	defer r.Close()
	found, err := fs.Glob(r, "*/.hoodie/hoodie.properties")
	require.NoError(s.T, err)
	require.Len(s.T, found, 1)
	table, err := fs.Sub(r, path.Dir(path.Dir(found[0])))
	require.NoError(s.T, err)
	require.NoError(s.T, os.RemoveAll(filepath.Join(s.dir, name)))
	require.NoError(s.T, os.CopyFS(filepath.Join(s.dir, name), table))
	return name
}
