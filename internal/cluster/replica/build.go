package replica

import (
	"context"
	"errors"
	"math/bits"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/layout"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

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
	if err := r.awaitShown(ctx, request.At); err != nil {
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
