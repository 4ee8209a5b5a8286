package pgcatalog

import (
	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// The kinds of dependency: one that needs CASCADE, one that goes with what it depends on, and one that is a part of it.
const normal, automatic, internal = "n", "a", "i"

// object is a row of a catalog, or a column of a relation.
type object struct {
	class, oid schema.ID
	column     int
}

func init() {
	add("pg_depend", 2608, dictionary.Table{
		Columns:      "classid oid, objid oid, objsubid int4, refclassid oid, refobjid oid, refobjsubid int4, deptype char",
		RelationKeys: keys("objid"), MentionKeys: keys("refobjid"), Rows: general(extensionMembers), OfRelation: each(dependencyRows),
	})
	add("pg_rewrite", pgRewrite, dictionary.Table{
		Columns:      "oid oid, rulename name, ev_class oid, ev_type char, ev_enabled char, is_instead bool, ev_qual pg_node_tree, ev_action pg_node_tree",
		RelationKeys: keys("oid", "ev_class"),
		OfRelation: each(func(_ *dict, r *schema.Relation, emit func(row)) {
			if queryOf(r) != nil {
				emit(row{ruleOf(r), "_RETURN", r.ID, "1", "O", true, "<>", definitionOf(r)})
			}
		}),
	})
	add("pg_shdepend", 1214, dictionary.Table{
		Columns:      "dbid oid, classid oid, objid oid, objsubid int4, refclassid oid, refobjid oid, deptype char",
		RelationKeys: keys("objid"),
		Rows: general(func(d *dict, emit func(row)) {
			for _, db := range d.Databases() {
				roleDependencies(0, object{class: pgDatabase, oid: db.ID}, db.Guard, nil, emit)
			}
			for _, s := range d.Schemas() {
				roleDependencies(d.Database().ID, object{class: pgNamespace, oid: s.ID}, s.Guard, nil, emit)
			}
		}),
		OfRelation: each(func(d *dict, r *schema.Relation, emit func(row)) {
			if class := catalogOf(r); class != 0 {
				roleDependencies(d.Database().ID, object{class: class, oid: r.ID}, r.Guard, r, emit)
			}
		}),
	})
}

// ruleOf returns the oid of a view's rule. A system view has no twin, nor any comment or dependency to be confused.
func ruleOf(view *schema.Relation) schema.ID { return choose(view.System, view.ID, view.ID.Twin()) }

// viewByRule returns nil unless the role sees a view with that rule.
func viewByRule(d *dict, oid schema.ID) *schema.Relation {
	if v := d.Holder(oid); v != nil && queryOf(v) != nil && ruleOf(v) == oid {
		return v
	}
	return nil
}

// catalogOf returns the catalog that has a row under r's id, or 0.
func catalogOf(r *schema.Relation) schema.ID {
	if r.Function != nil || r.Macro != nil {
		return pgProc
	}
	return choose(kindOf(r) != "", pgClass, 0)
}

// roleDependencies lists the owner and the grantees of an object, but not the first user, who is never dropped.
func roleDependencies(database schema.ID, of object, g schema.Guard, r *schema.Relation, emit func(row)) {
	if ownerOf(g) != builder {
		emit(row{database, of.class, of.oid, 0, pgAuthID, g.Owner, "o"})
	}
	listed := map[schema.Grant]bool{}
	for _, grant := range g.Grants {
		key := schema.Grant{Grantee: grant.Grantee, Column: grant.Column}
		if of.column = 0; grant.Column != 0 {
			of.column = numberOf(r, grant.Column)
		}
		if grant.Grantee != schema.Public && grant.Grantee != builder && !listed[key] {
			listed[key] = true
			emit(row{database, of.class, of.oid, of.column, pgAuthID, grant.Grantee, "a"})
		}
	}
}

// dependencies lists those of one relation and its parts, each once.
type dependencies struct {
	*dict
	emit   func(row)
	listed map[[2]object]bool
}

func (all dependencies) add(from, on object, kind string) {
	if pair := [2]object{from, on}; !all.listed[pair] {
		all.listed[pair] = true
		all.emit(row{from.class, from.oid, from.column, on.class, on.oid, on.column, kind})
	}
}

// onColumns makes from depend on those of some columns that the role sees or, if none are given, on all of r.
func (all dependencies) onColumns(from object, r *schema.Relation, fields []schema.FieldID, kind string) {
	if len(fields) == 0 {
		all.add(from, object{class: catalogOf(r), oid: r.ID}, kind)
	}
	for _, id := range fields {
		if seesColumns(all.dict, r, id) {
			all.add(from, object{pgClass, r.ID, numberOf(r, id)}, kind)
		}
	}
}

func (all dependencies) onSources(from object, sources []schema.ViewSource) {
	for _, s := range currentSources(all.dict, sources) {
		if r := all.Relation(s.Relation); r != nil && !r.System && !s.Outside {
			if all.onColumns(from, r, usedColumns(s), normal); s.ByKey {
				all.onPrimaryKey(from, r)
			}
		}
	}
}

func (all dependencies) onPrimaryKey(from object, t *schema.Relation) {
	for _, c := range Constraints(all.dict, t) {
		if c.Kind == deparse.PrimaryKey {
			all.add(from, object{class: pgConstraint, oid: c.OID}, normal)
		}
	}
}

func dependencyRows(d *dict, r *schema.Relation, emit func(row)) {
	self := object{class: catalogOf(r), oid: r.ID}
	if r.System || self.class == 0 {
		return
	}
	all := dependencies{d, emit, map[[2]object]bool{}}
	all.add(self, object{class: pgNamespace, oid: r.Schema}, normal)
	switch rule := (object{class: pgRewrite, oid: ruleOf(r)}); {
	case queryOf(r) != nil:
		all.add(rule, self, internal)
		all.onSources(rule, queryOf(r).Sources)
	case r.Function != nil:
		all.onSources(self, r.Function.Body.Sources)
	case r.Foreign != nil:
		all.ofForeignTable(self, r.Foreign)
	case r.Sequence != nil:
		if t, column := ownedBy(d, r); t != nil {
			all.add(self, object{pgClass, t.ID, column}, choose(r.Sequence.Identity, internal, automatic))
		}
	}
	for _, c := range r.Columns {
		if initial := (object{class: pgAttrDef, oid: c.OID.Twin()}); hasDefault(c) && seesColumns(d, r, c.ID) {
			all.onColumns(initial, r, []schema.FieldID{c.ID}, choose(c.Generated != nil, internal, automatic))
			all.onSources(initial, c.DefaultSources)
		}
	}
	for _, c := range Constraints(d, r) {
		all.ofConstraint(r, c)
	}
	for _, index := range Indexes(d, r) {
		if index.Kind != schema.PrimaryKey && index.Kind != schema.UniqueConstraint {
			all.onColumns(object{class: pgClass, oid: index.OID}, r, columnsRead(index), automatic)
		}
	}
}

func (all dependencies) ofConstraint(t *schema.Relation, c deparse.Constraint) {
	self := object{class: pgConstraint, oid: c.OID}
	all.onColumns(self, t, c.Columns, automatic)
	all.onSources(self, c.Sources)
	if c.Index != nil {
		all.add(object{class: pgClass, oid: c.Index.OID}, self, internal)
	}
	if c.Foreign != nil {
		parent := all.Relation(c.Foreign.Parent)
		all.onColumns(self, parent, c.Foreign.ParentColumns, normal)
		if index := referencedIndex(parent, c.Foreign); index != 0 {
			all.add(self, object{class: pgClass, oid: index}, normal)
		}
	}
}
