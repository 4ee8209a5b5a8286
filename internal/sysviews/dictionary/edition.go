package dictionary

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/RaduBerinde/btreemap"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// edition is the stored relations of a database in one state of the catalog, hidden ones too. It
// never changes once it is shared. The next is a copy on write, so it costs only what has changed.
type edition struct {
	epoch     uint64 // 0 if it is not known.
	version   catalog.Version
	relations *btreemap.BTreeMap[schema.ID, *schema.Relation]
	names     index[string]    // By [namesOf].
	ids       index[schema.ID] // By [partsOf] and [mentionsOf].
}

const treeDegree = 16

func newEdition() *edition {
	e := &edition{
		relations: btreemap.New[schema.ID, *schema.Relation](treeDegree, cmp.Compare),
		names:     newIndex(strings.Compare), ids: newIndex(cmp.Compare[schema.ID]),
	}
	for id, b := range byID() {
		e.names.set(b.Name, id, true)
	}
	return e
}

func (e *edition) isOf(epoch uint64) bool { return e != nil && epoch != 0 && e.epoch == epoch }

func (e *edition) find(id schema.ID) *schema.Relation {
	_, r, _ := e.relations.Get(id)
	return r
}

// put replaces a relation, or removes it if r is nil.
func (e *edition) put(id schema.ID, r *schema.Relation) {
	if _, old, found := e.relations.Delete(id); found {
		e.setTerms(old, false)
	}
	if r != nil {
		e.relations.ReplaceOrInsert(id, r)
		e.setTerms(r, true)
	}
}

func (e *edition) setTerms(r *schema.Relation, present bool) {
	for _, name := range namesOf(r) {
		e.names.set(name, r.ID, present)
	}
	for _, id := range append(partsOf(r), mentionsOf(r)...) {
		e.ids.set(id, r.ID, present)
	}
}

// namesOf returns those of a relation, and of its indexes and constraints.
func namesOf(r *schema.Relation) []string {
	names := []string{r.Name}
	if r.Function != nil {
		names = append(names, r.Function.Name)
	}
	for _, index := range r.AllIndexes() {
		names = append(names, index.Name)
	}
	for _, c := range deparse.Constraints(r) {
		names = append(names, c.Name)
	}
	return names
}

// partsOf returns the ids of a relation's indexes, constraints, defaults, policies and rule.
func partsOf(r *schema.Relation) (ids []schema.ID) {
	for _, label := range r.Labels() {
		ids = append(ids, label.OID)
	}
	for _, index := range r.AllIndexes() {
		ids = append(ids, index.OID.Twin())
	}
	for i := range r.Columns {
		if id := r.Columns[i].OID; id != 0 {
			ids = append(ids, id, id.Twin())
		}
	}
	for _, p := range r.Policies {
		ids = append(ids, p.ID)
	}
	if !r.System && (r.View != nil || r.Materialized != nil) {
		ids = append(ids, r.ID.Twin())
	}
	return ids
}

// mentionsOf returns the ids of the relations that a definition refers to, and of its owner and grantees.
func mentionsOf(r *schema.Relation) []schema.ID {
	if r.IndexOn != 0 {
		return []schema.ID{r.IndexOn}
	}
	ids, sources := []schema.ID{r.Owner}, slices.Clip(r.Sources())
	for _, grant := range r.Grants {
		ids = append(ids, grant.Grantee)
	}
	for _, key := range r.ForeignKeys {
		ids = append(ids, key.Parent)
	}
	if r.Sequence != nil && r.Sequence.Owner != 0 {
		ids = append(ids, r.Sequence.Owner)
	}
	if r.View != nil { // Those that it follows by name too.
		sources = slices.Clip(r.View.Sources)
	}
	for i := range r.Columns {
		sources = append(sources, r.Columns[i].DefaultSources...)
	}
	for _, source := range sources {
		ids = append(ids, source.Relation)
	}
	return ids
}

// index leads from terms to the relations that have them.
type index[T comparable] struct {
	*btreemap.BTreeMap[posting[T], struct{}]
}

type posting[T any] struct {
	term     T
	relation schema.ID
}

func newIndex[T comparable](compare func(a, b T) int) index[T] {
	return index[T]{btreemap.New[posting[T], struct{}](treeDegree, func(a, b posting[T]) int {
		return cmp.Or(compare(a.term, b.term), cmp.Compare(a.relation, b.relation))
	})}
}

func (x index[T]) set(term T, relation schema.ID, present bool) {
	if present {
		x.ReplaceOrInsert(posting[T]{term, relation}, struct{}{})
	} else {
		x.Delete(posting[T]{term, relation})
	}
}

// from yields the relations of each term from the first, for as long as the terms are wanted.
func (x index[T]) from(first T, wanted func(T) bool) iter.Seq[schema.ID] {
	return func(yield func(schema.ID) bool) {
		x.AscendFunc(btreemap.GE(posting[T]{term: first}), btreemap.Max[posting[T]](), func(p posting[T], _ struct{}) bool {
			return wanted(p.term) && yield(p.relation)
		})
	}
}

// having yields the relations that have a term, in order.
func (x index[T]) having(term T) iter.Seq[schema.ID] {
	return x.from(term, func(other T) bool { return other == term })
}

// first returns the least term that is not below another, or the zero term.
func (x index[T]) first(from T) (found T) {
	for p := range x.Ascend(btreemap.GE(posting[T]{term: from}), btreemap.Max[posting[T]]()) {
		return p.term
	}
	return found
}
