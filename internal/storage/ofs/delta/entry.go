// Package delta encodes the entries of a table's log, and folds them into the
// rows that a reader must add to the table's objects or hide in them.
//
//	entry   format (1 byte)  kind (1 byte)  layout  record...
//	layout  length, then for each column: field id, type kind, is array, scale
//	record  operation (1 byte)  row id  length  value...
//	value   0 for NULL, or 1 and the value: see appendValue
//
// Numbers are varints. An entry names its own columns, so it stays readable
// after the table is altered. One that is malformed gives XX001, and one of a
// newer format 0A000.
package delta

import (
	"encoding/binary"
	"iter"
	"slices"
	"unsafe"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const format = 1

// Kind says what a statement did.
type Kind byte

// The kinds of entry. Their numbers are stored.
const (
	Rows      Kind = iota // It changed the rows that the entry lists.
	Appended              // It added objects.
	Rewritten             // It updated or deleted rows in bulk; the entry lists those that it took out of the delta.
	Replaced              // It replaced every row of the table.
)

// Operation says what happened to one row.
type Operation byte

// The operations. Their numbers are stored.
const (
	Insert Operation = iota
	Update
	Delete
	Release // The objects now say all that there is to say about the row.
)

// Encoder builds an entry.
type Encoder struct {
	data, row []byte
	header    int
	columns   []schema.Column
}

// NewEncoder starts an entry whose rows have these columns.
func NewEncoder(kind Kind, columns []schema.Column) *Encoder {
	var layout []byte
	for _, c := range columns {
		layout = binary.AppendUvarint(layout, uint64(c.ID))
		var array byte
		if c.Type.Array {
			array = 1
		}
		layout = append(layout, byte(c.Type.Kind), array, c.Type.Scale)
	}
	data := appendSized([]byte{format, byte(kind)}, layout)
	return &Encoder{data: data, header: len(data), columns: columns}
}

// keptBytes is the most memory that an encoder carries from one entry to the next.
const keptBytes = 16 << 10

// Reset starts another entry of the same kind and columns, in the memory of the last.
func (e *Encoder) Reset() {
	if e.data = e.data[:e.header]; cap(e.data) > keptBytes {
		e.data, e.row = slices.Clone(e.data), nil
	}
}

// Add records an operation. Only Insert and Update have a row.
func (e *Encoder) Add(op Operation, id int64, row []types.Value) {
	e.row = e.row[:0]
	for i, v := range row {
		e.row = appendValue(e.row, e.columns[i].Type, v)
	}
	e.data = appendSized(binary.AppendUvarint(append(e.data, byte(op)), uint64(id)), e.row)
}

// AddAll records an operation that has no row, for each id.
func (e *Encoder) AddAll(op Operation, ids *roaring64.Bitmap) {
	for it := ids.Iterator(); it.HasNext(); {
		e.Add(op, int64(it.Next()), nil)
	}
}

// Bytes returns the entry.
func (e *Encoder) Bytes() []byte { return e.data }

// Entry is a parsed entry.
type Entry struct {
	Kind            Kind
	layout, records string
}

// Record is one operation of an entry.
type Record struct {
	Operation Operation
	ID        int64
	values    string
}

// KindOf returns the kind of an entry that an [Encoder] has built.
func KindOf(data []byte) Kind { return Kind(data[1]) }

// Count returns the number of operations in an entry, without copying it.
func Count(data []byte) (records int64) {
	d := decoder{rest: unsafe.String(unsafe.SliceData(data), len(data))}
	d.byte()
	d.byte()
	for d.sized(); d.rest != ""; records++ {
		d.record()
	}
	return records
}

// Parse copies an entry and checks its framing.
func Parse(data []byte) (Entry, error) {
	d := decoder{rest: string(data)}
	if version := d.byte(); version > format {
		return Entry{}, sqlerr.Unsupported("format %d of a table's delta, which a newer version of Tarn wrote,", version)
	}
	e := Entry{Kind: Kind(d.byte()), layout: d.sized(), records: d.rest}
	for d.rest != "" {
		if d.record().Operation > Release {
			d.fail()
		}
	}
	if e.Kind > Replaced {
		d.fail()
	}
	return e, d.err
}

// Records yields the entry's operations in order.
func (e Entry) Records() iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for d := (decoder{rest: e.records}); d.rest != "" && yield(d.record()); {
			continue
		}
	}
}

func (d *decoder) record() Record {
	return Record{Operation: Operation(d.byte()), ID: int64(d.uvarint()), values: d.sized()}
}

// storedColumn is a column of an entry, and its place among the columns being read; -1 if it was dropped.
type storedColumn struct {
	typ   types.Type
	place int
}

func resolveLayout(layout string, places map[schema.FieldID]int, columns []schema.Column) ([]storedColumn, error) {
	var stored []storedColumn
	for d := (decoder{rest: layout}); d.rest != ""; {
		field := schema.FieldID(d.uvarint())
		c := storedColumn{typ: types.Type{Kind: types.Kind(d.byte()), Array: d.byte() != 0, Scale: d.byte()}, place: -1}
		if d.err != nil {
			return nil, d.err
		}
		if c.typ.Kind >= types.KindCount {
			return nil, sqlerr.New(sqlerr.DataCorrupted, "the delta holds values of an unknown type")
		}
		if place, ok := places[field]; ok {
			if !sameValues(c.typ, columns[place].Type) {
				return nil, sqlerr.New(sqlerr.DataCorrupted, "the delta holds values of column %q that are not of its type, %s",
					columns[place].Name, columns[place].Type)
			}
			c.place = place
		}
		stored = append(stored, c)
	}
	return stored, nil
}

// sameValues reports whether a value of one type reads as the same value of the other.
func sameValues(a, b types.Type) bool {
	if a.Array != b.Array || a.Scale != b.Scale {
		return false
	}
	a, b = a.Element(), b.Element()
	return a.Kind == b.Kind || a.IsInteger() && b.IsInteger() || a.IsFloat() && b.IsFloat() || a.IsString() && b.IsString()
}
