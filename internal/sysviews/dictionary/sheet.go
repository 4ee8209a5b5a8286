package dictionary

import (
	"context"
	"sync"
	"unsafe"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// sheet is some rows of a table. They never change, and sessions may share them.
type sheet struct {
	rows  []row
	bytes int64
	basis basis

	indexes sync.Map // By column: *chains.
}

// chains links the rows that have each value, from 1 so that 0 ends a chain.
type chains struct {
	first map[types.Value]int32
	next  []int32
}

func (s *sheet) index(column int) *chains {
	if built, found := s.indexes.Load(column); found {
		return built.(*chains)
	}
	x := &chains{first: map[types.Value]int32{}, next: make([]int32, len(s.rows))}
	for i := len(s.rows) - 1; i >= 0; i-- {
		key := s.rows[i].values[column]
		x.next[i], x.first[key] = x.first[key], int32(i+1)
	}
	s.indexes.Store(column, x)
	return x
}

// sheetKey names rows that a statement has read: a relation's, the table's own, or those of all relations.
type sheetKey struct {
	table    *builtIn
	relation schema.ID
}

const ownRows, allRelations schema.ID = 0, 1

// reading serves the requests of one scan, in one statement.
type reading struct {
	*Dictionary
	*types.SystemRead
	table              *builtIn
	own, all           *sheet // Those that it has read of the table's own rows, and of all relations' together.
	ownIndex, allIndex *chains
	lookups            int
	last               filed // The rows that it read last, which a join is likely to ask for again.
}

// manyLookups is the number by a mention from which one index of all the rows is worth making.
const manyLookups = 1000

// Read implements [types.Dictionary].
func (d *Dictionary) Read(request *types.SystemRead) (err error) {
	r, _ := request.Kept.(*reading)
	if r == nil || r.Dictionary != d {
		r = &reading{Dictionary: d, SystemRead: request, table: byID()[schema.ID(request.Table)]}
		if r.table.Rows != nil {
			if r.own, err = r.sheetOf(nil); err != nil {
				return err
			}
			r.ownIndex = r.indexOf(r.own)
		}
		request.Kept = r
	}
	if r.table.Stream != nil {
		return r.table.Stream.Read(d, request)
	}
	if r.own != nil {
		err = r.search(r.own, r.ownIndex)
	}
	if r.table.OfRelation == nil || err != nil {
		return err
	}
	kind := notKey
	if r.Key >= 0 {
		kind = r.table.keys[r.Key]
	}
	if kind == relationKey {
		if holder := d.holder(schema.ID(r.Value.Int())); holder != nil {
			return r.visit(holder)
		}
		return d.err
	}
	if r.lookups++; kind != mentionKey || r.lookups <= manyLookups {
		if some, known := d.candidates(kind, r.Value, r.Prefix); known {
			return r.visit(some...)
		}
	}
	switch {
	case r.all != nil:
	case (kind == notKey || r.Prefix) && !r.table.Live && !r.isGathered():
		return r.gather(func(s *sheet) error { return r.search(s, nil) })
	default:
		if r.all, err = r.whole(); err != nil {
			return err
		}
		r.allIndex = r.indexOf(r.all)
	}
	return r.search(r.all, r.allIndex)
}

func (r *reading) visit(relations ...*schema.Relation) error {
	for _, of := range relations {
		s, err := r.sheetOf(of)
		if err == nil {
			err = r.search(s, nil)
		}
		if err != nil {
			return err
		}
	}
	return r.err
}

func (r *reading) isGathered() bool {
	_, found := r.currentOutlook().sheets.Load(r.table)
	return found
}

// gather visits the rows of each relation, and holds no more of them than the cache does.
// If that has them all, it leaves them together in the outlook, where they are quicker to read.
func (r *reading) gather(visit func(*sheet) error) error {
	outlook, all, lasts, rows := r.currentOutlook(), &sheet{}, !r.table.Live, 0
	for _, of := range outlook.visible() {
		s, kept, err := r.load(of)
		if err == nil {
			err = visit(s)
		}
		if err != nil {
			return err
		}
		if rows, lasts = rows+len(s.rows), lasts && kept; lasts {
			all.add(s, r.table)
		}
	}
	if r.table.relationRows.Store(int64(max(rows, 1))); lasts && r.err == nil {
		outlook.sheets.Store(r.table, all)
	}
	return r.err
}

func (s *sheet) add(part *sheet, table *builtIn) {
	if s.rows == nil {
		const growth = 64
		s.rows = make([]row, 0, table.relationRows.Load()+growth)
	}
	s.rows = append(s.rows, part.rows...)
}

// sheetOf returns a relation's rows or, for nil, the table's own. They stay the same for the rest of the statement.
func (r *reading) sheetOf(of *schema.Relation) (s *sheet, err error) {
	if r.last.rows != nil && r.last.of == of {
		return r.last.rows, nil
	}
	key, pinned := sheetKey{r.table, idOf(of)}, of == nil || r.table.Live
	if pinned {
		s = r.sheets[key]
	}
	if s == nil {
		if s, _, err = r.load(of); err != nil {
			return nil, err
		}
	}
	if r.last = (filed{of, s}); pinned {
		r.sheets[key] = s
	}
	return s, nil
}

// whole returns the rows of all relations together.
func (r *reading) whole() (*sheet, error) {
	key := sheetKey{r.table, allRelations}
	if kept, found := r.currentOutlook().sheets.Load(r.table); found {
		return kept.(*sheet), nil
	}
	if r.sheets[key] == nil {
		all := &sheet{}
		if err := r.gather(func(s *sheet) error { all.add(s, r.table); return nil }); err != nil {
			return nil, err
		}
		r.sheets[key] = all
		if r.isGathered() {
			return r.whole() // Its index serves later statements too.
		}
	}
	return r.sheets[key], nil
}

var noRows = &sheet{}

// load returns a relation's rows from the cache, or makes them. It also reports whether the cache has them now.
func (r *reading) load(of *schema.Relation) (_ *sheet, kept bool, err error) {
	t, cacheable := r.table, !r.table.Live
	if cacheable {
		if s := r.shelf.find(t.slot, of); s != nil && s.basis.holds(r.Dictionary) {
			return s, true, nil
		}
	}
	if r.on.Ctx.Err() != nil {
		return nil, false, context.Cause(r.on.Ctx)
	}
	s := &sheet{}
	r.record(&s.basis, func() {
		s.rows, err = r.collect(t.Name, t.relation.Columns, func(emit func(Row)) error {
			if of == nil {
				return t.Rows(r.Dictionary, emit)
			}
			return t.OfRelation(r.Dictionary, of, emit)
		})
	})
	for i := range s.rows {
		s.rows[i].of = of
	}
	if of == nil {
		t.ownRows.Store(int64(max(len(s.rows), 1)))
	}
	switch {
	case err != nil || !cacheable || !s.basis.lasts():
		return s, false, err
	case s.rows == nil && s.basis.checks == nil && !s.basis.all:
		s = noRows
	default:
		s.measure()
	}
	var current *edition
	if r.outlook != nil {
		current = r.outlook.edition
	}
	return s, r.shelf.keep(t.slot, filed{of, s}, current), nil
}

func (s *sheet) measure() {
	const checkBytes = 64
	s.bytes = int64(unsafe.Sizeof(*s)) + checkBytes*int64(len(s.basis.checks))
	for _, r := range s.rows {
		s.bytes += 2*int64(unsafe.Sizeof(r)) + int64(len(r.late))*lateBytes
		for _, v := range r.values {
			s.bytes += int64(v.Size())
		}
	}
}

// fewRows is the number of rows that are searched faster than they are indexed.
const fewRows = 16

// indexOf returns nil if the request needs no index of s.
func (r *reading) indexOf(s *sheet) *chains {
	if r.Key < 0 || r.Prefix || len(s.rows) <= fewRows {
		return nil
	}
	x := s.index(r.Key)
	if distinct := &r.table.distinct[r.Key]; int64(len(x.first)) > distinct.Load() {
		distinct.Store(int64(len(x.first)))
	}
	return x
}

// search hands on the rows of s that the request wants. The index may be nil.
func (r *reading) search(s *sheet, x *chains) (err error) {
	if x != nil && !r.Prefix {
		for at := x.first[r.Value]; at != 0 && err == nil; at = x.next[at-1] {
			err = r.pass(&s.rows[at-1])
		}
		return err
	}
	for i := 0; i < len(s.rows) && err == nil; i++ {
		if r.Key < 0 || r.Prefix || s.rows[i].values[r.Key] == r.Value {
			err = r.pass(&s.rows[i])
		}
	}
	return err
}

func (r *reading) pass(found *row) (err error) {
	if found.of != nil {
		r.recent = found.of
	}
	for i, column := range r.Columns {
		if *r.Into[i] = found.values[column]; found.isLate&columnBit(column) == 0 {
			continue
		}
		for _, cell := range found.late {
			if cell.column == column {
				if *r.Into[i], err = cell.value(r.Dictionary, r.table.relation.Columns[column].Type); err != nil {
					return err
				}
			}
		}
	}
	return r.Next()
}
