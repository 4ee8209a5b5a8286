// Package tderror gives errors the numbers that Teradata's scripts and procedures test.
//
// A number follows from the SQLSTATE, and from the error's cause where one state has several. A client
// gets it at the start of the message, as in "[Error 3807] there is no table or view named ...".
package tderror

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Other is the number of an error that Teradata has no like of.
const Other = 9999

const labelStart, labelEnd = "[Error ", "] "

// The causes that only procedures meet.
const (
	NoData          sqlerr.Cause = "no data"
	SeveralRowsInto sqlerr.Cause = "several rows for variables"
)

var byCause = map[sqlerr.Cause]int{
	NoData:                          7632,
	SeveralRowsInto:                 7627,
	sqlerr.DuplicatePrimaryIndexKey: 2801,
	sqlerr.DuplicateRow:             2802,
	sqlerr.ManySourceRows:           7547,
	sqlerr.NoPartition:              5728,
	sqlerr.NoMacro:                  3824,
	sqlerr.UnmatchedEnd:             3510,
	sqlerr.AfterDefinition:          3932,
	sqlerr.AbortWithMessage:         3513,
}

// inColumn serves errors that name the column whose value was bad.
var inColumn = map[sqlerr.Code]int{
	sqlerr.InvalidTextRepresentation: 2621,
	sqlerr.InvalidDatetimeFormat:     2666,
	sqlerr.DatetimeFieldOverflow:     2666,
}

var byCode = map[sqlerr.Code]int{
	sqlerr.CardinalityViolation:        3669,
	sqlerr.StringDataRightTruncation:   3996,
	sqlerr.NumericValueOutOfRange:      2616,
	sqlerr.SequenceLimitExceeded:       5753,
	sqlerr.NullValueNotAllowed:         3604,
	sqlerr.InvalidDatetimeFormat:       2665,
	sqlerr.DatetimeFieldOverflow:       2665,
	sqlerr.IntervalFieldOverflow:       7453,
	sqlerr.SubstringError:              2663,
	sqlerr.DivisionByZero:              2618,
	sqlerr.InvalidArgumentForLogarithm: 2607,
	sqlerr.InvalidArgumentForPower:     2622,
	sqlerr.InvalidTextRepresentation:   2620,
	sqlerr.CharacterNotInRepertoire:    6706,
	sqlerr.UntranslatableCharacter:     6706,
	sqlerr.BadCopyFileFormat:           2673,
	sqlerr.NotNullViolation:            3604,
	sqlerr.ForeignKeyViolation:         2700,
	sqlerr.RestrictViolation:           2700,
	sqlerr.UniqueViolation:             2803,
	sqlerr.CheckViolation:              5317,
	sqlerr.WithCheckOptionViolation:    3564,
	sqlerr.InvalidAuthorization:        8017,
	sqlerr.InvalidPassword:             8017,
	sqlerr.DependentObjectsStillExist:  3552,
	sqlerr.InvalidCatalogName:          3802,
	sqlerr.InvalidSchemaName:           3802,
	sqlerr.TransactionRollback:         3514,
	sqlerr.SerializationFailure:        2631, // Scripts run the request again on this number, which is the cure here too.
	sqlerr.DeadlockDetected:            2631,
	sqlerr.InsufficientPrivilege:       3523,
	sqlerr.SyntaxError:                 3706,
	sqlerr.FeatureNotSupported:         3706,
	sqlerr.NameTooLong:                 3737,
	sqlerr.DuplicateColumn:             3560,
	sqlerr.AmbiguousColumn:             3809,
	sqlerr.UndefinedColumn:             5628,
	sqlerr.UndefinedObject:             3807,
	sqlerr.UndefinedTable:              3807,
	sqlerr.UndefinedFunction:           5589,
	sqlerr.GroupingError:               3504,
	sqlerr.DatatypeMismatch:            3800,
	sqlerr.CannotCoerce:                3532,
	sqlerr.WrongObjectType:             3853,
	sqlerr.DuplicateDatabase:           5612,
	sqlerr.DuplicateSchema:             5612,
	sqlerr.DuplicateTable:              3803,
	sqlerr.InsufficientResources:       2646,
	sqlerr.OutOfMemory:                 2646,
	sqlerr.DiskFull:                    2646,
	sqlerr.TooManyConnections:          8024,
	sqlerr.StatementTooComplex:         3710,
	sqlerr.LockNotAvailable:            7423,
	sqlerr.QueryCanceled:               3110,
}

// Number returns that of an error, and 0 for nil.
func Number(err error) int {
	if err == nil {
		return 0
	}
	e := sqlerr.From(err)
	switch {
	case byCause[e.Cause] != 0:
		return byCause[e.Cause]
	case e.Column != "" && inColumn[e.Code] != 0:
		return inColumn[e.Code]
	case byCode[e.Code] != 0:
		return byCode[e.Code]
	case strings.HasPrefix(string(e.Code), "42"): // The class of statements that are wrongly written.
		return byCode[sqlerr.SyntaxError]
	}
	return Other
}

// states holds the SQLSTATEs that procedures commonly test, where Teradata's is not ours.
var states = map[int]sqlerr.Code{3523: "42000", 3802: "42000", 3803: "52010", 3807: "42000", 3824: "42000"}

// State returns an error's SQLSTATE as a procedure knows it.
func State(e *sqlerr.Error) sqlerr.Code {
	if state, differs := states[Number(e)]; differs {
		return state
	}
	return e.Code
}

// Labeled returns a copy whose message starts with its number.
func Labeled(e *sqlerr.Error) *sqlerr.Error {
	labeled := *e
	labeled.Message = fmt.Sprint(labelStart, Number(e), labelEnd, e.Message)
	return &labeled
}

// Split reads a message that [Labeled] has made. Any other has the number 0.
func Split(message string) (number int, rest string) {
	label, rest, _ := strings.Cut(message, labelEnd)
	digits, isLabel := strings.CutPrefix(label, labelStart)
	if number, err := strconv.Atoi(digits); isLabel && err == nil {
		return number, rest
	}
	return 0, message
}
