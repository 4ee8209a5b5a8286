package node_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/external/source"
	"github.com/tarn-db/tarn/internal/node"
	"github.com/tarn-db/tarn/internal/node/nodetest"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// lake is a fixture with a user's folder.
type lake struct {
	*fixture
	dir    string
	bucket *reach.Bucket
	files  int
}

func startLake(t *testing.T) *lake {
	l := &lake{fixture: start(t, ""), dir: t.TempDir()}
	gate, err := reach.NewGate([]string{l.dir})
	require.NoError(t, err)
	location, err := reach.Parse(l.dir)
	require.NoError(t, err)
	l.bucket, err = gate.Open(t.Context(), location, nil)
	require.NoError(t, err)
	return l
}

func (l *lake) put(query string, columns ...step.Column) source.Object {
	l.files++
	file, path := l.write(&step.Step{SQL: query}, columns...), filepath.Join(l.dir, fmt.Sprintf("it's *%d", l.files))
	require.NoError(l.t, os.Rename(file.Path, path))
	return source.Object{Bucket: l.bucket, Key: path[1:], Size: file.Size}
}

// read returns each row of a scan, with its values between colons.
func (l *lake) read(scan step.Scan) string {
	var values []string
	for _, c := range scan.Columns {
		values = append(values, "coalesce("+step.ColumnName(c.Field)+"::VARCHAR, '-')")
	}
	rows, err := l.try(scan, "SELECT coalesce(string_agg(v, ' ' ORDER BY v), '') FROM (SELECT "+strings.Join(values, " || ':' || ")+" AS v FROM t)", text)
	require.NoError(l.t, err)
	return rows[0][0].Str()
}

// A table format's mappings and deletes give the same rows from its files, from a whole segment and from part of one.
func TestOutsideFiles(t *testing.T) {
	t.Parallel()
	l := startLake(t)
	id, wideID, region := step.Column{Field: 1, Type: integer}, step.Column{Field: 1, Type: bigint}, step.Column{Field: 2, Type: text}
	table := &schema.Relation{Columns: []schema.Column{{ID: 1, Name: "id", Type: bigint}, {ID: 2, Name: "region", Type: text}, {ID: 3, Name: "added", Type: integer}}}
	positions := l.put("VALUES ('old', 1), ('other', 0), ('new', 99)", step.Column{Field: 2147483546, Type: text}, step.Column{Field: 2147483545, Type: bigint})
	listing := &source.Listing{
		Identity: "lake",
		Stored:   map[schema.FieldID]step.Stored{1: {ID: 1}, 2: {Names: []string{"COLUMN 2"}}, 3: {ID: 3}},
		Defaults: map[schema.FieldID]types.Value{3: types.NewInt(7)},
		Files: []source.File{{
			Object: l.put("SELECT * FROM range(5)", id), Rows: 5, FirstRow: 100, Sequence: 1, Partition: "west",
			Constants: map[schema.FieldID]types.Value{2: types.NewString("we'st")},
			Deleted:   roaring64.BitmapOf(0), PositionDeletes: []source.Object{positions}, Path: "old",
		}, {
			Object: l.put("VALUES ('east', 2, 1), ('east', 3, 1), (NULL, 4, NULL), ('east', NULL, 1)", region, wideID, step.Column{Field: 3, Type: integer}),
			Rows:   4, FirstRow: 200, Sequence: 3, Partition: "east", PositionDeletes: []source.Object{positions}, Path: "new",
		}},
		EqualityDeletes: []source.EqualityDelete{
			{Object: l.put("VALUES (2)", id), Fields: []schema.FieldID{1}, Sequence: 3},
			{Object: l.put("VALUES (3), (NULL)", id), Fields: []schema.FieldID{1}, Sequence: 4, Partition: "east"},
		},
	}
	scanOf := func(files []source.File, fields ...schema.FieldID) step.Scan {
		scan, err := listing.Scan(table, fields, files)
		require.NoError(t, err)
		return scan
	}
	all := scanOf(listing.Files, 1, 2, 3, schema.RowIDField, step.PositionField)
	check := func() {
		require.Equal(t, "2:east:1:200:0 3:we'st:7:103:3 4:-:-:202:2 4:we'st:7:104:4", l.read(all))
		require.Equal(t, "- east", l.read(scanOf(listing.Files[1:], 2)))
		rest := scanOf(listing.Files[:1], 1)
		rest.Superseded = l.spool([]types.Type{bigint}, []types.Value{types.NewInt(103)})
		require.Equal(t, "4", l.read(rest))
		require.Empty(t, l.read(scanOf(nil, 1)))
	}
	require.Equal(t, node.ScanSource{Objects: 2}, l.source(all))
	check()
	check()
	nodetest.Settle(t, l.Node)
	require.Equal(t, node.ScanSource{Segments: 1}, l.source(all))
	check()

	// What a segment holds is of no use under another mapping.
	listing.Defaults[3] = types.NewInt(8)
	require.Equal(t, "8 8", l.read(scanOf(listing.Files[:1], 3)))

	listing.EqualityDeletes[0].Fields = []schema.FieldID{3}
	_, err := l.try(scanOf(listing.Files, 1), "SELECT count(*) FROM t", bigint)
	require.ErrorContains(t, err, "lacks a column by which it is said to delete rows")
}

func TestOutsideMembersAreFoundByID(t *testing.T) {
	t.Parallel()
	l := startLake(t)
	listing := &source.Listing{
		Stored: map[schema.FieldID]step.Stored{1: {ID: 1, Members: []step.Stored{
			{ID: int32(1 + schema.DaysOffset), Name: `re"named`}, {ID: 99, Names: []string{"months"}, Name: "added"},
		}}},
		Files: []source.File{{Object: l.put("VALUES (INTERVAL '1 month 2 days'), (NULL)", step.Column{Field: 1, Type: types.Of(types.Interval)})}},
	}
	scan, err := listing.Scan(&schema.Relation{Columns: []schema.Column{{ID: 1, Type: types.Of(types.JSON)}}}, []schema.FieldID{1}, listing.Files)
	require.NoError(t, err)
	require.Equal(t, `- {"re\"named":2,"added":null}`, l.read(scan))
}
