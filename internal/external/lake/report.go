package lake

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/external/source"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const (
	reportEstimate = 100
	reportBatch    = 2048
)

// Report is a [source.Rows] that describes a table or a catalog.
type Report struct {
	Columns []schema.Column
	Rows    func(context.Context) ([][]types.Value, error)
}

// With adds a column.
func (r *Report) With(name string, kind types.Kind) *Report {
	r.Columns = append(r.Columns, schema.Column{ID: schema.FieldID(len(r.Columns) + 1), Name: name, Type: types.Of(kind)})
	return r
}

// Estimate implements [source.Rows].
func (r *Report) Estimate(context.Context, *source.Scan) (int64, []string, error) {
	return reportEstimate, nil, nil
}

// Read implements [source.Rows].
func (r *Report) Read(ctx context.Context, scan *source.Scan, emit func(arrow.RecordBatch) error) error {
	rows, err := r.Rows(ctx)
	if err != nil {
		return err
	}
	table := schema.Relation{Columns: r.Columns}
	for some := range slices.Chunk(rows, reportBatch) {
		whole := batch.NewBuilder(table.Types())
		for _, row := range some {
			whole.AppendRow(row)
		}
		if err := emit(batch.Select(whole.Finish(), table.PlacesOf(scan.Fields))); err != nil {
			return err
		}
	}
	return nil
}
