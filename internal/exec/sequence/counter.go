package sequence

import (
	"errors"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// The numbers that one sync covers start at leastAhead, and double while they last under busyTime.
const (
	leastAhead = 32
	mostAhead  = 1 << 16
	busyTime   = time.Second
)

var (
	errOvertaken = errors.New("another member has changed the record")
	errDeposed   = sqlerr.New(sqlerr.ConnectionFailure, "the member no longer leads the cluster")
)

// counter is one position in memory.
type counter struct {
	txns *txn.Manager
	key  bfs.Key

	mu     sync.Mutex
	tenure uint64 // In which the record was read; 0 if it must be read again.
	record []byte // Empty if the position is gone.
	now    position
	ahead  uint64 // The record is this many steps past now.
	step   int64
	block  uint64 // What ahead was meant to be at the last sync.
	synced time.Time
	// returnable says that nobody has relied on now since a run of numbers was taken up to it.
	returnable bool
}

func (c *counter) serve(q *request, tenure uint64) (answer, error) {
	if tenure == 0 {
		return answer{}, errDeposed
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		if err := c.load(tenure); err != nil {
			return answer{}, err
		}
		if len(c.record) == 0 {
			return answer{Gone: true}, nil
		}
		a, err := c.perform(q)
		if a.Tenure = tenure; !errors.Is(err, errOvertaken) {
			return a, err
		}
	}
}

// load forgets what was set aside in an earlier tenure, since another leader may have gone past it.
func (c *counter) load(tenure uint64) (err error) {
	if c.tenure == tenure {
		return nil
	}
	c.tenure, c.ahead = 0, 0
	if c.record, err = c.txns.Record(c.key); len(c.record) > 0 {
		c.now, err = decode(c.record)
	}
	if err == nil {
		c.tenure = tenure
	}
	return err
}

func (c *counter) perform(q *request) (a answer, err error) {
	switch q.Operation {
	case look:
	case next:
		return c.next(q.Rule, uint64(q.More))
	case giveBack:
		if c.returnable && q.Tenure == c.tenure && c.step == q.Rule.Increment && c.now == (position{q.Value + q.More*c.step, true}) {
			c.now.value, c.ahead = q.Value, c.ahead+uint64(q.More)
		}
	case set:
		err = c.moveTo(position{q.Value, q.Called})
	case pass:
		return c.pass(q.Rule, q.Value, uint64(q.More))
	case remove:
		c.record, c.ahead = nil, 0
		return answer{Gone: true}, c.txns.SetRecord(c.key, nil)
	default:
		err = sqlerr.Unsupported("operation %d on a sequence, which a newer member asked for,", q.Operation)
	}
	return answer{Value: c.now.value, Called: c.now.called}, err
}

// close saves the exact position.
func (c *counter) close(tenure uint64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ahead == 0 || c.tenure != tenure {
		return nil
	}
	return c.moveTo(c.now)
}

func (c *counter) store(p position) error {
	record := p.encode()
	c.ahead = 0
	swapped, err := c.txns.SwapRecord(c.key, c.record, record)
	switch {
	case err != nil: // If it was written after all, the next swap finds that out.
		return err
	case !swapped:
		c.tenure = 0
		return errOvertaken
	}
	c.record = record
	return nil
}

func (c *counter) moveTo(p position) error {
	err := c.store(p)
	if err == nil {
		c.now, c.returnable = p, false
	}
	return err
}

func (c *counter) next(def rule, more uint64) (answer, error) {
	n := c.now.value
	switch {
	case !c.now.called:
	case def.stepsLeft(n) > 0:
		n += def.Increment
	case !def.Cycle:
		return answer{Exhausted: true}, nil
	case def.Increment > 0:
		n, c.ahead = def.Min, 0
	default:
		n, c.ahead = def.Max, 0
	}
	more = min(more, def.stepsLeft(n))
	last := n + int64(more)*def.Increment
	if c.ahead > more && c.step == def.Increment {
		c.ahead -= more + 1
	} else if err := c.reserve(def, last); err != nil {
		return answer{}, err
	}
	c.now, c.returnable = position{last, true}, more > 0
	return answer{Value: n, Called: true, More: int64(more)}, nil
}

// pass costs no write for numbers that are already reserved.
func (c *counter) pass(def rule, n int64, more uint64) (answer, error) {
	if c.returnable = false; n > def.Max || n < c.now.value || n == c.now.value && c.now.called {
		return answer{Value: c.now.value, Called: c.now.called}, nil
	}
	if more = min(more, def.stepsLeft(n)); def.Increment != 1 {
		more = 0
	}
	last := n + int64(more)
	if skipped := uint64(last - c.now.value); c.now.called && c.step == 1 && def.Increment == 1 && skipped <= c.ahead {
		c.ahead -= skipped
	} else if err := c.reserve(def, last); err != nil {
		return answer{}, err
	}
	c.now, c.returnable = position{last, true}, more > 0
	return answer{Value: n, Called: true, More: int64(more)}, nil
}

// reserve syncs a record that covers n and a block of the numbers after it.
func (c *counter) reserve(def rule, n int64) error {
	const share = 64 // A crash costs a short sequence no more than this part of what it has left.
	left := def.stepsLeft(n)
	if time.Since(c.synced) > busyTime {
		c.block = 0
	}
	c.block = max(min(2*c.block, mostAhead, left/share), leastAhead)
	ahead := min(c.block, left)
	if err := c.store(position{n + int64(ahead)*def.Increment, true}); err != nil {
		return err
	}
	c.ahead, c.step, c.synced = ahead, def.Increment, time.Now()
	return nil
}

// stepsLeft returns how many numbers follow n before the sequence ends or cycles.
func (def rule) stepsLeft(n int64) uint64 {
	switch {
	case def.Increment > 0 && n < def.Max:
		return uint64(def.Max-n) / uint64(def.Increment)
	case def.Increment < 0 && n > def.Min:
		return uint64(n-def.Min) / uint64(-def.Increment)
	}
	return 0
}
