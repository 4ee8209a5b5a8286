package txn

import (
	"context"
	"math"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn/writeset"
)

// loadShare says which part of the spill threshold makes rows too many for one batch, which later commits would wait for.
const loadShare = 8

func (t *Txn) needsLoad() bool {
	return t.work.spread.Spilled() || t.work.spread.Size() > t.manager.spillAt/loadShare
}

// persistWithLoads commits the rows in SpreadSpace as a [bfs.Load] on each store. Until they are
// all in the stores the transaction has no commit timestamp, so nobody waits for it.
func (t *Txn) persistWithLoads(ctx context.Context) (err error) {
	m, w := t.manager, t.work
	provisional := m.clock.provisional()
	loads := make([]*bfs.Load, len(m.stores))
	for place, s := range m.stores {
		loads[place] = s.NewLoad(provisional)
	}
	defer func() {
		if err != nil && !sqlerr.Is(err, sqlerr.TransactionResolutionUnknown) {
			for _, l := range loads {
				l.Abort()
			}
		}
	}()
	const checkEvery = 4096
	rows := 0
	err = w.spread.Visit(bfs.Range{}, math.MaxInt, nil, func(row *writeset.Write) (bool, error) {
		if rows++; rows%checkEvery == 0 && ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
		return true, loads[row.Key.AMP(len(loads))].Add(row.Mutation)
	})
	if err != nil {
		return err
	}
	w.mutations = w.kept.AppendMutations(w.mutations)
	if err := t.checkRoom(w.kept.Size()); err != nil {
		return err
	}
	byPlace := m.byPlace(w.mutations)
	for place, l := range loads {
		if l.Empty() {
			continue
		}
		if err := m.whileOpen(l.Ingest); err != nil {
			return err
		}
		byPlace[place] = append(byPlace[place], l.Adoption())
	}
	return t.commitShares(m.shares(byPlace), loads)
}
