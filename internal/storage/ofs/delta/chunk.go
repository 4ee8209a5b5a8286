package delta

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
)

// A change to a row makes the next reader decode the row's chunk again, so chunks are small.
const (
	chunkRows  = 1024
	chunkBytes = 1 << 20
)

type row struct {
	id             int64
	layout, values string
}

type chunk struct {
	rows         []row
	bytes        int
	minID, maxID int64 // No row's id is outside them.
	decoded      atomic.Pointer[Part]
}

func chunkOf(rows []row) *chunk {
	c := &chunk{rows: rows, minID: math.MaxInt64}
	for _, r := range rows {
		c.cover(r)
	}
	return c
}

func (c *chunk) cover(r row) {
	c.bytes, c.minID, c.maxID = c.bytes+len(r.values), min(c.minID, r.id), max(c.maxID, r.id)
}

func (c *chunk) full() bool { return len(c.rows) >= chunkRows || c.bytes >= chunkBytes }

// Part is some of the rows that a delta holds.
type Part struct {
	Rows   arrow.RecordBatch // The table's columns, then the row id.
	Bounds bounds.Set

	columns []schema.Column
}

// Parts returns the held rows as the table with these columns sees them.
func (s *State) Parts(columns []schema.Column) ([]*Part, error) {
	parts := make([]*Part, len(s.chunks))
	for i, c := range s.chunks {
		part := c.decoded.Load()
		if part == nil || !slices.EqualFunc(part.columns, columns, sameField) {
			var err error
			if part, err = c.decode(columns); err != nil {
				return nil, err
			}
			c.decoded.Store(part)
		}
		parts[i] = part
	}
	return parts, nil
}

func sameField(a, b schema.Column) bool { return a.ID == b.ID && a.Type == b.Type }

func (c *chunk) decode(columns []schema.Column) (*Part, error) {
	places := make(map[schema.FieldID]int, len(columns))
	ranges := make([]bounds.Range, len(columns))
	var ts []types.Type
	for i, column := range columns {
		places[column.ID], ranges[i].Type = i, column.Type
		ts = append(ts, column.Type)
	}
	builder := batch.NewBuilder(append(ts, types.Of(types.Int8)))
	values := make([]types.Value, len(columns)+1)
	var stored []storedColumn
	for i, r := range c.rows {
		if i == 0 || r.layout != c.rows[i-1].layout {
			var err error
			if stored, err = resolveLayout(r.layout, places, columns); err != nil {
				return nil, err
			}
			clear(values)
		}
		d := decoder{rest: r.values}
		for _, column := range stored {
			if v := d.value(column.typ); column.place >= 0 {
				values[column.place] = v
			}
		}
		if d.err != nil {
			return nil, d.err
		}
		for place := range ranges {
			ranges[place].Add(values[place])
		}
		values[len(columns)] = types.NewInt(r.id)
		builder.AppendRow(values)
	}
	part := &Part{Rows: builder.Finish(), Bounds: make(bounds.Set, len(columns)), columns: slices.Clone(columns)}
	for i, column := range columns {
		part.Bounds[column.ID] = ranges[i]
		if column.Type.IsCollated() && !column.Type.Array {
			part.Bounds[column.ID.Keys()] = bounds.OfKeys(ranges[i], keysOf(column.Type, part.Rows.Column(i)))
		}
	}
	return part, nil
}

func keysOf(t types.Type, values arrow.Array) *types.KeySummary {
	keys, read := types.NewKeySummary(t.Collation), batch.Reader(t, values)
	for row := range values.Len() {
		if v := read(row); !v.IsNull() {
			keys.Add(v.Str())
		}
	}
	return keys
}
