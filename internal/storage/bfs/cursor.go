package bfs

import (
	"bytes"
	"cmp"

	"github.com/cockroachdb/pebble/v2"
)

// stepsBeforeSeek is how many versions of a row a reverse read steps over before it seeks.
const stepsBeforeSeek = 8

// Cursor reads the rows of a range as they were at a timestamp. It is for one goroutine.
type Cursor struct {
	store   *Store
	family  *family
	it      *pebble.Iterator
	changes uint64 // The family's when the iterator was opened.
	bounded bool

	asked   Range
	at      Timestamp
	loads   loadList
	move    move
	amps    AMPSet
	skipped bool // The first row lay behind many dead entries.
	err     error

	key Key
	version
	target, keyCopy, valueCopy []byte
}

// move is what brings the iterator to the next row.
type move uint8

const (
	moveToStart move = iota
	moveOn
	moveBySeek
	moveNowhere // It is there already.
	moveNoMore
)

// Cursor starts a read, which must be closed. The keys of r must not change until then.
func (s *Store) Cursor(r Range, at Timestamp) (*Cursor, error) {
	for {
		share := s.share.Load()
		c, err := s.cursor(r, at)
		if err != nil {
			return nil, err
		}
		if s.share.Load() == share { // Otherwise rows may have been removed before the iterator was opened.
			if r.Low.Space() == SpreadSpace {
				c.amps = share.Served
			}
			return c, nil
		}
		_ = c.Close()
	}
}

// AMPs returns those whose rows the cursor gives. The rest are on other members.
func (c *Cursor) AMPs() AMPSet { return c.amps }

// Confine leaves out the rows of all but some AMPs.
func (c *Cursor) Confine(amps AMPSet) { c.amps &= amps }

func (s *Store) cursor(asked Range, at Timestamp) (*Cursor, error) {
	r := asked
	c, err := s.borrow(s.familyOf(r.Low), &r, at)
	if err != nil {
		return nil, err
	}
	c.asked, c.at, c.loads, c.move, c.skipped = asked, at, s.loads.list(), moveToStart, false
	c.amps = AllAMPs
	if c.err = s.checkKept(asked.Low, at); c.err != nil || r.Low.Compare(r.High) >= 0 {
		c.move = moveNoMore
		return c, nil
	}
	c.target = appendPlainKey(c.target[:0], rowClass, r.Low)
	split := len(c.target)
	c.target = appendPlainKey(c.target, rowClass, r.High)
	c.it.SetBounds(c.target[:split], c.target[split:])
	c.bounded = true
	return c, nil
}

// Next moves to the next row. If there is none, Close tells whether that is for an error.
func (c *Cursor) Next() bool {
	if c.move != moveToStart {
		return c.nextLive()
	}
	c.it.ResetStats()
	found := c.nextLive()
	c.skipped = c.it.Stats().InternalStats.PointCount > longSkip
	return found
}

func (c *Cursor) nextLive() bool {
	for c.step() {
		switch c.tag {
		case liveTag:
			if c.amps.Covers(c.key) {
				return true
			}
		case collectedTag:
			return c.stop(errCollected)
		}
	}
	return false
}

// Row returns the present row, which is good until the next call of Next or Close.
func (c *Cursor) Row() (Key, []byte) { return c.key, c.value }

// Err returns the error that ended the read early.
func (c *Cursor) Err() error { return c.err }

// Close ends the read.
func (c *Cursor) Close() error {
	s, asked, at, skipped, err := c.store, c.asked, c.at, c.skipped, c.err
	if err = cmp.Or(err, c.giveBack()); err == nil && skipped && asked.Low.Space() == SpreadSpace {
		s.survey(asked, at)
	}
	return err
}

func (c *Cursor) stop(err error) bool {
	c.move, c.err = moveNoMore, cmp.Or(err, storageError(c.it.Error()))
	return false
}

func (c *Cursor) sees(ts Timestamp) bool { return c.loads.committed(ts) <= c.at }

// step moves to the next row that has a version at the cursor's timestamp, be that a deletion.
func (c *Cursor) step() bool {
	var ok bool
	switch {
	case c.move == moveNoMore:
		return false
	case c.asked.Reverse:
		return c.stepBack()
	case c.move == moveOn:
		ok = c.it.NextPrefix()
	default:
		ok, c.move = c.it.First(), moveOn
	}
	for ok {
		switch c.key, c.ts = splitRowKey(c.it.Key()); {
		case c.ts > c.at:
			c.target = appendRowKey(c.target[:0], c.key, c.at)
			ok = c.it.SeekGE(c.target)
		case !c.sees(c.ts):
			ok = c.it.Next()
		default:
			c.tag, c.value, c.err = tagged(c.it)
			return c.err == nil || c.stop(c.err)
		}
	}
	return c.stop(nil)
}

func (c *Cursor) stepBack() bool {
	for {
		ok := true
		switch c.move {
		case moveToStart:
			ok = c.it.Last()
		case moveOn:
			ok = c.it.Prev()
		case moveBySeek:
			ok = c.it.SeekLT(c.keyCopy)
		}
		if !ok {
			return c.stop(nil)
		}
		found := c.climb()
		if c.err != nil || c.it.Error() != nil {
			return c.stop(c.err)
		}
		if found || c.move == moveNoMore {
			return found
		}
	}
}

// climb goes from a row's oldest version to the one that the cursor sees, if there is one.
func (c *Cursor) climb() (found bool) {
	key, ts := splitRowKey(c.it.Key())
	c.keyCopy = appendPlainKey(c.keyCopy[:0], rowClass, key)
	c.key = c.keyCopy[1 : len(c.keyCopy)-1]
	for steps := 0; ts != floorTimestamp && steps < stepsBeforeSeek; steps++ {
		if c.sees(ts) {
			if found = true; !c.take(ts) {
				return false
			}
		}
		// The limit keeps Pebble from searching through dead rows for one that nobody may ask for.
		switch c.it.PrevWithLimit(c.keyCopy) {
		case pebble.IterExhausted:
			c.move = moveNoMore
			return found
		case pebble.IterAtLimit:
			c.move = moveOn
			return found
		}
		if key, ts = splitRowKey(c.it.Key()); !bytes.Equal(key, c.key) {
			c.move = moveNowhere
			return found
		}
	}
	c.move, c.target = moveBySeek, appendRowKey(c.target[:0], c.key, c.at)
	for ok := c.it.SeekGE(c.target); ok; ok = c.it.Next() {
		if key, ts = splitRowKey(c.it.Key()); !bytes.Equal(key, c.key) {
			break
		} else if c.sees(ts) {
			return c.take(ts)
		}
	}
	return false
}

// take copies the version under the iterator.
func (c *Cursor) take(ts Timestamp) bool {
	c.tag, c.value, c.err = tagged(c.it)
	c.valueCopy = append(c.valueCopy[:0], c.value...)
	c.ts, c.value = ts, c.valueCopy
	return c.err == nil
}

// Range visits the rows of r that the store serves, as they were at a timestamp. The key and value are good only during the visit.
func (s *Store) Range(r Range, at Timestamp, visit func(key Key, value []byte) (more bool, err error)) (err error) {
	c, err := s.Cursor(r, at)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, c.Close()) }()
	for more := true; more && err == nil && c.Next(); {
		more, err = visit(c.key, c.value)
	}
	return err
}
