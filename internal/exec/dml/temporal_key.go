package dml

import (
	"cmp"
	"math"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/tree"
)

// rememberedKeys bounds the set that saves testing a key once for each of its rows.
const rememberedKeys = 1 << 16

// temporalKey enforces a [schema.TemporalKey]. Whoever writes an entry locks its key, and
// tests all the entries with that key once the statement has written its last row.
type temporalKey struct {
	*index
	valid, recorded periodAt // Among an entry's included columns.
	entries         *tree.Reader
	written         queue
	remembered      map[string]bool
	stretches       []stretch
}

func newTemporalKey(x *index) *temporalKey {
	if x.Over == nil {
		return nil
	}
	k := &temporalKey{index: x, entries: x.tree.Reader(x.Include), remembered: map[string]bool{}}
	k.valid, k.recorded = periodOf(x.table.def, schema.ValidTime), periodOf(x.table.def, schema.TransactionTime)
	for _, places := range [...][]int{k.valid.places, k.recorded.places} {
		for i, place := range places {
			places[i] = slices.Index(x.included, place)
		}
	}
	var ts []types.Type
	for _, key := range x.Keys {
		ts = append(ts, key.Type)
	}
	k.written = x.table.newQueue(ts)
	return k
}

// note locks a key whose entries are changing.
func (k *temporalKey) note(keys []types.Value) error {
	if !k.NullsNotDistinct && slices.ContainsFunc(keys, types.Value.IsNull) {
		return nil
	}
	key := k.tree.Key(keys, types.Null)
	if k.remembered[string(key)] {
		return nil
	}
	if len(k.remembered) == rememberedKeys {
		clear(k.remembered)
	}
	if k.remembered[string(key)] = true; !k.table.alone {
		if err := k.table.locks.Key(key, ast.ForNoKeyUpdate); err != nil {
			return err
		}
	}
	return k.written.add(keys)
}

func (k *temporalKey) forget() {
	clear(k.remembered)
	k.written.discard()
}

// testTemporalKeys tests the keys that have been written.
func (t *table) testTemporalKeys() error {
	for _, x := range t.indexes {
		if k := x.temporal; k != nil {
			clear(k.remembered)
			if err := k.written.drain(t.run.Ctx, k.test); err != nil {
				return err
			}
		}
	}
	return nil
}

func (k *temporalKey) test(keys []types.Value) error {
	run, from := k.table.run, int64(math.MinInt64)
	if k.Over.Span == schema.FromNow {
		from = k.valid.boundAt(run.Env.Now, run.Env.Zone)
	}
	now, stamped, lastClosed := run.Env.Now.UnixMicro(), false, int64(math.MinInt64)
	k.stretches = k.stretches[:0]
	err := k.entries.Read(run.Txn.Latest(), tree.Span{Prefix: keys}, func(entry []types.Value) (bool, error) {
		held, versioned := k.recorded.read(entry)
		if versioned && held.end < k.recorded.of.LastBound() {
			lastClosed = max(lastClosed, held.end)
			return true, nil
		}
		stamped = stamped || versioned && held.begin == now
		if s, known := k.valid.read(entry); k.Over.Span == schema.AllRows {
			k.stretches = append(k.stretches, stretch{math.MinInt64, math.MaxInt64})
		} else if known && s.end > from {
			k.stretches = append(k.stretches, s)
		}
		return true, nil
	})
	if err != nil {
		return err
	}
	slices.SortFunc(k.stretches, func(a, b stretch) int { return cmp.Compare(a.begin, b.begin) })
	for i := 1; i < len(k.stretches); i++ {
		if k.stretches[i].begin < k.stretches[i-1].end {
			copy(k.keys, keys)
			return k.duplicate()
		}
	}
	if stamped && lastClosed > now { // Or the past would have the key twice.
		return overtakenAt(lastClosed, k.table.def)
	}
	return nil
}
