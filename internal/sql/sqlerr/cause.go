package sqlerr

// Cause tells apart the errors that share a SQLSTATE. Most have none.
type Cause string

// The causes.
const (
	DuplicatePrimaryIndexKey Cause = "duplicate key in a primary index"
	DuplicateRow             Cause = "duplicate row"
	ManySourceRows           Cause = "several source rows for one target"
	NoPartition              Cause = "no partition"
	NoFunctionOfName         Cause = "no function of that name"
	NoMacro                  Cause = "no macro"
	UnmatchedEnd             Cause = "end without a beginning"
	AfterDefinition          Cause = "statement after a definition"
	AbortWithMessage         Cause = "abort with a message"
)

// Because returns a copy that has a cause.
func (e Error) Because(cause Cause) *Error {
	e.Cause = cause
	return &e
}
