package ast

// OnConflict says what INSERT does with a row whose key is taken. Set is nil for DO NOTHING.
type OnConflict struct {
	Pos
	Keys       []IndexKey
	IndexWhere Expr
	Constraint Ident
	Set        []Assignment
	Where      Expr
	// AnyKey is set for ON DUPLICATE KEY UPDATE, and for REPLACE, which has no Set.
	AnyKey bool
}

// LockStrength is how much a lock on a row keeps others from doing.
type LockStrength uint8

// The strengths, weakest first.
const (
	ForKeyShare LockStrength = iota
	ForShare
	ForNoKeyUpdate
	ForUpdate
)

// LockWait says what happens when a lock is taken.
type LockWait uint8

// The ways to meet a taken lock.
const (
	Wait LockWait = iota
	NoWait
	SkipLocked
)

// RowLock is FOR UPDATE or its like. It covers every table of its query unless Of names some.
type RowLock struct {
	Pos
	Strength LockStrength
	Of       []Ident
	Wait     LockWait
	ForRead  bool // It was written as LOCKING ROW FOR READ.
}

// TableLock is one LOCKING modifier, or one table of LOCK TABLE.
type TableLock struct {
	Pos
	Kind   string // "row", "table", "view" or "database".
	Name   Name   // Empty for "row".
	Mode   string // "access" waits for nothing, "read" keeps writers out, and "write" keeps readers' locks out too.
	NoWait bool
}

// MacroParam defines a parameter of a macro.
type MacroParam struct {
	Name    Ident
	Type    TypeName
	NotNull bool
	Default *StoredExpr
	Format  string
}

type (
	// Locking takes locks and then runs Statement, which is nil for LOCK TABLE.
	Locking struct {
		Pos
		Locks     []TableLock
		Statement Statement
	}
	// CreateMacro makes a macro. In Statements, the nth parameter is a [Param] with that number.
	CreateMacro struct {
		ddl
		Pos
		Name       Name
		Replace    bool
		Params     []MacroParam
		Statements []Statement
		Body       string // The text of Statements, as it is stored.
		Enclosure  Enclosure
	}
	// Exec runs a macro. EXECUTE of one unqualified name is an [Execute], which may name a macro too.
	Exec struct {
		Pos
		Name     Name
		Args     []Expr   // A [Default] where one is left out.
		ArgNames []string // Nil, or one for each argument.
	}
)

func (*Locking) statement() {}
func (*Exec) statement()    {}
