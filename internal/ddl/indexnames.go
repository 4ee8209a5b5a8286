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
	held := map[string]*schema.Relation{} // The holders that have lost their names, by the names that their indexes have now.
	for _, name := range before {
		if !moved && slices.Contains(after, name) {
			continue
		}
		holder, err := r.Catalog.Relation(r.tx, old.Schema, name)
		if holder != nil && holder.IndexOn == old.ID {
			oid := findIndex(old, name).OID
			if heir := firstIndex(now, func(index *schema.Index) bool { return oid != 0 && index.OID == oid }); heir != nil && slices.Contains(after, heir.Name) {
				held[heir.Name] = holder
			} else {
				err = r.Catalog.DropRelation(r.ctx, r.tx, holder.ID)
			}
		}
		if err != nil {
			return err
		}
	}
	for _, name := range after {
		if holder := held[name]; holder != nil { // The catalog refuses a name that is taken.
			renamed := *holder
			renamed.Schema, renamed.Name = now.Schema, name
			if err := r.Catalog.UpdateRelation(r.ctx, r.tx, &renamed); err != nil {
				return err
			}
			continue
		} else if !moved && slices.Contains(before, name) {
			continue
		}
		holder, err := r.Catalog.Relation(r.tx, now.Schema, name)
		if err == nil && holder == nil {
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
	name := schema.JoinName(table.Name, joined, label)
	for n := 1; taken(name); n++ {
		name = schema.JoinName(table.Name, joined, label+strconv.Itoa(n))
	}
	return name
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
