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

// persistWithLoad commits the rows in SpreadSpace as a [bfs.Load]. Until they are all
// in the store the transaction has no commit timestamp, so nobody waits for it.
func (t *Txn) persistWithLoad(ctx context.Context) (err error) {
	m, w := t.manager, t.work
	load := m.store.NewLoad(m.clock.provisional())
	defer func() {
		if err != nil && !sqlerr.Is(err, sqlerr.TransactionResolutionUnknown) {
			load.Abort()
		}
	}()
	const checkEvery = 4096
	rows := 0
	err = w.spread.Visit(bfs.Range{}, math.MaxInt, nil, func(row *writeset.Write) (bool, error) {
		if rows++; rows%checkEvery == 0 && ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
		return true, load.Add(row.Mutation)
	})
	if err != nil {
		return err
	}
	w.mutations = w.kept.AppendMutations(w.mutations)
	if err := t.checkRoom(w.kept.Size()); err != nil {
		return err
	}
	if !load.Empty() {
		if err := m.whileOpen(load.Ingest); err != nil {
			return err
		}
		w.mutations = append(w.mutations, load.Adoption())
	}
	return t.commit()
}
