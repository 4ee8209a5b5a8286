package dictionary

import (
	"iter"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// Named returns a schema's relation, or nil if it is hidden or absent.
func (d *Dictionary) Named(schemaID schema.ID, name string) *schema.Relation {
	return tracked(d, func(d *Dictionary, m member) *schema.Relation {
		if home := d.anySchema(m.schema); home != nil {
			if r := d.named(home, m.name); r != nil {
				return d.relation(r.ID)
			}
		}
		return nil
	}, member{schemaID, name})
}

// Holder returns the relation that has an id, or a label or column with it; nil if that is hidden or absent.
func (d *Dictionary) Holder(id schema.ID) *schema.Relation {
	d.dependOnAll()
	if e := d.holder(id); e != nil {
		return e.relation
	}
	return nil
}

// SearchPath returns the schemas in which a bare name is sought, in order.
func (d *Dictionary) SearchPath() []*catalog.Schema {
	d.dependOnStatement()
	return d.searchPath()
}

// holder returns the relation that has an id, or a part with it.
func (d *Dictionary) holder(id schema.ID) *entry {
	if d.recent != nil && d.recent.id == id {
		return d.recent
	}
	r := d.relation(id)
	switch {
	case r != nil && d.edition != nil:
		return d.edition.find(id)
	case r != nil:
		return &entry{id: id, relation: r}
	case id < firstUserID:
		return nil
	case d.recent != nil && hasPart(d.recent.relation, id):
		return d.recent
	}
	return d.currentEdition().byPart()[id]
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
	return d.currentEdition().byBareName()[name]
}
