// Package pgcatalog describes Tarn's catalog in the tables, views and functions of PostgreSQL's pg_catalog.
//
// Relations have PostgreSQL 18's columns, in its order and types. A table of things that Tarn has none of
// is empty, and a figure that Tarn does not keep is NULL. A user's object has its id as its oid; an index's
// constraint, a view's rule and a column's default have a [schema.ID.Twin]. Columns are numbered without gaps.
//
// Everything is read through a [dictionary.Dictionary], and so covers only what the role may see. An index
// or constraint shows only if all that it names does, and a function treats a hidden object as absent.
package pgcatalog

import (
	"cmp"
	"slices"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// Short names for what nearly every declaration here mentions.
type (
	dict = dictionary.Dictionary
	row  = dictionary.Row
)

// The oids of the catalogs to which other catalogs refer.
const (
	pgType       schema.ID = 1247
	pgProc       schema.ID = 1255
	pgClass      schema.ID = 1259
	pgAuthID     schema.ID = 1260
	pgDatabase   schema.ID = 1262
	pgAttrDef    schema.ID = 2604
	pgConstraint schema.ID = 2606
	pgNamespace  schema.ID = 2615
	pgRewrite    schema.ID = 2618
	pgPolicy     schema.ID = 3256
)

const (
	home              = dictionary.CatalogSchema // Of all that is built in, whose owner is builder.
	builder           = schema.FirstUser
	defaultTablespace = 1663
)

// add registers a table of pg_catalog.
func add(name string, id schema.ID, t dictionary.Table) {
	t.Schema, t.Name, t.ID = catalog.SystemSchema, name, id
	dictionary.AddTable(t)
}

// general and each adapt the makers of rows that cannot fail.
func general(rows func(*dict, func(row))) func(*dict, func(row)) error {
	return func(d *dict, emit func(row)) error { rows(d, emit); return nil }
}

func each(rows func(*dict, *schema.Relation, func(row))) func(*dict, *schema.Relation, func(row)) error {
	return func(d *dict, r *schema.Relation, emit func(row)) error { rows(d, r, emit); return nil }
}

func fixed(rows ...row) func(*dict, func(row)) error {
	return general(func(_ *dict, emit func(row)) {
		for _, r := range rows {
			emit(r)
		}
	})
}

func keys(names ...string) []string { return names }

// printed is a cell of text that is made only if it is read, and is NULL if empty.
func printed(text func(*dict) string) dictionary.Late {
	return func(d *dict) (any, error) { return textOrNull(text(d)), nil }
}

func textOrNull(text string) types.Value {
	if text == "" {
		return types.Null
	}
	return types.NewString(text)
}

// addText registers a function that cannot fail, and whose empty result is NULL.
func addText(signature string, body func(d *dict, args []types.Value) string) {
	dictionary.AddFunction(signature, func(d *dict, args []types.Value) (types.Value, error) { return textOrNull(body(d, args)), nil })
}

// addConstant registers a function whose answer is the same for all arguments.
func addConstant(signature string, answer types.Value) {
	dictionary.AddFunction(signature, func(*dict, []types.Value) (types.Value, error) { return answer, nil })
}

// idOf reads an oid or a reg value.
func idOf(v types.Value) schema.ID {
	if v.Str() == "" {
		return schema.ID(v.Int())
	}
	oid, _ := v.Reg()
	return schema.ID(oid)
}

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func mapped[T, R any](items []T, f func(T) R) (results []R) {
	for _, item := range items {
		results = append(results, f(item))
	}
	return results
}

func find[T any](items []T, matches func(T) bool) (item T, found bool) {
	if at := slices.IndexFunc(items, matches); at >= 0 {
		return items[at], true
	}
	return item, false
}

func ownerOf(g schema.Guard) schema.ID { return cmp.Or(g.Owner, schema.FirstUser) }

func schemaName(d *dict, id schema.ID) string {
	if s := d.Schema(id); s != nil {
		return s.Name
	}
	return ""
}

// Printer prints definitions with the names that the session would use.
func Printer(d *dictionary.Dictionary, style deparse.Style) deparse.Printer {
	return deparse.Printer{Style: style, Find: d.Relation, Qualifier: func(r *schema.Relation) string {
		if d.OnPath(r) {
			return ""
		}
		return schemaName(d, r.Schema)
	}}
}

// styleAt reads the optional argument "pretty" of a function that prints a definition.
func styleAt(args []types.Value, place int) deparse.Style {
	return choose(place < len(args) && args[place].Bool(), deparse.Pretty, deparse.Full)
}

// seesColumns reports whether r, which may be nil, shows all of some columns.
func seesColumns(d *dict, r *schema.Relation, fields ...schema.FieldID) bool {
	return r != nil && !slices.ContainsFunc(fields, func(id schema.FieldID) bool { return !d.Rights().SeesColumn(r, id) })
}

// seesSources reports whether the role may be shown a text of r's that names some relations.
func seesSources(d *dict, r *schema.Relation, sources []schema.ViewSource) bool {
	current := currentSources(d, sources)
	return d.Rights().Owns(r.Guard) || len(current) == len(sources) && !slices.ContainsFunc(current, func(s schema.ViewSource) bool {
		return !seesColumns(d, d.Relation(s.Relation), usedColumns(s)...)
	})
}

func usedColumns(s schema.ViewSource) (fields []schema.FieldID) {
	for _, c := range s.Columns {
		if c.Used && !s.Function {
			fields = append(fields, c.ID)
		}
	}
	return fields
}

// numberOf returns a column's attnum.
func numberOf(r *schema.Relation, id schema.FieldID) int { return r.IndexOfField(id) + 1 }

func numbersOf(r *schema.Relation, fields []schema.FieldID) []int {
	return mapped(fields, func(id schema.FieldID) int { return numberOf(r, id) })
}
