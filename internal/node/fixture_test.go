package node_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/exec/batch/batchtest"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node"
	"github.com/tarn-db/tarn/internal/node/nodetest"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/objstore"
)

func TestMain(m *testing.M) { nodetest.Main(m) }

var (
	integer = types.Of(types.Int4)
	bigint  = types.Of(types.Int8)
	text    = types.Of(types.Text)
	rowID   = step.Column{Field: schema.RowIDField, Type: bigint}
	address = step.Column{Field: step.AddressField, Type: bigint}
)

// fixture is a node and its store, both in folders with awkward names.
type fixture struct {
	*node.Node
	t           *testing.T
	config      node.Config
	spools      *spool.Store
	nextAddress int64
}

// start uses a local store if url is empty.
func start(t *testing.T, url string, adjust ...func(*node.Config)) *fixture {
	root := filepath.Join(t.TempDir(), `it's a=1 "*[x]`)
	var err error
	if url == "" {
		url, err = objstore.FolderURL(filepath.Join(root, "objects"))
		require.NoError(t, err)
	}
	objects, err := objstore.Open(t.Context(), url)
	require.NoError(t, err)
	f := &fixture{t: t, config: nodetest.Config(t, objects), nextAddress: 1}
	f.config.Dir, f.config.Quiet = root, f.config.Quiet/20
	for _, change := range adjust {
		change(&f.config)
	}
	f.spools, err = spool.NewStore(t.TempDir(), 64<<20, 1<<30)
	require.NoError(t, err)
	f.Node = nodetest.Start(t, f.config)
	return f
}

func columnTypes(columns []step.Column) (ts []types.Type) {
	for _, c := range columns {
		ts = append(ts, c.Type)
	}
	return ts
}

func writeColumns(columns []step.Column) (result []step.WriteColumn) {
	for _, c := range columns {
		result = append(result, step.WriteColumn{Column: c, Name: fmt.Sprint("column ", c.Field)})
	}
	return result
}

func (f *fixture) spool(ts []types.Type, rows ...[]types.Value) *spool.Spool {
	s := f.spools.New(ts)
	f.t.Cleanup(s.Close)
	require.NoError(f.t, s.Append(batchtest.Build(ts, rows...)))
	s.Finish(nil)
	return s
}

func (f *fixture) upload(file step.File) step.Object {
	o := step.Object{Key: fmt.Sprintf("f1=9/%d.parquet", f.nextAddress), Size: file.Size, Rows: file.Rows, FirstAddress: f.nextAddress}
	if f.nextAddress == 1 {
		o.Key = "f1=9/it's *.parquet"
	}
	_, o.HasRowIDs = file.Columns[schema.RowIDField]
	f.nextAddress += file.Rows
	require.NoError(f.t, f.config.Objects.Upload(f.t.Context(), o.Key, file.Path))
	require.NoError(f.t, os.Remove(file.Path))
	return o
}

// write stores the result of a step as one file.
func (f *fixture) write(s *step.Step, columns ...step.Column) step.File {
	s.Result, s.Ordered = columnTypes(columns), true
	files, err := f.Write(f.t.Context(), s, &step.Write{Columns: writeColumns(columns)})
	require.NoError(f.t, err)
	require.Len(f.t, files, 1)
	return files[0]
}

func (f *fixture) object(query string, columns ...step.Column) step.Object {
	return f.upload(f.write(&step.Step{SQL: query}, columns...))
}

func (f *fixture) deletes(addresses string) []step.DeleteFile {
	o := f.object("SELECT 'path', 0, unnest("+addresses+")",
		step.Column{Field: 2147483546, Type: text}, step.Column{Field: 2147483545, Type: bigint}, address)
	return []step.DeleteFile{{Key: o.Key, Size: o.Size, Rows: o.Rows}}
}

// warm builds the segments of a table that holds the scan's objects.
func (f *fixture) warm(scan step.Scan) {
	f.Warm(scan)
	nodetest.Settle(f.t, f.Node)
}

// cold returns the scan of a table that has no segments, and gets none.
func cold(scan step.Scan) step.Scan {
	scan.Table, scan.Stored = 0, nil
	return scan
}

func (f *fixture) source(scan step.Scan) node.ScanSource {
	sources, err := f.Explain(f.t.Context(), &step.Step{Scans: []step.Scan{scan}})
	require.NoError(f.t, err)
	return sources[0]
}

// try runs a query that reads the scan as t.
func (f *fixture) try(scan step.Scan, query string, result ...types.Type) ([][]types.Value, error) {
	scan.Name = "t"
	var batches []arrow.RecordBatch
	err := f.Run(f.t.Context(), &step.Step{SQL: query, Scans: []step.Scan{scan}, Result: result, Ordered: true}, func(b arrow.RecordBatch) error {
		batches = append(batches, b)
		return nil
	})
	return batchtest.Rows(result, batches...), err
}

// answer returns the one value of a query, as text.
func (f *fixture) answer(scan step.Scan, query string) string {
	f.t.Helper()
	rows, err := f.try(scan, "SELECT coalesce(("+query+")::VARCHAR, '')", text)
	require.NoError(f.t, err)
	return rows[0][0].Str()
}

// expect checks the rows of a scan, from segments and from Parquet alike.
func (f *fixture) expect(scan step.Scan, want string) {
	f.t.Helper()
	var values []string
	for _, c := range scan.Columns {
		values = append(values, "coalesce("+step.ColumnName(c.Field)+"::VARCHAR, '-')")
	}
	query := "SELECT string_agg(concat_ws(':', " + strings.Join(values, ", ") + "), ' ' ORDER BY f1) FROM t"
	require.Equal(f.t, want, f.answer(scan, query), "through the cache")
	require.Equal(f.t, want, f.answer(cold(scan), query), "from the objects")
}
