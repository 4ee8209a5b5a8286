// Package divide shares out the rows of a write among the slots of a cluster, so that one slot has all
// of each partition, or all of one range of the table's order.
//
// The primary and the nodes run the same code on a [Plan], and agree without talking. Nothing here does I/O.
package divide

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/route"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
)

var (
	bigint = types.Of(types.Int8)

	errSameLabel = errors.New("two partitions have the same label")
)

// Plan is plain data that says how to divide rows. It has Keys, or else Cuts.
type Plan struct {
	Types []types.Type
	Slots int

	// Keys partition the rows. Each names its column by its place in Types.
	Keys []schema.PartitionKey
	// Placing is the one of Keys whose bucket gives a partition its slot, or -1.
	Placing int
	// Shared says that several dividers each see some of the rows. Then a partition's
	// label is a hash of its values. Otherwise partitions are numbered as they first appear.
	Shared bool

	// Cuts is a frame of the values of one column, in order, with which each slot but the first begins. NULL goes to the last.
	Cuts       []byte
	Column     int
	Descending bool
}

// ByPartition returns the plan for rows that start with the columns of a table that has partitions.
func ByPartition(layout *meta.Layout, ts []types.Type, slots int) *Plan {
	p := &Plan{Types: ts, Slots: slots, Keys: slices.Clone(layout.Keys), Placing: -1}
	for i := range p.Keys {
		p.Keys[i].Column = schema.FieldID(layout.Source(i))
	}
	for _, i := range layout.Buckets() {
		if p.Keys[i].Width <= route.MaxBuckets && (p.Keys[i].Width >= slots || len(p.Keys) == 1) {
			p.Placing = i
			break
		}
	}
	return p
}

// ByRange returns the plan that gives each slot about as many rows, if the sample is typical of their column. It sorts the sample.
func ByRange(ts []types.Type, slots, column int, descending bool, sample []types.Value) *Plan {
	p := &Plan{Types: ts, Slots: slots, Column: column, Descending: descending}
	slices.SortFunc(sample, p.compare)
	cuts := batch.NewBuilder(ts[column : column+1])
	for slot := 1; slot < slots && len(sample) > 0; slot++ {
		cuts.Column(0).Append(sample[slot*len(sample)/slots])
	}
	p.Cuts = batch.AppendFrame(nil, ts[column:column+1], cuts.Finish())
	return p
}

func (p *Plan) compare(a, b types.Value) int {
	switch {
	case a.IsNull() && b.IsNull():
		return 0
	case a.IsNull():
		return +1
	case b.IsNull():
		return -1
	case p.Descending:
		a, b = b, a
	}
	return types.Compare(p.Types[p.Column], a, b)
}

// Result returns the types of divided rows. If there are Keys, each is followed by the label of its partition.
func (p *Plan) Result() []types.Type {
	if len(p.Keys) == 0 {
		return p.Types
	}
	return append(slices.Clip(p.Types), bigint)
}

// Emit takes some divided rows of a slot.
type Emit = func(slot int, rows arrow.RecordBatch) error

// Divider divides rows by a plan, and keeps their order within a slot. It is not safe for concurrent use.
type Divider struct {
	plan   *Plan
	router *route.Router // Nil if there is one slot.
	cuts   []types.Value

	layout     *meta.Layout
	owners     []int
	places     map[string]place // By the key of the partition.
	partitions map[int64][]types.Value
}

type place struct{ label, slot int64 }

// New returns a divider that has seen no rows.
func New(p *Plan) (_ *Divider, err error) {
	misplaced := len(p.Keys) > 0 && p.Placing >= 0 && (p.Placing >= len(p.Keys) || p.Keys[p.Placing].Transform != "bucket")
	if p.Slots < 1 || p.Slots > route.MaxSlots || p.Column < 0 || p.Column >= len(p.Types) || misplaced {
		return nil, fmt.Errorf("rows of %d columns cannot be divided so among %d slots", len(p.Types), p.Slots)
	}
	d := &Divider{plan: p, places: map[string]place{}, partitions: map[int64][]types.Value{}}
	if p.Slots > 1 {
		d.router = route.NewRouter(route.Route{Slots: p.Slots}, append(slices.Clip(p.Result()), bigint))
	}
	if len(p.Keys) == 0 {
		ts := p.Types[p.Column : p.Column+1]
		cuts, err := batch.NewDecoder(ts).Batch(p.Cuts)
		if err != nil {
			return nil, err
		}
		for row := range batch.Rows(ts, cuts) {
			d.cuts = append(d.cuts, row[0])
		}
		return d, nil
	}
	table := &schema.Relation{PartitionBy: p.Keys}
	for i, t := range p.Types {
		table.Columns = append(table.Columns, schema.Column{ID: schema.FieldID(i), Type: t})
	}
	if d.layout, err = meta.NewLayout(table); err != nil {
		return nil, err
	}
	if p.Placing >= 0 {
		d.owners = route.Owners(p.Keys[p.Placing].Width, p.Slots)
	}
	return d, nil
}

