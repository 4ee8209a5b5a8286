package ast

// Definition is a statement that defines, alters, removes or maintains objects.
type Definition interface {
	Statement
	definition()
}

type ddl struct{}

func (ddl) statement()  {}
func (ddl) definition() {}

// StoredExpr is an expression whose text the catalog keeps.
type StoredExpr struct {
	Expr Expr
	Text string
}

// ColumnDef defines a column. Its keys and CHECK constraints join those of its table or action.
type ColumnDef struct {
	Name        Ident
	Type        TypeName
	NotNull     bool
	NotNullName string // That of the constraint, if it is given.
	Default     *StoredExpr
	Identity    *Identity
	Generated   *StoredExpr
	Attributes  Attributes
}

// CheckDef defines a CHECK constraint, whose Name may be empty.
type CheckDef struct {
	Name      string
	Condition StoredExpr
	NotValid  bool
	ValidTime TimeForm
	OfType    bool // It keeps a column within its [DeclaredType].
}

// Distribution is PRIMARY INDEX (Columns) or DISTRIBUTE BY. NO PRIMARY INDEX is "roundrobin".
type Distribution struct {
	Pos
	Kind    string // "hash", "replication" or "roundrobin".
	Columns []Ident
	// PrimaryIndex says that it was spelled [UNIQUE] PRIMARY INDEX [Name].
	PrimaryIndex, Unique bool
	Name                 string
}

// PartitionKey is an entry of PARTITION BY: a column, month(column) or bucket(16, column).
type PartitionKey struct {
	Transform string // "identity", "year", "month", "day", "hour", "bucket" or "truncate".
	Width     int
	Column    Ident
}

// SortKey is an entry of a table's ORDER BY.
type SortKey struct {
	Column     Ident
	Descending bool
}

// ObjectKind is the words that name a kind of object.
type ObjectKind string

// The kinds of object.
const (
	TableObject            ObjectKind = "table"
	ViewObject             ObjectKind = "view"
	SchemaObject           ObjectKind = "schema"
	DatabaseObject         ObjectKind = "database"
	IndexObject            ObjectKind = "index"
	JoinIndexObject        ObjectKind = "join index"
	SequenceObject         ObjectKind = "sequence"
	MacroObject            ObjectKind = "macro"
	FunctionObject         ObjectKind = "function"
	ProcedureObject        ObjectKind = "procedure"
	RoutineObject          ObjectKind = "routine" // Either of those.
	MaterializedViewObject ObjectKind = "materialized view"
	ComputeGroupObject     ObjectKind = "compute group"
	ComputeProfileObject   ObjectKind = "compute profile"
	SystemObject           ObjectKind = "system" // What a privilege such as CREATE COMPUTE GROUP is on.
)

