package ddl

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/schema"
)

// plant gives a tree to each index that has none, and returns the new ones.
func (r *run) plant(table *schema.Relation) (planted []schema.ID, err error) {
	for _, index := range table.Trees() {
		if index.Tree == 0 {
			if index.Tree, err = r.Catalog.NewID(); err != nil {
				return nil, err
			}
			planted = append(planted, index.Tree)
		}
	}
	return planted, nil
}

// uproot takes the trees from a draft's indexes.
func uproot(table *schema.Relation) {
	for _, index := range table.Trees() {
		index.Tree = 0
	}
}

// redefine stores a draft in place of old, and gives its rows to the indexes that have no tree. If the
// rows themselves need a new home they are copied, once. Readers keep the old home until they end.
func (r *run) redefine(old, table *schema.Relation) error {
	moves := old.InBFS() != table.InBFS() || table.InBFS() && table.Primary.Tree == 0
	if moves {
		uproot(table) // Every row gets a new id.
	}
	planted, err := r.plant(table)
	if err != nil {
		return err
	}
	if !moves {
		if err := r.save(table); err != nil || len(planted) == 0 {
			return err
		}
		return r.session.BuildIndexes(r.ctx, table, planted)
	}
	if err := r.record(table); err != nil {
		return err
	}
	if table.InOFS() {
		if err := r.Tables.Create(r.ctx, r.tx, table); err != nil {
			return err
		}
	}
	if err := r.session.Copy(r.ctx, old, withValidChecks(table)); err != nil || old.InBFS() {
		return err
	}
	return r.Tables.Truncate(r.ctx, r.tx, old)
}

// save stores a changed definition, whose indexes all have their trees.
func (r *run) save(relation *schema.Relation) error {
	if err := r.record(relation); err != nil || !relation.InOFS() {
		return err
	}
	return r.Tables.Alter(r.ctx, r.tx, relation)
}

// record is the catalog's part of save.
func (r *run) record(relation *schema.Relation) error {
	old, err := r.Catalog.RelationByID(r.tx, relation.ID)
	if err != nil {
		return err
	}
	if err := r.Catalog.UpdateRelation(r.ctx, r.tx, relation); err != nil {
		return err
	}
	return r.follow(old, relation)
}

// follow keeps in step what stands outside a definition: its trees, the names of its
// indexes, and its parents' lists of children. For a relation that comes or goes, the other side is [bare].
func (r *run) follow(old, now *schema.Relation) error {
	kept := now.Trees()
	for _, index := range old.Trees() {
		if index.Tree != 0 && !slices.ContainsFunc(kept, func(k *schema.Index) bool { return k.Tree == index.Tree }) {
			r.Trees.Retire(r.tx, index.Tree)
		}
	}
	if err := r.followIndexNames(old, now); err != nil {
		return err
	}
	if err := r.followSequences(old, now); err != nil {
		return err
	}
	return r.followParents(old, now)
}

// bare returns a relation's identity alone.
func bare(relation *schema.Relation) *schema.Relation {
	return &schema.Relation{ID: relation.ID, Schema: relation.Schema, Name: relation.Name, Temporary: relation.Temporary}
}
