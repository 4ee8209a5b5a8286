// Package schema describes tables and views. The descriptions are plain data
// that the catalog stores and shares: copy one before changing it.
package schema

import (
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// ID identifies a database, schema, table or view for its whole life.
type ID uint64

// Twin returns the id that is reserved beside that of a relation, an index or a column. Catalog
// views give it to a view's rule, an index's constraint and a column's default.
func (id ID) Twin() ID { return id + 1 }

// FieldID identifies a column within its table, and is its Iceberg field id. It is never reused.
type FieldID int32

// RowIDField is the hidden column that identifies a row; see [Relation.RowIDType]. The
// number is the one that Iceberg reserves for the purpose, so other engines skip it.
const RowIDField FieldID = 2147483540

// The fields nested in a column have ids at these offsets from the column's.
const (
	ElementOffset FieldID = iota + 1
	MonthsOffset
	DaysOffset
	MicrosOffset
)

// DefaultRetention is how far back time travel reaches unless a table says otherwise.
const DefaultRetention = 30 * 24 * time.Hour

// Relation is anything that has a name in a schema. It is a table unless View,
// Sequence, Macro, Function, JoinIndex, Foreign, IndexOn or System says otherwise.
type Relation struct {
	ID        ID       `json:"id"`
	Schema    ID       `json:"schema"`
	Name      string   `json:"name"`
	Columns   []Column `json:"columns"`
	Temporary bool     `json:"temporary,omitempty"`
	// EmptiedOnCommit is ON COMMIT DELETE ROWS.
	EmptiedOnCommit bool `json:"emptiedOnCommit,omitempty"`
	// System says that it is built in, and not stored. Unless it is a view, its rows are computed when they are read.
	System  bool   `json:"-"`
	Comment string `json:"comment,omitempty"`

	Created time.Time `json:"created,omitzero"`
	Altered time.Time `json:"altered,omitzero"`

	RowRules
	Guard
	RowSecurity      bool     `json:"rowSecurity,omitempty"`
	ForceRowSecurity bool     `json:"forceRowSecurity,omitempty"` // It binds the owner too.
	Policies         []Policy `json:"policies,omitempty"`

	View      *View      `json:"view,omitempty"`
	Sequence  *Sequence  `json:"sequence,omitempty"`
	Macro     *Macro     `json:"macro,omitempty"`
	Function  *Function  `json:"function,omitempty"`
	JoinIndex *JoinIndex `json:"joinIndex,omitempty"`
	Foreign   *Foreign   `json:"foreign,omitempty"`
	IndexOn   ID         `json:"indexOn,omitempty"` // The relation only holds the name of one of that table's indexes.

	Authorization *Authorization `json:"authorization,omitempty"`
	Server        *Server        `json:"server,omitempty"`
	Stream        *Stream        `json:"stream,omitempty"`

	Datalake *Datalake `json:"datalake,omitempty"`

	// Materialized is set for a table that only REFRESH writes.
	Materialized *Materialized `json:"materialized,omitempty"`

	LastFieldID  FieldID        `json:"lastFieldId"`
	Checks       []Check        `json:"checks,omitempty"`
	Distribution Distribution   `json:"distribution"`
	PartitionBy  []PartitionKey `json:"partitionBy,omitempty"`
	OrderBy      []SortKey      `json:"orderBy,omitempty"`
	Retention    time.Duration  `json:"retention"`
	Untuned      bool           `json:"untuned,omitempty"` // Its rows are not arranged for its workload.

	Primary       *Index        `json:"primary,omitempty"` // Holds the rows of a BFS table; nil in OFS.
	StorageStated bool          `json:"storageStated,omitempty"`
	LocalDisk     bool          `json:"localDisk,omitempty"` // An OFS table's objects are on the primary's disk.
	Partitioning  *Partitioning `json:"partitioning,omitempty"`
	Indexes       []Index       `json:"indexes,omitempty"`
	DeclaredKeys  []DeclaredKey `json:"declaredKeys,omitempty"`
	ForeignKeys   []ForeignKey  `json:"foreignKeys,omitempty"`
	ReferencedBy  []ID          `json:"referencedBy,omitempty"` // The tables with foreign keys to this one.
	Periods       []Period      `json:"periods,omitempty"`
	JoinIndexes   []ID          `json:"joinIndexes,omitempty"` // The multi-table and aggregate ones that read it.
}

// Column is a column of a table or view.
type Column struct {
	ID      FieldID    `json:"id"`
	Name    string     `json:"name"`
	Type    types.Type `json:"type"`
	NotNull bool       `json:"notNull,omitempty"`
	Default string     `json:"default,omitempty"` // SQL text.
	// Format is the FORMAT phrase, by which values convert to and from strings.
	Format string `json:"format,omitempty"`
	Title  string `json:"title,omitempty"` // The heading in a report.
	// Touched says that the column takes the time of any update that changes its row and does not assign it.
	Touched bool `json:"touched,omitempty"`
	// Declared is the type as it was written, if Type is a wider one. Choices are the values that it lists, in order.
	Declared string   `json:"declared,omitempty"`
	Choices  []string `json:"choices,omitempty"`
	// NotNullName and NotNullComment are those of the constraint. The catalog names one that has no name.
	NotNullName    string `json:"notNullName,omitempty"`
	NotNullComment string `json:"notNullComment,omitempty"`
	// Generated computes the column from the others whenever a row is written.
	Generated *Expression `json:"generated,omitempty"`
	// Sequence is the one that an identity column draws from.
	Sequence ID     `json:"sequence,omitempty"`
	Identity string `json:"identity,omitempty"` // "always" or "by default".
	// DefaultSources are the sequences and functions that Default names, so that it survives their renaming.
	DefaultSources []ViewSource `json:"defaultSources,omitempty"`
	Comment        string       `json:"comment,omitempty"`
	// OID is that of its NOT NULL in catalog views, and its twin that of its default. The catalog gives it out.
	OID  ID   `json:"oid,omitempty"`
	Owns []ID `json:"owns,omitempty"` // The sequences that are dropped with it.
}

// Label is what catalog views add to a constraint or an index. The catalog gives out the ids.
type Label struct {
	OID     ID     `json:"oid,omitempty"`
	Comment string `json:"comment,omitempty"`
}

// Check is a CHECK constraint.
type Check struct {
	Label
	Name string `json:"name"`
	Expression
	Sources  []ViewSource `json:"sources,omitempty"`  // The functions that it calls.
	NotValid bool         `json:"notValid,omitempty"` // The rows that were there before it have not been tested.
}

// View is a view's text and what the names in it meant when it was made, so
// that later renames and new columns do not change it.
type View struct {
	SQL         string       `json:"sql"`
	Sources     []ViewSource `json:"sources"`
	Invoker     bool         `json:"invoker,omitempty"`     // It reads with its reader's rights, and not its owner's.
	CheckOption string       `json:"checkOption,omitempty"` // "local" or "cascaded".
	Renames     bool         `json:"renames,omitempty"`     // Its columns may not have the names that its text gives them.
}

// Materialized is the query of a materialized view.
type Materialized struct {
	Query     View `json:"query"`
	Populated bool `json:"populated,omitempty"`
}

// ViewSource is one mention of a relation in stored text.
type ViewSource struct {
	Position int            `json:"position"`
	Relation ID             `json:"relation"`
	Columns  []SourceColumn `json:"columns"`
	Function bool           `json:"function,omitempty"`
	// Name, if set, is the schema and the name of whatever the mention means. Relation is then only what it first meant.
	Name []string `json:"name,omitempty"`
	// Outside says that the mention is of a foreign relation that the catalog does not hold. Relation is then what that needs, or 0.
	Outside bool `json:"outside,omitempty"`
	// ByKey says that the text groups by the table's primary key, and so may read its other columns.
	ByKey bool `json:"byKey,omitempty"`
}

// SourceColumn is a column as a view first saw it.
type SourceColumn struct {
	ID   FieldID `json:"id"`
	Name string  `json:"name"`
	Used bool    `json:"used,omitempty"`
}

// Distribution says how rows are spread: by "hash" of Columns, "replication" or "roundrobin".
type Distribution struct {
	Kind    string    `json:"kind"`
	Columns []FieldID `json:"columns,omitempty"`
	Stated  bool      `json:"stated,omitempty"`
	// PrimaryIndex says that Columns were given as one, and Name is its name unless it is unique.
	PrimaryIndex bool   `json:"primaryIndex,omitempty"`
	Name         string `json:"name,omitempty"`
}

// PartitionKey is an Iceberg transform of a column. Width belongs to bucket and truncate.
type PartitionKey struct {
	Column    FieldID `json:"column"`
	Transform string  `json:"transform"`
	Width     int     `json:"width,omitempty"`
}

// SortKey is a column by which loads are clustered.
type SortKey struct {
	Column     FieldID `json:"column"`
	Descending bool    `json:"descending,omitempty"`
}

// IndexOf returns the place of the named column, or -1.
func (r *Relation) IndexOf(name string) int {
	return slices.IndexFunc(r.Columns, func(c Column) bool { return c.Name == name })
}

// IndexOfField returns the place of the column with that id, or -1.
func (r *Relation) IndexOfField(id FieldID) int {
	return slices.IndexFunc(r.Columns, func(c Column) bool { return c.ID == id })
}

// Types returns the types of the columns, in order.
func (r *Relation) Types() []types.Type {
	result := make([]types.Type, len(r.Columns))
	for i, c := range r.Columns {
		result[i] = c.Type
	}
	return result
}

// AddColumn appends c under a new id, and reserves ids for any fields nested in it.
func (r *Relation) AddColumn(c Column) {
	r.LastFieldID++
	c.ID = r.LastFieldID
	if c.Type.Array || c.Type.Kind == types.Interval {
		r.LastFieldID += MicrosOffset
	}
	r.Columns = append(r.Columns, c)
}

// Sources returns the mentions of other relations in the text that defines r. A table's are
// those in its policies, and the functions that its defaults and checks call.
func (r *Relation) Sources() []ViewSource {
	sources := r.mentions()
	if needsNothing := func(s ViewSource) bool { return s.Relation == 0 || s.Name != nil }; slices.ContainsFunc(sources, needsNothing) {
		return slices.DeleteFunc(slices.Clone(sources), needsNothing)
	}
	return sources
}

func (r *Relation) mentions() (sources []ViewSource) {
	switch {
	case r.Foreign != nil:
		for _, id := range r.Foreign.Needs {
			sources = append(sources, ViewSource{Position: -1, Relation: id})
		}
	case r.Server != nil:
		return []ViewSource{{Position: -1, Relation: r.Server.Definer}}
	case r.Stream != nil:
		return r.Stream.Sources()
	case r.View != nil:
		return r.View.Sources
	case r.JoinIndex != nil:
		return r.JoinIndex.Query.Sources
	case r.Function != nil:
		return r.Function.Body.Sources
	case r.Materialized != nil:
		return r.Materialized.Query.Sources
	case r.Datalake != nil:
		return r.Datalake.sources()
	}
	if r.InstanceOf != 0 {
		sources = append(sources, ViewSource{Position: -1, Relation: r.InstanceOf})
	}
	for _, c := range r.Columns {
		for _, source := range c.DefaultSources {
			if source.Function {
				sources = append(sources, source)
			}
		}
	}
	for _, c := range r.Checks {
		sources = append(sources, c.Sources...)
	}
	for _, p := range r.Policies {
		for _, c := range []*Condition{p.Using, p.Check} {
			if c != nil {
				sources = append(sources, c.Sources...)
			}
		}
	}
	return sources
}
