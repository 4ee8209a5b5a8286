package tree

import (
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// Span is the entries whose leading keys equal Prefix, and whose next key is within the limits.
// Values have the keys' own types. A NULL in Prefix matches NULL; a limit leaves NULLs out.
type Span struct {
	Prefix    []types.Value
	Low, High *Limit // On the values, whatever the key's direction. Either may be nil.
	Reverse   bool   // Against the order of the entries.
}

// Limit is one end of a span. No value is within a limit of NULL.
type Limit struct {
	Value     types.Value
	Inclusive bool
}

// Reader reads some fields of a tree's entries. It serves one read at a time, and shares no
// scratch space with its tree or with other readers.
type Reader struct {
	decoder
	key  keyWriter
	high bfs.Key

	visit      func(row []types.Value) (bool, error)
	visitEntry func(bfs.Key, []byte) (bool, error) // Made once, so that a read allocates no closure.
}

// Reader returns a reader of fields, which may hold [schema.RowIDField]. See [schema.Index.Holds].
func (t *Tree) Reader(fields []schema.FieldID) *Reader {
	r := &Reader{decoder: decoder{layout: &t.layout, row: make([]types.Value, 0, len(fields))}}
	for _, field := range fields {
		r.addField(field)
	}
	r.visitEntry = func(key bfs.Key, value []byte) (bool, error) {
		if err := r.decode(key, value, copied); err != nil {
			return false, err
		}
		return r.visit(r.row)
	}
	return r
}

// Read visits the entries of a span in order. row is reused; its values may be kept.
func (r *Reader) Read(from txn.Reader, s Span, visit func(row []types.Value) (more bool, err error)) error {
	if r.missing != nil {
		return r.missing
	}
	if len(s.Prefix) == len(r.index.Keys) && !r.tied(s.Prefix) {
		r.key.start(r.layout, s.Prefix)
		row, found, err := r.get(from, r.key.finish(r.layout, s.Prefix, 0))
		if found {
			_, err = visit(row)
		}
		return err
	}
	within, some := r.bounds(s)
	if !some {
		return nil
	}
	r.visit = visit
	err := from.Range(within, r.visitEntry)
	r.visit = nil
	return err
}

// Fetch returns the row of a primary tree that has an id.
func (r *Reader) Fetch(from txn.Reader, id types.Value) (row []types.Value, found bool, err error) {
	switch {
	case r.missing != nil:
		return nil, false, r.missing
	case !r.primary:
		return nil, false, sqlerr.New(sqlerr.InternalError, "%s cannot find a row by its id", r.layout)
	}
	return r.get(from, r.key.row(r.layout, id))
}

func (r *Reader) get(from txn.Reader, key bfs.Key) (row []types.Value, found bool, err error) {
	value, found, err := from.Get(key)
	if err == nil && found {
		err = r.decode(key, value, keptValue)
	}
	if err != nil || !found {
		return nil, false, err
	}
	return r.row, true, nil
}

// NextPrefix returns the next value of the key that follows prefix, in the order of the entries or
// against it. It gives the first if after is nil. NULL counts as a value.
func (r *Reader) NextPrefix(from txn.Reader, prefix []types.Value, after *types.Value, reverse bool) (v types.Value, found bool, err error) {
	within, _ := r.bounds(Span{Prefix: prefix, Reverse: reverse})
	if after != nil {
		key := &r.index.Keys[len(prefix)]
		edge := bfs.Key(keys.Append(append(bfs.Key(nil), within.Low...), key.Type, *after, orderOf(key)))
		if reverse {
			within.High = edge
		} else {
			within.Low = increment(edge)
		}
		if within.Low.Compare(within.High) >= 0 {
			return types.Null, false, nil
		}
	}
	d := decoder{layout: r.layout}
	d.addKey(len(prefix))
	err = from.Range(within, func(key bfs.Key, value []byte) (bool, error) {
		found = true
		return false, d.decode(key, value, copied)
	})
	return d.row[0], found && err == nil, err
}

// Range returns the keys of a span's entries, unless it can have none.
func (r *Reader) Range(s Span) (within bfs.Range, some bool) {
	within, some = r.bounds(s)
	within.Low, within.High = r.kept.Copy(within.Low), r.kept.Copy(within.High)
	return within, some
}

// bounds is [Reader.Range] in scratch space.
func (r *Reader) bounds(s Span) (within bfs.Range, some bool) {
	r.key.start(r.layout, s.Prefix)
	r.high = append(r.high[:0], r.key.key...)
	low, high := r.key.key, r.high
	if s.Low == nil && s.High == nil {
		high = increment(high)
	} else {
		if s.Low != nil && s.Low.Value.IsNull() || s.High != nil && s.High.Value.IsNull() {
			return bfs.Range{}, false
		}
		key := &r.index.Keys[len(s.Prefix)]
		first, last := s.Low, s.High
		if key.Descending {
			first, last = last, first
		}
		low = appendEdge(low, key, first, first != nil && !first.Inclusive, keys.NullFirst+1)
		high = appendEdge(high, key, last, last != nil && last.Inclusive, keys.NullLast)
	}
	r.key.key, r.high = low, high
	return bfs.Range{Low: low, High: high, Reverse: s.Reverse}, low.Compare(high) < 0
}

// appendEdge appends what lies just before the entries at a limit, or just after; or open, if there is no limit.
func appendEdge(dst bfs.Key, key *schema.IndexKey, limit *Limit, after bool, open byte) bfs.Key {
	if limit == nil {
		return append(dst, open)
	}
	if dst = keys.Append(dst, key.Type, limit.Value, orderOf(key)); after {
		return increment(dst)
	}
	return dst
}

// increment is [bfs.Key.PrefixEnd] in place.
func increment(key bfs.Key) bfs.Key {
	for i := len(key) - 1; ; i-- {
		if key[i]++; key[i] != 0 {
			return key[:i+1]
		}
	}
}