// Add divides a batch, and emits those that it fills.
func (d *Divider) Add(rows arrow.RecordBatch, emit Emit) error {
	slots := batch.NewBuilder([]types.Type{bigint})
	if d.layout == nil {
		d.findRanges(rows, slots.Column(0))
	} else {
		labels := batch.NewBuilder([]types.Type{bigint})
		if err := d.findPartitions(rows, labels.Column(0), slots.Column(0)); err != nil {
			return err
		}
		rows = batch.Join(rows, labels.Finish())
	}
	if d.router == nil {
		return emit(0, rows)
	}
	return d.router.Add(batch.Join(rows, slots.Finish()), emit)
}

// Flush emits the rows that are waiting.
func (d *Divider) Flush(emit Emit) error {
	if d.router == nil {
		return nil
	}
	return d.router.Flush(emit)
}

func (d *Divider) findRanges(rows arrow.RecordBatch, slots *batch.Vector) {
	p := d.plan
	read := batch.Reader(p.Types[p.Column], rows.Column(p.Column))
	for row := range int(rows.NumRows()) {
		v := read(row)
		slots.Append(types.NewInt(int64(sort.Search(len(d.cuts), func(i int) bool { return p.compare(v, d.cuts[i]) < 0 }))))
	}
}

func (d *Divider) findPartitions(rows arrow.RecordBatch, labels, slots *batch.Vector) (err error) {
	n := len(d.plan.Keys)
	readers := make([]func(int) types.Value, n)
	for i := range readers {
		column := d.layout.Source(i)
		readers[i] = batch.Reader(d.plan.Types[column], rows.Column(column))
	}
	sources, partition := make([]types.Value, n), make([]types.Value, n)
	var key []byte
	var at place
	for row := range int(rows.NumRows()) {
		changed := row == 0
		for i, read := range readers {
			if v := read(row); v != sources[i] { // Neighbouring rows often agree.
				sources[i], partition[i], changed = v, d.layout.Transform(i, v), true
			}
		}
		if changed {
			key = appendKey(key[:0], partition)
			if at, err = d.placeOf(key, partition); err != nil {
				return err
			}
		}
		if labels.Append(types.NewInt(at.label)); d.router != nil {
			slots.Append(types.NewInt(at.slot))
		}
	}
	return nil
}

func (d *Divider) placeOf(key []byte, partition []types.Value) (place, error) {
	at, known := d.places[string(key)]
	if known {
		return at, nil
	}
	if at.label = int64(len(d.places)); d.plan.Shared {
		hash := sha256.Sum256(key)
		at.label = int64(binary.BigEndian.Uint64(hash[:]) >> 1)
	}
	switch {
	case d.partitions[at.label] != nil:
		return at, errSameLabel
	case d.owners == nil:
		at.slot = at.label % int64(d.plan.Slots)
	case partition[d.plan.Placing].IsNull():
		at.slot = int64(d.owners[0])
	default:
		at.slot = int64(d.owners[partition[d.plan.Placing].Int()])
	}
	kept := make([]types.Value, len(partition))
	for i, v := range partition {
		if kept[i] = v; v.Str() != "" { // It would keep its whole batch alive.
			kept[i] = types.NewString(strings.Clone(v.Str()))
		}
	}
	d.places[string(key)], d.partitions[at.label] = at, kept
	return at, nil
}

func appendKey(key []byte, partition []types.Value) []byte {
	for _, v := range partition {
		if v.IsNull() {
			key = append(key, 0)
			continue
		}
		high, low := v.Int128()
		key = binary.AppendUvarint(key, uint64(len(v.Str()))+1)
		key = append(binary.AppendVarint(binary.AppendUvarint(key, low), high), v.Str()...)
	}
	return key
}

// Partition returns the values of the partition with a label, or nil if the divider has not met it.
func (d *Divider) Partition(label int64) []types.Value { return d.partitions[label] }

// ListTypes returns the types of a list of partitions: those of their values.
func (d *Divider) ListTypes() []types.Type {
	if d.layout == nil {
		return nil
	}
	return d.layout.PartitionTypes()
}

// List returns a row for each partition that the divider has met. Its plan has Keys.
func (d *Divider) List() arrow.RecordBatch {
	list := batch.NewBuilder(d.ListTypes())
	for _, partition := range d.partitions {
		list.AppendRow(partition)
	}
	return list.Finish()
}

// Meet makes a divider know the partitions that another, with the same shared plan, has listed.
func (d *Divider) Meet(list arrow.RecordBatch) error {
	for partition := range batch.Rows(d.ListTypes(), list) {
		if _, err := d.placeOf(appendKey(nil, partition), partition); err != nil {
			return err
		}
	}
	return nil
}
