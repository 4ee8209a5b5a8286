package tree

import (
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// decoder turns entries into rows of some fields.
type decoder struct {
	*layout
	fromKey  []source // By the place of the key; those of the primary index follow the tree's own.
	fromSlot []source // By slot.
	ids      []int    // The places in row that take the row's id.
	missing  error    // A field was asked for that the entries lack.

	keysRead   int      // How many leading keys must be measured.
	idKeysRead int      // And how many in the row's id.
	keyBytes   [][]byte // Theirs, in the entry at hand.
	record     record
	row        []types.Value
	kept       bfs.Arena
}

// source is where one value of a row comes from.
type source struct {
	from, to int
	form     form
	t        types.Type
}

// lifetime says how long an entry's bytes, and the strings made of them, must last.
type lifetime uint8

const (
	borrowed  lifetime = iota // Neither outlasts the visit.
	copied                    // The strings do, and the bytes do not.
	keptValue                 // The strings and the entry's value do, and its key does not.
)

func (d *decoder) addField(field schema.FieldID) {
	key, place := keyOf(d.index, field), d.table.IndexOfField(field)
	switch {
	case field == schema.RowIDField:
		d.ids = append(d.ids, len(d.row))
		if !d.primary {
			d.keysRead = len(d.index.Keys)
		}
	case key >= 0:
		d.addKey(key)
		return
	case place >= 0 && d.slotOf(field) >= 0:
		d.addSlot(d.slotOf(field), d.table.Columns[place].Type)
	case d.inID(field):
		at := keyOf(d.table.Primary, field)
		t := d.table.Primary.Keys[at].Type
		d.fromKey = append(d.fromKey, source{len(d.index.Keys) + at, len(d.row), formOf(t), t})
		d.keysRead, d.idKeysRead = len(d.index.Keys), max(d.idKeysRead, at+1)
	default:
		d.missing = sqlerr.New(sqlerr.InternalError, "%s does not hold field %d", d.layout, field)
	}
	d.row = append(d.row, types.Null)
}

// inID reports whether a field can be read from the row's id, which starts with its primary keys.
func (d *decoder) inID(field schema.FieldID) bool {
	if !d.table.InBFS() {
		return false
	}
	at := keyOf(d.table.Primary, field)
	return at >= 0 && keys.Readable(d.table.Primary.Keys[at].Type)
}

func (d *decoder) keyAt(place int) *schema.IndexKey {
	if own := d.index.Keys; place < len(own) {
		return &own[place]
	}
	return &d.table.Primary.Keys[place-len(d.index.Keys)]
}

func (d *decoder) addKey(place int) {
	switch key := d.index.Keys[place]; {
	case keys.Readable(key.Type):
		d.fromKey = append(d.fromKey, source{place, len(d.row), formOf(key.Type), key.Type})
		d.keysRead = max(d.keysRead, place+1)
	case d.primary:
		d.addSlot(d.slotOf(key.Column), key.Type)
	default:
		d.addSlot(firstKeySlot+place, key.Type)
	}
	d.row = append(d.row, types.Null)
}

func (d *decoder) addSlot(slot int, t types.Type) {
	d.fromSlot = append(d.fromSlot, source{slot, len(d.row), formOf(t), t})
}

// decode fills row from an entry.
func (d *decoder) decode(key bfs.Key, value []byte, life lifetime) error {
	if tieBreak, ok := d.open(key, value); ok && d.readKeys(life) && d.readSlots(life) && d.readID(key, tieBreak, life) {
		return nil
	}
	return d.unreadable(value)
}

// open finds an entry's keys and slots. It returns what lies between the last key read and the bucket.
func (d *decoder) open(key bfs.Key, value []byte) (rest []byte, ok bool) {
	if len(key) < len(d.stem)+bucketSize {
		return nil, false
	}
	d.keyBytes = d.keyBytes[:0]
	if rest, ok = d.measure(key[len(d.stem):len(key)-bucketSize], d.index.Keys[:d.keysRead]); !ok || !d.record.open(value) {
		return nil, false
	}
	if d.idKeysRead > 0 {
		var id types.Value
		if id, ok = d.rowID(key, rest); ok {
			_, ok = d.measure(sharedBytes(id.Str()), d.table.Primary.Keys[:d.idKeysRead])
		}
	}
	return rest, ok
}

// measure adds to keyBytes those of the keys that start data.
func (d *decoder) measure(data []byte, of []schema.IndexKey) (rest []byte, ok bool) {
	for i := range of {
		size := keys.Size(data, of[i].Type, orderOf(&of[i]))
		if size == 0 {
			return nil, false
		}
		d.keyBytes, data = append(d.keyBytes, data[:size]), data[size:]
	}
	return data, true
}

func (d *decoder) readKeys(life lifetime) (ok bool) {
	for i := range d.fromKey {
		s := &d.fromKey[i]
		data := d.keyBytes[s.from]
		if s.form == stringForm && life != borrowed {
			data = d.kept.Copy(data)
		}
		if d.row[s.to], ok = keys.Read(data, s.t, orderOf(d.keyAt(s.from))); !ok {
			return false
		}
	}
	return true
}

func (d *decoder) readSlots(life lifetime) bool {
	for i := range d.fromSlot {
		s := &d.fromSlot[i]
		data, ok := d.record.slot(s.from)
		if !ok {
			return false
		}
		if s.form >= stringForm && life == copied {
			data = d.kept.Copy(data)
		}
		if d.row[s.to], ok = readSlot(data, s.form, s.t); !ok {
			return false
		}
	}
	return true
}

// rowID shares the entry's bytes.
func (d *decoder) rowID(key bfs.Key, tieBreak []byte) (id types.Value, ok bool) {
	ok, idType := true, d.table.RowIDType()
	switch {
	case d.primary:
		id = sharedString(key[len(d.stem):])
	case len(tieBreak) == 0:
		var data []byte
		if data, ok = d.record.slot(idSlot); ok {
			id, ok = readSlot(data, formOf(idType), idType)
		}
	case d.table.InBFS():
		id = sharedString(tieBreak)
	default:
		id, ok = keys.Read(tieBreak, idType, keys.Order{})
	}
	return id, ok && !id.IsNull()
}

func (d *decoder) readID(key bfs.Key, tieBreak []byte, life lifetime) bool {
	if len(d.ids) == 0 {
		return true
	}
	id, ok := d.rowID(key, tieBreak)
	if !ok {
		return false
	}
	if life != borrowed && d.table.InBFS() {
		id = sharedString(d.kept.Copy(sharedBytes(id.Str())))
	}
	for _, place := range d.ids {
		d.row[place] = id
	}
	return true
}

func (d *decoder) unreadable(value []byte) error {
	if len(value) > 0 && value[0]>>2 > formatVersion {
		return sqlerr.New(sqlerr.DataCorrupted, "an entry of %s has format %d, and this server reads up to %d", d.layout, value[0]>>2, formatVersion).
			WithHint("A newer server wrote it, or it is damaged.")
	}
	return sqlerr.New(sqlerr.DataCorrupted, "an entry of %s is damaged", d.layout)
}
