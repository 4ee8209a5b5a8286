package pgcatalog

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

func init() {
	add("pg_index", 2610, dictionary.Table{
		Columns: `indexrelid oid, indrelid oid, indnatts int2, indnkeyatts int2, indisunique bool, indnullsnotdistinct bool, indisprimary bool,
			indisexclusion bool, indimmediate bool, indisclustered bool, indisvalid bool, indcheckxmin bool, indisready bool, indislive bool, indisreplident bool,
			indkey int2vector, indcollation oidvector, indclass oidvector, indoption int2vector, indexprs pg_node_tree, indpred pg_node_tree`,
		RelationKeys: keys("indexrelid", "indrelid"), OfRelation: each(indexRows),
	})
	for _, signature := range []string{"pg_get_indexdef(oid) text", "pg_get_indexdef(oid, int4, bool) text"} {
		addText(signature, func(d *dict, args []types.Value) string {
			c, found := classByOID(d, idOf(args[0]))
			switch {
			case !found || c.index == nil:
				return ""
			case len(args) == 1 || args[1].Int() == 0:
				return indexDefinition(d, c, styleAt(args, 2))
			}
			all := slices.Concat(deparse.Keys(c.index), mapped(c.index.Include, func(id schema.FieldID) schema.IndexKey { return schema.IndexKey{Column: id} }))
			if n := int(args[1].Int()); n > 0 && n <= len(all) {
				return Printer(d, styleAt(args, 2)).Key(c.Relation, all[n-1])
			}
			return ""
		})
	}
	dictionary.AddFunction("pg_indexam_has_property(oid, text) bool", func(_ *dict, args []types.Value) (types.Value, error) {
		if idOf(args[0]) != btreeMethod {
			return types.Null, nil
		}
		return property(args[1], map[string]bool{"can_order": true, "can_unique": true, "can_multi_col": true, "can_include": true, "can_exclude": false}), nil
	})
	dictionary.AddFunction("pg_index_has_property(regclass, text) bool", func(d *dict, args []types.Value) (types.Value, error) {
		if c, _ := classByOID(d, idOf(args[0])); c.index == nil {
			return types.Null, nil
		}
		return property(args[1], map[string]bool{"index_scan": true, "backward_scan": true, "bitmap_scan": false, "clusterable": false}), nil
	})
	dictionary.AddFunction("pg_index_column_has_property(regclass, int4, text) bool", indexColumnProperty)
}

// Indexes returns those of a table that the role may see. A primary index that is not unique may have no name, and is then left out.
func Indexes(d *dictionary.Dictionary, t *schema.Relation) []*schema.Index {
	if !t.IsTable() {
		return nil
	}
	return slices.DeleteFunc(t.AllIndexes(), func(index *schema.Index) bool {
		return index.Name == "" || !seesColumns(d, t, columnsRead(index)...)
	})
}

// columnsRead returns every column that an index mentions, in order of id.
func columnsRead(index *schema.Index) []schema.FieldID {
	fields := append(index.Columns(), index.Include...)
	for _, e := range append(mapped(index.Keys, func(key schema.IndexKey) *schema.Expression { return key.Expression }), index.Where) {
		if e != nil {
			fields = slices.AppendSeq(fields, maps.Values(e.Columns))
		}
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

// indexColumns describes an index as a relation.
func indexColumns(t *schema.Relation, index *schema.Index) (columns []schema.Column) {
	addColumn := func(name string, of types.Type) {
		free := name
		for n := 1; slices.ContainsFunc(columns, func(c schema.Column) bool { return c.Name == free }); n++ {
			free = name + strconv.Itoa(n)
		}
		columns = append(columns, schema.Column{Name: free, Type: of})
	}
	for _, key := range deparse.Keys(index) {
		if key.Expression == nil {
			addColumn(t.Columns[t.IndexOfField(key.Column)].Name, key.Type)
			continue
		}
		e, _ := parser.ParseExpr(key.Expression.SQL) // It was parsed before it was stored.
		name := ast.SelectItem{Expr: e}.Name()
		addColumn(choose(name == "?column?", "expr", name), key.Type)
	}
	for _, at := range t.PlacesOf(index.Include) {
		addColumn(t.Columns[at].Name, t.Columns[at].Type)
	}
	return columns
}

func indexRows(d *dict, t *schema.Relation, emit func(row)) {
	const descending, nullsFirst = 1, 2
	for _, index := range Indexes(d, t) {
		var numbers, options []int
		var collations, classes []uint32
		var expressions []*schema.Expression
		for _, key := range deparse.Keys(index) {
			numbers = append(numbers, numberOf(t, key.Column))
			options = append(options, choose(key.Descending, descending, 0)|choose(key.NullsFirst, nullsFirst, 0))
			collations, classes = append(collations, collationOf(key.Type)), append(classes, operatorClassOf(key.Type).oid)
			if key.Expression != nil {
				expressions = append(expressions, key.Expression)
			}
		}
		emit(row{
			index.OID, t.ID, len(numbers) + len(index.Include), len(numbers), index.Unique, index.NullsNotDistinct, index.Kind == schema.PrimaryKey,
			false, true, false, true, false, true, true, false,
			append(numbers, numbersOf(t, index.Include)...), collations, classes, options, nodeTree(t, expressions...), nodeTree(t, index.Where),
		})
	}
}

// nodeTree is a cell that lists expressions over a table, or NULL if there are none.
func nodeTree(t *schema.Relation, expressions ...*schema.Expression) any {
	if len(expressions) == 0 || expressions[0] == nil {
		return nil
	}
	return printed(func(d *dict) string {
		return strings.Join(mapped(expressions, func(e *schema.Expression) string { return Printer(d, deparse.Full).Expression(t, e) }), ", ")
	})
}

// indexDefinition names the table's schema unless it is to be pretty.
func indexDefinition(d *dict, c class, style deparse.Style) string {
	p := Printer(d, style)
	if style == deparse.Full {
		p.Qualifier = func(r *schema.Relation) string { return choose(r.Temporary, "pg_temp", schemaName(d, r.Schema)) }
	}
	return p.Index(c.Relation, c.index, c.name())
}

func property(name types.Value, all map[string]bool) types.Value {
	answer, known := all[strings.ToLower(name.Str())]
	return choose(known, types.NewBool(answer), types.Null)
}

func indexColumnProperty(d *dict, args []types.Value) (types.Value, error) {
	c, _ := classByOID(d, idOf(args[0]))
	if c.index == nil {
		return types.Null, nil
	}
	all, n := deparse.Keys(c.index), int(args[1].Int())
	switch {
	case n < 1 || n > len(all)+len(c.index.Include):
		return types.Null, nil
	case n > len(all):
		return property(args[2], map[string]bool{"orderable": false, "distance_orderable": false, "returnable": true}), nil
	}
	key := all[n-1]
	return property(args[2], map[string]bool{
		"asc": !key.Descending, "desc": key.Descending, "nulls_first": key.NullsFirst, "nulls_last": !key.NullsFirst,
		"orderable": true, "distance_orderable": false, "returnable": true, "search_array": true, "search_nulls": true,
	}), nil
}
