package pgcatalog

import (
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// comment is on an object, or on one of its columns.
type comment struct {
	object, class schema.ID
	column        int
	text          string
}

// commentsOn returns those on a relation and its parts, some of which are empty.
func commentsOn(d *dict, r *schema.Relation) (all []comment) {
	if r.Function != nil || r.Macro != nil {
		return []comment{{r.ID, pgProc, 0, r.Comment}}
	}
	if kindOf(r) == "" || r.System {
		return nil
	}
	all = append(all, comment{r.ID, pgClass, 0, r.Comment})
	for i, c := range r.Columns {
		if seesColumns(d, r, c.ID) {
			all = append(all, comment{r.ID, pgClass, i + 1, c.Comment})
		}
	}
	for _, c := range Constraints(d, r) {
		all = append(all, comment{c.OID, pgConstraint, 0, c.Comment})
	}
	for _, p := range r.Policies {
		all = append(all, comment{p.ID, pgPolicy, 0, p.Comment})
	}
	for _, index := range Indexes(d, r) {
		if holder := d.Named(r.Schema, index.Name); holder != nil && holder.IndexOn == r.ID {
			all = append(all, comment{index.OID, pgClass, 0, holder.Comment})
		}
	}
	return all
}

func schemaComments(d *dict) []comment {
	return mapped(d.Schemas(), func(s *catalog.Schema) comment { return comment{s.ID, pgNamespace, 0, s.Comment} })
}

func sharedComments(d *dict) []comment {
	return append(
		mapped(d.Databases(), func(db *catalog.Database) comment { return comment{db.ID, pgDatabase, 0, db.Comment} }),
		mapped(d.Roles(), func(r *catalog.Role) comment { return comment{r.ID, pgAuthID, 0, r.Comment} })...)
}

func emitComments(all []comment, emit func(row)) {
	for _, c := range all {
		if c.text != "" {
			emit(row{c.object, c.class, c.column, c.text})
		}
	}
}

// commentAmong finds one comment. Its class is any if wanted has none.
func commentAmong(all []comment, wanted comment) string {
	found, _ := find(all, func(c comment) bool {
		return c.object == wanted.object && c.column == wanted.column && c.text != "" && (c.class == wanted.class || wanted.class == 0)
	})
	return found.text
}

func commentFor(d *dict, wanted comment) string {
	if wanted.class == pgNamespace {
		if s := d.Schema(wanted.object); s != nil {
			return s.Comment
		}
		return ""
	}
	r := d.Relation(wanted.object)
	switch {
	case r == nil && wanted.object >= firstStoredID:
		r = d.Holder(wanted.object)
	case r != nil && wanted.class == pgClass && wanted.column > 0 && wanted.column <= len(r.Columns) && kindOf(r) != "":
		c := r.Columns[wanted.column-1] // Tools ask for each column in turn.
		return choose(seesColumns(d, r, c.ID), c.Comment, "")
	}
	if r == nil {
		return commentAmong(schemaComments(d), wanted)
	}
	return commentAmong(commentsOn(d, r), wanted)
}

const firstStoredID = 16384

func init() {
	add("pg_description", 2609, dictionary.Table{
		Columns: "objoid oid, classoid oid, objsubid int4, description text", RelationKeys: keys("objoid"),
		Rows:       general(func(d *dict, emit func(row)) { emitComments(schemaComments(d), emit) }),
		OfRelation: each(func(d *dict, r *schema.Relation, emit func(row)) { emitComments(commentsOn(d, r), emit) }),
	})
	add("pg_shdescription", 2396, dictionary.Table{
		Columns: "objoid oid, classoid oid, description text", Keys: keys("objoid"),
		Rows: general(func(d *dict, emit func(row)) {
			emitComments(sharedComments(d), func(r row) { emit(row{r[0], r[1], r[3]}) })
		}),
	})
	inCatalog := func(lookup func(*dict, comment) string) func(*dict, []types.Value) string {
		return func(d *dict, args []types.Value) string {
			if table := dictionary.BuiltIn(catalog.SystemSchema, args[1].Str()); table != nil {
				return lookup(d, comment{object: idOf(args[0]), class: table.ID})
			}
			return ""
		}
	}
	addText("obj_description(oid, name) text", inCatalog(commentFor))
	addText("shobj_description(oid, name) text", inCatalog(func(d *dict, wanted comment) string { return commentAmong(sharedComments(d), wanted) }))
	addText("obj_description(oid) text", func(d *dict, args []types.Value) string { return commentFor(d, comment{object: idOf(args[0])}) })
	addText("col_description(oid, int4) text", func(d *dict, args []types.Value) string {
		return commentFor(d, comment{object: idOf(args[0]), class: pgClass, column: int(args[1].Int())})
	})
}
