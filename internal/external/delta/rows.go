package delta

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	pqfile "github.com/apache/arrow-go/v18/parquet/file"
	pq "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/tarn-db/tarn/internal/storage/parquetfile"
)

const (
	leafBatch   = 256
	maxRowItems = 100_000 // Of one list or map.
)

// rows reads some leaves of a Parquet file, a row at a time. The library's own assembly of rows
// runs on goroutines of its own, where a damaged page would end the process.
type rows struct {
	file   *pqfile.Reader
	leaves []*leaf
}

// leaf is one column's part of the current row: a cell, or one for each item of a list or a map.
type leaf struct {
	column *pq.Column // Nil if the file lacks it.
	place  int
	cells  []cell

	read  func() ([]cell, error)
	ahead []cell
}

type cell struct {
	isSet, startsRow bool
	text             string
	number           int64 // The bits of a float, or the microseconds of an INT96.
}

func openRows(r io.ReaderAt, size int64, name string) (*rows, error) {
	footer, err := parquetfile.ReadMetadata(r, size, name)
	if err != nil {
		return nil, err
	}
	for _, group := range footer.RowGroups {
		for _, c := range group.Columns {
			if c.MetaData.TotalCompressedSize > size {
				return nil, parquetfile.Damaged(name, "a column is longer than the file")
			}
		}
	}
	file, err := pqfile.NewParquetReader(io.NewSectionReader(r, 0, size),
		pqfile.WithMetadata(footer), pqfile.WithReadProps(parquet.NewReaderProperties(memory.DefaultAllocator)))
	return &rows{file: file}, err
}

// leaf asks for the nth leaf at or under a path: 0 for a scalar, the items of a list or the keys of a map, and 1 for a map's values.
func (r *rows) leaf(path string, n int) *leaf {
	for i, c := range r.columns() {
		if strings.HasPrefix(c.Path()+".", path+".") {
			if n--; n < 0 {
				return r.want(i, c)
			}
		}
	}
	return &leaf{}
}

// scalarsIn asks for the members of a struct that are not nested.
func (r *rows) scalarsIn(path string) map[string]*leaf {
	members := map[string]*leaf{}
	for i, c := range r.columns() {
		if c.SchemaNode().Parent().Path() == path {
			members[c.Name()] = r.want(i, c)
		}
	}
	return members
}

func (r *rows) columns() iter.Seq2[int, *pq.Column] { return r.file.MetaData().Schema.Columns() }

func (r *rows) want(place int, c *pq.Column) *leaf {
	l := &leaf{column: c, place: place}
	r.leaves = append(r.leaves, l)
	return l
}

