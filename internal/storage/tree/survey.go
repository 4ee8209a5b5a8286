package tree

import (
	"context"
	"reflect"

	"github.com/cespare/xxhash/v2"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// sampleRows is how many rows a survey decodes at most; it decodes at least half as many.
const sampleRows = 60_000

// A glance reads a run of rows at each of some places, if it finds enough of them.
const (
	mostRuns, leastRuns = 256, 16
	glanceFrom          = 4 * sampleRows // Rows.
)

// survey is what one look at a table found.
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
	return s.survey(ctx, tx, t, true)
}

// survey reads all of a table if it is to be counted, and otherwise perhaps only a little.
func (s *Store) survey(ctx context.Context, tx *txn.Txn, t *schema.Relation, count bool) (err error) {
	st := s.stateOf(t.Primary.Tree)
	st.surveying.Lock()
	defer st.surveying.Unlock()
	s.ShareCounts(ctx) // Or what others have yet to add would be counted twice.
	s.sharing.Lock()
	counted, changed, before := st.rows.total(), st.changed.total(), st.survey.Load()
	s.sharing.Unlock()
	if tx.Wrote(Stem(t.Primary.Tree)) {
		counted += st.pending.Load()
	}
	var places []bfs.Range
	if !count && counted >= glanceFrom {
		places = s.txns.Split(bfs.Under(Stem(t.Primary.Tree)), mostRuns)
	}
	var found *survey
	if drawn := newSample(s.Tree(t, t.Primary)); len(places) >= leastRuns {
		found, err = drawn.glance(tx.Latest(), places, counted)
	} else {
		found, err = drawn.pass(ctx, tx.Latest())
	}
	if err != nil {
		return err
	}
	s.sharing.Lock()
	if reflect.DeepEqual(st.survey.Swap(found), before) { // Or another member's survey has made the correction.
		st.rows.stored.Add(found.Rows - counted) // What was committed meanwhile stays counted.
		st.changed.stored.Add(-changed)
	}
	st.doubted.Store(false)
	st.wanted.Store(nil)
	st.replaces.Store(true)
	st.unsaved.Store(true)
	s.sharing.Unlock()
	s.ShareCounts(ctx)
	return nil
}

func (s *Store) surveyWanted(ctx context.Context) error {
	for _, st := range s.states.Range {
		if t := st.(*state).wanted.Swap(nil); t != nil {
			count := st.(*state).doubted.Load()
			if err := s.txns.Update(ctx, func(tx *txn.Txn) error { return s.survey(ctx, tx, t, count) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// sample holds a hash of each value of some rows. Rows that were drawn together share a lot.
type sample struct {
	reader  *Reader
	fields  []schema.FieldID
	types   []types.Type
	runRows int // How many rows were drawn together; 0 if each was drawn alone.
	bound   uint64
	lots    []uint64
	hashes  []uint32 // Row by row; 0 for NULL.
	scratch []byte
}

func newSample(t *Tree) *sample {
	s := &sample{types: t.table.Types(), bound: 1<<64 - 1}
	for _, c := range t.table.Columns {
		s.fields = append(s.fields, c.ID)
	}
	s.reader = t.Reader(s.fields)
	return s
}

// pass counts every row, and draws those whose key hashes below a bound, which falls as the sample fills.
func (s *sample) pass(ctx context.Context, from txn.Reader) (*survey, error) {
	var rows int64
	var pace governor.Pace
	defer pace.Rest()
	err := from.Range(bfs.Under(s.reader.stem), func(key bfs.Key, value []byte) (more bool, err error) {
		if rows++; rows%1024 == 0 {
			if err := pace.Step(ctx); err != nil {
				return false, err
			}
		}
		if lot := xxhash.Sum64(key); lot <= s.bound {
			err = s.add(lot, key, value)
		}
		if len(s.lots) == sampleRows {
			s.halve()
		}
		return true, err
	})
	return s.among(rows), err
}

// glance draws the first rows of each place. It spares a table that was just loaded a pass that
// would compete with its first readers, and fill the block cache.
func (s *sample) glance(from txn.Reader, places []bfs.Range, rows int64) (*survey, error) {
	s.runRows = sampleRows / len(places)
	for lot, place := range places {
		end := len(s.lots) + s.runRows
		err := from.Range(place, func(key bfs.Key, value []byte) (more bool, err error) {
			err = s.add(uint64(lot), key, value)
			return len(s.lots) < end, err
		})
		if err != nil {
			return nil, err
		}
	}
	return s.among(rows), nil
}

func (s *sample) among(rows int64) *survey {
	found := &survey{Rows: rows, Distinct: map[schema.FieldID]int64{}}
	for i, field := range s.fields {
		found.Distinct[field] = s.distinct(i, rows)
	}
	return found
}

func (s *sample) add(lot uint64, key bfs.Key, value []byte) error {
	row, err := s.reader.Decode(key, value)
	if err != nil {
		return err
	}
	s.lots = append(s.lots, lot)
	for i, v := range row {
		var hash uint32
		if !v.IsNull() {
			s.scratch = keys.Append(s.scratch[:0], s.types[i], v, keys.Order{})
			hash = max(uint32(keys.HashOf(s.scratch)), 1)
		}
		s.hashes = append(s.hashes, hash)
	}
	return nil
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
// once, by the Duj1 estimator of Haas and Stokes. Neighbours are often alike, so a lot counts as one meeting.
func (s *sample) distinct(column int, rows int64) int64 {
	type met struct {
		lot        uint64 // The last.
		lots, rows int
	}
	counts := map[uint32]met{}
	var values, once float64
	for row, lot := range s.lots {
		if hash := s.hashes[row*len(s.types)+column]; hash != 0 {
			m := counts[hash]
			if m.lots == 0 || m.lot != lot {
				values++
				m.lots++
			}
			counts[hash] = met{lot, m.lots, m.rows + 1}
		}
	}
	if values == 0 {
		return 0
	}
	for _, m := range counts {
		if m.lots == 1 && m.rows != s.runRows { // A value that fills a run is not rare.
			once++
		}
	}
	share := float64(len(s.lots)) / float64(rows)
	return int64(values*float64(len(counts))/(values-once+once*share) + 0.5)
}
