package ast

type (
	// EmptySchema is DELETE DATABASE, which drops all that a schema holds.
	EmptySchema struct {
		ddl
		Pos
		Name Name
	}
	// TuneSchema is MODIFY DATABASE. Its options concern only space, which a schema does not reserve.
	TuneSchema struct {
		ddl
		Pos
		Name Name
	}
	// DropSessionRows is DROP TEMPORARY TABLE, which discards the session's rows of a global temporary table.
	DropSessionRows struct {
		ddl
		Pos
		Name Name
	}
)

// DuplicateRows says whether a new table takes a row that it already has.
type DuplicateRows uint8

// What a statement can say of that.
const (
	DuplicatesUnstated DuplicateRows = iota // As the table that it copies, if any.
	DuplicatesAllowed
	DuplicatesRefused
)

// Restate is Teradata's ADD of a column that exists, or of one without a type. It changes only what it states.
type Restate struct {
	action
	Add                   *AddColumn
	Nullable, DropDefault bool
}
