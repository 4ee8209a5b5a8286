package replica

import (
	"context"
	"encoding/json"
	"errors"
	"math/bits"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/layout"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// marks is a timestamp for each AMP, or 0 for one that is left out.
type marks [keys.AMPs]bfs.Timestamp

func (m marks) amps() (amps bfs.AMPSet) {
	for i, ts := range m {
		amps |= bfs.AMPSet(bit(ts != 0)) << i
	}
	return amps
}

// unfinished returns from when the member has been keeping each AMP whose earlier rows it lacks.
func (r *Replica) unfinished(l *layout.Layout) (from marks) {
	for i := range l.AMPs {
		if b := l.AMPs[i].Build(r.Self()); b != nil && b.Ready == 0 {
			from[i] = b.From
		}
	}
	return from
}

// sweepHorizon keeps the deletions that are to hide rows which have yet to be copied.
func (r *Replica) sweepHorizon() bfs.Timestamp {
	horizon := r.machine.shown.get().Reads // First, as a build that starts later starts after it.
	for _, from := range r.unfinished(r.layout()) {
		if from != 0 {
			horizon = min(horizon, from-1)
		}
	}
	return horizon
}

// tendCopies builds the copies that the member is given, and removes those that it has given up.
func (r *Replica) tendCopies() {
	for reported := ""; ; {
		_, changed := r.machine.current.watch()
		var retry <-chan time.Time
		if err := r.tend(); err != nil && r.ctx.Err() == nil {
			if retry = time.After(time.Second); err.Error() != reported {
				reported = err.Error()
				r.Log.Warn("moving copies failed, and will be tried again", "error", err)
			}
		}
		select {
		case <-changed:
		case <-retry:
		case <-r.ctx.Done():
			return
		}
	}
}

func (r *Replica) tend() error {
	now := r.machine.shown.get().Last // First, as a build that starts later starts after it.
	l := r.layout()
	from, kept := r.unfinished(l), l.Share(r.Self()).Kept
	left, err := r.leftovers()
	if err != nil {
		return err
	}
	var stale marks
	for i := range stale {
		if left[i] != 0 && !kept.Has(i) {
			stale[i] = now + 1
		} else if left[i] != 0 {
			stale[i] = from[i]
		}
	}
	if stale != (marks{}) {
		if err := r.store.Purge(r.ctx, stale); err != nil {
			return err
		}
		if err := r.noteLeftovers(func(left *marks) {
			for i := range left {
				if left[i] < stale[i] {
					left[i] = 0
				}
			}
		}); err != nil {
			return err
		}
	}
	if from == (marks{}) {
		return nil
	}
	return r.build(from)
}

// leftoversRecord says, for each AMP that the member has given up and not yet purged, when it gave it up.
const leftoversRecord = "leftovers"

func (r *Replica) leftovers() (left marks, err error) {
	data, err := r.store.Own(leftoversRecord)
	if data != nil {
		err = json.Unmarshal(data, &left)
	}
	return left, err
}

func (r *Replica) noteLeftovers(change func(*marks)) error {
	r.noting.Lock()
	defer r.noting.Unlock()
	left, err := r.leftovers()
	if err != nil {
		return err
	}
	change(&left)
	data, _ := json.Marshal(left) // It holds only numbers.
	j := r.store.Journal()
	j.SetOwn(leftoversRecord, data)
	return j.Write()
}

// giveUp must precede the replay after which the member no longer keeps some AMPs.
func (r *Replica) giveUp(amps bfs.AMPSet, at bfs.Timestamp) error {
	if amps == 0 {
		return nil
	}
	return r.noteLeftovers(func(left *marks) {
		for i := range left {
			if amps.Has(i) {
				left[i] = at
			}
		}
	})
}

// finished reports copies that have the rows of a time, and every commit since each was begun.
type finished struct {
	From  marks
	Ready bfs.Timestamp
}

var (
	stemsCall = member.Call[stemsRequest, []bfs.Key]("replica.stems")
	builtCall = member.Call[finished, struct{}]("replica.built")
)

type stemsRequest struct {
	AMPs bfs.AMPSet
	At   bfs.Timestamp
}

func (r *Replica) stems(ctx context.Context, _ member.ID, request stemsRequest) ([]bfs.Key, error) {
	if _, err := r.machine.shown.await(ctx, time.Now().Add(lagLimit), func(p position) bool { return p.Last >= request.At }); err != nil {
		return nil, err
	}
	before := r.layout()
	stems, err := r.store.SpreadStems()
	if request.AMPs&^before.Share(r.Self()).Served != 0 || request.AMPs&^r.store.Share().Served != 0 {
		return nil, bfs.ErrNotServed
	}
	return stems, err
}

// build copies the rows of one snapshot, and lays them under the commits that the member has been keeping.
func (r *Replica) build(from marks) error {
	// The member lacks the first rows of a load that was under way, so the snapshot must come after those.
	latest := slices.Max(from[:])
	_, err := r.machine.undecided.await(r.ctx, time.Now().Add(patience), func(loads map[bfs.Timestamp]loader) bool {
		for provisional := range loads {
			if provisional < latest {
				return false
			}
		}
		return true
	})
	if err != nil {
		return errors.New("a load that began before the copy has yet to end")
	}
	tx := r.txns.Begin(txn.RepeatableRead)
	defer tx.Rollback()
	if tx.StartStatement(); tx.Err() != nil {
		return tx.Err()
	}
	at, began := tx.Timestamp(), time.Now()
	var stems []bfs.Key
	err = r.fromHolders(from.amps(), 0, func(holder member.ID, amps bfs.AMPSet) error {
		some, err := stemsCall.Ask(r.ctx, r, holder, stemsRequest{amps, at})
		stems = append(stems, some...)
		return err
	})
	slices.SortFunc(stems, bfs.Key.Compare)
	for _, stem := range slices.CompactFunc(stems, slices.Equal) {
		if err == nil {
			err = r.copyFamily(stem, at, from)
		}
	}
	if err == nil {
		err = r.store.Journal().Sync()
	}
	if err == nil {
		_, err = builtCall.AskLeader(r.ctx, r, finished{from, at})
	}
	if err == nil {
		r.Log.Info("made copies of AMPs", "count", bits.OnesCount32(uint32(from.amps())), "took", time.Since(began).Round(time.Millisecond))
		err = r.CatchUp()
	}
	return err
}

func (r *Replica) copyFamily(stem bfs.Key, at bfs.Timestamp, from marks) error {
	var pace governor.Pace
	defer pace.Rest()
	for source := r.rows(bfs.Under(stem), at, from.amps(), lastPage); ; {
		rows, err := source.fetch()
		if len(rows) == 0 {
			return err
		}
		if now := r.unfinished(r.layout()); !slices.EqualFunc(from[:], now[:], func(was, is bfs.Timestamp) bool { return was == 0 || was == is }) {
			return errors.New("the copies are no longer wanted")
		}
		if err := r.store.Underlay(rows, from); err != nil {
			return err
		}
		_ = pace.Step(governor.Upkeep) // That context does not end.
	}
}

func (t *tenure) built(_ context.Context, from member.ID, f finished) (none struct{}, _ error) {
	return none, t.amend(func(l *layout.Layout) error {
		for i := range l.AMPs {
			if b := l.AMPs[i].Build(from); b != nil && b.From == f.From[i] && b.Ready == 0 {
				b.Ready = f.Ready
			}
		}
		return nil
	})
}
