package dictionary

import (
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// Named returns a schema's relation, or nil if it is hidden or absent.
func (d *Dictionary) Named(schemaID schema.ID, name string) *schema.Relation {
	return tracked(d, func(d *Dictionary) *schema.Relation {
		if home := d.anySchema(schemaID); home != nil {
			if r := d.named(home, name); r != nil {
				return d.relation(r.ID)
			}
		}
		return nil
	})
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