func (r *rows) each(visit func() error) error {
	for g := 0; g < r.file.NumRowGroups() && r.leaves != nil; g++ {
		group := r.file.RowGroup(g)
		for _, l := range r.leaves {
			chunk, err := group.Column(l.place)
			if err != nil {
				return err
			}
			l.read, l.ahead = cellsOf(chunk), nil
		}
		for range group.NumRows() {
			for _, l := range r.leaves {
				if err := l.advance(); err != nil {
					return fmt.Errorf("column %s: %w", l.column.Path(), err)
				}
			}
			if err := visit(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *leaf) advance() (err error) {
	for l.cells = l.cells[:0]; len(l.cells) < maxRowItems; l.cells, l.ahead = append(l.cells, l.ahead[0]), l.ahead[1:] {
		if len(l.ahead) == 0 {
			if l.ahead, err = l.read(); err != nil {
				return err
			}
		}
		if len(l.cells) > 0 && (len(l.ahead) == 0 || l.ahead[0].startsRow) {
			return nil
		} else if len(l.ahead) == 0 {
			return errors.New("it has too few rows")
		}
	}
	return errors.New("a row has too many items")
}

func cellsOf(chunk pqfile.ColumnChunkReader) func() ([]cell, error) {
	switch r := chunk.(type) {
	case *pqfile.ByteArrayColumnChunkReader:
		return batches(chunk, r.ReadBatch, func(v parquet.ByteArray) cell { return cell{text: string(v)} })
	case *pqfile.FixedLenByteArrayColumnChunkReader:
		return batches(chunk, r.ReadBatch, func(v parquet.FixedLenByteArray) cell { return cell{text: string(v)} })
	case *pqfile.Int32ColumnChunkReader:
		return batches(chunk, r.ReadBatch, func(v int32) cell { return cell{number: int64(v)} })
	case *pqfile.Int64ColumnChunkReader:
		return batches(chunk, r.ReadBatch, func(v int64) cell { return cell{number: v} })
	case *pqfile.Float32ColumnChunkReader:
		return batches(chunk, r.ReadBatch, func(v float32) cell { return cell{number: int64(math.Float64bits(float64(v)))} })
	case *pqfile.Float64ColumnChunkReader:
		return batches(chunk, r.ReadBatch, func(v float64) cell { return cell{number: int64(math.Float64bits(v))} })
	case *pqfile.Int96ColumnChunkReader:
		return batches(chunk, r.ReadBatch, func(v parquet.Int96) cell { return cell{number: int96Micros(v)} })
	}
	return batches(chunk, chunk.(*pqfile.BooleanColumnChunkReader).ReadBatch, func(bool) cell { return cell{} })
}

func int96Micros(v parquet.Int96) int64 {
	const julianEpoch, microsInDay = 2_440_588, 86_400_000_000
	return (int64(int32(binary.LittleEndian.Uint32(v[8:])))-julianEpoch)*microsInDay + int64(binary.LittleEndian.Uint64(v[:8]))/1000
}

func batches[T any](chunk pqfile.ColumnChunkReader, read func(int64, []T, []int16, []int16) (int64, int, error), convert func(T) cell) func() ([]cell, error) {
	values, cells := make([]T, leafBatch), make([]cell, leafBatch)
	definitions, repetitions := make([]int16, leafBatch), make([]int16, leafBatch)
	return func() ([]cell, error) {
		count, _, err := read(leafBatch, values, definitions, repetitions)
		for i, next := 0, 0; i < int(count); i++ {
			if cells[i] = (cell{}); definitions[i] == chunk.Descriptor().MaxDefinitionLevel() {
				cells[i], next = convert(values[next]), next+1
				cells[i].isSet = true
			}
			cells[i].startsRow = repetitions[i] == 0
		}
		return cells[:count], errors.Join(err, chunk.Err())
	}
}

func (l *leaf) first() cell {
	if len(l.cells) == 0 {
		return cell{}
	}
	return l.cells[0]
}

func (l *leaf) isSet() bool   { return l.first().isSet }
func (l *leaf) text() string  { return l.first().text }
func (l *leaf) number() int64 { return l.first().number }

func (l *leaf) texts() (texts []string) {
	for _, c := range l.cells {
		if c.isSet {
			texts = append(texts, c.text)
		}
	}
	return texts
}

// pairs yields a map's entries, with an empty value for NULL.
func pairs(keys, values *leaf) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for i, key := range keys.cells {
			if key.isSet && !yield(key.text, values.cells[i].text) {
				return
			}
		}
	}
}

// statistic returns the value as JSON statistics have it, or nil.
func (l *leaf) statistic() any {
	c, physical := l.first(), l.column.PhysicalType()
	if !c.isSet {
		return nil
	}
	switch logical := l.column.LogicalType().(type) {
	case pq.StringLogicalType:
		return c.text
	case pq.DateLogicalType:
		return time.Unix(0, 0).UTC().AddDate(0, 0, int(c.number)).Format(time.DateOnly)
	case pq.TimestampLogicalType:
		switch logical.TimeUnit() {
		case pq.TimeUnitMillis:
			c.number *= 1000
		case pq.TimeUnitNanos:
			c.number /= 1000
		}
		physical = parquet.Types.Int96
	case pq.DecimalLogicalType:
		unscaled := big.NewInt(c.number)
		if c.text != "" {
			if unscaled.SetBytes([]byte(c.text)); int8(c.text[0]) < 0 {
				unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(c.text))))
			}
		}
		return json.Number(fmt.Sprintf("%de-%d", unscaled, logical.Scale()))
	}
	switch physical {
	case parquet.Types.Int32, parquet.Types.Int64:
		return c.number
	case parquet.Types.Int96:
		return time.UnixMicro(c.number).UTC().Format(time.RFC3339Nano)
	case parquet.Types.Float, parquet.Types.Double:
		if f := math.Float64frombits(uint64(c.number)); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return f
		}
	}
	return nil
}
