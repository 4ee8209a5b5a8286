package ddl

import "github.com/tarn-db/tarn/internal/sql/schema"

// create stores a new relation as the current role's.
func (r *run) create(relation *schema.Relation) error {
	relation.Guard = schema.Guard{Owner: r.scope.Rights.Role}
	return r.Catalog.CreateRelation(r.ctx, r.tx, relation)
}
