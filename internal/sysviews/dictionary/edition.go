package dictionary

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/txn"
)

// edition is the relations of a database in one state of the catalog. The next is made
// from it and the catalog's list of changes, and shares its entries for all that is unchanged.
type edition struct {
	epoch   uint64
	version catalog.Version
	all     []*entry // By id.
	visible []*entry // Those that the role sees.
	counted atomic.Bool

	// The rest is made when it is first wanted.
	relations       func() []*schema.Relation
	occupiedSchemas func() map[schema.ID]bool
	byName          func() map[member]*entry // Hidden ones too.
	byBareName      func() map[string][]*entry
	byPart          func() map[schema.ID]*entry // By the ids of their labels and columns.
	sheets          sync.Map                    // By *builtIn: the rows of all relations together.
	memos           sync.Map
}

// entry is one definition of a relation, and its rows in each table.
type entry struct {
	id       schema.ID
	relation *schema.Relation
	sheets   []atomic.Pointer[sheet] // By slot.
}

func newEntry(r *schema.Relation) *entry {
	e := &entry{relation: r, sheets: make([]atomic.Pointer[sheet], tableSlots)}
	if r != nil {
		e.id = r.ID
	}
	return e
}

func search(entries []*entry, id schema.ID) (int, bool) {
	return slices.BinarySearchFunc(entries, id, func(e *entry, id schema.ID) int { return cmp.Compare(e.id, id) })
}

func (e *edition) isOf(epoch uint64) bool { return e != nil && epoch != 0 && e.epoch == epoch }

// find returns nil unless the role sees the relation.
func (e *edition) find(id schema.ID) *entry {
	if at, found := search(e.visible, id); found {
		return e.visible[at]
	}
	return nil
}

// currentEdition returns an empty edition if the catalog cannot be read.
func (d *Dictionary) currentEdition() *edition {
	if d.edition != nil {
		return d.edition
	}
	epoch, tx, latest := d.on.Epoch, d.on.Scope.Txn, d.shelf.latest.Load()
	if latest.isOf(epoch) {
		d.edition = latest
		return latest
	}
	base := latest
	if own, found := tx.Memo().Load(d.shelf); found && epoch == 0 && own.(*edition).version.Stands(tx) {
		base = own.(*edition)
	}
	version, entries := d.entriesAfter(tx, base)
	d.edition = newEdition(epoch, version, entries, d.Rights())
	switch {
	case d.err != nil:
	case version.Committed() && (latest == nil || !version.Before(latest.version)):
		d.shelf.latest.CompareAndSwap(latest, d.edition)
	case epoch == 0:
		tx.Memo().Store(d.shelf, d.edition)
	}
	return d.edition
}

// entriesAfter reads only the relations that have changed since base, which may be nil, if the catalog still knows them.
func (d *Dictionary) entriesAfter(tx *txn.Txn, base *edition) (catalog.Version, []*entry) {
	var since catalog.Version
	if base != nil {
		since = base.version
	}
	now, changed, known, err := d.on.Scope.Catalog.Changes(tx, since)
	if d.fail(err); !known {
		return now, d.allEntries(base)
	}
	entries := make([]*entry, 0, len(base.all)+len(changed))
	rest := base.all
	for _, id := range changed {
		at, found := search(rest, id)
		entries, rest = append(entries, rest[:at]...), rest[at:]
		r := d.storedRelation(id)
		if found && rest[0].relation == r {
			continue
		}
		if found {
			d.shelf.forget(rest[0])
			rest = rest[1:]
		}
		if r != nil {
			entries = append(entries, newEntry(r))
		}
	}
	return now, append(entries, rest...)
}

func (d *Dictionary) allEntries(base *edition) []*entry {
	relations := slices.Clone(builtInRelations())
	for _, home := range d.storedSchemas() {
		members, err := d.on.Scope.Catalog.Relations(d.on.Scope.Txn, home.ID)
		if d.fail(err); err == nil {
			relations = append(relations, members...)
		}
	}
	if base != nil {
		for _, e := range base.all {
			d.shelf.forget(e)
		}
	}
	entries := make([]*entry, len(relations))
	for i, r := range relations {
		entries[i] = newEntry(r)
	}
	slices.SortFunc(entries, func(a, b *entry) int { return cmp.Compare(a.id, b.id) })
	return entries
}

func newEdition(epoch uint64, version catalog.Version, all []*entry, rights *schema.Rights) *edition {
	e := &edition{epoch: epoch, version: version, all: all, visible: all}
	if !rights.Superuser {
		find := func(id schema.ID) *schema.Relation {
			if at, found := search(all, id); found {
				return all[at].relation
			}
			return nil
		}
		e.visible = slices.DeleteFunc(slices.Clone(all), func(e *entry) bool { return !sees(rights, e.relation, find) })
	}
	e.relations = sync.OnceValue(func() []*schema.Relation {
		relations := make([]*schema.Relation, len(e.visible))
		for i, x := range e.visible {
			relations[i] = x.relation
		}
		return relations
	})
	e.occupiedSchemas = sync.OnceValue(func() map[schema.ID]bool {
		occupied := map[schema.ID]bool{}
		for _, x := range e.visible {
			occupied[x.relation.Schema] = true
		}
		return occupied
	})
	e.byName = sync.OnceValue(func() map[member]*entry {
		named := make(map[member]*entry, len(all))
		for _, x := range all {
			named[member{x.relation.Schema, x.relation.Name}] = x
		}
		return named
	})
	e.byBareName = sync.OnceValue(func() map[string][]*entry {
		named := make(map[string][]*entry, len(e.visible))
		for _, x := range e.visible {
			named[x.relation.Name] = append(named[x.relation.Name], x)
		}
		return named
	})
	e.byPart = sync.OnceValue(func() map[schema.ID]*entry {
		holders := make(map[schema.ID]*entry, len(e.visible))
		for _, x := range e.visible {
			for id := range partsOf(x.relation) {
				holders[id] = x
			}
		}
		return holders
	})
	return e
}
