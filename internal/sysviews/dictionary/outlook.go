package dictionary

import (
	"slices"
	"sync"

	"github.com/RaduBerinde/btreemap"

	"github.com/tarn-db/tarn/internal/sql/schema"
)

// outlook is an edition as one role sees it. Its lists are made when they are first wanted.
type outlook struct {
	*edition
	visible         func() []*schema.Relation // By id, and so first those that are built in.
	occupiedSchemas func() map[schema.ID]bool
	sheets          sync.Map // By *builtIn: the rows of all relations together.
}

// currentOutlook is of an empty edition if the catalog cannot be read.
func (d *Dictionary) currentOutlook() *outlook {
	if d.outlook != nil {
		return d.outlook
	}
	if d.outlook = d.shelf.latest.Load(); d.outlook != nil && d.outlook.isOf(d.on.Epoch) {
		return d.outlook
	}
	scope := d.on.Scope
	e, err := d.shelf.cache.directoryOf(scope.Catalog, scope.Database.ID).editionOf(d.on.Ctx, scope.Txn, d.on.Epoch)
	if d.fail(err); err != nil {
		e = newEdition()
	}
	if d.outlook = newOutlook(e, scope.Rights); e.epoch != 0 {
		d.shelf.latest.Store(d.outlook)
	}
	return d.outlook
}

func newOutlook(e *edition, rights *schema.Rights) *outlook {
	stored := sync.OnceValue(func() []*schema.Relation { return e.seenWith(rights) })
	return &outlook{
		edition: e,
		visible: sync.OnceValue(func() []*schema.Relation { return slices.Concat(builtInRelations(), stored()) }),
		occupiedSchemas: sync.OnceValue(func() map[schema.ID]bool {
			occupied := map[schema.ID]bool{}
			for _, r := range stored() {
				occupied[r.Schema] = true
			}
			return occupied
		}),
	}
}

// shows reports whether a role sees r, which may be nil. An index shows with its table.
func (e *edition) shows(r *schema.Relation, rights *schema.Rights) bool {
	if r != nil && r.IndexOn != 0 && !rights.Superuser {
		r = e.find(r.IndexOn)
	}
	return r != nil && rights.Sees(r)
}

// seenWith returns the relations that a role sees, by id. Unless it has rights to all, it looks only at those that mention the role.
func (e *edition) seenWith(rights *schema.Rights) (seen []*schema.Relation) {
	consider := func(_ schema.ID, r *schema.Relation) bool {
		if e.shows(r, rights) {
			seen = append(seen, r)
		}
		return true
	}
	if rights.Superuser || rights.ReadsAll || rights.WritesAll {
		e.relations.AscendFunc(btreemap.Min[schema.ID](), btreemap.Max[schema.ID](), consider)
		return seen
	}
	var ids []schema.ID
	for _, role := range append([]schema.ID{schema.Public}, rights.Inherited...) {
		for id := range e.ids.having(role) {
			ids = slices.AppendSeq(append(ids, id), e.ids.having(id)) // Its indexes mention it.
		}
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		consider(id, e.find(id))
	}
	return seen
}
