package dml

import (
	"cmp"
	"context"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/txn"
)

// Timing is one SET CONSTRAINTS: when some deferrable foreign keys are tested, for the rest of a transaction.
type Timing struct {
	All      bool
	Keys     []schema.ID // Their oids.
	Deferred bool
}

func (t Timing) covers(key *schema.ForeignKey) bool { return t.All || slices.Contains(t.Keys, key.OID) }

// schedule is what a transaction has put off, and what it has said about putting things off. Both follow its savepoints.
type schedule struct {
	timings []Timing
	waiting []*deferred
}

type scheduleKey struct{}

func scheduleOf(tx *txn.Txn) *schedule {
	stored, _ := tx.Memo().LoadOrStore(scheduleKey{}, &schedule{})
	return stored.(*schedule)
}

// defers reports whether a foreign key's tests now wait for the commit.
func defers(tx *txn.Txn, key *schema.ForeignKey) bool {
	if key.Deferrable {
		for _, t := range slices.Backward(scheduleOf(tx).timings) {
			if t.covers(key) {
				return t.Deferred
			}
		}
	}
	return key.Deferred
}

// SetTiming applies t. Keys that it makes immediate have their waiting tests made now.
func SetTiming(ctx context.Context, tx *txn.Txn, t Timing) error {
	s := scheduleOf(tx)
	for _, d := range s.waiting {
		if !t.Deferred && !d.passed && t.covers(d.reference.ForeignKey) {
			if err := d.verifyEarly(ctx, tx); err != nil {
				return err
			}
		}
	}
	earlier := s.timings
	s.timings = append(slices.Clip(earlier), t)
	tx.AfterEnd(func(bool) { s.timings = earlier })
	return nil
}

// verifyEarly tests a copy of the keys, since a rollback to a savepoint can undo the change that let them pass.
func (d *deferred) verifyEarly(ctx context.Context, tx *txn.Txn) error {
	trial, kept := *d, d.newQueue(d.keys.types)
	trial.keys = d.newQueue(d.keys.types)
	defer trial.keys.discard()
	err := d.keys.drain(context.WithoutCancel(ctx), func(key []types.Value) error { return cmp.Or(trial.keys.add(key), kept.add(key)) })
	d.keys, d.lost = kept, cmp.Or(d.lost, err)
	if err := cmp.Or(d.lost, trial.verify(ctx, tx)); err != nil {
		return err
	}
	d.passed = true
	tx.AfterEnd(func(bool) { d.passed = false })
	return nil
}
