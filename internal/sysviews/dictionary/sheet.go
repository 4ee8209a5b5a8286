package dictionary

import (
	"cmp"
	"context"
	"iter"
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

	indexes sync.Map // By column: *index.
}

// index chains the rows that have each value, from 1 so that 0 ends a chain.
type index struct {
	first map[types.Value]int32
	next  []int32
}

func (s *sheet) index(column int) *index {
	if built, found := s.indexes.Load(column); found {
		return built.(*index)
	}
	x := &index{first: map[types.Value]int32{}, next: make([]int32, len(s.rows))}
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

// reading is one read of a table.
type reading struct {
	*Dictionary
	*types.SystemRead
	table *builtIn
}

// Read implements [types.Dictionary].
func (d *Dictionary) Read(request *types.SystemRead) error {
	r := reading{d, request, byID()[schema.ID(request.Table)]}
	if r.table.Rows != nil {
		if err := r.visit(r.sheetOf(&d.shelf.general)); err != nil {
			return err
		}
	}
	if r.table.OfRelation == nil {
		return nil
	}
	kind := notKey
	if r.Key >= 0 {
		kind = r.table.keys[r.Key]
	}
	switch {
	case kind == relationKey:
		if e := d.holder(schema.ID(r.Value.Int())); e != nil {
			return r.visit(r.sheetOf(e))
		}
		return d.err
	case kind == nameKey:
		return r.visitEach(d.entriesNamed(r.Value.Str()))
	case kind == notKey && !r.table.Live:
		return r.scan()
	}
	return r.visit(r.whole())
}

// holder returns the relation that has an id, or a part with it.
func (d *Dictionary) holder(id schema.ID) *entry {
	if e := d.recent; e != nil && id >= firstUserID && (e.id == id || hasPart(e.relation, id)) {
		return e
	}
	if d.edition == nil {
		if r := d.relation(id); r != nil && d.edition == nil {
			return &entry{id: id, relation: r}
		}
		if id < firstUserID {
			return nil
		}
	}
	if e := d.currentEdition().find(id); e != nil || id < firstUserID {
		return e
	}
	return d.edition.byPart()[id]
}

func hasPart(r *schema.Relation, id schema.ID) bool {
	for part := range partsOf(r) {
		if part == id {
			return true
		}
	}
	return false
}

// partsOf yields the ids of a relation's labels and columns.
func partsOf(r *schema.Relation) iter.Seq[schema.ID] {
	return func(yield func(schema.ID) bool) {
		for _, label := range r.Labels() {
			if !yield(label.OID) {
				return
			}
		}
		for i := range r.Columns {
			if id := r.Columns[i].OID; id != 0 && !yield(id) {
				return
			}
		}
	}
}

func (d *Dictionary) entriesNamed(name string) (entries []*entry) {
	if d.edition == nil && len(d.sheets) < manyLookups {
		if stored := d.storedSchemas(); len(stored) < manyLookups {
			for _, home := range append(stored, systemSchemas...) {
				if r := d.named(home, name); r != nil && d.relation(r.ID) != nil {
					entries = append(entries, &entry{id: r.ID, relation: r})
				}
			}
			return entries
		}
	}
	return d.currentEdition().byName()[name]
}

func (r reading) visitEach(entries []*entry) error {
	for _, e := range entries {
		if err := r.visit(r.sheetOf(e)); err != nil {
			return err
		}
	}
	return r.err
}

// scan visits the rows of every relation, and holds no more of them than the cache does.
func (r reading) scan() error {
	var rows int
	for _, e := range r.currentEdition().visible {
		s, _, err := r.load(e)
		r.recent = e
		if err = r.visit(s, err); err != nil {
			return err
		}
		rows += len(s.rows)
	}
	r.table.relationRows.Store(int64(rows))
	return r.err
}

// sheetOf returns an entry's rows, which stay the same for the rest of the statement.
func (r reading) sheetOf(e *entry) (*sheet, error) {
	key := sheetKey{r.table, e.id}
	if e.relation != nil {
		r.recent = e
	}
	if e.id != ownRows && e.sheets != nil && !r.table.Live {
		s, _, err := r.load(e)
		return s, err
	}
	if s := r.sheets[key]; s != nil {
		return s, nil
	}
	s, _, err := r.load(e)
	if err == nil {
		r.sheets[key] = s
	}
	return s, err
}

// whole returns the rows of all relations together.
func (r reading) whole() (*sheet, error) {
	key, edition := sheetKey{r.table, allRelations}, r.currentEdition()
	if s := r.sheets[key]; s != nil {
		return s, nil
	}
	if kept, found := edition.sheets.Load(r.table); found {
		r.sheets[key] = kept.(*sheet)
		return kept.(*sheet), nil
	}
	all, lasts := &sheet{rows: make([]row, 0, r.table.relationRows.Load())}, !r.table.Live
	for _, e := range edition.visible {
		s, kept, err := r.load(e)
		if err != nil {
			return nil, err
		}
		all.rows, lasts = append(all.rows, s.rows...), lasts && kept
	}
	if r.sheets[key] = all; lasts && r.err == nil {
		edition.sheets.Store(r.table, all)
	}
	r.table.relationRows.Store(int64(len(all.rows)))
	return all, r.err
}

var noRows = &sheet{}

// load returns an entry's rows from the cache, or makes them. It also reports whether the cache has them now.
func (r reading) load(e *entry) (_ *sheet, kept bool, err error) {
	t, cacheable := r.table, e.sheets != nil && !r.table.Live
	if cacheable {
		if s := e.sheets[t.slot].Load(); s != nil && s.basis.holds(r.Dictionary) {
			return s, true, nil
		}
	}
	if r.on.Ctx.Err() != nil {
		return nil, false, context.Cause(r.on.Ctx)
	}
	s, outer := &sheet{}, r.basis
	r.Dictionary.basis = &s.basis
	s.rows, err = r.collect(t.Name, t.relation.Columns, func(emit func(Row)) error {
		if e.relation == nil {
			return t.Rows(r.Dictionary, emit)
		}
		return t.OfRelation(r.Dictionary, e.relation, emit)
	})
	if r.Dictionary.basis = outer; e.relation == nil {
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
	return s, r.shelf.keep(e, t.slot, s), nil
}

func (s *sheet) measure() {
	const checkBytes = 64
	s.bytes = int64(unsafe.Sizeof(*s)) + checkBytes*int64(len(s.basis.checks))
	for _, r := range s.rows {
		s.bytes += 2*int64(unsafe.Sizeof(r)) + int64(len(r.late))*int64(unsafe.Sizeof(r.late[0]))
		for _, v := range r.values {
			s.bytes += int64(v.Size())
		}
	}
}

// fewRows is the number of rows that are searched faster than they are indexed.
const fewRows = 16

// visit hands on the rows of s that the request wants.
func (r reading) visit(s *sheet, err error) error {
	if err != nil {
		return err
	}
	if r.Key >= 0 && len(s.rows) > fewRows && (r.table.keys[r.Key] == plainKey || s == r.sheets[sheetKey{r.table, ownRows}]) {
		x := s.index(r.Key)
		if distinct := &r.table.distinct[r.Key]; int64(len(x.first)) > distinct.Load() {
			distinct.Store(int64(len(x.first)))
		}
		for at := x.first[r.Value]; at != 0 && err == nil; at = x.next[at-1] {
			err = r.pass(&s.rows[at-1])
		}
		return err
	}
	for i := 0; i < len(s.rows) && err == nil; i++ {
		if r.Key < 0 || s.rows[i].values[r.Key] == r.Value {
			err = r.pass(&s.rows[i])
		}
	}
	return err
}

func (r reading) pass(found *row) error {
	for i, column := range r.Columns {
		*r.Into[i] = found.values[column]
		if found.late == nil || found.late[column] == nil {
			continue
		}
		cell, err := found.late[column](r.Dictionary)
		if err == nil {
			*r.Into[i], err = Value(r.table.relation.Columns[column].Type, cell)
		}
		if err = cmp.Or(r.err, err); err != nil {
			return err
		}
	}
	return r.Next()
}
