package ddl

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// An index's name is unique within its table. It also holds that name in the schema, as a relation
// with IndexOn, if the name was free: PostgreSQL's spelling insists on that, and Teradata's does not.

// maxNameLength is the length in bytes to which the parser cuts a name.
const maxNameLength = 63

// schemaNames returns the names that a table's indexes would hold. A stated primary index holds none.
func schemaNames(table *schema.Relation) (names []string) {
	for _, index := range table.AllIndexes() {
		if index.Name != "" && !isPrimaryIndex(table, index) {
			names = append(names, index.Name)
		}
	}
	return names
}

func (r *run) followIndexNames(old, now *schema.Relation) error {
	before, after, moved := schemaNames(old), schemaNames(now), old.Schema != now.Schema
	var held []string
	for _, name := range before {
		if !moved && slices.Contains(after, name) {
			continue
		}
		holder, err := r.Catalog.Relation(r.tx, old.Schema, name)
		if holder != nil && holder.IndexOn == old.ID {
			held, err = append(held, name), r.Catalog.DropRelation(r.ctx, r.tx, holder.ID)
		}
		if err != nil {
			return err
		}
	}
	for _, name := range after {
		if !moved && slices.Contains(before, name) {
			continue
		}
		// A name that moves with its table must be free in the new schema, so the catalog is left to refuse it.
		holder, err := r.Catalog.Relation(r.tx, now.Schema, name)
		if err == nil && (holder == nil || slices.Contains(held, name)) {
			err = r.Catalog.CreateRelation(r.ctx, r.tx, &schema.Relation{Schema: now.Schema, Name: name, Temporary: now.Temporary, IndexOn: now.ID})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// indexNameTaken reports whether a new index of a draft cannot have a name.
func (r *run) indexNameTaken(table *schema.Relation, name string, inSchema bool) (bool, error) {
	if findIndex(table, name) != nil || !inSchema {
		return findIndex(table, name) != nil, nil
	}
	holder, err := r.Catalog.Relation(r.tx, table.Schema, name)
	return holder != nil && holder.IndexOn != table.ID, err
}

// chooseIndexName names an index as PostgreSQL does: t_pkey, t_a_b_key or t_a_b_idx.
func (r *run) chooseIndexName(table *schema.Relation, index *schema.Index) (name string, err error) {
	var parts []string
	add := func(part string) {
		numbered := part
		for n := 1; slices.Contains(parts, numbered); n++ {
			numbered = part + strconv.Itoa(n)
		}
		parts = append(parts, numbered)
	}
	for _, key := range index.Keys {
		if key.Expression != nil {
			add(expressionName(key.Expression))
		} else {
			add(columnName(table, key.Column))
		}
	}
	for _, field := range index.Include {
		add(columnName(table, field))
	}
	label := "key"
	switch index.Kind {
	case schema.PrimaryKey:
		label, parts = "pkey", nil
	case schema.PlainIndex:
		label = "idx"
	}
	name = chooseName(table, parts, label, func(name string) (taken bool) {
		taken, err = r.indexNameTaken(table, name, true)
		return err == nil && (taken || hasConstraint(table, name))
	})
	return name, err
}

// expressionName is the name of an expression's function or column, beneath any casts, or else "expr".
func expressionName(stored *schema.Expression) string {
	e, _ := parseStored(stored) // It has just been bound.
	for {
		switch part := e.(type) {
		case *ast.Cast:
			e = part.Operand
		case *ast.Call:
			return part.Name.Last()
		case *ast.ColumnRef:
			return part.Last()
		default:
			return "expr"
		}
	}
}

// chooseName returns table_columns_label, numbered if that is taken. Scripts drop constraints by these names.
func chooseName(table *schema.Relation, columns []string, label string, taken func(string) bool) string {
	joined := strings.Join(columns, "_")
	name := joinName(table.Name, joined, label)
	for n := 1; taken(name); n++ {
		name = joinName(table.Name, joined, label+strconv.Itoa(n))
	}
	return name
}

// joinName fits table_column_label into a name by shortening the longer of table and column.
func joinName(table, column, label string) string {
	room, separator := maxNameLength-len(label)-1, ""
	if column != "" {
		room, separator = room-1, "_"
	}
	for len(table)+len(column) > room {
		if len(table) > len(column) {
			table = table[:len(table)-1]
		} else {
			column = column[:len(column)-1]
		}
	}
	return strings.ToValidUTF8(table, "") + separator + strings.ToValidUTF8(column, "") + "_" + label
}

func (a *alteration) renameIndex(index *schema.Index, to ast.Ident) error {
	if taken, err := a.indexNameTaken(a.draft, to.Name, true); err != nil {
		return err
	} else if taken {
		return relationExists(to.Name, to)
	}
	if isConstraint(index) && hasConstraint(a.draft, to.Name) {
		return constraintExists(a.draft, to.Name, to)
	}
	if index.Name == a.draft.Distribution.Name {
		a.draft.Distribution.Name = to.Name
	}
	index.Name = to.Name
	return nil
}

func noIndex(table *schema.Relation, name string, place ast.Node) *sqlerr.Error {
	return sqlerr.New(sqlerr.UndefinedObject, "table %q has no index %s", table.Name, name).At(place.Position())
}
