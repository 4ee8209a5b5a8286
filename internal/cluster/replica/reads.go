package replica

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/cluster/peer"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn/writeset"
)

// A read names its timestamp, and a holder answers once it has applied the log that far. So any whole copy gives the same answer.

const (
	// lagLimit is how long a holder that is behind keeps a read, which another copy may be able to serve.
	lagLimit = 500 * time.Millisecond
	// Pages start small, as many reads want only the first rows, and grow.
	firstPage, pageGrowth, lastPage = 2 << 10, 8, 1 << 20
)

func (r *Replica) serveRead(m peer.Message) ([]byte, error) {
	f := peer.Fields{Rest: m.Payload}
	at, low := bfs.Timestamp(f.Number()), bfs.Key(f.Bytes())
	if len(low) < bfs.StemLength {
		return nil, peer.ErrMalformed
	}
	if r.machine.shown.get().Last < at {
		if l := r.links.current.get(); alive(l) && m.Conn.Remote.ID != l.conn.Remote.ID {
			l.join() // So that the leader holds nothing back. Its own request has flushed what it had.
		}
		if r.awaitShown(r.ctx, at) != nil {
			return nil, errNotReady
		}
	}
	if m.Kind == versionRead {
		v, err := r.store.Version(low, at)
		return append(peer.Numbers(make([]byte, 0, len(v.Value)+24), uint64(r.store.Refused()), uint64(v.Committed), bit(v.Live)), v.Value...), err
	}
	asked := bfs.Range{Low: low, High: f.Bytes(), Reverse: f.Number() != 0}
	amps, size := bfs.AMPSet(f.Number()), int(f.Number())
	c, err := r.store.Cursor(asked, at)
	if err != nil {
		return nil, err
	}
	if amps&^c.AMPs() != 0 {
		return nil, cmp.Or(c.Close(), error(bfs.ErrNotServed))
	}
	page := []byte{0} // Whether there may be more.
	for c.Confine(amps); page[0] == 0 && c.Next(); page[0] = byte(bit(len(page) >= size)) {
		key, value := c.Row()
		page = bfs.AppendMutations(page, bfs.Mutation{Key: key, Value: value})
	}
	return page, c.Close()
}

// awaitShown waits until this member shows the commits that another's snapshot has.
func (r *Replica) awaitShown(ctx context.Context, at bfs.Timestamp) error {
	_, err := r.machine.shown.await(ctx, time.Now().Add(lagLimit), func(p position) bool { return p.Last >= at })
	return err
}

// fromHolders calls read for sets of AMPs that make up amps, each with a member that serves them, until all have succeeded.
// It asks the preferred member where it can, and otherwise the active copy.
func (r *Replica) fromHolders(amps bfs.AMPSet, preferred member.ID, read func(member.ID, bfs.AMPSet) error) error {
	var failed []member.ID
	var failure error
	for deadline := (time.Time{}); amps != 0; {
		l, amp := r.layout(), 0
		for !amps.Has(amp) {
			amp++
		}
		holders := l.AMPs[amp].Copies
		usable := func(id member.ID) bool { return !slices.Contains(failed, id) && r.pool.Ready(id) != nil }
		i := slices.Index(holders, preferred)
		if i < 0 || !usable(preferred) {
			i = slices.IndexFunc(holders, usable)
		}
		if i >= 0 {
			served := amps & l.Share(holders[i]).Served
			if failure = read(holders[i], served); failure == nil {
				amps &^= served
			} else if failed = append(failed, holders[i]); sqlerr.Is(failure, sqlerr.SnapshotTooOld) {
				return failure
			}
			continue
		}
		if deadline.IsZero() {
			deadline = r.deadline()
		}
		if sqlerr.Is(failure, sqlerr.DataCorrupted) {
			return failure
		} else if time.Now().After(deadline) {
			return sqlerr.New(sqlerr.CannotConnectNow, "no member that has AMP %d can be reached", amp).WithDetail("Its copies are on %v.", holders)
		} else if err := r.pause(r.ctx); err != nil {
			return errShutdown
		}
		failed = nil
	}
	return nil
}