type (
	// CreateDatabase makes a database.
	CreateDatabase struct {
		ddl
		Pos
		Name        Ident
		IfNotExists bool
		Options     []Option
	}
	// CreateSchema makes a schema.
	CreateSchema struct {
		ddl
		Pos
		Name        Ident // Empty if it is the owner's.
		IfNotExists bool
		Owner       *RoleName
		Open        bool // Everyone has USAGE, so only the privileges on what it holds count.
	}
	// CreateTable makes a table from Columns, from another table (Like), or from a Query, as
	// SELECT INTO also does.
	CreateTable struct {
		ddl
		Pos
		Name                Name
		IfNotExists         bool
		Temporary           bool
		Volatile            bool // It is temporary by Teradata's rules.
		PerSession          bool // The definition lasts, and each session has its own rows.
		Duplicates          DuplicateRows
		OnCommit            string // "", "preserve rows", "delete rows" or "drop".
		Columns             []ColumnDef
		Checks              []CheckDef
		Like                *LikeTable // With a Query, it gives the columns that the query fills.
		Query               *Query
		QueryAttributes     []ColumnDef // Those of the first of the query's columns, without types.
		QueryColumns        []Ident
		ViewText            string // The text of Query, for CREATE MATERIALIZED VIEW alone.
		Materialized        bool
		NoData              bool
		Storage             string // The value of STORAGE =, in lower case.
		Options             []Option
		Distribution        *Distribution
		PartitionBy         []PartitionKey
		OrderBy             []SortKey
		Keys                []KeyDef
		ForeignKeys         []ForeignKeyDef
		Partitioning        *Partitioning
		ByColumn            bool // PARTITION BY COLUMN.
		ImpliesPrimaryIndex bool // For want of a key, the first column is that.
		Periods             []PeriodDef
		Properties          []Property
		DatalakeOnly        Pos // That of the first clause that only a datalake's table takes, or 0.
	}
	// LikeTable copies a table's columns, ahead of any others.
	LikeTable struct {
		Name                  Name
		Defaults, Constraints bool
		Indexes, Identity     bool
		Comments, Generated   bool
		// Each of these yields to what the statement itself states.
		Distribution, Partitions, Storage bool
	}
	// CreateView makes a view.
	CreateView struct {
		ddl
		Pos
		Name      Name
		OrReplace bool
		Temporary bool
		Columns   []Ident
		Query     *Query
		Text      string   // The text of Query.
		Options   []Option // WITH CHECK OPTION is the option check_option.
	}
	// Refresh runs the query of a materialized view again.
	Refresh struct {
		ddl
		Pos
		Name   Name
		NoData bool
	}
	// Reindex builds one index again, or those of a table.
	Reindex struct {
		ddl
		Pos
		Kind ObjectKind
		Name Name
	}
	// Drop removes objects.
	Drop struct {
		ddl
		Pos
		Kind     ObjectKind
		Names    []Name
		IfExists bool
		Cascade  bool
		Force    bool
		Purge    string // "purge" for PURGE ALL, and "no" for NO PURGE.
	}
	// Alter changes an object. Only tables and sequences take actions other than renaming and moving.
	Alter struct {
		ddl
		Pos
		Kind     ObjectKind
		Name     Name
		IfExists bool
		Actions  []AlterAction
	}
	// Truncate empties tables.
	Truncate struct {
		ddl
		Pos
		Tables                   []Name
		RestartIdentity, Cascade bool
	}
	// Restore is RESTORE TABLE Table TO AS OF.
	Restore struct {
		ddl
		Pos
		Table Name
		AsOf  AsOf
	}
	// Undrop brings back the table last dropped under a name.
	Undrop struct {
		ddl
		Pos
		Table Name
	}
	// Analyze refreshes the statistics of Tables, or of all.
	Analyze struct {
		ddl
		Pos
		Tables  []Name
		Columns []Ident // Those that COLLECT STATISTICS names in its one table, which must have them.
		Drop    bool    // DROP STATISTICS, which only checks its names.
	}
	// Vacuum merges, compacts and expires Tables, or all.
	Vacuum struct {
		ddl
		Pos
		Tables        []Name
		Full, Analyze bool
	}
)

// AlterAction is one change of an [Alter].
type AlterAction interface{ alterAction() }

type action struct{}

func (action) alterAction() {}

type (
	// Rename is RENAME TO.
	Rename struct {
		action
		To Ident
	}
	// SetSchema moves a table or view.
	SetSchema struct {
		action
		Schema Ident
	}
	// AddColumn adds a column.
	AddColumn struct {
		action
		Column      ColumnDef
		Checks      []CheckDef
		Keys        []KeyDef
		ForeignKeys []ForeignKeyDef
		IfNotExists bool
	}
	// DropColumn removes a column.
	DropColumn struct {
		action
		Column            Ident
		IfExists, Cascade bool
	}
	// RenameColumn renames a column.
	RenameColumn struct {
		action
		Column, To Ident
	}
	// SetColumnType changes a column's type; Using may be nil.
	SetColumnType struct {
		action
		Column Ident
		Type   TypeName
		Using  Expr
	}
	// SetDefault sets a column's default, or drops it if Default is nil.
	SetDefault struct {
		action
		Column  Ident
		Default *StoredExpr
	}
	// SetNotNull sets or drops NOT NULL.
	SetNotNull struct {
		action
		Column  Ident
		NotNull bool
		Name    string // That of the constraint, if it is given.
	}
	// AddCheck adds a CHECK constraint.
	AddCheck struct {
		action
		Check CheckDef
	}
	// DropConstraint removes a constraint.
	DropConstraint struct {
		action
		Name              Ident
		IfExists, Cascade bool
	}
	// SetOptions is SET (...), or RESET (...).
	SetOptions struct {
		action
		Options []Option
		Reset   bool
	}
	// Tune sets something of a column, or of a table if Column has no name, that only PostgreSQL's planner, pages or replication read.
	Tune struct {
		action
		Column Ident
	}
	// Reorganize merges small objects and sorts them again.
	Reorganize struct{ action }
)
