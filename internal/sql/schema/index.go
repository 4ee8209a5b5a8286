package schema

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// Expression is SQL over the columns of one table.
type Expression struct {
	SQL     string             `json:"sql"`
	Columns map[string]FieldID `json:"columns"` // By the names in SQL, so that it survives a rename.
}

// IndexKind says how an index was asked for.
type IndexKind string

// The kinds of index.
const (
	PlainIndex         IndexKind = ""
	PrimaryKey         IndexKind = "primary key"
	UniqueConstraint   IndexKind = "unique"
	UniquePrimaryIndex IndexKind = "unique primary index"
	WholeRows          IndexKind = "whole rows"
	SingleTableJoin    IndexKind = "join index"
)

// Index is one ordered set of entries in BFS: the rows of a BFS table, or a
// secondary or single-table join index of a table in either store.
type Index struct {
	Label // Of its constraint. The relation that holds its name has its own.
	// Tree names the entries. Emptying or rebuilding an index gives it a new one.
	Tree ID        `json:"tree"`
	Name string    `json:"name,omitempty"`
	Kind IndexKind `json:"kind,omitempty"`
	// Keys order the entries. A table with no primary index has none but its partition.
	Keys []IndexKey `json:"keys,omitempty"`
	// Hashed lists the places in Keys whose hash picks an entry's AMP. Without any, a
	// secondary entry stays beside its row (a NUSI), and rows are dealt round-robin.
	Hashed           []int       `json:"hashed,omitempty"`
	Unique           bool        `json:"unique,omitempty"`
	NullsNotDistinct bool        `json:"nullsNotDistinct,omitempty"`
	Include          []FieldID   `json:"include,omitempty"` // Stored in each secondary entry, beside Keys.
	Where            *Expression `json:"where,omitempty"`   // Only rows that meet it have entries.
	// Over makes an index that is not Unique enforce a key of a temporal table. Include then has the columns of its times.
	Over *TemporalKey `json:"over,omitempty"`
}

// IndexKey is a column, an expression, or the id of the row's partition.
type IndexKey struct {
	Column     FieldID     `json:"column,omitempty"`
	Expression *Expression `json:"expression,omitempty"`
	Partition  bool        `json:"partition,omitempty"` // Only ever first, in [Relation.Primary].
	Type       types.Type  `json:"type"`
	Descending bool        `json:"descending,omitempty"`
	NullsFirst bool        `json:"nullsFirst,omitempty"` // In the order of the entries.
}

// DeclaredKey is a primary or unique key that is NOT ENFORCED. No plan relies on it.
type DeclaredKey struct {
	Label
	Name    string    `json:"name"`
	Kind    IndexKind `json:"kind"`
	Columns []FieldID `json:"columns"`
}

// ForeignKey says that Columns, unless one is NULL, are the ParentColumns of some row of Parent.
// If it is enforced, the parent has a unique index without a condition on just those columns.
type ForeignKey struct {
	Label
	Name          string    `json:"name"`
	Columns       []FieldID `json:"columns"`
	Parent        ID        `json:"parent"`
	ParentColumns []FieldID `json:"parentColumns"`
	// OnDelete and OnUpdate are "" for NO ACTION, "restrict", "cascade", "set null" or "set default".
	OnDelete    string `json:"onDelete,omitempty"`
	OnUpdate    string `json:"onUpdate,omitempty"`
	MatchFull   bool   `json:"matchFull,omitempty"`
	Deferred    bool   `json:"deferred,omitempty"`   // Tested at commit.
	Deferrable  bool   `json:"deferrable,omitempty"` // SET CONSTRAINTS can override Deferred.
	NotEnforced bool   `json:"notEnforced,omitempty"`
}

// InBFS reports whether r is a row table.
func (r *Relation) InBFS() bool { return r.Primary != nil }

// InOFS reports whether r is a column table.
func (r *Relation) InOFS() bool { return r.IsTable() && r.Primary == nil }

// IsTable reports whether r is a table that statements may change.
func (r *Relation) IsTable() bool {
	if r.Datalake != nil {
		return false
	}
	return r.View == nil && r.Sequence == nil && r.Macro == nil && r.Function == nil && r.IndexOn == 0 && r.JoinIndex == nil && !r.System &&
		r.Server == nil && r.Stream == nil && r.Foreign == nil && r.Authorization == nil
}

// RowIDType is the type of [RowIDField]: a permanent number in OFS, and the row's key in BFS.
func (r *Relation) RowIDType() types.Type {
	if r.InBFS() {
		return types.Of(types.Bytea)
	}
	return types.Of(types.Int8)
}

// AllIndexes returns the primary index, if r is in BFS, and then the others.
func (r *Relation) AllIndexes() []*Index {
	var all []*Index
	if r.Primary != nil {
		all = append(all, r.Primary)
	}
	for i := range r.Indexes {
		all = append(all, &r.Indexes[i])
	}
	return all
}

// Holds reports whether the entries of a secondary index give a field.
func (x *Index) Holds(field FieldID) bool {
	return field == RowIDField || slices.Contains(x.Include, field) ||
		slices.ContainsFunc(x.Keys, func(k IndexKey) bool { return k.Expression == nil && !k.Partition && k.Column == field })
}

// Labels returns those of r's indexes and constraints.
func (r *Relation) Labels() (labels []*Label) {
	for _, index := range r.AllIndexes() {
		labels = append(labels, &index.Label)
	}
	for i := range r.DeclaredKeys {
		labels = append(labels, &r.DeclaredKeys[i].Label)
	}
	for i := range r.ForeignKeys {
		labels = append(labels, &r.ForeignKeys[i].Label)
	}
	for i := range r.Checks {
		labels = append(labels, &r.Checks[i].Label)
	}
	return labels
}
