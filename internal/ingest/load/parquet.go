package load

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	pqfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/google/uuid"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/ingest/copyin"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
	"github.com/tarn-db/tarn/internal/storage/parquetfile"
	"github.com/tarn-db/tarn/internal/textfile"
)

// parquetSource sends a Parquet file in COPY's text format, so that the server converts
// its values to the table's types, and a line's number is that of its row.
type parquetSource struct {
	name   string
	fields []parquetfile.Field
	names  *textfile.Layout
	units  map[*parquetfile.Field]arrow.TimeUnit // Of the fields that are durations.
}

func inspectParquet(data *countedFile, name string) (*parquetSource, error) {
	footer, err := parquetfile.Read(data, data.size, name)
	if err != nil {
		return nil, err
	}
	var keys []string
	for i, f := range footer.Fields {
		if keys = append(keys, f.Name); f.IsSpan() {
			footer.Fields[i].Type = types.Of(types.Interval)
		}
	}
	p := &parquetSource{name: name, fields: footer.Fields, names: textfile.Keyed(keys)}
	return p, p.findDurations(data)
}

func (p *parquetSource) layout() *textfile.Layout { return p.names }

func (*parquetSource) describe(*copyin.Part, []string) {}

// parquetColumns returns the columns of all the files, which must agree on their types.
func parquetColumns(files []*parquetSource) (columns []schema.Column, _ error) {
	var names []string
	for _, p := range files {
		matched := p.names.Match(names)
		for i, f := range p.fields {
			name := p.names.Fields[i].Name
			switch at := slices.Index(matched, name); {
			case at < 0:
				names, columns = append(names, name), append(columns, schema.Column{Name: name, Type: f.Type})
			case f.Type.Is(types.Unknown) || f.Type == columns[at].Type:
			case columns[at].Type.Is(types.Unknown):
				columns[at].Type = f.Type
			case f.Type.IsInteger() && columns[at].Type.IsInteger():
				columns[at].Type = types.Of(types.Int8)
			default:
				return nil, sqlerr.New(sqlerr.DatatypeMismatch, "column %s is %s in %s, but %s in an earlier file", name, f.Type, p.name, columns[at].Type).
					WithHint("Create the table first, with a type that holds both.")
			}
		}
	}
	for i := range columns {
		if columns[i].Type.Kind == types.Unknown {
			columns[i].Type.Kind = types.Text
		}
	}
	return columns, nil
}

// survive turns the library's panic at a damaged file into an error.
func (p *parquetSource) survive(err *error) {
	if r := recover(); r != nil {
		*err = parquetfile.Damaged(p.name, "%v", r)
	} else if *err != nil && !errors.Is(*err, context.Canceled) {
		*err = parquetfile.Damaged(p.name, "%v", *err)
	}
}

