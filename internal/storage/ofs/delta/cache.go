package delta

import (
	"slices"

	"github.com/tarn-db/tarn/internal/lru"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// statesKept is how many states of one log are cached, for readers whose snapshots differ a little.
const statesKept = 4

// Cache remembers the states that were read lately, so that a reader decodes
// only the entries that no reader before it did. It is safe for concurrent use.
type Cache struct {
	states *lru.Cache[origin, []*State] // Newest first.
}

type origin struct {
	log   string
	after txn.Timestamp
}

// NewCache returns a cache of about that many bytes.
func NewCache(limit int64) *Cache { return &Cache{states: lru.New[origin, []*State](limit)} }

// Forget drops the states that start in a part of a log that has been trimmed.
func (c *Cache) Forget(log bfs.Key, trimmedTo txn.Timestamp) {
	c.states.RemoveIf(func(o origin) bool { return o.after < trimmedTo && o.log == string(log) })
}

// Read returns the effect of the entries that r sees in a log after a time, its own included.
func (c *Cache) Read(r txn.Reader, log bfs.Key, after txn.Timestamp) (*State, error) {
	if tx, ok := r.(*txn.Txn); ok {
		return c.resume(tx, log, after)
	}
	return c.read(r, log, after)
}

// progress is how far a transaction has read a log that it writes.
type progress struct {
	after txn.Timestamp
	own   txn.Mark
	state *State
}

type progressKey string

// resume carries on from the transaction's last read, so that a statement does not decode all those before it.
func (c *Cache) resume(tx *txn.Txn, log bfs.Key, after txn.Timestamp) (*State, error) {
	committed := tx.At(tx.Timestamp())
	base, err := c.read(committed, log, after)
	if err != nil {
		return nil, err
	}
	p := progress{after: after, state: base}
	if stored, ok := tx.Memo().Load(progressKey(log)); ok {
		// Row locks keep later commits off the rows that the transaction has changed, so they
		// may be applied after its entries. That does not hold for what it rewrites in bulk.
		last := stored.(progress)
		if last.after == after && tx.Stands(last.own) && (last.state.Last == base.Last || last.state.Last < base.Last && !last.state.ownRewrite) {
			p = last
		}
	}
	var fresh []logged
	collect := func(at txn.Timestamp, data []byte) error {
		e, err := Parse(data)
		fresh = append(fresh, logged{e, at})
		return err
	}
	if p.state.Last < base.Last {
		if err := committed.ReadLog(log, max(after, p.state.Last), collect); err != nil {
			return nil, err
		}
	}
	own, mark, err := tx.OwnEntries(log, p.own)
	for i := 0; err == nil && i < len(own); i++ {
		err = collect(txn.Uncommitted, own[i])
	}
	if err != nil || len(fresh) == 0 {
		return p.state, err
	}
	p.own, p.state = mark, p.state.apply(fresh)
	tx.Memo().Store(progressKey(log), p)
	return p.state, nil
}

func (c *Cache) read(r txn.Reader, log bfs.Key, after txn.Timestamp) (*State, error) {
	key := origin{string(log), after}
	known, _ := c.states.Get(key)
	state, now := empty, r.Timestamp()
	place := slices.IndexFunc(known, func(s *State) bool { return s.Last <= now })
	if place >= 0 {
		state = known[place]
	} else {
		place = len(known)
	}

	var committed, own []logged
	err := r.ReadLog(log, max(after, state.Last), func(at txn.Timestamp, data []byte) error {
		e, err := Parse(data)
		if at == txn.Uncommitted {
			own = append(own, logged{e, at})
		} else {
			committed = append(committed, logged{e, at})
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(committed) > 0 {
		state = state.apply(committed)
		known = slices.Concat(known[:place], []*State{state}, known[place:])
		c.states.Put(key, known[:min(len(known), statesKept)], known[0].footprint())
	}
	return state.apply(own), nil
}

// footprint estimates the bytes of the entries, the rows that point into them, and their decoded form.
func (s *State) footprint() int64 { return 1024 + 4*s.Bytes + 64*s.Records }
