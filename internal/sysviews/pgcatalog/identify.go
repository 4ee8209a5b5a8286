package pgcatalog

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// identity is what pg_identify_object and pg_describe_object say. It has only a kind if the object is hidden or absent.
type identity struct {
	kind, schema, name     string
	qualified, description string
}

func init() {
	dictionary.AddFunction("pg_describe_object(oid, oid, int4) text", func(d *dict, args []types.Value) (types.Value, error) {
		if idOf(args[0]) == 0 && idOf(args[1]) == 0 {
			return types.Null, nil
		}
		found, err := identify(d, args)
		return textOrNull(found.description), err
	})
	dictionary.AddSetFunction("pg_identify_object(oid, oid, int4) text", "type text, schema text, name text, identity text",
		func(d *dict, args []types.Value, emit func(row)) error {
			found, err := identify(d, args)
			emit(row{found.kind, textOrNull(identOrEmpty(found.schema)), textOrNull(identOrEmpty(found.name)), textOrNull(found.qualified)})
			return err
		})
}

func identify(d *dict, args []types.Value) (identity, error) {
	switch oid := idOf(args[1]); idOf(args[0]) {
	case pgClass:
		return identifyClass(d, oid, int(args[2].Int())), nil
	case pgProc:
		return identifyRoutine(d, oid), nil
	case pgType:
		if t := typeByOID[uint32(oid)]; t != nil {
			return identity{"type", schemaName(d, home), t.name, qualifiedType(d, t.oid), "type " + t.sqlName}, nil
		}
		return identity{kind: "type"}, nil
	case pgNamespace:
		return topLevel("schema", schemaName(d, oid)), nil
	case pgAuthID:
		return topLevel("role", roleName(d, oid)), nil
	case pgDatabase:
		if db, found := databaseByOID(d, oid); found {
			return topLevel("database", db.Name), nil
		}
		return identity{kind: "database"}, nil
	case pgConstraint:
		if t, c, found := constraintByOID(d, oid); found {
			part := partOf(d, t, "constraint", c.Name)
			part.kind, part.schema = "table constraint", schemaName(d, t.Schema)
			return part, nil
		}
		return identity{kind: "constraint"}, nil
	case pgRewrite:
		return partOf(d, viewByRule(d, oid), "rule", "_RETURN"), nil
	case pgPolicy:
		if t := d.Holder(oid); t != nil {
			if p, found := find(t.Policies, func(p schema.Policy) bool { return p.ID == oid }); found {
				return partOf(d, t, "policy", p.Name), nil
			}
		}
		return identity{kind: "policy"}, nil
	case pgAttrDef:
		return identifyDefault(d, oid), nil
	}
	return identity{}, sqlerr.Unsupported("naming an object of the catalog with the oid %d", idOf(args[0]))
}

func topLevel(kind, name string) identity {
	return identity{kind: kind, name: name, qualified: identOrEmpty(name), description: choose(name == "", "", kind+" "+name)}
}

var kindNames = map[string]string{"r": "table", "f": "foreign table", "v": "view", "m": "materialized view", "S": "sequence"}

func identifyClass(d *dict, oid schema.ID, column int) identity {
	c, found := classByOID(d, oid)
	if !found || column != 0 && (c.index != nil || column < 0 || column > len(c.Columns) || !seesColumns(d, c.Relation, c.Columns[column-1].ID)) {
		return identity{kind: "relation"}
	}
	kind, in := choose(c.index != nil, "index", kindNames[kindOf(c.Relation)]), schemaName(d, c.Schema)
	whole := identity{kind, in, c.name(), deparse.Ident(in) + "." + deparse.Ident(c.name()), kind + " " + d.QualifiedName(c.named())}
	if column == 0 {
		return whole
	}
	name := c.Columns[column-1].Name
	return identity{kind + " column", in, whole.name, whole.qualified + "." + deparse.Ident(name), "column " + name + " of " + whole.description}
}

// partOf identifies something that is named within a relation, which may be nil.
func partOf(d *dict, r *schema.Relation, kind, name string) identity {
	if r == nil {
		return identity{kind: kind}
	}
	whole := identifyClass(d, r.ID, 0)
	return identity{kind: kind, qualified: deparse.Ident(name) + " on " + whole.qualified, description: kind + " " + name + " on " + whole.description}
}

func identifyDefault(d *dict, oid schema.ID) identity {
	found := identity{kind: "default value"}
	if t := d.Holder(oid); t != nil {
		for i, c := range t.Columns {
			if c.OID.Twin() == oid && hasDefault(c) && seesColumns(d, t, c.ID) {
				column := identifyClass(d, t.ID, i+1)
				found.qualified, found.description = "for "+column.qualified, "default value for "+column.description
			}
		}
	}
	return found
}

func identifyRoutine(d *dict, oid schema.ID) identity {
	r := routineByOID(d, oid)
	if r == nil {
		return identity{kind: "routine"}
	}
	in, params := schemaName(d, r.schema), mapped(r.inputTypes(), func(oid uint32) string { return qualifiedType(d, oid) })
	return identity{
		kind: choose(r.kind == "a", "aggregate", choose(r.kind == "p", "procedure", "function")), schema: in,
		qualified:   deparse.Ident(in) + "." + deparse.Ident(r.name) + "(" + strings.Join(params, ",") + ")",
		description: "function " + routineName(d, r, true),
	}
}

// qualifiedType gives a type its schema, unless SQL has words of its own for it.
func qualifiedType(d *dict, oid uint32) string {
	t := typeByOID[oid]
	if t == nil {
		return ""
	}
	name := strings.TrimPrefix(t.name, "_")
	isWord := strings.TrimSuffix(t.sqlName, "[]") != name || name == "numeric" || name == "interval"
	return choose(isWord, "", schemaName(d, home)+".") + t.sqlName
}