func (r *Replica) read(holder member.ID, kind peer.Kind, request []byte) ([]byte, error) {
	conn, err := r.pool.Get(r.ctx, holder)
	if err != nil {
		return nil, err
	}
	result := <-conn.Start(kind, request) // The connection ends if the holder falls silent.
	return result.Payload, result.Err
}

// readVersion is the store's [bfs.Elsewhere].
func (r *Replica) readVersion(key bfs.Key, at bfs.Timestamp) (v bfs.Version, err error) {
	request := peer.Bytes(peer.Numbers(make([]byte, 0, len(key)+16), uint64(at)), key)
	freshest := r.node.Leadership().Leader
	if freshest == r.Self() {
		freshest = r.node.Partner()
	}
	err = r.fromHolders(1<<key.AMP(keys.AMPs), freshest, func(holder member.ID, _ bfs.AMPSet) error {
		answer, err := r.read(holder, versionRead, request)
		if err != nil {
			return err
		}
		f := peer.Fields{Rest: answer}
		r.store.Refuse(bfs.Timestamp(f.Number())) // An older reader must not take a row that was swept for one that never was.
		v.Committed, v.Live = bfs.Timestamp(f.Number()), f.Number() != 0
		v.Value = f.Rest
		return f.Err
	})
	return v, err
}

// Rows implements [txn.Cluster].
func (r *Replica) Rows(asked bfs.Range, at bfs.Timestamp, amps bfs.AMPSet) writeset.Cursor {
	return r.rows(asked, at, amps, firstPage)
}

func (r *Replica) rows(asked bfs.Range, at bfs.Timestamp, amps bfs.AMPSet, size int) *remoteRows {
	return &remoteRows{replica: r, left: asked, at: at, amps: amps, size: size, more: true, write: writeset.Write{Position: -1}}
}

// remoteRows reads a page at a time. The holders keep nothing between pages, so any of them can give the next.
type remoteRows struct {
	replica *Replica
	left    bfs.Range
	at      bfs.Timestamp
	amps    bfs.AMPSet
	size    int
	more    bool

	page  []bfs.Mutation
	write writeset.Write
}

func (c *remoteRows) Close() error { return nil }

func (c *remoteRows) Next() (_ *writeset.Write, err error) {
	if len(c.page) == 0 {
		if c.page, err = c.fetch(); len(c.page) == 0 {
			return nil, err
		}
	}
	c.write.Mutation, c.page = c.page[0], c.page[1:]
	return &c.write, nil
}

// fetch returns the next rows in order, or none at the end.
func (c *remoteRows) fetch() (rows []bfs.Mutation, err error) {
	if !c.more {
		return nil, nil
	}
	order := func(a, b bfs.Mutation) int {
		if c.left.Reverse {
			a, b = b, a
		}
		return bytes.Compare(a.Key, b.Key)
	}
	var ends []bfs.Mutation // The last row of each page that was cut short.
	pages := 0
	err = c.replica.fromHolders(c.amps, 0, func(holder member.ID, amps bfs.AMPSet) error {
		request := peer.Bytes(peer.Bytes(peer.Numbers(nil, uint64(c.at)), c.left.Low), c.left.High)
		page, err := c.replica.read(holder, rowsRead, peer.Numbers(request, bit(c.left.Reverse), uint64(amps), uint64(c.size)))
		if err != nil {
			return err
		}
		part, err := bfs.DecodeMutations(page[1:])
		if err != nil {
			return err
		}
		if page[0] != 0 {
			ends = append(ends, part[len(part)-1])
		}
		rows, pages = append(rows, part...), pages+1
		return nil
	})
	if err != nil {
		return nil, err
	}
	if pages > 1 {
		slices.SortFunc(rows, order)
	}
	if c.more, c.size = len(ends) > 0, min(c.size*pageGrowth, lastPage); c.more {
		end := slices.MinFunc(ends, order)
		n, _ := slices.BinarySearchFunc(rows, end, order)
		if rows = rows[:n+1]; c.left.Reverse {
			c.left.High = end.Key
		} else {
			c.left.Low = append(bytes.Clone(end.Key), 0)
		}
	}
	return rows, nil
}
