package txn

import (
	"math"

	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn/writeset"
)

// Watch is a [bfs.Watch] over all the stores. It is for one goroutine at a time.
type Watch []*bfs.Watch

// Watch is [bfs.Store.Watch] for a family in [bfs.SpreadSpace]. Each store calls dropped.
func (m *Manager) Watch(stem bfs.Key, dropped func()) (w Watch) {
	for _, s := range m.stores {
		w = append(w, s.Watch(stem, dropped))
	}
	return w
}

// Close ends the watch.
func (w Watch) Close() {
	for _, part := range w {
		part.Close()
	}
}

// Divide is [bfs.Watch.Divide].
func (w Watch) Divide(starts []bfs.Key) {
	for _, part := range w {
		part.Divide(starts)
	}
}

// Changes is [bfs.Watch.Changes].
func (w Watch) Changes(at Timestamp) (latest []Timestamp, err error) {
	for _, part := range w {
		changed, err := part.Changes(at)
		if err != nil {
			return nil, err
		}
		for i, ts := range latest {
			changed[i] = max(changed[i], ts)
		}
		latest = changed
	}
	return latest, nil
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
