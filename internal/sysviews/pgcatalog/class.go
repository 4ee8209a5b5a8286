package pgcatalog

import (
	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// The access methods. The two stores take numbers that PostgreSQL leaves free.
const ofsMethod, bfsMethod, btreeMethod schema.ID = 9001, 9002, 403

func init() {
	add("pg_class", pgClass, dictionary.Table{
		Columns: `oid oid, relname name, relnamespace oid, reltype oid, reloftype oid, relowner oid, relam oid, relfilenode oid, reltablespace oid,
			relpages int4, reltuples float4, relallvisible int4, relallfrozen int4, reltoastrelid oid,
			relhasindex bool, relisshared bool, relpersistence char, relkind char, relnatts int2, relchecks int2,
			relhasrules bool, relhastriggers bool, relhassubclass bool, relrowsecurity bool, relforcerowsecurity bool,
			relispopulated bool, relreplident char, relispartition bool, relrewrite oid, relfrozenxid xid, relminmxid xid,
			relacl aclitem[], reloptions text[], relpartbound pg_node_tree`,
		RelationKeys: keys("oid"), NameKeys: keys("relname"), Keys: keys("relnamespace"), OfRelation: each(classRows),
	})
	add("pg_attribute", 1249, dictionary.Table{
		Columns: `attrelid oid, attname name, atttypid oid, attlen int2, attnum int2, atttypmod int4, attndims int2,
			attbyval bool, attalign char, attstorage char, attcompression char, attnotnull bool, atthasdef bool, atthasmissing bool,
			attidentity char, attgenerated char, attisdropped bool, attislocal bool, attinhcount int2, attcollation oid,
			attstattarget int2, attacl aclitem[], attoptions text[], attfdwoptions text[], attmissingval anyarray`,
		RelationKeys: keys("attrelid"), OfRelation: each(attributeRows),
	})
	add("pg_attrdef", pgAttrDef, dictionary.Table{
		Columns:      "oid oid, adrelid oid, adnum int2, adbin pg_node_tree",
		RelationKeys: keys("oid", "adrelid"), OfRelation: each(defaultRows),
	})
	add("pg_am", 2601, dictionary.Table{
		Columns: "oid oid, amname name, amhandler regproc, amtype char", Keys: keys("oid"),
		Rows: fixed(row{btreeMethod, "btree", noReg, "i"}, row{ofsMethod, "ofs", noReg, "t"}, row{bfsMethod, "bfs", noReg, "t"}),
	})
}

// firstViewID is above the oid of every table of PostgreSQL's catalog. What is built in beyond it is listed as a view.
const firstViewID = 7000

// kindOf returns a relkind, or "" for what pg_class does not list under its own id.
func kindOf(r *schema.Relation) string {
	switch {
	case r.View != nil, r.System && r.ID >= firstViewID:
		return "v"
	case r.Sequence != nil:
		return "S"
	case r.Materialized != nil:
		return "m"
	case r.Foreign != nil:
		return "f"
	case r.IsTable(), r.System:
		return "r"
	}
	return ""
}

// class is a row of pg_class: a relation, or one of its indexes.
type class struct {
	*schema.Relation
	index *schema.Index
}

func (c class) oid() schema.ID {
	if c.index != nil {
		return c.index.OID
	}
	return c.ID
}

func (c class) name() string {
	if c.index != nil {
		return c.index.Name
	}
	return c.Name
}

// named returns the class as the search path knows it.
func (c class) named() *schema.Relation {
	if c.index == nil {
		return c.Relation
	}
	return &schema.Relation{Schema: c.Schema, Name: c.name()}
}

// column returns one that the role sees, by its name.
func (c class) column(d *dict, name string) (schema.Column, error) {
	if at := c.named().IndexOf(name); at >= 0 && seesColumns(d, c.Relation, c.Columns[at].ID) {
		return c.Columns[at], nil
	}
	return schema.Column{}, sqlerr.New(sqlerr.UndefinedColumn, "%q has no column %q", c.name(), name)
}

func classesOf(d *dict, r *schema.Relation) []class {
	if kindOf(r) == "" {
		return nil
	}
	return append([]class{{Relation: r}}, mapped(Indexes(d, r), func(index *schema.Index) class { return class{r, index} })...)
}

// classByOID finds a row of pg_class.
func classByOID(d *dict, oid schema.ID) (class, bool) {
	if r := d.Relation(oid); r != nil {
		return class{Relation: r}, kindOf(r) != ""
	}
	if t := d.Holder(oid); t != nil {
		index, found := find(Indexes(d, t), func(index *schema.Index) bool { return index.OID == oid })
		return class{t, index}, found
	}
	return class{}, false
}

func classRows(d *dict, r *schema.Relation, emit func(row)) {
	classes := classesOf(d, r)
	for _, c := range classes {
		kind, method, file, columns := kindOf(r), schema.ID(0), schema.ID(0), len(r.Columns)
		own := r // What an index does not share with its table.
		switch {
		case c.index != nil:
			kind, method, file, columns = "i", btreeMethod, c.index.Tree, len(deparse.Keys(c.index))+len(c.index.Include)
			own = &schema.Relation{}
		case r.IsTable():
			method, file = choose(r.InBFS(), bfsMethod, ofsMethod), r.ID
		}
		emit(row{
			c.oid(), c.name(), r.Schema, 0, 0, ownerOf(r.Guard), method, file, 0,
			dictionary.Late(c.pages), dictionary.Late(c.tuples), 0, 0, 0,
			c.index == nil && len(classes) > 1, false, choose(r.Temporary, "t", "p"), kind, columns, len(own.Checks),
			queryOf(own) != nil, isLinked(own), false, own.RowSecurity, own.ForceRowSecurity,
			own.Materialized == nil || own.Materialized.Populated, choose(own.IsTable() && c.index == nil, "d", "n"), false, 0, 0, 0,
			relationACL(d, own), optionsOf(own), nil,
		})
	}
}

// isLinked is what relhastriggers says. PostgreSQL enforces foreign keys with triggers, and clients look for the keys only if it is set.
func isLinked(t *schema.Relation) bool { return len(t.ForeignKeys)+len(t.ReferencedBy) > 0 }

func optionsOf(r *schema.Relation) (options []string) {
	if r.Periods != nil {
		return []string{parser.PeriodsOption + "=" + deparse.Periods(r)}
	}
	if r.View == nil || r.System {
		return tableOptions(r)
	}
	if r.View.Invoker {
		options = append(options, "security_invoker=true")
	}
	if r.View.CheckOption != "" {
		options = append(options, "check_option="+r.View.CheckOption)
	}
	return options
}

var identityLetters = map[string]string{"always": "a", "by default": "d"}

func attributeRows(d *dict, r *schema.Relation, emit func(row)) {
	for _, c := range classesOf(d, r) {
		columns := r.Columns
		if c.index != nil {
			columns = indexColumns(r, c.index)
		}
		for i, column := range columns {
			var acl []string
			if c.index == nil && !seesColumns(d, r, column.ID) {
				continue
			} else if c.index == nil && column.ID != 0 {
				acl = aclItems(d, grantsOn(r.Guard, column.ID))
			}
			t := typeByOID[column.Type.OID()]
			emit(row{
				c.oid(), column.Name, t.oid, t.length, i + 1, column.Type.Modifier(), choose(column.Type.Array, 1, 0),
				t.byValue(), t.align, t.storage, "", column.NotNull, hasDefault(column), false,
				identityLetters[column.Identity], choose(column.Generated != nil, "s", ""), false, true, 0, collationOf(column.Type),
				nil, acl, choose(r.IsTable() && c.index == nil, columnOptions(column), nil), nil, nil,
			})
		}
	}
}

// hasDefault reports whether a column has a row in pg_attrdef, as a generated one does too.
func hasDefault(c schema.Column) bool { return c.Default != "" || c.Generated != nil }

func defaultRows(d *dict, r *schema.Relation, emit func(row)) {
	for i, c := range r.Columns {
		switch {
		case !hasDefault(c) || !seesColumns(d, r, c.ID):
		case c.Generated != nil:
			emit(row{c.OID.Twin(), r.ID, i + 1, conditionOf(r, &schema.Condition{Expression: *c.Generated})})
		default:
			emit(row{c.OID.Twin(), r.ID, i + 1, printed(func(d *dict) string { return Printer(d, deparse.Full).Default(c) })})
		}
	}
}

func init() {
	for _, signature := range []string{"pg_get_expr(pg_node_tree, oid) text", "pg_get_expr(pg_node_tree, oid, bool) text"} {
		addText(signature, func(d *dict, args []types.Value) string {
			if styleAt(args, 2) == deparse.Pretty {
				return Printer(d, deparse.Pretty).Restyled(args[0].Str())
			}
			return args[0].Str()
		})
	}
	addOfClass("pg_table_is_visible(oid) bool", func(d *dict, c class) types.Value { return types.NewBool(d.OnPath(c.named())) })
	addOfClass("pg_relation_is_publishable(regclass) bool", func(*dict, class) types.Value { return types.NewBool(false) })
	addOfClass("pg_relation_filenode(regclass) oid", func(_ *dict, c class) types.Value {
		if c.index != nil {
			return types.NewInt(int64(c.index.Tree))
		}
		return choose(c.IsTable(), types.NewInt(int64(c.ID)), types.Null)
	})
}

// addOfClass registers a function whose first argument is a row of pg_class. It is NULL if there is no such row.
func addOfClass(signature string, body func(*dict, class) types.Value) {
	dictionary.AddFunction(signature, func(d *dict, args []types.Value) (types.Value, error) {
		if c, found := classByOID(d, idOf(args[0])); found {
			return body(d, c), nil
		}
		return types.Null, nil
	})
}
