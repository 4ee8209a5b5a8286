package tree

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// savedState is a state as JSON, in the row statisticsKeys | tree.
type savedState struct {
	Version int     `json:"version"`
	Rows    int64   `json:"rows"`
	Changed int64   `json:"changed"`
	Doubted bool    `json:"doubted,omitempty"`
	Survey  *survey `json:"survey,omitempty"`
}

func decodeState(value []byte) (saved savedState) {
	if json.Unmarshal(value, &saved) != nil || saved.Version != formatVersion {
		return savedState{Version: formatVersion, Doubted: true} // Estimates are not worth an error.
	}
	return saved
}

// stored returns the state without what this member has yet to add.
func (st *state) stored() savedState {
	return savedState{formatVersion, st.rows.stored.Load(), st.changed.stored.Load(), st.doubted.Load(), st.survey.Load()}
}

func (st *state) adopt(saved savedState) {
	st.rows.stored.Store(saved.Rows)
	st.changed.stored.Store(saved.Changed)
	st.doubted.Store(saved.Doubted)
	st.survey.Store(saved.Survey)
}

func (s *Store) load(tx *txn.Txn) (err error) {
	if _, s.crashed, err = tx.Get(s.running); err != nil {
		return err
	}
	return tx.Scan(statisticsKeys, func(key bfs.Key, value []byte) error {
		st, saved := s.stateOf(schema.ID(key.LastUint64())), decodeState(value)
		saved.Doubted = saved.Doubted || s.crashed
		st.adopt(saved)
		st.replaces.Store(s.crashed)
		st.unsaved.Store(s.crashed)
		return nil
	})
}

// observe notes what other members do to the statistics, and the trees that they retire.
func (s *Store) observe(ts txn.Timestamp, mutations []bfs.Mutation) {
	for _, m := range mutations {
		switch {
		case bytes.HasPrefix(m.Key, statisticsKeys) && m.Operation == bfs.Put:
			s.heard.Store(uint64(ts))
			s.outdated.Store(schema.ID(m.Key.LastUint64()), nil)
			s.hurry()
		case !bytes.HasPrefix(m.Key, retiredKeys):
		case m.Operation == bfs.Put:
			s.heard.Store(uint64(ts))
			s.retired.Store(true)
		default:
			s.states.Delete(schema.ID(m.Key.LastUint64()))
		}
	}
}

// hurry brings the next exchange of counts forward, if there is anyone to exchange them with.
func (s *Store) hurry() {
	if s.members.Shared() {
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
}

const shareCall member.Call[struct{}, struct{}] = "share tree statistics"

// ShareCounts has every member that answers save its counts, and leaves this one with them all.
func (s *Store) ShareCounts(ctx context.Context) {
	if s.members.Shared() {
		s.report(ctx, "saving the statistics of row tables", s.share(ctx))
		shareCall.AskOthers(ctx, s.members, struct{}{})
		s.report(ctx, "reading the statistics of row tables", s.share(ctx))
	}
}

// share adds this member's counts to the stored ones, and takes up the others'.
func (s *Store) share(ctx context.Context) error {
	s.sharing.Lock()
	defer s.sharing.Unlock()
	if err := s.save(ctx); err != nil {
		return err
	}
	var outdated []schema.ID
	for tree := range s.outdated.Range {
		s.outdated.Delete(tree)
		outdated = append(outdated, tree.(schema.ID))
	}
	if len(outdated) == 0 {
		return nil
	}
	tx := s.txns.Begin(txn.ReadCommitted)
	defer tx.Rollback()
	tx.At(txn.Timestamp(s.heard.Load())) // A commit is observed before it is visible.
	for _, tree := range outdated {
		if value, found, err := tx.Latest().Get(statisticsKeys.Uint64(uint64(tree))); err != nil {
			return err
		} else if found {
			s.stateOf(tree).adopt(decodeState(value))
		}
	}
	return nil
}

// contribution is what one save adds to a tree's stored row.
type contribution struct {
	*state
	key                 bfs.Key
	addRows, addChanged int64
	result              savedState
}

func (s *Store) save(ctx context.Context) error {
	var taken []*contribution
	for tree, found := range s.states.Range {
		if st := found.(*state); st.unsaved.Swap(false) {
			key := statisticsKeys.Uint64(uint64(tree.(schema.ID)))
			taken = append(taken, &contribution{state: st, key: key, addRows: st.rows.own.Load(), addChanged: st.changed.own.Load()})
		}
	}
	if len(taken) == 0 {
		return nil
	}
	err := s.txns.Update(ctx, func(tx *txn.Txn) error {
		err := tx.Lock(ctx, statisticsKeys, txn.Exclusive)
		for i := 0; err == nil && i < len(taken); i++ {
			err = taken[i].write(tx)
		}
		return err
	})
	for _, c := range taken {
		if err != nil {
			c.unsaved.Store(true)
			continue
		}
		c.adopt(c.result)
		c.rows.own.Add(-c.addRows)
		c.changed.own.Add(-c.addChanged)
		c.replaces.Store(false)
	}
	if err != nil {
		return err
	}
	return s.txns.Collect(bookkeeping, bfs.MaxTimestamp)
}

func (c *contribution) write(tx *txn.Txn) error {
	value, found, err := tx.Latest().Get(c.key)
	if err != nil {
		return err
	}
	if c.result = c.stored(); found && !c.replaces.Load() {
		c.result = decodeState(value)
	}
	c.result.Rows, c.result.Changed = c.result.Rows+c.addRows, c.result.Changed+c.addChanged
	if value, err = json.Marshal(c.result); err == nil {
		tx.Put(c.key, value)
	}
	return err
}
