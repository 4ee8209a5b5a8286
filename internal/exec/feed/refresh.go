package feed

import (
	"slices"

	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// action is what a scan does about a cached chunk.
type action uint8

const (
	skip    action = iota // It wants none of the rows.
	use                   // The chunk is right for it.
	extend                // The chunk has the right rows, and lacks columns.
	replace               // The chunk is out of date.
	bypass                // The scan sees rows that later scans will not: old ones, or its transaction's own.
)

func (a action) decodes() bool { return a >= extend }

// task is an action on a range of keys.
type task struct {
	bfs.Range
	action action
	old    []*chunk // The cached chunks that it starts with. Of a task that was split, the first part has them all.
	made   []*chunk
}

// actions decides what to do about each chunk of a table. It returns none if the scan is better off without the cache.
func (r *reading) actions(t *cachedTable) ([]action, error) {
	snapshot := r.from.Timestamp()
	changed := t.watch.Changes()
	low := slices.MinFunc(r.ranges, func(a, b bfs.Range) int { return a.Low.Compare(b.Low) }).Low
	high := slices.MaxFunc(r.ranges, func(a, b bfs.Range) int { return a.High.Compare(b.High) }).High
	actions := make([]action, len(t.chunks))
	var wanted, bypassed, restless int
	for i, c := range t.chunks {
		if c.High.Compare(low) <= 0 || c.Low.Compare(high) >= 0 {
			continue
		}
		own, err := r.run.Txn.WroteWithin(c.Range)
		if err != nil {
			return nil, err
		}
		// With no commit after the earlier of two snapshots, both see the same rows.
		same := c.at != 0 && changed[i] <= min(c.at, snapshot)
		switch wanted++; {
		case own || !same && snapshot < c.at:
			actions[i] = bypass
			bypassed++
		case !same:
			if actions[i] = replace; c.at != 0 && changed[i] > t.scanned {
				restless++
			}
		case c.lacks(r.columns) != nil:
			actions[i] = extend
		default:
			actions[i] = use
		}
	}
	// Keeping rows that a scan could leave out is repaid only if they are scanned again before they change.
	partial := r.scan.Access != nil || len(r.scan.Conditions) > 0
	first := t.scanned == 0
	t.scanned = max(t.scanned, snapshot)
	if 2*bypassed > wanted || partial && (first || 2*(restless+bypassed) > wanted) {
		return nil, nil
	}
	for i, c := range t.chunks { // Or else inserts would leave ever more crumbs.
		if c.small && (actions[i] == use || actions[i] == extend) && (i > 0 && actions[i-1] == replace || i+1 < len(actions) && actions[i+1] == replace) {
			actions[i] = replace
		}
	}
	return actions, nil
}

// tasks divides a table into ranges with one action each, in order. The tasks hold their old chunks.
func (r *reading) tasks(chunks []*chunk, actions []action) (tasks []*task) {
	for i, c := range chunks {
		if i == 0 || actions[i] != actions[i-1] || actions[i] == extend || len(tasks[len(tasks)-1].old) >= partRows/batchRows && !c.small {
			tasks = append(tasks, &task{Range: c.Range, action: actions[i]})
		}
		t := tasks[len(tasks)-1]
		t.High, t.old = c.High, append(t.old, c.retain())
	}
	return tasks
}

// splitGrowth divides the last task if the table has grown much, as it mostly does at its end.
func (r *reading) splitGrowth(tasks []*task) []*task {
	grown, last := r.tableRows, tasks[len(tasks)-1]
	for _, t := range tasks {
		for _, c := range t.old {
			grown -= int64(c.rows)
		}
	}
	if last.action == replace || last.action == bypass {
		parts := r.txns.Split(last.Range, partCount(grown))
		last.Range = parts[0]
		for _, part := range parts[1:] {
			tasks = append(tasks, &task{Range: part, action: last.action})
		}
	}
	return tasks
}

// perform makes the chunks of the tasks that decode.
func (r *reading) perform(shelf *spool.Shelf, tasks []*task) error {
	tasks = slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return !t.action.decodes() })
	return r.inParallel(len(tasks), func(p *pacer) func(int) error {
		k := &chunker{reading: r, pacer: p, shelf: shelf, tree: r.trees.Tree(r.scan.Table, r.scan.Table.Primary)}
		return func(i int) error { return k.perform(tasks[i]) }
	})
}

// scanned returns the chunks that hold the scan's rows, once the task is performed.
func (t *task) scanned() []*chunk {
	if t.action == use {
		return t.old
	}
	return t.made
}

// kept returns the chunks that later scans are to find.
func (t *task) kept() []*chunk {
	if t.action == extend || t.action == replace {
		return t.made
	}
	return t.old
}

// collect retains some chunks of each task.
func collect(tasks []*task, of func(*task) []*chunk) (chunks []*chunk) {
	for _, t := range tasks {
		for _, c := range of(t) {
			chunks = append(chunks, c.retain())
		}
	}
	return chunks
}
