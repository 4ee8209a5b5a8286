package querygrid

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/external/link"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const (
	connectTimeout = 15 * time.Second
	// partingTimeout bounds a goodbye, or a request to stop a query.
	partingTimeout = 5 * time.Second
)

// utc is the zone of every remote session, and so of every value that is spelled for one.
var utc = &types.Env{Zone: time.UTC}

// product is what differs between kinds of database.
type product interface {
	// connect opens a transaction, which is read-only unless it is for writing.
	connect(ctx context.Context, to *link.Link, purpose purpose) (connection, error)
	quote(name string) string
	// bind adds an argument to a statement, and returns the SQL that stands for it. It fails for a value that c's type lacks there.
	bind(s *statement, c *column, v types.Value) (string, error)
	// compare returns SQL that is true, false and NULL for just the rows for which Tarn's own test is, or else "".
	// The operator is =, which takes any number of values, <, <=, >, >= or LIKE.
	compare(s *statement, c *column, operator string, values []types.Value) string
	// plainText returns a string column under a collation that folds the letters of ASCII as English does.
	plainText(c *column) string
	// listings returns the queries of HELP: for the names of schemas, and for the names and kinds of the tables in one.
	listings() (schemas, tables string)
	// namesakes returns a query for the schemas and names of the tables that have a name in lower case. The schema may be empty.
	namesakes(schema, table string) *statement
}

// purpose is what a connection is for.
type purpose uint8

const (
	reading purpose = iota
	writing
	passing // It runs the user's own SQL, which expects the server's own settings.
)

// connection is one remote transaction. Each of its calls stops the remote work when its context ends.
type connection interface {
	describeTable(ctx context.Context, name []string) (*description, error)
	describeQuery(ctx context.Context, sql string) (*description, error)
	// read runs a query whose result has these columns, and hands visit the values of those that are not nil.
	read(ctx context.Context, s *statement, columns []*column, visit func(row []types.Value) error) error
	// inserter returns what adds rows of some columns to a table.
	inserter(t *description, columns []*column) (inserter, error)
	exec(ctx context.Context, s *statement) error
	// close rolls back what has not been committed.
	close()
}

// statement is remote SQL and its arguments, each of which is nil, a string, an int64 or a float64.
type statement struct {
	sql  string
	args []any
}

// description is a remote table, or the result of a query.
type description struct {
	name    string // Quoted; empty for a query.
	columns []*column
	rows    int64 // An estimate; 0 if there is none.
	copies  bool  // COPY into it does what INSERT does.
}

// column is a remote column, and what it is here.
type column struct {
	schema.Column
	quoted     string
	remoteType string
	// refused says that no type here holds its values. It stands as text, and cannot be read.
	refused bool
	// opaque says that it compares differently there, so that it is only tested for NULL.
	opaque bool
	// loose says that different strings may be equal there, and narrow that its encoding is not all of UTF-8.
	loose, narrow bool
	// form tells the product how the column's values travel, and whether it has changed since it was described.
	form any
}

func (c *column) refuse() { c.Type, c.refused, c.opaque = types.Of(types.Text), true, true }

// wideNumeric returns the type for a decimal. One that no type holds whole becomes bare NUMERIC, which refuses each value that it cannot hold.
func wideNumeric(precision, scale int) types.Type {
	if precision < 1 || precision > types.MaxPrecision || scale < 0 || scale > precision {
		return types.Decimal(types.MaxPrecision, types.BareScale, types.Trimmed)
	}
	return types.Decimal(precision, scale, types.Declared)
}

func (c *column) unreadable(err error) error {
	cause := *sqlerr.From(err)
	cause.Message = "column " + c.quoted + " has a value that " + c.Type.String() + " cannot hold: " + cause.Message
	return cause.WithHint("Convert it there, with FOREIGN TABLE (SELECT ...)@server.")
}

var errChanged = sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the columns changed while the statement ran").WithHint("Run it again.")

// remoteError is one that the remote server has reported. Codes that would tell a client that its own session has ended are changed.
func remoteError(code, message, detail, hint string) error {
	clean := func(text string) string { return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "") }
	e := &sqlerr.Error{Code: sqlerr.Code(code), Message: clean(message), Detail: clean(detail), Hint: clean(hint)}
	if len(code) != 5 || code != clean(code) || code < "03" || strings.HasPrefix(code, "57P") || strings.HasPrefix(code, "25P") {
		e.Code = link.Failed
	}
	return e
}

// lost is the failure of a connection, unless it is the end of ctx or an error that is already in order.
func lost(ctx context.Context, err error) error {
	if _, known := errors.AsType[*sqlerr.Error](err); known || err == nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return sqlerr.New(sqlerr.ConnectionFailure, "the connection was lost: %v", err)
}

func isASCII(values []types.Value) bool {
	for _, v := range values {
		if strings.ContainsFunc(v.Str(), func(r rune) bool { return r >= 0x80 }) {
			return false
		}
	}
	return true
}
