package tree

import (
	"context"

	"github.com/cespare/xxhash/v2"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// sampleRows is how many rows a survey decodes at most; it decodes at least half as many.
const sampleRows = 60_000

// survey is what one pass over a table found.
type survey struct {
	Rows     int64                    `json:"rows"`
	Distinct map[schema.FieldID]int64 `json:"distinct"`
}

// distinctAmong supposes that a column with many values gains them as its table gains rows.
func (s *survey) distinctAmong(field schema.FieldID, rows int64) int64 {
	distinct := s.Distinct[field]
	if distinct*10 > s.Rows {
		distinct = int64(float64(distinct) / float64(s.Rows) * float64(rows))
	}
	return min(distinct, rows)
}

// Analyze counts a BFS table's rows, and estimates its distinct values.
func (s *Store) Analyze(ctx context.Context, tx *txn.Txn, t *schema.Relation) error {
	st := s.stateOf(t.Primary.Tree)
	st.surveying.Lock()
	defer st.surveying.Unlock()
	counted, changed := st.rows.Load(), st.changed.Load()
	if tx.Wrote(Stem(t.Primary.Tree)) {
		counted += st.pending.Load()
	}
	found, err := s.Tree(t, t.Primary).survey(ctx, tx.Latest())
	if err != nil {
		return err
	}
	st.survey.Store(found)
	st.rows.Add(found.Rows - counted) // What was committed meanwhile stays counted.
	st.changed.Add(-changed)
	st.doubted.Store(false)
	st.wanted.Store(nil)
	st.unsaved.Store(true)
	return nil
}

func (s *Store) surveyWanted(ctx context.Context) error {
	for _, st := range s.states.Range {
		if t := st.(*state).wanted.Swap(nil); t != nil {
			if err := s.txns.Update(ctx, func(tx *txn.Txn) error { return s.Analyze(ctx, tx, t) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// survey counts every row, and decodes those whose key hashes below a bound, which falls as the sample fills.
func (t *Tree) survey(ctx context.Context, from txn.Reader) (*survey, error) {
	fields := make([]schema.FieldID, len(t.table.Columns))
	for i, c := range t.table.Columns {
		fields[i] = c.ID
	}
	reader, found := t.Reader(fields), &survey{Distinct: map[schema.FieldID]int64{}}
	drawn := sample{types: t.table.Types(), bound: 1<<64 - 1}
	whole, _ := reader.Range(Span{})
	err := from.Range(whole, func(key bfs.Key, value []byte) (bool, error) {
		if found.Rows++; found.Rows%4096 == 0 && ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
		if lot := xxhash.Sum64(key); lot <= drawn.bound {
			if err := reader.decode(key, value, borrowed); err != nil {
				return false, err
			}
			drawn.add(lot, reader.row)
		}
		return true, nil
	})
	for i, field := range fields {
		found.Distinct[field] = drawn.distinct(i, found.Rows)
	}
	return found, err
}

// sample holds a hash of each value of some rows.
type sample struct {
	types   []types.Type
	bound   uint64
	lots    []uint64
	hashes  []uint32 // Row by row; 0 for NULL.
	scratch []byte
}

func (s *sample) add(lot uint64, row []types.Value) {
	s.lots = append(s.lots, lot)
	for i, v := range row {
		var hash uint32
		if !v.IsNull() {
			s.scratch = keys.Append(s.scratch[:0], s.types[i], v, keys.Order{})
			hash = max(uint32(keys.HashOf(s.scratch)), 1)
		}
		s.hashes = append(s.hashes, hash)
	}
	if len(s.lots) == sampleRows {
		s.halve()
	}
}

func (s *sample) halve() {
	s.bound /= 2
	width, lots, hashes := len(s.types), s.lots[:0], s.hashes[:0]
	for i, lot := range s.lots {
		if lot <= s.bound {
			lots, hashes = append(lots, lot), append(hashes, s.hashes[i*width:][:width]...)
		}
	}
	s.lots, s.hashes = lots, hashes
}

// distinct estimates a column's values among all rows from how many of them the sample met only
// once, by the Duj1 estimator of Haas and Stokes.
func (s *sample) distinct(column int, rows int64) int64 {
	counts := map[uint32]int32{}
	var values, once float64
	for i := column; i < len(s.hashes); i += len(s.types) {
		if hash := s.hashes[i]; hash != 0 {
			values++
			counts[hash]++
		}
	}
	if values == 0 {
		return 0
	}
	for _, count := range counts {
		if count == 1 {
			once++
		}
	}
	share := float64(len(s.lots)) / float64(rows)
	return int64(values*float64(len(counts))/(values-once+once*share) + 0.5)
}
