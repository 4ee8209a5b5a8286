package tree

import (
	"encoding/binary"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// Decode returns the row of an entry from a [Reader.Range]. It copies nothing, so the row's
// strings are good only while the key and value are.
func (r *Reader) Decode(key bfs.Key, value []byte) (row []types.Value, err error) {
	if r.missing != nil {
		return nil, r.missing
	}
	return r.row, r.decode(key, value, borrowed)
}

// AppendTo copies an entry's fields to a vector each. After an error their lengths may differ.
func (r *Reader) AppendTo(vectors []batch.Vector, key bfs.Key, value []byte) error {
	if r.missing != nil {
		return r.missing
	}
	if tieBreak, ok := r.open(key, value); !ok || !r.readKeys(borrowed) || !r.readID(key, tieBreak, borrowed) {
		return r.unreadable(value)
	}
	for i := range r.fromKey {
		to := r.fromKey[i].to
		vectors[to].Append(r.row[to])
	}
	for _, to := range r.ids {
		vectors[to].Append(r.row[to])
	}
	le, header := binary.LittleEndian, len(value)-len(r.record.slots)
	for i := range r.fromSlot {
		s := &r.fromSlot[i]
		v := &vectors[s.to]
		start, end := r.record.extent(s.from)
		size := end - start
		switch {
		case size < 0 || end > len(r.record.slots):
			return r.unreadable(value)
		case size > 0 && s.form == stringForm:
			v.Data = append(v.Data, readString(r.record.slots[start:end])...)
			v.Offsets = append(v.Offsets, int32(len(v.Data)))
			v.Rows++
		case size > 0 && size <= 8 && s.form <= wideForm && header+end >= 8 && (v.Layout == batch.Int32 || v.Layout == batch.Int64):
			// One load takes the number together with what precedes it, which the shift drops.
			n := int64(le.Uint64(value[header+end-8:])) >> (uint(64-8*size) & 63)
			if v.Rows++; v.Layout == batch.Int32 {
				v.Data = le.AppendUint32(v.Data, uint32(n))
			} else {
				v.Data = le.AppendUint64(v.Data, uint64(n))
			}
		default:
			other, ok := readSlot(r.record.slots[start:end], s.form, s.t)
			if !ok {
				return r.unreadable(value)
			}
			v.Append(other)
		}
	}
	return nil
}
