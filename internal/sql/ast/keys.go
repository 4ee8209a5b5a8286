package ast

// IndexKey is a column or, if Expr is set, an expression of an index.
type IndexKey struct {
	Pos
	Column                 Ident
	Expr                   *StoredExpr
	Collation              string // Empty unless it is stated.
	Descending, NullsFirst bool   // NullsFirst defaults to Descending.
}

// KeyDef defines an index or the constraint that it enforces. Its Name may be empty.
type KeyDef struct {
	Pos
	Name             string
	Kind             string // "primary key", "unique", or "" for [UNIQUE] INDEX.
	Unique           bool   // Set for both kinds of constraint too.
	Keys             []IndexKey
	Include          []Ident
	Where            *StoredExpr
	NullsNotDistinct bool
	NotEnforced      bool
	ValidTime        TimeForm // Of a key of a temporal table.
	WithoutOverlaps  bool     // The last of Keys is the table's valid time.
	Options          []Option
	UsingIndex       Ident // An index that becomes the constraint, in place of Keys.
}

// ForeignKeyDef defines a foreign key. Its Name and ParentColumns may be empty.
type ForeignKeyDef struct {
	Pos
	Name               string
	Columns            []Ident
	Parent             Name
	ParentColumns      []Ident
	OnDelete, OnUpdate string // "" for NO ACTION, "restrict", "cascade", "set null" or "set default".
	MatchFull          bool
	Deferrable         bool
	Deferred           bool // INITIALLY DEFERRED.
	NotEnforced        bool // Also REFERENCES WITH NO CHECK OPTION.
	ValidTime          TimeForm
	NotValid           bool
}

// Identity is GENERATED ... AS IDENTITY.
type Identity struct {
	Pos
	Always  bool
	Options SequenceOptions
}

// SequenceOptions are those that a statement states. The others are nil or false.
type SequenceOptions struct {
	Type                              *TypeName
	Start, Increment, Min, Max, Cache *int64
	NoMin, NoMax                      bool
	Cycle                             *bool
	Restart                           bool
	RestartWith                       *int64
	OwnedBy                           *Name // table.column, or no parts for NONE.
	Name                              *Name // SEQUENCE NAME, for an identity column.
}

type (
	// CreateIndex is CREATE INDEX in either spelling.
	CreateIndex struct {
		ddl
		Pos
		Table       Name
		IfNotExists bool
		Key         KeyDef
		More        []KeyDef // Teradata makes several at once.
	}
	// DropIndexOn is DROP INDEX name ON Table, or DROP INDEX (Columns) ON Table.
	DropIndexOn struct {
		ddl
		Pos
		Table   Name
		Name    Ident
		Columns []Ident
	}
	// CreateJoinIndex makes a join index. Distribution is nil without a primary index.
	CreateJoinIndex struct {
		ddl
		Pos
		Name         Name
		Query        *Query
		Text         string      // The text of Query.
		Where        *StoredExpr // That of its outermost SELECT, if it has one.
		Distribution *Distribution
	}
	// CreateSequence makes a sequence.
	CreateSequence struct {
		ddl
		Pos
		Name                   Name
		IfNotExists, Temporary bool
		Options                SequenceOptions
	}
)

type (
	// AddKey adds a primary or unique key.
	AddKey struct {
		action
		Key KeyDef
	}
	// AddForeignKey adds a foreign key.
	AddForeignKey struct {
		action
		Key ForeignKeyDef
	}
	// ValidateConstraint tests the stored rows against a constraint.
	ValidateConstraint struct {
		action
		Name Ident
	}
	// RenameConstraint renames a constraint.
	RenameConstraint struct {
		action
		Name, To Ident
	}
	// SetStorage is [SET] STORAGE = name, in lower case.
	SetStorage struct {
		action
		Storage Ident
	}
	// SetDistribution is DISTRIBUTE BY, or MODIFY [UNIQUE | NO] PRIMARY INDEX.
	SetDistribution struct {
		action
		Distribution Distribution
	}
	// SetIdentity adds an identity to a column, or drops it if Identity is nil.
	SetIdentity struct {
		action
		Column   Ident
		Identity *Identity
		IfExists bool
	}
	// AlterSequence changes a sequence or, if Column has a name, that column's identity.
	AlterSequence struct {
		action
		Column  Ident
		Always  *bool // SET GENERATED.
		Options SequenceOptions
	}
)
