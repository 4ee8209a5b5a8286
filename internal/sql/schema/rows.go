package schema

import (
	"slices"
	"strconv"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// RowRules are what a table says of its rows as wholes.
type RowRules struct {
	// NoDuplicates says that no two rows are equal in every column, where NULL equals NULL.
	NoDuplicates bool `json:"noDuplicates,omitempty"`
	// RowDigests enforces that, unless a unique key does. Its one key is a digest of the row, so no query can use it.
	RowDigests *Index `json:"rowDigests,omitempty"`

	// PerSession says that the table is only a definition. A session that writes to it gets a temporary instance.
	PerSession bool `json:"perSession,omitempty"`
	InstanceOf ID   `json:"instanceOf,omitempty"`

	// Volatile says that a temporary table is left out of DBC, and that its user's name may qualify it.
	Volatile bool `json:"volatile,omitempty"`

	// ImpliesPrimaryIndex says that, for want of a key or a stated one, the first column is the primary index.
	ImpliesPrimaryIndex bool `json:"impliesPrimaryIndex,omitempty"`
}

// NewRowDigests returns that index, as yet without a tree.
func NewRowDigests() *Index {
	return &Index{Kind: WholeRows, Keys: []IndexKey{{Type: types.Of(types.UUID)}}, Hashed: []int{0}, Unique: true, NullsNotDistinct: true}
}

// Trees returns every index that has entries to keep: [Relation.AllIndexes], and then the digests of rows.
func (r *Relation) Trees() []*Index {
	if r.RowDigests != nil {
		return append(r.AllIndexes(), r.RowDigests)
	}
	return r.AllIndexes()
}

// KeyedApart reports whether some unique index tells every row from every other.
func (r *Relation) KeyedApart() bool { return slices.ContainsFunc(r.AllIndexes(), r.keysApart) }

// Identifying returns the places of some columns in which no two rows are alike, or nil.
func (r *Relation) Identifying() (places []int) {
	for _, x := range r.AllIndexes() {
		if r.keysApart(x) && !slices.ContainsFunc(x.Keys, func(k IndexKey) bool { return !k.Partition && k.Expression != nil }) {
			return r.PlacesOf(x.Columns())
		}
	}
	for i := 0; r.NoDuplicates && i < len(r.Columns); i++ {
		places = append(places, i)
	}
	return places
}

func (r *Relation) keysApart(x *Index) bool {
	mayBeNull := func(k IndexKey) bool {
		return !k.Partition && (k.Expression != nil || !r.Columns[r.IndexOfField(k.Column)].NotNull)
	}
	return x.Unique && x.Where == nil && (x.NullsNotDistinct || !slices.ContainsFunc(x.Keys, mayBeNull))
}

// maxImpliedKeyLength keeps an index that nobody asked for from refusing a value as too long.
const maxImpliedKeyLength = 1000

// ImpliedPrimaryIndex returns its column, or nil if the table has none.
func (r *Relation) ImpliedPrimaryIndex() []FieldID {
	if !r.ImpliesPrimaryIndex || r.Distribution.Stated || len(r.Columns) == 0 {
		return nil
	}
	t := r.Columns[0].Type
	if t.Array || t.Size() <= 0 && !t.Is(types.Numeric) && (!t.IsString() || t.Length == 0 || t.Length > maxImpliedKeyLength) {
		return nil
	}
	return []FieldID{r.Columns[0].ID}
}

// InstanceName is the name that a session's instance of a table has in its temporary schema.
func (r *Relation) InstanceName() string {
	return JoinName(r.Name, "", "of_"+strconv.FormatUint(uint64(r.ID), 10))
}
