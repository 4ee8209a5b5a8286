package tree

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// The limits of an entry, in bytes.
const (
	MaxKeyBytes = 8 << 10
	MaxRowBytes = 256 << 20
)

const bucketSize = 2

// Tree writes the entries of one index, and makes readers of them. One goroutine uses it at a time.
type Tree struct {
	layout
	store  *Store
	state  *state // Of a primary tree, once it has needed a serial number.
	stored []storedColumn

	key    keyWriter
	record recordWriter
	kept   bfs.Arena
}

// layout is what readers and writers know of a tree. It never changes.
type layout struct {
	table   *schema.Relation
	index   *schema.Index
	stem    bfs.Key
	primary bool
	hashed  []int
}

// storedColumn is a column of the table, by its place in a row, that an entry's value holds.
type storedColumn struct{ slot, place int }

// The slots of a secondary entry: the id, then the keys, then the included columns.
const (
	idSlot       = 0
	firstKeySlot = 1
)

// Tree returns the tree of one of t's indexes.
func (s *Store) Tree(t *schema.Relation, index *schema.Index) *Tree {
	tree := &Tree{store: s, layout: layout{table: t, index: index, stem: Stem(index.Tree), hashed: index.Hashed}}
	tree.primary = t.InBFS() && t.Primary.Tree == index.Tree
	if index.Unique && len(index.Hashed) == 0 { // The keys alone must tell where the entry is.
		for i, key := range index.Keys {
			if !key.Partition {
				tree.hashed = append(tree.hashed, i)
			}
		}
	}
	for place, c := range t.Columns {
		if key := keyOf(index, c.ID); key < 0 || tree.primary && !keys.Readable(c.Type) {
			if slot := tree.slotOf(c.ID); slot >= 0 {
				tree.stored = append(tree.stored, storedColumn{slot, place})
			}
		}
	}
	slices.SortFunc(tree.stored, func(a, b storedColumn) int { return a.slot - b.slot })
	return tree
}

// keyOf returns the place of a column among an index's keys, or -1.
func keyOf(index *schema.Index, field schema.FieldID) int {
	return slices.IndexFunc(index.Keys, func(k schema.IndexKey) bool { return k.Expression == nil && !k.Partition && k.Column == field })
}

func orderOf(key *schema.IndexKey) keys.Order {
	return keys.Order{Descending: key.Descending, NullsFirst: key.NullsFirst}
}

// slotOf returns the slot of a column that the entry's key does not give, or -1.
func (l *layout) slotOf(field schema.FieldID) int {
	if l.primary {
		return int(field) - 1
	}
	if i := slices.Index(l.index.Include, field); i >= 0 {
		return firstKeySlot + len(l.index.Keys) + i
	}
	return -1
}

// tied reports whether other entries may have the same keys.
func (l *layout) tied(values []types.Value) bool {
	return !l.index.Unique || !l.index.NullsNotDistinct && slices.ContainsFunc(values, types.Value.IsNull)
}

func (l *layout) String() string {
	if l.primary || l.index.Name == "" {
		return fmt.Sprintf("table %q", l.table.Name)
	}
	return fmt.Sprintf("index %q of table %q", l.index.Name, l.table.Name)
}

// keyWriter builds one key at a time, and reuses its memory.
type keyWriter struct {
	key    bfs.Key
	hashed []byte
}

// start begins a key with the values of the index's leading keys.
func (w *keyWriter) start(l *layout, values []types.Value) {
	w.key = append(w.key[:0], l.stem...)
	for i, v := range values {
		key := &l.index.Keys[i]
		w.key = keys.Append(w.key, key.Type, v, orderOf(key))
	}
}

// finish ends the key with its bucket. That is other if no key is hashed.
func (w *keyWriter) finish(l *layout, values []types.Value, other uint16) bfs.Key {
	if len(l.hashed) > 0 {
		w.hashed = w.hashed[:0]
		for _, i := range l.hashed {
			w.hashed = keys.AppendHashed(w.hashed, l.index.Keys[i].Type, values[i])
		}
		other = keys.HashOf(w.hashed).Stored()
	}
	w.key = binary.BigEndian.AppendUint16(w.key, other)
	return w.key
}

