package lakeformats

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

var (
	shortVersion = regexp.MustCompile(`/log/(\d+)`)
	placeholder  = regexp.MustCompile(`<(size|inline) ([^>]*)>`)
	// embedded is JSON that stands for a string of itself.
	embedded = regexp.MustCompile("`[^`]*`")
)

// build makes or removes each file that a command names, in which t/log/7 stands for t/_delta_log/00000000000000000007.
// In the input, <size t/f> is a file's size, and <inline 1 2> a deletion vector's text.
func (s *site) build(d *datadriven.TestData) {
	input := strings.ReplaceAll(d.Input, "\n ", "")
	input = placeholder.ReplaceAllStringFunc(input, func(text string) string {
		match := placeholder.FindStringSubmatch(text)
		if match[1] == "inline" {
			return z85(s.bitmap(match[2]))
		}
		info, err := os.Stat(s.path(match[2]))
		require.NoError(s.T, err)
		return fmt.Sprint(info.Size())
	})
	input = embedded.ReplaceAllStringFunc(input, func(text string) string { return strconv.Quote(strings.Trim(text, "`")) })
	for _, arg := range d.CmdArgs {
		path, content := s.path(strings.Join(append([]string{arg.Key}, arg.Vals...), "=")), []byte(input)
		switch d.Cmd {
		case "remove":
			require.NoError(s.T, os.Remove(path))
			continue
		case "date":
			at, err := time.Parse(time.DateOnly, input)
			require.NoError(s.T, err)
			require.NoError(s.T, os.Chtimes(path, at, at))
			continue
		case "rows":
			header, rows, _ := strings.Cut(input, "\n")
			content = s.parquet(fieldsOf(header), rows)
		case "checkpoint":
			content = s.parquet(checkpointFields, input)
		case "vector":
			data := s.bitmap(input)
			content = binary.BigEndian.AppendUint32(append(binary.BigEndian.AppendUint32([]byte{1}, uint32(len(data))), data...), crc32.ChecksumIEEE(data))
		case "avro":
			content = s.avroCommit(input)
		default:
			require.Equal(s.T, "text", d.Cmd)
		}
		require.NoError(s.T, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(s.T, os.WriteFile(path, content, 0o600))
	}
}

func (s *site) path(name string) string {
	return filepath.Join(s.dir, shortVersion.ReplaceAllStringFunc(name, func(text string) string {
		return fmt.Sprintf("/_delta_log/%020s", strings.TrimPrefix(text, "/log/"))
	}))
}

var (
	text    = arrow.BinaryTypes.String
	long    = arrow.PrimitiveTypes.Int64
	integer = arrow.PrimitiveTypes.Int32

	arrowTypes = map[string]arrow.DataType{
		"text": text, "long": long, "int": integer, "float": arrow.PrimitiveTypes.Float32, "time": arrow.FixedWidthTypes.Timestamp_us,
		"decimal": &arrow.Decimal128Type{Precision: 20}, "texts": arrow.ListOf(text), "map": arrow.MapOf(text, text), "point": arrow.StructOf(member("px", long)),
	}
)

func member(name string, t arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: t, Nullable: true}
}

// fieldsOf reads "name:type" or "name:type:id" for each field.
func fieldsOf(header string) (fields []arrow.Field) {
	for word := range strings.FieldsSeq(header) {
		parts := strings.Split(word, ":")
		f := member(parts[0], arrowTypes[parts[1]])
		if len(parts) > 2 {
			f.Metadata = arrow.NewMetadata([]string{"PARQUET:field_id"}, parts[2:])
		}
		fields = append(fields, f)
	}
	return fields
}

func group(name, header string, more ...arrow.Field) arrow.Field {
	return member(name, arrow.StructOf(append(fieldsOf(header), more...)...))
}

var checkpointFields = []arrow.Field{
	group("protocol", "minReaderVersion:int minWriterVersion:int readerFeatures:texts writerFeatures:texts"),
	group("metaData", "id:text schemaString:text partitionColumns:texts configuration:map"),
	group("add", "path:text size:long partitionValues:map",
		group("deletionVector", "storageType:text pathOrInlineDv:text offset:int sizeInBytes:int cardinality:long"),
		group("stats_parsed", "numRecords:long", group("minValues", "id:long"), group("maxValues", "id:long"))),
	group("remove", "path:text"),
	group("sidecar", "path:text sizeInBytes:long"),
}

func (s *site) parquet(fields []arrow.Field, rows string) []byte {
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), strings.NewReader(rows), array.WithMultipleDocs())
	require.NoError(s.T, err)
	var file bytes.Buffer
	const groupRows = 2
	require.NoError(s.T, pqarrow.WriteTable(array.NewTableFromRecords(record.Schema(), []arrow.RecordBatch{record}), &file, groupRows, nil, pqarrow.DefaultWriterProps()))
	return file.Bytes()
}

func (s *site) bitmap(positions string) []byte {
	b := roaring64.New()
	for word := range strings.FieldsSeq(positions) {
		position, err := strconv.ParseUint(word, 10, 64)
		require.NoError(s.T, err)
		b.Add(position)
	}
	data, err := b.ToBytes()
	require.NoError(s.T, err)
	return append(binary.LittleEndian.AppendUint32(nil, 1681511377), data...)
}

func z85(data []byte) (encoded string) {
	const digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
	for data = append(data, 0, 0, 0); len(data) >= 4; data = data[4:] {
		for unit := uint32(85 * 85 * 85 * 85); unit > 0; unit /= 85 {
			encoded += string(digits[binary.BigEndian.Uint32(data)/unit%85])
		}
	}
	return encoded
}

func (s *site) avroCommit(input string) []byte {
	schema, err := avro.Parse(`{"type": "record", "name": "Commit", "fields": [
		{"name": "partitionToWriteStats", "type": {"type": "map", "values": {"type": "array", "items": {"type": "record", "name": "Write", "fields": [
			{"name": "fileId", "type": "string"}, {"name": "numWrites", "type": "long", "default": 0},
			{"name": "path", "type": ["null", "string"]}, {"name": "prevCommit", "type": ["null", "string"], "default": null}]}}}},
		{"name": "partitionToReplaceFileIds", "type": ["null", {"type": "map", "values": {"type": "array", "items": "string"}}], "default": null},
		{"name": "extraMetadata", "type": ["null", {"type": "map", "values": "string"}], "default": null}]}`)
	require.NoError(s.T, err)
	var commit map[string]any
	require.NoError(s.T, json.Unmarshal([]byte(input), &commit))
	var file bytes.Buffer
	w, err := ocf.NewWriter(&file, schema)
	require.NoError(s.T, err)
	require.NoError(s.T, w.Encode(commit))
	require.NoError(s.T, w.Close())
	return file.Bytes()
}
