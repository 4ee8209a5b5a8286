package pgcatalog

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

func init() {
	addListing("pg_tables", 12033, "r", "tablename", "tableowner name, tablespace name, hasindexes bool, hasrules bool, hastriggers bool, rowsecurity bool",
		func(d *dict, t *schema.Relation, emit func(row)) {
			emit(row{ownerName(d, t), nil, len(Indexes(d, t)) > 0, false, isLinked(t), t.RowSecurity})
		})
	addListing("pg_views", 12028, "v", "viewname", "viewowner name, definition text",
		func(d *dict, v *schema.Relation, emit func(row)) { emit(row{ownerName(d, v), definitionOf(v)}) })
	addListing("pg_matviews", 12038, "m", "matviewname", "matviewowner name, tablespace name, hasindexes bool, ispopulated bool, definition text",
		func(d *dict, v *schema.Relation, emit func(row)) {
			emit(row{ownerName(d, v), nil, len(Indexes(d, v)) > 0, v.Materialized.Populated, definitionOf(v)})
		})
	addListing("pg_indexes", 12043, "rm", "tablename", "indexname name, tablespace name, indexdef text",
		func(d *dict, t *schema.Relation, emit func(row)) {
			for _, c := range classesOf(d, t)[1:] {
				emit(row{c.name(), nil, printed(func(d *dict) string { return indexDefinition(d, c, deparse.Full) })})
			}
		})
	addListing("pg_policies", 12018, "r", "tablename", "policyname name, permissive text, roles name[], cmd text, qual text, with_check text", policyRows)

	for _, params := range []string{"oid", "oid, bool", "oid, int4", "text", "text, bool"} {
		dictionary.AddFunction("pg_get_viewdef("+params+") text", func(d *dict, args []types.Value) (_ types.Value, err error) {
			oid := schema.ID(args[0].Int())
			if params[0] == 't' {
				oid, err = classOID(d, args[0].Str())
			}
			style := choose(params == "oid, int4", deparse.Pretty, styleAt(args, 1))
			return textOrNull(Definition(d, d.Relation(oid), style)), err
		})
	}
	for _, signature := range []string{"pg_get_ruledef(oid) text", "pg_get_ruledef(oid, bool) text"} {
		addText(signature, func(d *dict, args []types.Value) string {
			v := viewByRule(d, idOf(args[0]))
			if query := Definition(d, v, styleAt(args, 1)); query != "" {
				return "CREATE RULE \"_RETURN\" AS\n    ON SELECT TO " + d.QualifiedName(v) + " DO INSTEAD " + query
			}
			return ""
		})
	}
}

// addListing registers a view of the relations of some kinds. Its first columns are a relation's schema and name.
func addListing(name string, id schema.ID, kinds, nameColumn, columns string, rows func(*dict, *schema.Relation, func(row))) {
	add(name, id, dictionary.Table{
		Columns: "schemaname name, " + nameColumn + " name, " + columns, NameKeys: keys(nameColumn),
		OfRelation: each(func(d *dict, r *schema.Relation, emit func(row)) {
			if kind := kindOf(r); kind != "" && slices.Contains([]byte(kinds), kind[0]) {
				rows(d, r, func(rest row) { emit(append(row{schemaName(d, r.Schema), r.Name}, rest...)) })
			}
		}),
	})
}

func ownerName(d *dict, r *schema.Relation) string { return roleName(d, ownerOf(r.Guard)) }

// queryOf returns that of a view or a materialized view, and nil for any other relation.
func queryOf(r *schema.Relation) *schema.View {
	if r.Materialized != nil {
		return &r.Materialized.Query
	}
	return r.View
}

// Definition prints the query of a view or a materialized view, with a semicolon. It
// is empty if r is nil or has no query, or if that names what is hidden from the role.
func Definition(d *dictionary.Dictionary, r *schema.Relation, style deparse.Style) string {
	if r == nil || queryOf(r) == nil || !seesSources(d, r, queryOf(r).Sources) ||
		!seesColumns(d, r, mapped(r.Columns, func(c schema.Column) schema.FieldID { return c.ID })...) {
		return ""
	}
	return Printer(d, style).Query(queryOf(r), r.Columns) + namesAfter(r) + ";"
}

func definitionOf(r *schema.Relation) dictionary.Late {
	return printed(func(d *dict) string { return Definition(d, r, deparse.Full) })
}

func policyRows(d *dict, t *schema.Relation, emit func(row)) {
	for _, p := range t.Policies {
		roles := mapped(p.Roles, func(id schema.ID) string { return choose(id == schema.Public, "public", roleName(d, id)) })
		slices.Sort(roles)
		command := "ALL"
		for privilege, name := range p.Commands.All() {
			command = choose(privilege == p.Commands, name, command)
		}
		emit(row{p.Name, choose(p.Restrictive, "RESTRICTIVE", "PERMISSIVE"), roles, command, conditionOf(t, p.Using), conditionOf(t, p.Check)})
	}
}
