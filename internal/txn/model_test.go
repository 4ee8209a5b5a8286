package txn

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/storage/bfs"
)

func treeStem(tree int) bfs.Key { return bfs.NewKey(bfs.SpreadSpace, uint64(tree)) }

// rowKey ends in a bucket that spreads consecutive rows over the AMPs.
func rowKey(tree, row int) bfs.Key {
	return binary.BigEndian.AppendUint16(treeStem(tree).Uint64(uint64(row)), uint16(row*40503))
}

func sweep(ctx context.Context, m *Manager) error {
	return m.store.Sweep(ctx, m.clock.sweepHorizon())
}

// rows maps keys to values. Among a transaction's writes, "" is a deletion.
type rows map[string]string

func (r rows) with(writes rows) rows {
	result := maps.Clone(r)
	maps.Copy(result, writes)
	maps.DeleteFunc(result, func(_, value string) bool { return value == "" })
	return result
}

// modelTxn is a transaction and what it should see.
type modelTxn struct {
	*Txn
	snapshot, writes, before rows
	changedSince             map[string]bool
	savepoints               []modelSavepoint
}

type modelSavepoint struct {
	Savepoint
	writes rows
}

type model struct {
	*testing.T
	random    *rand.Rand
	manager   *Manager
	committed rows
	open      [3]*modelTxn
	values    int
}

const modelRows = 400

// key names a row of one of two trees or of a family that does not spill.
func (m *model) key(family, row int) bfs.Key {
	if family == 0 {
		return x.Uint64(uint64(row))
	}
	return rowKey(family, row)
}

// row picks a row, often a hot one.
func (m *model) row() int { return m.random.IntN([]int{3, modelRows}[m.random.IntN(2)]) }

func (m *model) write(tx *modelTxn, key bfs.Key, deletes bool) {
	if !tx.TryLock(key, Exclusive) {
		return
	}
	// A row that came and went since the snapshot has changed too, as long as the snapshot holds the horizon.
	if err := tx.CheckUnchanged(key); err != nil || tx.changedSince[string(key)] {
		require.Equal(m, tx.changedSince[string(key)], err != nil)
		return
	}
	if m.values++; deletes {
		tx.Delete(key)
		tx.writes[string(key)] = ""
	} else {
		tx.writes[string(key)] = fmt.Sprint(m.values, strings.Repeat(".", m.random.IntN(3)*m.random.IntN(200)))
		tx.Put(key, []byte(tx.writes[string(key)]))
	}
}

func (m *model) check(r Reader, want rows) {
	family := m.random.IntN(3)
	for range 5 {
		key := m.key(family, m.row())
		require.Equal(m, want[string(key)], valueOf(m, r, key))
	}
	span, limit := bfs.Under(m.key(family, 0).Stem()), []int{1, 5, modelRows}[m.random.IntN(3)]
	if m.random.IntN(2) == 0 {
		span = bfs.Range{Low: m.key(family, m.row()), High: m.key(family, m.random.IntN(modelRows))}
	}
	span.Reverse = m.random.IntN(2) == 0
	var expected, got []string
	for key, value := range want {
		if key >= string(span.Low) && key < string(span.High) {
			expected = append(expected, key+value)
		}
	}
	if slices.Sort(expected); span.Reverse {
		slices.Reverse(expected)
	}
	require.NoError(m, r.Range(span, func(key bfs.Key, value []byte) (bool, error) {
		got = append(got, string(key)+string(value))
		return len(got) < limit, nil
	}))
	require.Equal(m, expected[:min(limit, len(expected))], got)
}

func (m *model) startStatement(tx *modelTxn) {
	if tx.Statement() == 0 || tx.Isolation() == ReadCommitted {
		tx.snapshot, tx.changedSince = m.committed, map[string]bool{}
	}
	tx.StartStatement()
	tx.before = maps.Clone(tx.writes)
}

func (m *model) commit(tx *modelTxn) {
	require.NoError(m, tx.Commit(m.Context()))
	m.committed = m.committed.with(tx.writes)
	for _, other := range m.open {
		for key := range tx.writes {
			if other != nil {
				other.changedSince[key] = true
			}
		}
	}
}

func (m *model) step() {
	place := m.random.IntN(len(m.open))
	tx := m.open[place]
	if tx == nil || tx.ended {
		tx = &modelTxn{Txn: m.manager.Begin(Isolation(m.random.IntN(2))), writes: rows{}}
		m.open[place] = tx
		m.startStatement(tx)
	}
	switch choice := m.random.IntN(20); {
	case choice < 4:
		m.write(tx, m.key(m.random.IntN(3), m.row()), m.random.IntN(4) == 0)
	case choice < 7:
		family, first, deletes, scattered := 1+m.random.IntN(2), m.row(), m.random.IntN(2) == 0, m.random.IntN(3) == 0
		for row := first; row < min(first+m.random.IntN(5000), modelRows); row++ {
			m.write(tx, m.key(family, map[bool]int{false: row, true: m.row()}[scattered]), deletes)
		}
	case choice < 9:
		tx.Idle()
		m.startStatement(tx)
	case choice < 10:
		tx.savepoints = append(tx.savepoints, modelSavepoint{tx.Savepoint(), maps.Clone(tx.writes)})
	case choice < 11 && len(tx.savepoints) > 0:
		tx.savepoints = tx.savepoints[:1+m.random.IntN(len(tx.savepoints))]
		s := tx.savepoints[len(tx.savepoints)-1]
		tx.RollbackTo(s.Savepoint)
		tx.writes = maps.Clone(s.writes)
		m.startStatement(tx)
	case choice < 13:
		m.commit(tx)
	case choice < 14 && m.random.IntN(3) == 0:
		tx.Rollback()
	default:
		m.check(tx, tx.snapshot.with(tx.writes))
		m.check(tx.BeforeStatement(), tx.snapshot.with(tx.before))
		m.check(tx.Latest(), m.committed.with(tx.writes))
		key := m.key(m.random.IntN(3), m.row())
		now, written := tx.writes[string(key)]
		then, writtenBefore := tx.before[string(key)]
		if wrote, err := tx.WroteInStatement(key); now != "" || !writtenBefore { // A second deletion leaves no mark in the model.
			require.NoError(m, err)
			require.Equal(m, written && (now != then || !writtenBefore), wrote)
		}
	}
}

// Interleaved transactions that spill, roll back and commit as batches or loads see what maps say they should, while old versions are swept.
func TestTransactionsMatchAModel(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			files := vfs.NewMem()
			m := &model{T: t, random: rand.New(rand.NewPCG(seed, 0)), manager: start(t, files), committed: rows{}}
			m.manager.spillAt = []int64{700, 30_000, maxSpillAt}[seed%3]
			var sweeper sync.WaitGroup
			nudges := make(chan struct{}, 1)
			sweeper.Go(func() {
				for range nudges {
					if err := sweep(t.Context(), m.manager); err != nil {
						t.Error(err)
					}
				}
			})
			defer sweeper.Wait()
			defer close(nudges)
			for range 600 {
				if m.step(); len(nudges) == 0 {
					nudges <- struct{}{}
				}
			}
			for _, tx := range m.open {
				tx.Rollback()
			}
			scratch, _ := files.List("store/scratch")
			require.Empty(t, scratch)
		})
	}
}
