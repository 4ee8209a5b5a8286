package nos

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/external/source"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// report is a [source.Rows] that computes whole rows, one at a time.
type report struct {
	columns []schema.Column
	notes   []string
	rows    func(ctx context.Context, scan *source.Scan, add func(...types.Value) error) error
}

func (r *report) opened(where string) *external.Table {
	columns := slices.Clone(r.columns)
	for i := range columns {
		columns[i].ID = schema.FieldID(i + 1)
	}
	return &external.Table{Columns: columns, Where: where, Rows: r}
}

// Estimate implements [source.Rows].
func (r *report) Estimate(context.Context, *source.Scan) (int64, []string, error) {
	const guess = 100
	return guess, r.notes, nil
}

// Read implements [source.Rows].
func (r *report) Read(ctx context.Context, scan *source.Scan, emit func(arrow.RecordBatch) error) error {
	const batchRows, batchBytes = 4096, 1 << 20
	rows, wanted := batch.NewBuilder(plan.TypesOf(scan.Columns)), make([]types.Value, len(scan.Fields))
	err := r.rows(ctx, scan, func(row ...types.Value) error {
		for i, field := range scan.Fields {
			wanted[i] = row[field-1]
		}
		if rows.AppendRow(wanted); rows.Len() < batchRows && rows.Size() < batchBytes {
			return nil
		}
		return emit(rows.Finish())
	})
	if err != nil || rows.Len() == 0 {
		return err
	}
	return emit(rows.Finish())
}

func column(name string, kind types.Kind) schema.Column {
	return schema.Column{Name: name, Type: types.Of(kind)}
}

func text(s string) types.Value {
	return types.NewString(strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", "\uFFFD"), "\uFFFD"))
}

var keyColumns = []schema.Column{
	{Name: locationColumn, Type: locationType}, column("objectversionid", types.Text), column("objecttimestamp", types.Timestamptz),
	column("offsetintoobject", types.Int8), column("objectlength", types.Int8),
}

// rawBytes of an object make one row of NOSREAD_RAW.
const rawBytes = 8 << 20

// report opens one of the RETURNTYPEs that tell of objects, and not of their rows.
func (t *table) report(returned string, share float64) *external.Table {
	r := &report{columns: keyColumns, rows: t.keys}
	switch returned {
	case "NOSREAD_RAW":
		r.columns = append(slices.Clip(keyColumns), column(ast.PayloadColumn, types.Bytea))
	case "NOSREAD_SCHEMA", "NOSREAD_PARQUET_SCHEMA":
		if returned == "NOSREAD_PARQUET_SCHEMA" {
			t.Format = parquetFormat
		}
		r.columns = []schema.Column{
			column("colposition", types.Int4), column("name", types.Text), column("datatype", types.Text), column("filetype", types.Text), keyColumns[0],
		}
		r.rows = func(_ context.Context, _ *source.Scan, add func(...types.Value) error) error {
			return t.schema(share, add)
		}
	}
	return r.opened(t.where())
}

// keys lists the objects or, if the relation has a column for them, their pieces.
func (t *table) keys(ctx context.Context, scan *source.Scan, add func(...types.Value) error) error {
	objects, err := t.all()
	raw, enough := len(scan.Table.Columns) > len(keyColumns), scan.Limit
	for _, o := range objects {
		for offset := int64(0); err == nil && (offset == 0 || raw && offset < o.Size); offset += rawBytes {
			if enough--; enough == -1 && len(scan.Conditions) == 0 {
				return nil
			}
			var piece strings.Builder
			if o.Size > 0 && slices.Contains(scan.Fields, schema.FieldID(len(keyColumns)+1)) {
				err = o.bucket.CopyRange(ctx, &piece, o.Object, offset, min(rawBytes, o.Size-offset))
			}
			if err == nil {
				err = add(text(o.url()), text(o.ETag), types.NewInt(o.Modified.UnixMicro()), types.NewInt(offset), types.NewInt(o.Size), types.NewString(piece.String()))
			}
		}
	}
	return err
}

// schema lists the columns that are found in the objects, and then those that are found in their keys.
func (t *table) schema(share float64, add func(...types.Value) error) error {
	objects, err := t.data()
	if err != nil {
		return err
	}
	found, err := t.discover(objects, share)
	if err != nil {
		return err
	} else if found.untyped != nil {
		return found.untyped
	}
	all := schema.Relation{Columns: slices.Clone(found.columns)}
	names, values := hivePartitions(objects)
	for _, name := range names {
		if all.IndexOf(name) < 0 {
			all.Columns = append(all.Columns, schema.Column{Name: name, Type: typeOfPartition(values[name])})
		}
	}
	for i, c := range all.Columns {
		if err := add(types.NewInt(int64(i+1)), text(c.Name), text(c.Type.String()), text(found.format), text(t.where())); err != nil {
			return err
		}
	}
	return nil
}