func (w *keyWriter) row(l *layout, id types.Value) bfs.Key {
	w.key = append(append(w.key[:0], l.stem...), id.Str()...)
	return w.key
}

// dealt spreads consecutive numbers evenly over the buckets, by Fibonacci hashing.
func dealt(n int64) uint16 { return uint16(uint64(n) * 0x9e3779b97f4a7c15 >> 48) }

// entryKey returns the key of an entry, which is good until the next.
func (t *Tree) entryKey(values []types.Value, id types.Value) bfs.Key {
	w := &t.key
	if t.primary && !id.IsNull() {
		return w.row(&t.layout, id)
	}
	w.start(&t.layout, values)
	var rowBucket uint16
	switch {
	case id.IsNull() || !t.tied(values):
	case t.table.InBFS():
		w.key = append(w.key, id.Str()...)
		rowBucket = binary.BigEndian.Uint16(w.key[len(w.key)-bucketSize:])
	default:
		w.key, rowBucket = keys.AppendInt(w.key, id.Int()), dealt(id.Int())
	}
	return w.finish(&t.layout, values, rowBucket)
}

// Key returns the key of an entry. The id may be NULL if the entry has no tie-break.
func (t *Tree) Key(keys []types.Value, id types.Value) bfs.Key {
	return t.kept.Copy(t.entryKey(keys, id))
}

// RowKey returns the key of a row of a BFS table.
func RowKey(t *schema.Relation, id types.Value) bfs.Key {
	return append(Stem(t.Primary.Tree), id.Str()...)
}

// NewID returns the id of a new row of a primary tree.
func (t *Tree) NewID(values []types.Value) (types.Value, error) {
	w := &t.key
	w.start(&t.layout, values)
	var serial int64
	if t.tied(values) {
		if t.state == nil {
			t.state = t.store.stateOf(t.index.Tree)
		}
		var err error
		if serial, err = t.state.serials.next(t.store.txns); err != nil {
			return types.Null, err
		}
		w.key = keys.AppendInt(w.key, serial)
	}
	key := w.finish(&t.layout, values, dealt(serial))
	if err := t.checkKey(key); err != nil {
		return types.Null, err
	}
	return sharedString(t.kept.Copy(key[len(t.stem):])), nil
}

func (t *Tree) checkKey(key bfs.Key) error {
	if size := len(key) - len(t.stem); size > MaxKeyBytes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a key of %s takes %d bytes, and the limit is %d", &t.layout, size, MaxKeyBytes).
			WithHint("Index a hash or a prefix of the value.")
	}
	return nil
}

// Put writes an entry. values are those of the index's keys, and row is a whole row of the table.
func (t *Tree) Put(tx *txn.Txn, values, row []types.Value, id types.Value) error {
	key := t.entryKey(values, id)
	if err := t.checkKey(key); err != nil {
		return err
	}
	if !t.primary {
		if !t.tied(values) {
			t.record.set(idSlot, t.table.RowIDType(), id)
		}
		for i, v := range values {
			if keyType := t.index.Keys[i].Type; !keys.Readable(keyType) {
				t.record.set(firstKeySlot+i, keyType, v)
			}
		}
	}
	for _, c := range t.stored {
		t.record.set(c.slot, t.table.Columns[c.place].Type, row[c.place])
	}
	if size := len(t.record.slots); size > MaxRowBytes {
		t.record = recordWriter{}
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a row of %s takes %d bytes, and the limit is %d", &t.layout, size, MaxRowBytes)
	}
	tx.Put(key, t.record.finish())
	if cap(t.record.record) > maxScratch {
		t.record = recordWriter{}
	}
	return nil
}

// maxScratch bounds the memory that a tree in a cached plan keeps after writing a large row.
const maxScratch = 1 << 20

// Delete removes an entry.
func (t *Tree) Delete(tx *txn.Txn, keys []types.Value, id types.Value) {
	tx.Delete(t.entryKey(keys, id))
}
