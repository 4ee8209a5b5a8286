package icetype

import (
	"errors"

	"github.com/apache/iceberg-go"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
)

// Metrics are what a manifest says of a file's columns, by field id.
type Metrics struct {
	counts, nulls, nans map[int]int64
	Lower, Upper        map[int][]byte
}

// NewMetrics returns those of no column.
func NewMetrics() *Metrics {
	return &Metrics{map[int]int64{}, map[int]int64{}, map[int]int64{}, map[int][]byte{}, map[int][]byte{}}
}

// Add describes a column of a file that has so many rows.
func (m *Metrics) Add(id int, t types.Type, r bounds.Range, rows int64) error {
	m.counts[id], m.nulls[id] = rows, r.Nulls
	if t.IsFloat() && !r.HasNaN { // How many NaNs there are is not known, unless there are none.
		m.nans[id] = 0
	}
	return errors.Join(EncodeBound(m.Lower, id, t, r.Min), EncodeBound(m.Upper, id, t, r.Max))
}

// Build returns the builder's file, with the metrics.
func (m *Metrics) Build(b *iceberg.DataFileBuilder) iceberg.DataFile {
	return b.ValueCounts(m.counts).NullValueCounts(m.nulls).NaNValueCounts(m.nans).LowerBoundValues(m.Lower).UpperBoundValues(m.Upper).Build()
}
