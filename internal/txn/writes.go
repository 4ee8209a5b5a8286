package txn

import (
	"math"
	"sync"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn/writeset"
)

// work is what a transaction needs once it writes or asks for a hook. It is used again by later ones.
type work struct {
	spread writeset.Set // The rows in SpreadSpace, which may spill.
	kept   writeset.Set // All else. Those who read it back hold it in memory, so it is bounded.
	// For each write in kept, its number among all that were made, the undone ones included.
	serials []int
	made    int

	statementStart moment
	failure        error // Set while a write that failed is not undone.
	beforeCommit   []namedHook
	afterEnd       []func(committed bool)
	tallies        []tally

	ticket    ticket
	mutations []bfs.Mutation
}

// moment is a position in each of a transaction's sets of writes.
type moment struct{ spread, kept int }

var allWrites = moment{math.MaxInt, math.MaxInt}

func (m moment) earlier(other moment) moment {
	return moment{min(m.spread, other.spread), min(m.kept, other.kept)}
}

var works = sync.Pool{New: func() any { return new(work) }}

func (t *Txn) working() *work {
	if t.work == nil {
		t.work = works.Get().(*work)
		t.work.spread.SpillTo(t.manager.store, t.manager.spillAt)
	}
	return t.work
}

func (w *work) release() {
	w.spread.Reset()
	w.spread.SpillTo(nil, 0)
	w.kept.Reset()
	clear(w.mutations)
	w.serials, w.mutations = w.serials[:0], w.mutations[:0]
	w.statementStart, w.failure, w.beforeCommit, w.afterEnd = moment{}, nil, nil, nil
	const few = 1024
	if w.ticket.ts != 0 && !w.ticket.visible || cap(w.mutations) > few || cap(w.serials) > few || cap(w.tallies) > few {
		return // The clock keeps the ticket of a commit in doubt.
	}
	w.ticket = ticket{}
	works.Put(w)
}

func (w *work) now() moment {
	if w == nil {
		return moment{}
	}
	return moment{w.spread.Len(), w.kept.Len()}
}

// setOf returns the set that a space's writes go to, and its position at a moment.
func (w *work) setOf(space bfs.Space, m moment) (*writeset.Set, int) {
	if space == bfs.SpreadSpace {
		return &w.spread, m.spread
	}
	return &w.kept, m.kept
}

// Put writes a row. Where others may write it too, call Lock and CheckUnchanged first.
// Like Delete and Append it copies its arguments, and leaves a failure to [Txn.Err].
func (t *Txn) Put(key bfs.Key, value []byte) { t.write(bfs.Put, key, value) }

// Delete removes a row, with the same duties as Put.
func (t *Txn) Delete(key bfs.Key) { t.write(bfs.Delete, key, nil) }

// Append adds to a log that is ordered by commit timestamp. It needs no lock and never conflicts.
func (t *Txn) Append(key bfs.Key, entry []byte) { t.write(bfs.Append, key, entry) }

func (t *Txn) write(op bfs.Operation, key bfs.Key, value []byte) {
	w, m := t.working(), bfs.Mutation{Operation: op, Key: key, Value: value}
	t.touched.addRow(key, value)
	switch size, limit := int64(len(key)+len(value)), t.manager.writeLimit; {
	case w.failure != nil:
	case t.ended:
		w.failure = errEnded
	case key.Space() == bfs.SpreadSpace && size > MaxRowSize:
		w.failure = sqlerr.New(sqlerr.ProgramLimitExceeded, "a row of %d bytes is larger than the limit of %d MiB", size, MaxRowSize>>20)
	case key.Space() == bfs.SpreadSpace:
		w.failure = w.spread.Add(m)
	case w.kept.Size()+size+writeset.Overhead > limit:
		w.failure = sqlerr.New(sqlerr.ProgramLimitExceeded, "the transaction has more than %d MiB of buffered writes", limit>>20).
			WithHint("Commit more often, or load the rows with COPY.")
	default:
		w.made++
		w.failure, w.serials = w.kept.Add(m), append(w.serials, w.made)
	}
}

// Crowded reports whether the writes that cannot spill have taken half of the room that they may.
func (t *Txn) Crowded() bool { return t.work != nil && t.work.kept.Size() > t.manager.writeLimit/2 }

// Err returns why a write failed: 54000 for a limit, or 53100 if there was no room to spill. Later
// writes are dropped, and reads and Commit fail likewise, until RollbackTo passes that write.
func (t *Txn) Err() error {
	if t.work == nil || t.cutOff != nil {
		return t.cutOff
	}
	return t.work.failure
}

// Wrote reports whether the transaction has written to a row or log of a family, and not undone it.
func (t *Txn) Wrote(stem bfs.Key) bool {
	if t.work == nil {
		return false
	}
	set, end := t.work.setOf(stem.Space(), allWrites)
	return set.Reaches(stem.Stem(), end)
}

// WroteSpace is Wrote for all the families of a space.
func (t *Txn) WroteSpace(space bfs.Space) bool {
	if t.work == nil {
		return false
	}
	set, _ := t.work.setOf(space, allWrites)
	for written := range set.Families {
		if written == space {
			return true
		}
	}
	return false
}

// WroteInStatement reports whether the present statement has put or deleted a row.
func (t *Txn) WroteInStatement(key bfs.Key) (bool, error) {
	if t.work == nil || t.work.failure != nil {
		return false, t.Err()
	}
	set, start := t.work.setOf(key.Space(), t.work.statementStart)
	w, found, err := set.Get(key, math.MaxInt)
	return found && w.Position >= start, err
}

// Mark says how far a transaction's own entries in a log have been read. The zero Mark is before them all.
type Mark struct{ end, serial int }

// Stands reports whether no rollback has undone an entry before the mark.
func (t *Txn) Stands(m Mark) bool {
	return m.end == 0 || m.end <= t.work.now().kept && t.work.serials[m.end-1] == m.serial
}

// OwnEntries returns what the transaction has appended to a log after a mark that stands, and the next mark.
func (t *Txn) OwnEntries(key bfs.Key, after Mark) (entries [][]byte, next Mark, err error) {
	if next = after; t.work != nil {
		if entries, next.end = t.work.kept.Appends(key, after.end, math.MaxInt); len(entries) > 0 {
			next.serial = t.work.serials[next.end-1]
		}
	}
	return entries, next, t.Err()
}

// WroteWithin is [Txn.Wrote] for the rows of a range.
func (t *Txn) WroteWithin(r bfs.Range) (wrote bool, err error) {
	set, _, err := (&view{txn: t, end: allWrites}).own(r.Low)
	if set == nil || err != nil {
		return false, err
	}
	err = set.Visit(r, math.MaxInt, nil, func(*writeset.Write) (bool, error) {
		wrote = true
		return false, nil
	})
	return wrote, err
}
