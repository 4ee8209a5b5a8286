// Package parquetfile describes a Parquet file that anyone may have written: its columns as Tarn's types, and the bounds of their values.
//
// A footer is checked against fixed limits before it is decoded, so a damaged or hostile one costs an error and no more.
package parquetfile

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Magic starts and ends a file.
const Magic = "PAR1"

const (
	maxFooterBytes = 64 << 20
	maxElements    = 50_000 // Of the schema.
	maxDepth       = 100
	// tailBytes is read at once in the hope that it holds the whole footer.
	tailBytes = 32 << 10
)

// Footer is what a file says of itself.
type Footer struct {
	Rows   int64
	Fields []Field
	HasIDs bool
	// Signature is the same for two files only if their columns are.
	Signature string
}

// Read describes a file. Its errors call it by name.
func Read(r io.ReaderAt, size int64, name string) (*Footer, error) {
	m, err := ReadMetadata(r, size, name)
	if err != nil {
		return nil, err
	}
	f := &Footer{Rows: m.NumRows}
	var signature strings.Builder
	leaf := 0
	for i := range m.Schema.Root().NumFields() {
		node := m.Schema.Root().Field(i)
		field := describe(node)
		if field.Shape == Scalar && field.leaf != nil {
			field.Bounds = boundsOf(m, 0, len(m.RowGroups), leaf, &field)
		}
		leaf += sign(&signature, node)
		f.Fields, f.HasIDs = append(f.Fields, field), f.HasIDs || field.ID != 0
	}
	f.Signature = signature.String()
	return f, nil
}

// ReadMetadata returns a file's whole footer, in which each row group has each column.
func ReadMetadata(r io.ReaderAt, size int64, name string) (*metadata.FileMetaData, error) {
	const trailer = 4 + len(Magic)
	if size < int64(len(Magic)+trailer) {
		return nil, Damaged(name, "it has only %d bytes", size)
	}
	tail := make([]byte, min(size, tailBytes))
	if n, err := r.ReadAt(tail, size-int64(len(tail))); n < len(tail) {
		return nil, readError(name, err)
	}
	end := len(tail) - trailer
	length := int(binary.LittleEndian.Uint32(tail[end:]))
	switch magic := string(tail[end+4:]); {
	case magic == "PARE":
		return nil, sqlerr.Unsupported("the encrypted Parquet object %q", name)
	case magic != Magic:
		return nil, Damaged(name, "it does not end as a Parquet file does, and may have been cut short")
	case int64(length+trailer) > size:
		return nil, Damaged(name, "its footer is longer than the file")
	case length > maxFooterBytes:
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "the footer of object %q is larger than %d MiB", name, maxFooterBytes>>20)
	}
	data := make([]byte, length)
	missing := max(length-end, 0)
	copy(data[missing:], tail[end-(length-missing):end])
	if missing > 0 {
		if n, err := r.ReadAt(data[:missing], size-int64(length+trailer)); n < missing {
			return nil, readError(name, err)
		}
	}
	m, err := decode(data)
	if err != nil {
		return nil, Damaged(name, "its footer is damaged: %v", err)
	}
	m.SetSourceFileSize(size)
	return m, nil
}

// Damaged is the error for an object that is not what Parquet calls for.
func Damaged(name, why string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.DataCorrupted, "object %q cannot be read as Parquet: %s", name, fmt.Sprintf(why, args...))
}

func readError(name string, err error) error {
	if errors.Is(err, io.EOF) {
		return Damaged(name, "it is shorter than it was said to be")
	}
	return err
}

func decode(data []byte) (m *metadata.FileMetaData, err error) {
	defer func() { // The library reports much of what is wrong with a schema in this way.
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	if err := checkLimits(data); err != nil {
		return nil, err
	}
	if m, err = metadata.NewFileMetaData(data, nil); err != nil {
		return nil, err
	}
	var rows int64
	for _, group := range m.RowGroups {
		if rows += group.NumRows; len(group.Columns) != m.NumColumns() || group.NumRows < 0 || rows < 0 {
			return nil, errors.New("a row group does not match the schema")
		}
		for _, column := range group.Columns {
			if column.MetaData == nil || column.GetFilePath() != "" {
				return nil, errors.New("a column is encrypted, or in another file")
			}
		}
	}
	m.NumRows = rows // Some writers leave it wrong, and readers go by the groups.
	return m, nil
}

// The ids of FileMetaData.schema and SchemaElement.num_children.
const schemaField, childrenField = 2, 5

// checkLimits walks a footer without keeping any of it. That proves that each list has the items which
// it claims, and that the schema is shallow enough for the library's recursion.
func checkLimits(data []byte) error {
	ctx, buffer := context.Background(), thrift.NewTMemoryBuffer()
	buffer.Write(data)
	p := thrift.NewTCompactProtocolConf(buffer, &thrift.TConfiguration{MaxMessageSize: int32(len(data) + 1)})
	return eachField(ctx, p, schemaField, thrift.LIST, func() error {
		_, elements, err := p.ReadListBegin(ctx)
		if err == nil && elements > maxElements {
			return fmt.Errorf("its schema has more than %d parts", maxElements)
		}
		var open []int32 // For each group around the next element, the children that are yet to come.
		for i := 0; i < elements && err == nil; i++ {
			var children int32
			err = eachField(ctx, p, childrenField, thrift.I32, func() (err error) {
				children, err = p.ReadI32(ctx)
				return err
			})
			for len(open) > 0 && open[len(open)-1] == 0 {
				open = open[:len(open)-1]
			}
			if len(open) > 0 {
				open[len(open)-1]--
			}
			if open = append(open, children); len(open) > maxDepth || children < 0 || int(children) >= elements-i {
				return fmt.Errorf("its schema is malformed, or more than %d levels deep", maxDepth)
			}
		}
		return err
	})
}

// eachField has read take the fields of a struct that have one id, and skips the others.
func eachField(ctx context.Context, p *thrift.TCompactProtocol, wanted int16, of thrift.TType, read func() error) error {
	_, err := p.ReadStructBegin(ctx)
	for err == nil {
		var kind thrift.TType
		var id int16
		switch _, kind, id, err = p.ReadFieldBegin(ctx); {
		case err != nil:
		case kind == thrift.STOP:
			return p.ReadStructEnd(ctx)
		case id == wanted && kind == of:
			err = read()
		default:
			err = p.Skip(ctx, kind)
		}
	}
	return err
}

// Size is about the bytes of memory that the footer holds.
func (f *Footer) Size() int64 { return 256 + 16*int64(len(f.Signature)) }
