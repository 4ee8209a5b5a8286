// Package route decides which of a cluster's slots gets a row, a bucket or an object.
//
// Every answer is a function of its arguments alone, so processes agree without talking. Rows are
// bucketed exactly as Iceberg does it, so that they meet the stored rows with equal keys. Nothing
// here does I/O, and the only errors are those of the caller's functions.
package route

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// The limits of a [Route].
const (
	MaxSlots   = 1 << 10
	MaxBuckets = 1 << 16
)

// A slot's batch leaves when it has fullBytes or fullRows.
const (
	fullBytes = 256 << 10
	fullRows  = 64 << 10
)

// A batch is divided a run of rows at a time, which stays in the processor's cache. The padding keeps lanes out of each other's cache sets.
const (
	runRows     = 2048
	lanePadding = 16
)

// Route sends each row to a slot by its last column, which is dropped. NULL counts as 0.
type Route struct {
	Slots int
	// Buckets is 0 if the column is a non-negative bigint hash, whose slot is hash % Slots. Otherwise the
	// column is a [Keyable] key, and its slot is the one among [Owners] of Iceberg's bucket[Buckets] of it.
	Buckets int
}

// Keyable reports whether rows can be routed by the bucket of a key of that type.
func Keyable(t types.Type) bool {
	switch t.Kind {
	case types.Int2, types.Int4, types.Int8, types.Date, types.Timestamp, types.Timestamptz,
		types.Text, types.Varchar, types.Char, types.UUID, types.Numeric:
		return !t.Array
	}
	return false
}

// Check says why rows of those types cannot take the route, if they cannot.
func (r Route) Check(ts []types.Type) error {
	if r.Slots < 1 || r.Slots > MaxSlots || r.Buckets < 0 || r.Buckets > MaxBuckets || len(ts) == 0 {
		return fmt.Errorf("rows of %d columns cannot be routed to %d slots by %d buckets", len(ts), r.Slots, r.Buckets)
	}
	if key := ts[len(ts)-1]; !Keyable(key) || r.Buckets == 0 && key.Kind != types.Int8 {
		return fmt.Errorf("rows cannot be routed by a column of type %s", key)
	}
	return nil
}

// Router gathers rows into full batches for each slot, in the order in which they came.
type Router struct {
	route   Route
	types   []types.Type
	owners  []int
	pending []pending // By slot.

	// These are scratch space for one batch.
	slots    []uint32 // By row.
	lanes    []int32  // For each slot, room for all the rows of a run.
	laneSize int
	ends     []int32 // Where each slot's rows end in lanes.
}

type pending struct {
	rows    int
	vectors []batch.Vector
}

// EmitVectors takes a batch for a slot. The vectors are valid only during the call.
type EmitVectors func(slot, rows int, vectors []batch.Vector) error

// NewRouter returns a router for rows that pass [Route.Check]. The types include the last column's.
func NewRouter(r Route, ts []types.Type) *Router {
	router := &Router{route: r, types: ts, pending: make([]pending, r.Slots), ends: make([]int32, r.Slots)}
	if r.Buckets > 0 {
		router.owners = Owners(r.Buckets, r.Slots)
	}
	return router
}

// Add routes a batch, and emits those that it fills.
func (r *Router) Add(b arrow.RecordBatch, emit func(slot int, b arrow.RecordBatch) error) error {
	return r.AddVectors(int(b.NumRows()), batch.Vectors(r.types, b), r.asBatches(emit))
}

// Flush emits the rows that are waiting.
func (r *Router) Flush(emit func(slot int, b arrow.RecordBatch) error) error {
	return r.FlushVectors(r.asBatches(emit))
}

func (r *Router) asBatches(emit func(slot int, b arrow.RecordBatch) error) EmitVectors {
	return func(slot, rows int, vectors []batch.Vector) error {
		r.pending[slot].vectors = nil // The batch keeps their memory.
		return emit(slot, batch.Assemble(r.types[:len(vectors)], rows, vectors))
	}
}

