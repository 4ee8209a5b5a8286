package worker

import (
	"math/bits"
	"slices"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const (
	// A bitmap has at most bitsPerID for each id, and at most maxSetBits.
	bitsPerID, maxSetBits = 512, 1 << 27
	// keptSetBytes bounds the sets that a worker keeps between tasks.
	keptSetBytes = 16 << 20
)

// idSet is the rows that a scan hides. Testing a bit costs a fifth of the engine's probe of a hash table.
type idSet struct {
	least  int64
	span   uint64   // From least to the greatest.
	bitmap []uint64 // A power of two of bits, around which ids wrap.
	sorted []int64  // Set if they do wrap, to confirm a bit.
}

func newIDSet(ids []int64) *idSet {
	if len(ids) == 0 {
		return &idSet{bitmap: []uint64{0}}
	}
	s := &idSet{least: slices.Min(ids)}
	s.span = uint64(slices.Max(ids) - s.least)
	size := uint64(64) << bits.Len64(min(s.span, uint64(len(ids))*bitsPerID, maxSetBits-1)/64)
	s.bitmap = make([]uint64, size/64)
	for _, id := range ids {
		bit := uint64(id-s.least) & (size - 1)
		s.bitmap[bit/64] |= 1 << (bit % 64)
	}
	if s.span >= size {
		slices.Sort(ids)
		s.sorted = ids
	}
	return s
}

func (s *idSet) bytes() int { return 8 * (len(s.bitmap) + len(s.sorted)) }

// lacks says of each id whether it is outside the set.
func (s *idSet) lacks(ids []int64, out []bool) {
	bitmap, least, span := s.bitmap, s.least, s.span
	for i, id := range ids {
		offset := uint64(id - least)
		out[i] = offset > span || bitmap[offset/64&uint64(len(bitmap)-1)]>>(offset%64)&1 == 0
	}
	if s.sorted == nil {
		return
	}
	for i, id := range ids {
		if !out[i] {
			_, found := slices.BinarySearch(s.sorted, id)
			out[i] = !found
		}
	}
}

func (e *engine) registerSets() error {
	bigint := types.Of(types.Int8)
	return e.registerScalar(workproto.LacksFunction, []types.Type{bigint, bigint}, types.Of(types.Bool), false)
}

// testSet computes [workproto.LacksFunction].
func (t *task) testSet(args duckdb.DataChunk, result duckdb.Vector) error {
	rows := int(duckdb.DataChunkGetSize(args))
	if rows == 0 {
		return nil
	}
	column := func(i duckdb.IdxT) []int64 {
		return span[int64](duckdb.VectorGetData(duckdb.DataChunkGetVector(args, i)), 0, rows)
	}
	set := t.sets[column(0)[0]]
	if set == nil {
		return errEngine.WithDetail("The step tests a set that it does not list.")
	}
	set.lacks(column(1), span[bool](duckdb.VectorGetData(result), 0, rows))
	return nil
}

// openSets makes a task's sets, or finds them among those of earlier tasks.
func (e *engine) openSets(t *task, specs []workproto.IDSet) error {
	t.sets = make(map[int64]*idSet, len(specs))
	for _, spec := range specs {
		set := e.sets[spec.Query]
		if set == nil {
			ids, err := e.readIDs(t, spec)
			if err != nil {
				return err
			}
			if set = newIDSet(ids); spec.Query != "" {
				e.keepSet(spec.Query, set)
			}
		}
		t.sets[spec.Number()] = set
	}
	return nil
}

func (e *engine) keepSet(query string, set *idSet) {
	size := len(query) + set.bytes()
	if size > keptSetBytes {
		return
	}
	if e.setBytes += size; e.sets == nil || e.setBytes > keptSetBytes {
		e.sets, e.setBytes = map[string]*idSet{}, size
	}
	e.sets[query] = set
}

func (e *engine) readIDs(t *task, spec workproto.IDSet) (ids []int64, err error) {
	if spec.Query == "" {
		return t.inputs[t.position(spec.Input)].ids()
	}
	var result duckdb.Result
	defer duckdb.DestroyResult(&result)
	if err := e.execute(spec.Query, &result); err != nil {
		return nil, err
	}
	for chunk := duckdb.FetchChunk(result); chunk.Ptr != nil; chunk = duckdb.FetchChunk(result) {
		ids = append(ids, span[int64](duckdb.VectorGetData(duckdb.DataChunkGetVector(chunk, 0)), 0, int(duckdb.DataChunkGetSize(chunk)))...)
		duckdb.DestroyDataChunk(&chunk)
	}
	return ids, resultError(&result)
}

// ids returns an input's one column.
func (in *input) ids() (ids []int64, _ error) {
	var c cursor
	defer c.release()
	for _, frame := range in.Frames {
		if err := in.load(&c, frame); err != nil {
			return nil, spool.DiskError(err)
		}
		read := c.vectors[0].Reader()
		for row := range c.rows {
			ids = append(ids, read(row).Int())
		}
	}
	return ids, nil
}
