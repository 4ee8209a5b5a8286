package deparse

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/schema"
)

// ConstraintKind is a letter of pg_constraint.contype.
type ConstraintKind string

// The kinds of constraint.
const (
	Check      ConstraintKind = "c"
	ForeignKey ConstraintKind = "f"
	NotNull    ConstraintKind = "n"
	PrimaryKey ConstraintKind = "p"
	Unique     ConstraintKind = "u"
)

// Constraint is any of a table's constraints.
type Constraint struct {
	schema.Label
	Name        string
	Kind        ConstraintKind
	Columns     []schema.FieldID
	NotEnforced bool
	NotValid    bool                // Older rows have not been tested.
	Sources     []schema.ViewSource // The functions that a check calls.

	Index   *schema.Index // Of a key that is enforced.
	Foreign *schema.ForeignKey
	Check   *schema.Expression
}

// Constraints lists a table's constraints: NOT NULL, keys, foreign keys and checks, in that order.
func Constraints(t *schema.Relation) (all []Constraint) {
	if !t.IsTable() {
		return nil
	}
	for _, c := range t.Columns {
		if c.NotNull {
			all = append(all, Constraint{
				Label: schema.Label{OID: c.OID, Comment: c.NotNullComment}, Kind: NotNull, Columns: []schema.FieldID{c.ID},
				Name: cmp.Or(c.NotNullName, schema.JoinName(t.Name, c.Name, "not_null")),
			})
		}
	}
	for _, index := range t.AllIndexes() {
		if kind, isKey := keyKinds[index.StatedKind()]; isKey {
			all = append(all, Constraint{
				Label: schema.Label{OID: index.OID.Twin(), Comment: index.Comment}, Name: index.Name, Kind: kind, Columns: index.Columns(), Index: index,
			})
		}
	}
	for _, key := range t.DeclaredKeys {
		all = append(all, Constraint{Label: key.Label, Name: key.Name, Kind: keyKinds[key.Kind], Columns: key.Columns, NotEnforced: true})
	}
	for i, key := range t.ForeignKeys {
		all = append(all, Constraint{
			Label: key.Label, Name: key.Name, Kind: ForeignKey, Columns: key.Columns, NotEnforced: key.NotEnforced, Foreign: &t.ForeignKeys[i],
		})
	}
	for i, c := range t.Checks {
		columns := slices.Sorted(maps.Values(c.Columns))
		all = append(all, Constraint{
			Label: c.Label, Name: c.Name, Kind: Check, Columns: columns, NotValid: c.NotValid, Sources: c.Sources, Check: &t.Checks[i].Expression,
		})
	}
	return all
}

var keyKinds = map[schema.IndexKind]ConstraintKind{schema.PrimaryKey: PrimaryKey, schema.UniqueConstraint: Unique}

// Constraint prints what follows a constraint's name in CREATE TABLE. It is empty for a foreign key whose parent is not found.
func (p Printer) Constraint(t *schema.Relation, c Constraint) string {
	var text string
	switch c.Kind {
	case NotNull:
		text = "NOT NULL " + Columns(t, c.Columns)
	case Check:
		text = "CHECK (" + p.Condition(t, &schema.Condition{Expression: *c.Check, Sources: c.Sources}) + ")"
	case PrimaryKey:
		text = "PRIMARY KEY (" + Columns(t, c.Columns) + ")"
	case Unique:
		text = "UNIQUE " + when(c.Index != nil && c.Index.NullsNotDistinct, "NULLS NOT DISTINCT ") + "(" + Columns(t, c.Columns) + ")"
	case ForeignKey:
		parent := p.Find(c.Foreign.Parent)
		if parent == nil {
			return ""
		}
		text = p.foreignKey(t, parent, c.Foreign)
	}
	if c.Index != nil && c.Index.Over == nil {
		text += included(t, c.Index)
	}
	return keyTime(t, c.Index) + text + when(c.NotEnforced, " NOT ENFORCED") + when(c.NotValid, " NOT VALID")
}

func (p Printer) foreignKey(t, parent *schema.Relation, key *schema.ForeignKey) string {
	return "FOREIGN KEY (" + Columns(t, key.Columns) + ") REFERENCES " + p.Name(parent) + "(" + Columns(parent, key.ParentColumns) + ")" +
		when(key.MatchFull, " MATCH FULL") +
		when(key.OnUpdate != "", " ON UPDATE "+strings.ToUpper(key.OnUpdate)) +
		when(key.OnDelete != "", " ON DELETE "+strings.ToUpper(key.OnDelete)) +
		when(key.Deferrable, " DEFERRABLE") + when(key.Deferred, " INITIALLY DEFERRED")
}

func included(t *schema.Relation, index *schema.Index) string {
	return when(len(index.Include) > 0, " INCLUDE ("+Columns(t, index.Include)+")")
}

// Keys returns the columns and expressions of an index, without the partition that may lead them.
func Keys(index *schema.Index) []schema.IndexKey {
	if len(index.Keys) > 0 && index.Keys[0].Partition {
		return index.Keys[1:]
	}
	return index.Keys
}

// Index prints the CREATE INDEX statement of an index that goes by name.
func (p Printer) Index(t *schema.Relation, index *schema.Index, name string) string {
	keys := list(Keys(index), func(key schema.IndexKey) string { return p.Key(t, key) + direction(key.Descending, key.NullsFirst) })
	text := "CREATE " + when(index.StatedUnique(), "UNIQUE ") + "INDEX " + Ident(name) + " ON " + p.Name(t) + " USING btree (" + keys + ")" +
		included(t, index) + when(index.NullsNotDistinct, " NULLS NOT DISTINCT")
	if index.Where != nil {
		text += " WHERE " + p.Expression(t, index.Where)
	}
	return text
}

// Key prints an index's column or expression, without its direction.
func (p Printer) Key(t *schema.Relation, key schema.IndexKey) string {
	if key.Expression == nil {
		return Columns(t, []schema.FieldID{key.Column})
	}
	printed := p.overTable(t, &schema.Condition{Expression: *key.Expression})
	if printed.isCall {
		return printed.text
	}
	return "(" + printed.text + ")"
}

func direction(descending, nullsFirst bool) string {
	return when(descending, " DESC") + when(descending && !nullsFirst, " NULLS LAST") + when(!descending && nullsFirst, " NULLS FIRST")
}
