package delta

import (
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/txn"
)

// State is the net effect of a run of entries. It never changes, and shares
// most of its memory, decoded rows included, with the state that it came from.
type State struct {
	// Held has the ids of the rows that the delta holds, and Superseded those
	// whose versions in objects are hidden. Clone either before changing it.
	Held, Superseded *roaring64.Bitmap

	// These describe the committed entries.
	Commits     int64
	First, Last txn.Timestamp
	Records     int64
	Bytes       int64

	// OwnBulk says that the reader's own transaction has changed the table's objects.
	OwnBulk    bool
	ownRewrite bool // It has done more than add to them.

	chunks     []*chunk
	superseded func() []arrow.RecordBatch
}

var empty = &State{Held: roaring64.New(), Superseded: roaring64.New()}

// logged is an entry and the time of its commit.
type logged struct {
	Entry
	at txn.Timestamp
}

// IsEmpty reports whether the table's objects alone give its rows.
func (s *State) IsEmpty() bool { return s.Held.IsEmpty() && s.Superseded.IsEmpty() }

// apply returns the state after further entries.
func (s *State) apply(entries []logged) *State {
	if len(entries) == 0 {
		return s
	}
	next := *s
	next.Held, next.Superseded = s.Held.Clone(), s.Superseded.Clone()
	var added []row
	// For a held row that was changed again: its versions in chunks, and in added before this place, are gone.
	goneBefore := map[int64]int{}
	for _, e := range entries {
		next.count(e)
		if e.Kind == Replaced {
			next.Held, next.Superseded, next.chunks, added = roaring64.New(), roaring64.New(), nil, nil
			clear(goneBefore)
		}
		for r := range e.Records() {
			next.Records++
			id := uint64(r.ID)
			held := r.Operation != Insert && next.Held.CheckedRemove(id)
			if held {
				goneBefore[r.ID] = len(added)
			}
			if r.Operation == Release {
				next.Superseded.Remove(id)
			} else if r.Operation != Insert && !held {
				next.Superseded.Add(id)
			}
			if r.Operation == Insert || r.Operation == Update {
				next.Held.Add(id)
				added = append(added, row{id: r.ID, layout: e.layout, values: r.values})
			}
		}
	}
	live := added[:0]
	for i, r := range added {
		if i >= goneBefore[r.id] {
			live = append(live, r)
		}
	}
	next.chunks = appendRows(withoutRows(next.chunks, goneBefore), live)
	superseded := next.Superseded
	next.superseded = sync.OnceValue(func() []arrow.RecordBatch { return slices.Collect(Batches(superseded)) })
	return &next
}

// SupersededBatches returns [Batches] of Superseded, which must not be empty.
func (s *State) SupersededBatches() []arrow.RecordBatch { return s.superseded() }

// Batches yields row ids in batches of one bigint column.
func Batches(ids *roaring64.Bitmap) iter.Seq[arrow.RecordBatch] {
	const batchRows = 1 << 16
	return func(yield func(arrow.RecordBatch) bool) {
		b := batch.NewBuilder([]types.Type{types.Of(types.Int8)})
		for it := ids.Iterator(); it.HasNext(); {
			b.Column(0).Append(types.NewInt(int64(it.Next())))
			if (b.Len() == batchRows || !it.HasNext()) && !yield(b.Finish()) {
				return
			}
		}
	}
}

func (s *State) count(e logged) {
	if e.at == txn.Uncommitted {
		s.OwnBulk = s.OwnBulk || e.Kind != Rows
		s.ownRewrite = s.ownRewrite || e.Kind == Rewritten || e.Kind == Replaced
		return
	}
	if s.Commits == 0 {
		s.First = e.at
	}
	if e.at != s.Last {
		s.Commits++
		s.Last = e.at
	}
	if e.Kind != Rows { // So that a log of nothing but markers also comes to be merged.
		s.Records++
	}
	s.Bytes += int64(len(e.layout) + len(e.records))
}

// withoutRows returns a new slice, which shares the chunks that hold none of the ids.
func withoutRows(chunks []*chunk, ids map[int64]int) []*chunk {
	gone := func(r row) bool {
		_, found := ids[r.id]
		return found
	}
	sorted := slices.Sorted(maps.Keys(ids))
	kept := make([]*chunk, 0, len(chunks)+1)
	for _, c := range chunks {
		next, _ := slices.BinarySearch(sorted, c.minID)
		if next < len(sorted) && sorted[next] <= c.maxID && slices.ContainsFunc(c.rows, gone) {
			c = chunkOf(slices.DeleteFunc(slices.Clone(c.rows), gone))
		}
		if len(c.rows) > 0 {
			kept = append(kept, c)
		}
	}
	return kept
}

// appendRows adds rows to the chunks, and replaces the last one rather than change it.
func appendRows(chunks []*chunk, rows []row) []*chunk {
	if len(rows) == 0 {
		return chunks
	}
	tail := chunkOf(nil)
	if n := len(chunks) - 1; n >= 0 && !chunks[n].full() {
		tail = chunkOf(slices.Clip(chunks[n].rows))
		chunks = chunks[:n]
	}
	for _, r := range rows {
		if tail.full() {
			chunks, tail = append(chunks, tail), chunkOf(nil)
		}
		tail.rows = append(tail.rows, r)
		tail.cover(r)
	}
	return append(chunks, tail)
}