func (p *parquetSource) open(ctx context.Context, data *countedFile, fields []string) (_ records, err error) {
	const batchRows = 4096
	defer p.survive(&err)
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled, properties.BufferSize = true, 256<<10
	file, err := pqfile.NewParquetReader(data, pqfile.WithReadProps(properties))
	if err != nil {
		return nil, err
	}
	file.MetaData().FileMetaData.KeyValueMetadata = nil // The library cannot read all the types that a writer may have noted there.
	whole, err := pqarrow.NewFileReader(file, pqarrow.ArrowReadProperties{BatchSize: batchRows}, memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	batches, err := whole.GetRecordReader(ctx, nil, nil)
	if err != nil {
		return nil, err
	}
	texts := slices.Repeat([]schema.Column{{Type: types.Of(types.Text)}}, len(fields))
	options, _ := copyio.ParseOptions(nil, false, texts) // The defaults are valid.
	encoder := copyio.NewEncoder(options, texts, &types.Env{})
	var places []int
	for _, name := range fields {
		places = append(places, slices.IndexFunc(p.names.Fields, func(f textfile.Field) bool { return f.Name == name }))
	}
	var run, value []byte
	row, left := make([]types.Value, len(fields)), file.NumRows()
	return func(context.Context) (_ string, last bool, err error) {
		defer p.survive(&err)
		b, err := batches.Read()
		switch {
		case errors.Is(err, io.EOF) && left != 0:
			return "", false, errors.New("it has fewer rows than its footer says")
		case errors.Is(err, io.EOF):
			return "", true, nil
		case err != nil:
			return "", false, err
		}
		run, left = run[:0], left-b.NumRows()
		for at := range int(b.NumRows()) {
			for i, place := range places {
				if row[i] = types.Null; !isNull(b.Column(place), at) {
					value = p.appendValue(value[:0], &p.fields[place], b.Column(place), at)
					row[i] = types.NewString(string(value))
				}
			}
			run = encoder.AppendRow(run, row)
		}
		return string(run), false, nil
	}, nil
}

func isNull(column arrow.Array, at int) bool {
	return column.IsNull(at) || column.DataType().ID() == arrow.NULL
}

// appendValue spells a value as SQL reads it.
func (p *parquetSource) appendValue(dst []byte, f *parquetfile.Field, column arrow.Array, at int) []byte {
	switch list, isList := column.(array.ListLike); {
	case f.IsSpan():
		parts := column.(*array.Struct)
		return fmt.Appendf(dst, "%s months %s days %s microseconds", parts.Field(0).ValueStr(at), parts.Field(1).ValueStr(at), parts.Field(2).ValueStr(at))
	case f.Type.Array && isList:
		var elements []types.Value
		for i, end := list.ValueOffsets(at); i < end; i++ {
			if elements = append(elements, types.Null); !isNull(list.ListValues(), int(i)) {
				elements[len(elements)-1] = types.NewString(string(p.appendValue(nil, &f.Members[0], list.ListValues(), int(i))))
			}
		}
		return types.AppendText(dst, types.Of(types.Text).ArrayOf(), types.NewArray(elements), nil)
	case f.Shape != parquetfile.Scalar:
		return p.appendJSON(dst, f, column, at)
	}
	return p.appendScalar(dst, f, column, at)
}

func (p *parquetSource) appendScalar(dst []byte, f *parquetfile.Field, column arrow.Array, at int) []byte {
	t := f.Type
	switch c := column.(type) {
	case *array.Int32:
		return strconv.AppendInt(dst, int64(c.Value(at)), 10)
	case *array.Int64:
		if t.Is(types.Interval) {
			return appendDuration(dst, c.Value(at), p.units[f])
		}
		return strconv.AppendInt(dst, c.Value(at), 10)
	case *array.Date32:
		return chrono.AppendDate(dst, int64(c.Value(at)))
	case *array.Timestamp:
		var zone *time.Location
		if t.Is(types.Timestamptz) {
			zone = time.UTC
		}
		return chrono.AppendTimestamp(dst, c.Value(at).ToTime(c.DataType().(*arrow.TimestampType).Unit).UnixMicro(), zone)
	case *array.Decimal128:
		if t.Is(types.Numeric) {
			return types.AppendText(dst, t, types.NewInt128(c.Value(at).HighBits(), c.Value(at).LowBits()), nil)
		}
	case *array.Dictionary:
		return p.appendScalar(dst, f, c.Dictionary(), c.GetValueIndex(at))
	case array.ExtensionArray:
		return p.appendScalar(dst, f, c.Storage(), at)
	case interface{ Value(int) []byte }:
		switch raw := c.Value(at); {
		case t.Is(types.Interval):
			return appendInterval(dst, raw)
		case t.Is(types.Bytea):
			return hex.AppendEncode(append(dst, `\x`...), raw)
		case t.Is(types.UUID) && len(raw) == len(uuid.Nil):
			return append(dst, uuid.UUID(raw).String()...)
		default:
			return append(dst, raw...)
		}
	}
	return append(dst, column.ValueStr(at)...)
}

func (p *parquetSource) appendJSON(dst []byte, f *parquetfile.Field, column arrow.Array, at int) []byte {
	if isNull(column, at) {
		return append(dst, "null"...)
	}
	var members [][]byte
	enclose := func(open, closing byte) []byte {
		dst = append(dst, open)
		for i, member := range members {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = append(dst, member...)
		}
		return append(dst, closing)
	}
	member := func(key string, f *parquetfile.Field, column arrow.Array, at int) {
		members = append(members, p.appendJSON(append(jsontext.AppendQuoted(nil, key), ':'), f, column, at))
	}
	switch c := column.(type) {
	case *array.Struct:
		for i := range f.Members {
			member(f.Members[i].Name, &f.Members[i], c.Field(i), at)
		}
		return enclose('{', '}')
	case *array.Map:
		for i, end := c.ValueOffsets(at); i < end; i++ {
			member(string(p.appendValue(nil, &f.Members[0], c.Keys(), int(i))), &f.Members[1], c.Items(), int(i))
		}
		return enclose('{', '}')
	case array.ListLike:
		for i, end := c.ValueOffsets(at); i < end; i++ {
			members = append(members, p.appendJSON(nil, &f.Members[0], c.ListValues(), int(i)))
		}
		return enclose('[', ']')
	}
	text, t := string(p.appendScalar(nil, f, column, at)), f.Type
	if (t.IsInteger() || t.IsFloat() || t.Is(types.Numeric) || t.Is(types.Bool) || t.Is(types.JSON)) && jsontext.Validate(text) == nil {
		return append(dst, text...)
	}
	return jsontext.AppendQuoted(dst, text)
}
