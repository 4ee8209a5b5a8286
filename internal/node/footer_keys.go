package node

import (
	"encoding/binary"
	"errors"
	"unsafe"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var errUnknownPage = errors.New("a page of strings is not laid out as the engine writes it")

// summariseKeys reads the collated columns of a written file, since its footer bounds only their bytes.
func summariseKeys(f step.File, columns []step.WriteColumn) error {
	reader, err := file.OpenParquetFile(f.Path, false)
	if err != nil {
		return err
	}
	defer reader.Close()
	collations := map[schema.FieldID]types.Collation{}
	for _, c := range columns {
		collations[c.Field] = c.Type.Collation
	}
	for leaf := range reader.MetaData().Schema.NumColumns() {
		column := reader.MetaData().Schema.Column(leaf)
		field := schema.FieldID(column.SchemaNode().FieldID())
		metrics, measured := f.Columns[field]
		if !measured || collations[field] == types.Bytewise {
			continue
		}
		metrics.Keys = types.NewKeySummary(collations[field])
		for group := range reader.NumRowGroups() {
			pages, err := reader.RowGroup(group).GetColumnPageReader(leaf)
			if err != nil {
				return err
			}
			if err := addPages(metrics.Keys, pages, column.MaxDefinitionLevel() > 0); err != nil {
				return err
			}
		}
		f.Columns[field] = metrics
	}
	return nil
}

// addPages takes each string of a dictionary once, however many rows have it.
func addPages(keys *types.KeySummary, pages file.PageReader, nullable bool) error {
	defer pages.Close()
	for pages.Next() {
		page := pages.Page()
		data, ok := page.Data(), true
		_, isDictionary := page.(*file.DictionaryPage)
		_, isData := page.(*file.DataPageV1)
		switch encoding := parquet.Encoding(page.Encoding()); {
		case isDictionary:
		case encoding == parquet.Encodings.PlainDict || encoding == parquet.Encodings.RLEDict:
			continue
		case !isData || encoding != parquet.Encodings.Plain:
			return errUnknownPage
		case nullable:
			_, data, ok = cutCounted(data) // The levels that tell NULLs.
		}
		for ok && len(data) > 0 {
			var value []byte
			value, data, ok = cutCounted(data)
			keys.Add(unsafe.String(unsafe.SliceData(value), len(value)))
		}
		if !ok {
			return errUnknownPage
		}
	}
	return pages.Err()
}

// cutCounted splits off the bytes that follow their own length.
func cutCounted(data []byte) (counted, rest []byte, ok bool) {
	const header = 4
	if len(data) < header {
		return nil, nil, false
	}
	end := header + int(binary.LittleEndian.Uint32(data))
	if end > len(data) {
		return nil, nil, false
	}
	return data[header:end], data[end:], true
}
