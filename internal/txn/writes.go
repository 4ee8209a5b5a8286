package txn

import (
	"bytes"
	"slices"

	"github.com/RaduBerinde/btreemap"

	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// writeOverhead is about what a buffered write costs beyond its key and value.
const writeOverhead = 96

// writeSet is a transaction's writes in the order made. A position in it is a
// moment of the transaction: savepoints and statement boundaries are positions.
type writeSet struct {
	mutations  []bfs.Mutation
	previous   []int // For each mutation, the position of the one before it on the same row or log, or -1.
	serials    []int // For each mutation, its number among all that were made, the undone ones included.
	made       int
	rows, logs *writeIndex
	size       int64
	arena      bfs.Arena
}

// writeIndex maps a key to the position of its latest mutation.
type writeIndex = btreemap.BTreeMap[bfs.Key, int]

var indexNodes = btreemap.NewFreeList[bfs.Key, int](256)

func (w *writeSet) indexFor(op bfs.Operation) *writeIndex {
	index := &w.rows
	if op == bfs.Append {
		index = &w.logs
	}
	if *index == nil {
		*index = btreemap.NewWithFreeList(16, bfs.Key.Compare, indexNodes)
	}
	return *index
}

func writeSize(key bfs.Key, value []byte) int64 { return int64(len(key) + len(value) + writeOverhead) }

func (w *writeSet) add(op bfs.Operation, key bfs.Key, value []byte) {
	if w.mutations == nil {
		w.mutations, w.previous = make([]bfs.Mutation, 0, 8), make([]int, 0, 8)
	}
	m := bfs.Mutation{Operation: op, Key: w.arena.Copy(key), Value: w.arena.Copy(value)}
	_, previous, replaced := w.indexFor(op).ReplaceOrInsert(m.Key, len(w.mutations))
	if !replaced {
		previous = -1
	}
	w.mutations, w.previous = append(w.mutations, m), append(w.previous, previous)
	w.made++
	w.serials = append(w.serials, w.made)
	w.size += writeSize(key, value)
}

// truncate undoes the mutations from a position on.
func (w *writeSet) truncate(end int) {
	for i := len(w.mutations) - 1; i >= end; i-- {
		m := w.mutations[i]
		if previous := w.previous[i]; previous < 0 {
			w.indexFor(m.Operation).Delete(m.Key)
		} else {
			w.indexFor(m.Operation).ReplaceOrInsert(w.mutations[previous].Key, previous)
		}
		w.size -= writeSize(m.Key, m.Value)
		w.mutations[i] = bfs.Mutation{}
		w.mutations, w.previous, w.serials = w.mutations[:i], w.previous[:i], w.serials[:i]
	}
}

func (w *writeSet) release() {
	for _, index := range [...]*writeIndex{w.rows, w.logs} {
		if index != nil {
			index.Clear(true)
		}
	}
	*w = writeSet{}
}

// before follows a key's mutations back from position i to the latest before end, or -1.
func (w *writeSet) before(i, end int) int {
	for i >= end {
		i = w.previous[i]
	}
	return i
}

// latest returns the position of the last mutation of key before end, or -1.
func (w *writeSet) latest(index *writeIndex, key bfs.Key, end int) int {
	if index != nil && end > 0 {
		if _, i, found := index.Get(key); found {
			return w.before(i, end)
		}
	}
	return -1
}

// rowsUnder returns, in key order, the last mutation before end of each row under prefix.
func (w *writeSet) rowsUnder(prefix bfs.Key, end int) (result []bfs.Mutation) {
	if w.rows == nil || end == 0 {
		return nil
	}
	for key, i := range w.rows.Ascend(btreemap.GE(prefix), btreemap.Max[bfs.Key]()) {
		if !bytes.HasPrefix(key, prefix) {
			break
		}
		if i = w.before(i, end); i >= 0 {
			result = append(result, w.mutations[i])
		}
	}
	return result
}

// entries returns what was appended to a log from start and before end, oldest first.
func (w *writeSet) entries(key bfs.Key, start, end int) (result [][]byte) {
	for i := w.latest(w.logs, key, end); i >= start; i = w.previous[i] {
		result = append(result, w.mutations[i].Value)
	}
	slices.Reverse(result)
	return result
}
