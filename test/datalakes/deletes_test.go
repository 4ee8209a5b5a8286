//go:build interop

package datalakes

import (
	"context"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
)

// LoadTable and CommitTable let iceberg-go write to the catalog's tables, on a folder.
func (c *restCatalog) LoadTable(_ context.Context, name table.Identifier) (t *table.Table, _ error) {
	files := func(context.Context) (iceio.IO, error) { return iceio.LocalFS{}, nil }
	c.locked(func() { t = table.New(name, c.namespaces[name[0]][name[1]], "", files, c) })
	return t, nil
}

func (c *restCatalog) CommitTable(_ context.Context, name table.Identifier, _ []table.Requirement, updates []table.Update) (m table.Metadata, _ string, err error) {
	c.locked(func() {
		if m, err = table.UpdateTableMetadata(c.namespaces[name[0]][name[1]], updates, ""); err == nil {
			c.namespaces[name[0]][name[1]] = m
		}
	})
	return m, "", err
}

func TestDeleteFiles(t *testing.T) {
	s, ctx := newSites(t)(t), t.Context()
	c := newRESTCatalog(t, "file://"+s.Dir+"/")
	c.attach(s, "")
	s.Expect("", `CREATE TABLE pond.db.t AS SELECT i AS id, (ARRAY['a', 'b', NULL])[i % 3 + 1] AS tag FROM generate_series(1, 9) i
 TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')`)
	change := func(do func(*table.Transaction) error) {
		loaded, err := c.LoadTable(ctx, table.Identifier{"db", "t"})
		require.NoError(t, err)
		tx := loaded.NewTransaction()
		require.NoError(t, do(tx))
		_, err = tx.Commit(ctx)
		require.NoError(t, err)
	}
	const ids = "SELECT string_agg(id::text, ' ' ORDER BY id) FROM pond.db.t"

	change(func(tx *table.Transaction) error {
		return tx.Delete(ctx, iceberg.EqualTo(iceberg.Reference("id"), int32(3)), nil)
	})
	s.Expect("1 2 4 5 6 7 8 9", ids)
	change(func(tx *table.Transaction) error {
		keys := arrow.NewSchema([]arrow.Field{{Name: "tag", Type: arrow.BinaryTypes.String, Nullable: true}}, nil)
		rows, _, err := array.RecordFromJSON(memory.DefaultAllocator, keys, strings.NewReader(`[{"tag": null}]`))
		require.NoError(t, err)
		files, err := tx.WriteEqualityDeletes(ctx, []int{2}, func(yield func(arrow.RecordBatch, error) bool) { yield(rows, nil) })
		require.NoError(t, err)
		return tx.NewRowDelta(nil).AddDeletes(files...).Commit(ctx)
	})
	s.Expect("2", "SELECT count(*) FROM TD_MANIFESTS(ON (pond.db.t)) AS d WHERE content = 'deletes'")
	s.Expect("1 4 6 7 9", ids)
	// A delete applies to no later row, outlives its column, and is kept by a rewrite.
	s.Expect("1 4 6 7 9 10", "INSERT INTO pond.db.t VALUES (10, NULL)\n"+ids)
	s.Expect("1 4 6 7 9 10", "ALTER TABLE pond.db.t DROP tag\n"+ids)
	s.Expect("1 6 7 9 10 40", "UPDATE pond.db.t SET id = 40 WHERE id = 4\n"+ids)
}