// AddVectors is [Router.Add] for a caller that keeps no batch. Once it is under way it allocates nothing.
func (r *Router) AddVectors(rows int, vectors []batch.Vector, emit EmitVectors) error {
	r.slots = slices.Grow(r.slots[:0], rows)[:rows]
	r.findSlots(&vectors[len(vectors)-1])
	if size := min(rows, runRows) + lanePadding; size > r.laneSize {
		r.laneSize = min(max(size, 2*r.laneSize), runRows+lanePadding)
		r.lanes = make([]int32, r.laneSize*r.route.Slots)
	}
	for first := 0; first < rows; first += runRows {
		r.fillLanes(first, r.slots[first:min(first+runRows, rows)])
		if err := r.gatherLanes(vectors[:len(vectors)-1], emit); err != nil {
			return err
		}
	}
	return nil
}

func (r *Router) gatherLanes(vectors []batch.Vector, emit EmitVectors) error {
	for slot, end := range r.ends {
		picked := r.lanes[slot*r.laneSize : end]
		if len(picked) == 0 {
			continue
		}
		p, size := &r.pending[slot], 0
		for i, t := range r.types[:len(vectors)] {
			if i == len(p.vectors) {
				p.vectors = append(p.vectors, batch.NewVector(t))
			}
			p.vectors[i].Gather(&vectors[i], picked)
			size += p.vectors[i].Size()
		}
		if p.rows += len(picked); size >= fullBytes || p.rows >= fullRows {
			if err := r.flush(slot, emit); err != nil {
				return err
			}
		}
	}
	return nil
}

// FlushVectors is [Router.Flush] for a caller that keeps no batch.
func (r *Router) FlushVectors(emit EmitVectors) error {
	for slot := range r.pending {
		if err := r.flush(slot, emit); err != nil {
			return err
		}
	}
	return nil
}

func (r *Router) flush(slot int, emit EmitVectors) error {
	p := &r.pending[slot]
	if p.rows == 0 {
		return nil
	}
	err := emit(slot, p.rows, p.vectors)
	p.rows = 0
	for i := range p.vectors {
		p.vectors[i].Reset()
	}
	return err
}

func (r *Router) findSlots(key *batch.Vector) {
	slots := r.slots
	if r.route.Buckets == 0 {
		reduce(slots, batch.Values[uint64](key.Data), uint64(r.route.Slots))
	} else {
		hashKeys(slots, r.types[len(r.types)-1], key)
		reduce(slots, slots, uint32(r.route.Buckets))
	}
	for row := range min(len(slots), 8*len(key.Valid)) {
		if key.IsNull(row) {
			slots[row] = 0
		}
	}
	if owners := r.owners; owners != nil {
		for row, bucket := range slots {
			slots[row] = uint32(owners[bucket])
		}
	}
}

// reduce takes each hash modulo n, which is nearly always a power of two and then needs no division.
func reduce[T uint32 | uint64](remainders []uint32, hashes []T, n T) {
	hashes = hashes[:len(remainders)]
	if n&(n-1) == 0 {
		for i, hash := range hashes {
			remainders[i] = uint32(hash & (n - 1))
		}
		return
	}
	for i, hash := range hashes {
		remainders[i] = uint32(hash % n)
	}
}

// fillLanes lists the rows of a run by their slots.
func (r *Router) fillLanes(first int, slots []uint32) {
	lanes, ends := r.lanes, r.ends
	for slot := range ends {
		ends[slot] = int32(slot * r.laneSize)
	}
	claim := func(slot uint32) int32 {
		ends[slot]++
		return ends[slot] - 1
	}
	row := int32(first)
	// A load waits until the places of earlier stores are known, so four rows' loads go ahead of their stores.
	for ; len(slots) >= 4; slots, row = slots[4:], row+4 {
		s0, s1, s2, s3 := slots[0], slots[1], slots[2], slots[3]
		p0, p1, p2, p3 := claim(s0), claim(s1), claim(s2), claim(s3)
		lanes[p0], lanes[p1], lanes[p2], lanes[p3] = row, row+1, row+2, row+3
	}
	for i, slot := range slots {
		lanes[claim(slot)] = row + int32(i)
	}
}
