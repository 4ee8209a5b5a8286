package meta

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/tarn-db/tarn/internal/node/step"
)

// Iceberg's field ids for the columns of a position delete file.
const (
	pathField     = 2147483546
	positionField = 2147483545
)

const (
	positionColumn = 1
	deletesAtOnce  = 8192
)

func deletesSchema() *pqschema.GroupNode {
	required := parquet.Repetitions.Required
	return pqschema.MustGroup(pqschema.NewGroupNode("deletes", required, pqschema.FieldList{
		pqschema.MustPrimitive(pqschema.NewPrimitiveNodeLogical(
			"file_path", required, pqschema.StringLogicalType{}, parquet.Types.ByteArray, -1, pathField)),
		pqschema.NewInt64Node("pos", required, positionField),
		pqschema.NewInt64Node(step.ColumnName(step.AddressField), required, int32(step.AddressField)),
	}, -1))
}

// Deletes is the content of a delete file, small enough to send to whoever stores it.
type Deletes struct {
	Object       string // Its URL.
	FirstAddress int64
	Positions    *roaring.Bitmap
}

// NewDeletes returns a delete file that names positions in an object, and its content. The caller stores that, and sets the file's Size.
func (s *Store) NewDeletes(u Upload, object *File, positions *roaring.Bitmap) (*File, Deletes) {
	url := s.objects.URL(object.Key)
	return &File{
		Object:    step.Object{Key: u.DeletesKey(object), Rows: int64(positions.GetCardinality()), FirstAddress: object.FirstAddress},
		IsDeletes: true, Keys: object.Keys, Partition: object.Partition, object: url,
	}, Deletes{url, object.FirstAddress, positions}
}

// Writer is an object store that can be written to.
type Writer interface {
	Write(ctx context.Context, key string, data []byte) error
}

// Store writes the file under a key, and returns its size.
func (d Deletes) Store(ctx context.Context, objects Writer, key string) (int64, error) {
	data, err := d.encode()
	if err != nil {
		return 0, err
	}
	return int64(len(data)), objects.Write(ctx, key, data)
}

func (d Deletes) encode() ([]byte, error) {
	var out bytes.Buffer
	w := file.NewParquetWriter(&out, deletesSchema(), file.WithWriterProps(parquet.NewWriterProperties(
		parquet.WithCompression(compress.Codecs.Zstd),
		parquet.WithDictionaryDefault(false), parquet.WithDictionaryFor("file_path", true))))
	group, err := w.AppendBufferedRowGroupChecked()
	if err != nil {
		return nil, err
	}
	var columns [3]file.ColumnChunkWriter
	for i := range columns {
		if columns[i], err = group.Column(i); err != nil {
			return nil, err
		}
	}
	paths := slices.Repeat([]parquet.ByteArray{[]byte(d.Object)}, min(deletesAtOnce, int(d.Positions.GetCardinality())))
	var places, addresses []int64
	for some := range slices.Chunk(d.Positions.ToArray(), deletesAtOnce) {
		places, addresses = places[:0], addresses[:0]
		for _, p := range some {
			places, addresses = append(places, int64(p)), append(addresses, d.FirstAddress+int64(p))
		}
		_, pathErr := columns[0].(*file.ByteArrayColumnChunkWriter).WriteBatch(paths[:len(some)], nil, nil)
		_, placeErr := columns[1].(*file.Int64ColumnChunkWriter).WriteBatch(places, nil, nil)
		_, addressErr := columns[2].(*file.Int64ColumnChunkWriter).WriteBatch(addresses, nil, nil)
		if err := errors.Join(pathErr, placeErr, addressErr); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(group.Close(), w.Close()); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

// ReadDeletes returns the positions that a delete file names.
func (s *Store) ReadDeletes(ctx context.Context, f *File) (*roaring.Bitmap, error) {
	data, err := s.objects.Read(ctx, f.Key)
	if err != nil {
		return nil, err
	}
	positions, err := decodeDeletes(data)
	if err != nil {
		return nil, corrupt(f.Key, err)
	}
	if int64(positions.GetCardinality()) != f.Rows {
		return nil, corrupt(f.Key, "it does not have as many rows as its manifest says")
	}
	return positions, nil
}

func decodeDeletes(data []byte) (positions *roaring.Bitmap, err error) {
	defer func() { // The Parquet reader panics on some damaged files.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	r, err := file.NewParquetReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	positions = roaring.New()
	values := make([]int64, deletesAtOnce)
	for group := range r.NumRowGroups() {
		column, err := r.RowGroup(group).Column(positionColumn)
		if err != nil {
			return nil, err
		}
		for column.HasNext() {
			_, n, err := column.(*file.Int64ColumnChunkReader).ReadBatch(deletesAtOnce, values, nil, nil)
			if err != nil {
				return nil, err
			}
			for _, p := range values[:n] {
				positions.Add(uint32(p))
			}
		}
	}
	return positions, nil
}
