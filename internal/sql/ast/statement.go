package ast

import "strings"

// Statement is a whole statement.
type Statement interface {
	Node
	statement()
}

// Assignment is SET column = Value, or SET (columns) = a [Row] or a [Subquery].
type Assignment struct {
	Columns    []Ident
	Subscripts []Expr // Those of a single column, as in SET a[1] = Value.
	Value      Expr
}

// MergeMatch says which rows a WHEN clause of MERGE is for.
type MergeMatch uint8

// The rows that a WHEN clause can be for.
const (
	Matched MergeMatch = iota
	NotMatchedByTarget
	NotMatchedBySource
)

// MergeWhen is one WHEN clause of MERGE.
type MergeWhen struct {
	Pos
	Match     MergeMatch
	Condition Expr
	Action    string // "insert", "update", "delete" or "nothing".
	Set       []Assignment
	Columns   []Ident
	Values    []Expr // Nil for DEFAULT VALUES.
}

// Option is a named setting of COPY, EXPLAIN or WITH (...). A name alone has an empty Value and Bare.
type Option struct {
	Pos
	Name  string
	Value string
	Bare  bool
	List  []string // A parenthesised list of names; * is the Value "*".
}

// Bool reads the option as a switch, which a name alone turns on.
func (o Option) Bool() (on, ok bool) {
	switch strings.ToLower(o.Value) {
	case "true", "on", "1":
		return true, true
	case "false", "off", "0":
		return false, true
	}
	return o.Bare, o.Bare
}

type (
	// Insert adds rows. Source is nil for DEFAULT VALUES.
	Insert struct {
		Pos
		With       *With
		Table      *TableRef
		Columns    []Ident
		Source     *Query
		Overriding string // "system value" or "user value".
		OnConflict *OnConflict
		Returning  []SelectItem
	}
	// Update changes rows.
	Update struct {
		Pos
		With      *With
		Table     *TableRef
		Set       []Assignment
		From      []TableExpr
		Where     Expr
		Else      *Insert // Runs if no row matches.
		Returning []SelectItem
	}
	// Delete removes rows.
	Delete struct {
		Pos
		With      *With
		Table     *TableRef
		Using     []TableExpr
		Where     Expr
		Returning []SelectItem
	}
	// Merge inserts, changes and removes rows according to a source.
	Merge struct {
		Pos
		With      *With
		Table     *TableRef
		Source    TableExpr
		On        Expr
		Whens     []MergeWhen
		Returning []SelectItem
	}
	// Copy moves rows from or to the client. The older spellings of options become the current ones.
	Copy struct {
		Pos
		Table   *TableRef
		Columns []Ident
		Query   *Query // In place of Table.
		In      bool
		Options []Option
	}
	// Explain shows a statement's plan.
	Explain struct {
		Pos
		Analyze, Verbose bool
		Omit             []string // Those of "costs", "timing", "summary" and "buffers" that are turned off.
		Statement        Statement
	}

	// Begin opens a transaction.
	Begin struct {
		Pos
		Modes TransactionModes
		Nests bool // It is BT.
	}
	// SetTransaction sets the modes of this transaction, or with Session those of later ones.
	SetTransaction struct {
		Pos
		Modes   TransactionModes
		Session bool
	}
	// Commit ends a transaction and keeps its work. With Chain another begins, in the same modes.
	Commit struct {
		Pos
		Chain bool
		Nests bool // It is ET.
	}
	// Rollback ends a transaction and discards its work, or returns to a Savepoint.
	Rollback struct {
		Pos
		Savepoint string
		Chain     bool
	}
	// Savepoint marks a point to roll back to.
	Savepoint struct {
		Pos
		Name string
	}
	// Release forgets a savepoint.
	Release struct {
		Pos
		Name string
	}

	// Set changes a setting. No Values means DEFAULT, as does RESET, and RESET ALL has the Name
	// "all". SET TIME ZONE names "timezone", SET SCHEMA "search_path", SET NAMES "client_encoding".
	Set struct {
		Pos
		Name     string
		Values   []string
		Local    bool
		Reset    bool
		Database bool // Written as DATABASE name, which needs a schema that exists.
	}
	// Show prints a setting, or "all". Spellings of several words become the setting's name.
	Show struct {
		Pos
		Name string
	}
	// Prepare names a statement.
	Prepare struct {
		Pos
		Name      string
		Types     []TypeName
		Statement Statement
	}
	// Execute runs a named statement.
	Execute struct {
		Pos
		Name string
		Args []Expr
	}
	// Deallocate forgets a named statement, or all if Name is empty.
	Deallocate struct {
		Pos
		Name string
	}
	// Declare opens a cursor.
	Declare struct {
		Pos
		Name                   string
		Binary, NoScroll, Hold bool
		Query                  *Query
	}
	// Fetch reads Count rows of a cursor, backward if that is negative. With Jump, which is "absolute"
	// or "relative", it reads the one row at that place. With Move it only counts the rows.
	Fetch struct {
		Pos
		Name  string
		Jump  string
		Count int64
		Move  bool
	}
	// Close ends a cursor, or all if Name is empty.
	Close struct {
		Pos
		Name string
	}
	// Discard resets "all", "temp", "plans" or "sequences".
	Discard struct {
		Pos
		What string
	}
	// SetConstraints says when deferrable constraints are tested.
	SetConstraints struct {
		Pos
		Names    []Name // Nil for ALL.
		Deferred bool
	}
	// Unlisten has nothing to undo, since no session can listen. Pools send it to reset a connection.
	Unlisten struct{ Pos }
)

// TransactionModes are the modes that a statement states.
type TransactionModes struct {
	Isolation string // Such as "repeatable read"; empty if unstated.
	ReadOnly  *bool
}

func (*Query) statement()          {}
func (*Insert) statement()         {}
func (*Update) statement()         {}
func (*Delete) statement()         {}
func (*Merge) statement()          {}
func (*Copy) statement()           {}
func (*Explain) statement()        {}
func (*Begin) statement()          {}
func (*SetTransaction) statement() {}
func (*Commit) statement()         {}
func (*Rollback) statement()       {}
func (*Savepoint) statement()      {}
func (*Release) statement()        {}
func (*Set) statement()            {}
func (*Show) statement()           {}
func (*Prepare) statement()        {}
func (*Execute) statement()        {}
func (*Deallocate) statement()     {}
func (*SetConstraints) statement() {}
func (*Unlisten) statement()       {}
func (*Discard) statement()        {}
func (*Declare) statement()        {}
func (*Fetch) statement()          {}
func (*Close) statement()          {}
