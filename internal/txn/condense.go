package txn

import (
	"bytes"
	"slices"

	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// A transaction is condensed each time that it has gathered maxClutter bytes, or a share of its limit if that is less.
const (
	maxClutter   = 8 << 20
	clutterShare = 8
	tallyBytes   = 40
)

// Amount is how much was written, in terms that its [Tallier] defines.
type Amount struct{ Rows, Changed, Bytes int64 }

// Tallier keeps statistics of what transactions write. It must be comparable.
type Tallier interface {
	// Tallied is called as an AfterEnd hook is, with one amount or the sum of several.
	Tallied(a Amount, committed bool)
}

type tally struct {
	to Tallier
	Amount
}

// Tally reports an amount once its fate is known. Unlike a hook, it takes no lasting memory for each call.
func (t *Txn) Tally(to Tallier, a Amount) {
	w := t.working()
	w.tallies = append(w.tallies, tally{to, a})
}

func (w *work) settleTallies(from int, committed bool) {
	from = min(from, len(w.tallies))
	for _, each := range w.tallies[from:] {
		each.to.Tallied(each.Amount, committed)
	}
	w.tallies = slices.Delete(w.tallies, from, len(w.tallies))
}

func (w *work) sumTallies(from int) {
	places, sums := map[Tallier]int{}, w.tallies[:from]
	for _, each := range w.tallies[from:] {
		at, seen := places[each.to]
		if !seen {
			places[each.to], sums = len(sums), append(sums, each)
			continue
		}
		sum := &sums[at].Amount
		*sum = Amount{sum.Rows + each.Rows, sum.Changed + each.Changed, sum.Bytes + each.Bytes}
	}
	w.tallies = sums
}

func (w *work) clutter(since *Savepoint) int64 {
	return w.kept.Size() - since.keptSize + int64(len(w.tallies)-since.tallies)*tallyBytes
}

// Cluttered reports whether it is time to call Condense.
func (t *Txn) Cluttered(since *Savepoint) bool {
	if t.work == nil {
		return false
	}
	clutter := t.work.clutter(since)
	since.left = min(since.left, clutter)
	return clutter-since.left > min(maxClutter, t.manager.writeLimit/clutterShare)
}

// Condense keeps a long run of statements in bounded memory. It is called between them, with the latest savepoint
// that is still wanted, and spoils any later one. Its own statement gives fold each log that has had entries
// since, to put something smaller in their place. After an error the caller must roll back to since, or further.
func (t *Txn) Condense(since *Savepoint, fold func(log bfs.Key, entries [][]byte) error) error {
	t.StartStatement()
	w := t.working()
	logs := map[string]bool{}
	var order []bfs.Key
	for m := range w.kept.From(since.writes.kept) {
		if m.Operation == bfs.Append && !logs[string(m.Key)] {
			logs[string(m.Key)], order = true, append(order, slices.Clone(m.Key))
		}
	}
	for _, log := range order {
		entries, _, err := t.OwnEntries(log, Mark{end: since.writes.kept})
		if err == nil {
			err = fold(log, entries)
		}
		if err != nil {
			return err
		}
	}
	w.sumTallies(since.tallies)
	since.left = w.clutter(since)
	return t.Err()
}

// Retract takes back the entries that match among those appended to a log since a savepoint. It is for the fold of Condense.
func (t *Txn) Retract(since *Savepoint, log bfs.Key, matches func(entry []byte) bool) {
	w, from := t.working(), since.writes.kept
	var arena bfs.Arena
	var others []bfs.Mutation
	for m := range w.kept.From(from) {
		if m.Operation != bfs.Append || !bytes.Equal(m.Key, log) || !matches(m.Value) {
			others = append(others, bfs.Mutation{Operation: m.Operation, Key: arena.Copy(m.Key), Value: arena.Copy(m.Value)})
		}
	}
	w.kept.Truncate(from)
	w.serials = w.serials[:from]
	for _, m := range others {
		t.write(m.Operation, m.Key, m.Value)
	}
	t.NextStep()
}
