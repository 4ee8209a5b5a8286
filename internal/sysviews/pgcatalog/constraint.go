package pgcatalog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

func init() {
	add("pg_constraint", pgConstraint, dictionary.Table{
		Columns: `oid oid, conname name, connamespace oid, contype char, condeferrable bool, condeferred bool, conenforced bool, convalidated bool,
			conrelid oid, contypid oid, conindid oid, conparentid oid, confrelid oid, confupdtype char, confdeltype char, confmatchtype char,
			conislocal bool, coninhcount int2, connoinherit bool, conperiod bool, conkey int2[], confkey int2[],
			conpfeqop oid[], conppeqop oid[], conffeqop oid[], confdelsetcols int2[], conexclop oid[], conbin pg_node_tree`,
		RelationKeys: keys("oid", "conrelid"), NameKeys: keys("conname"), MentionKeys: keys("confrelid", "conindid"), OfRelation: each(constraintRows),
	})
	for _, signature := range []string{"pg_get_constraintdef(oid) text", "pg_get_constraintdef(oid, bool) text"} {
		addText(signature, func(d *dict, args []types.Value) string {
			if t, c, found := constraintByOID(d, idOf(args[0])); found {
				return Printer(d, styleAt(args, 1)).Constraint(t, c)
			}
			return ""
		})
	}
	add("pg_policy", pgPolicy, dictionary.Table{
		Columns:      "oid oid, polname name, polrelid oid, polcmd char, polpermissive bool, polroles oid[], polqual pg_node_tree, polwithcheck pg_node_tree",
		RelationKeys: keys("oid", "polrelid"),
		OfRelation: each(func(_ *dict, t *schema.Relation, emit func(row)) {
			for _, p := range t.Policies {
				command := cmp.Or(choose(p.Commands&(p.Commands-1) == 0, schema.Grant{Privileges: p.Commands}.Letters(), ""), "*")
				emit(row{p.ID, p.Name, t.ID, command, !p.Restrictive, p.Roles, conditionOf(t, p.Using), conditionOf(t, p.Check)})
			}
		}),
	})
}

// Constraints returns those of a table that name nothing which is hidden from the role.
func Constraints(d *dictionary.Dictionary, t *schema.Relation) []deparse.Constraint {
	return slices.DeleteFunc(deparse.Constraints(t), func(c deparse.Constraint) bool {
		return !seesColumns(d, t, c.Columns...) || !seesSources(d, t, c.Sources) || c.Index != nil && !seesColumns(d, t, c.Index.Include...) ||
			c.Foreign != nil && !seesColumns(d, d.Relation(c.Foreign.Parent), c.Foreign.ParentColumns...)
	})
}

func constraintByOID(d *dict, oid schema.ID) (t *schema.Relation, c deparse.Constraint, found bool) {
	if t = d.Holder(oid); t != nil {
		c, found = find(Constraints(d, t), func(c deparse.Constraint) bool { return c.OID == oid })
	}
	return t, c, found
}

var actionLetters = map[string]string{"": "a", "restrict": "r", "cascade": "c", "set null": "n", "set default": "d"}

func constraintRows(d *dict, t *schema.Relation, emit func(row)) {
	for _, c := range Constraints(d, t) {
		var index, parentID schema.ID
		var parentColumns []int
		onUpdate, onDelete, match := " ", " ", " "
		var deferrable, deferred bool
		var check *schema.Condition
		if c.Check != nil {
			check = &schema.Condition{Expression: *c.Check, Sources: c.Sources}
		}
		if c.Index != nil {
			if index = c.Index.OID; c.Index.Over != nil {
				c.Kind = "x" // Clients spell a plain key themselves, but ask for the text of an exclusion.
			}
		}
		if key := c.Foreign; key != nil {
			parent := d.Relation(key.Parent)
			index, parentID, parentColumns = referencedIndex(parent, key), key.Parent, numbersOf(parent, key.ParentColumns)
			onUpdate, onDelete, match = actionLetters[key.OnUpdate], actionLetters[key.OnDelete], choose(key.MatchFull, "f", "s")
			deferrable, deferred = key.Deferrable, key.Deferred
		}
		emit(row{
			c.OID, c.Name, t.Schema, c.Kind, deferrable, deferred, !c.NotEnforced, !c.NotEnforced && !c.NotValid,
			t.ID, 0, index, 0, parentID, onUpdate, onDelete, match,
			true, 0, c.Kind != deparse.Check && c.Kind != deparse.NotNull, false, numbersOf(t, c.Columns), parentColumns,
			nil, nil, nil, nil, nil, conditionOf(t, check),
		})
	}
}

// referencedIndex returns the oid of the parent's index on a foreign key's columns, or 0.
func referencedIndex(parent *schema.Relation, key *schema.ForeignKey) schema.ID {
	wanted := slices.Sorted(slices.Values(key.ParentColumns))
	for _, index := range parent.AllIndexes() {
		if index.IsKey() && slices.Equal(slices.Sorted(slices.Values(index.Columns())), wanted) {
			return index.OID
		}
	}
	return 0
}

// conditionOf is a cell for an expression over a table. It is NULL if there is none, or if it names what is hidden.
func conditionOf(t *schema.Relation, c *schema.Condition) dictionary.Late {
	return printed(func(d *dict) string {
		if c == nil || !seesSources(d, t, c.Sources) || !seesColumns(d, t, slices.Collect(maps.Values(c.Columns))...) {
			return ""
		}
		return Printer(d, deparse.Full).Condition(t, c)
	})
}
