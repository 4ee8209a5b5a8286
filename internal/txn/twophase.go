package txn

import (
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// twoPhaseCounter numbers the commits that span stores. A number is never used
// again, so a decision that a crash brings back cannot be taken for another's.
var twoPhaseCounter = bfs.NewKey(bfs.SystemSpace, 0).Text("two-phase commits")

// share is what a transaction writes to one store.
type share struct {
	place     int
	store     *bfs.Store
	mutations []bfs.Mutation
}

// byPlace divides mutations among the stores, keeping their order.
func (m *Manager) byPlace(mutations []bfs.Mutation) [][]bfs.Mutation {
	byPlace := make([][]bfs.Mutation, len(m.stores))
	for _, mutation := range mutations {
		place := mutation.Key.AMP(len(m.stores))
		byPlace[place] = append(byPlace[place], mutation)
	}
	return byPlace
}

func (m *Manager) shares(byPlace [][]bfs.Mutation) (shares []share) {
	for place, mutations := range byPlace {
		if len(mutations) > 0 {
			shares = append(shares, share{place, m.stores[place], mutations})
		}
	}
	return shares
}

func onEach(shares []share, command func(share) error) error {
	var group errgroup.Group
	for _, s := range shares {
		group.Go(func() error { return command(s) })
	}
	return group.Wait()
}

// commitAcross commits on several stores:
//
//  1. Each store persists its share as intents.
//  2. The transaction takes its timestamp. So every snapshot that should see it was
//     taken after step 1, and a read at that snapshot meets the intents and waits.
//  3. The first of the stores records the decision. That write is the commit.
//  4. Each store turns its intents into versions, and then the decision is dropped.
//
// Intents without a decision are aborted by recovery.
func (t *Txn) commitAcross(shares []share, loads []*bfs.Load) error {
	m, decider := t.manager, shares[0]
	number, err := m.Reserve(twoPhaseCounter, 1)
	if err != nil {
		return err
	}
	id := uint64(number)
	return m.whileOpen(func() error {
		after := m.clock.snapshot()
		err := onEach(shares, func(s share) error {
			return s.store.Prepare(bfs.Intents{Transaction: id, Decider: decider.place, After: after, Mutations: s.mutations})
		})
		defer func() { // Whatever happens, no reader is left waiting.
			for _, s := range shares {
				s.store.Abandon(id)
			}
		}()
		if err != nil {
			m.fail(err)
		} else {
			err = t.atCommitTimestamp(func(ts Timestamp) error {
				for _, l := range loads {
					l.Reveal(ts)
				}
				_, err := decider.store.Decide(id, ts) // Only recovery decides otherwise, and it is over.
				return err
			})
		}
		if err != nil {
			if !sqlerr.Is(err, sqlerr.TransactionResolutionUnknown) {
				// No decision was attempted. If an abort is lost, recovery repeats it.
				_ = onEach(shares, func(s share) error { return s.store.Abort(id) })
			}
			return err
		}
		// The transaction has committed. What fails from here on, recovery finishes.
		if err = onEach(shares, func(s share) error { return s.store.Commit(id, t.work.ticket.ts) }); err == nil {
			err = decider.store.Forget(id)
		}
		if err != nil {
			m.fail(err)
		}
		return nil
	})
}

// recoverIntents settles every transaction that a crash left prepared. It may itself be cut short and run again.
func (m *Manager) recoverIntents() error {
	for _, store := range m.stores {
		for _, in := range store.Prepared() {
			if in.Decider >= len(m.stores) {
				return sqlerr.New(sqlerr.DataCorrupted, "a prepared transaction names store %d of %d", in.Decider+1, len(m.stores))
			}
			ts, err := m.stores[in.Decider].Decide(in.Transaction, 0)
			switch {
			case err != nil:
			case ts == 0:
				err = store.Abort(in.Transaction)
			default:
				err = store.Commit(in.Transaction, ts)
			}
			if err != nil {
				return err
			}
		}
	}
	for _, store := range m.stores {
		if err := store.ForgetAll(); err != nil {
			return err
		}
	}
	return nil
}
