// Package reject sets aside the rows that a load cannot read, up to a limit, and logs them in an error table.
//
// Only faults of format count: a wrong number of fields, a value that is not of its type, bad bytes. A row that
// breaks a constraint fails its statement. The error table is written in the statement's transaction, with its
// role's privileges, so it holds the rejects of exactly those loads that committed.
package reject

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Unlimited is the limit that tolerates any number of rows.
const Unlimited = -1

// Policy says what becomes of bad rows. The zero value fails at the first.
type Policy struct {
	Limit int64    // For each node that reads.
	Table []string // The error table, if there is one.
}

// ParseLimit reads a number of rows, or the word unlimited.
func ParseLimit(text string) (int64, *sqlerr.Error) {
	if strings.EqualFold(text, "unlimited") {
		return Unlimited, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "a reject limit is a number of rows or 'unlimited', not %q", text)
	}
	return n, nil
}

// Take returns the policy that some options state, and the other options. The parser makes options
// of LOG INTO and REJECT LIMIT; ON_ERROR ignore is PostgreSQL's way to ask for no limit.
func Take(options []ast.Option) (p Policy, rest []ast.Option, _ error) {
	stated := map[string]string{}
	for _, o := range options {
		var err *sqlerr.Error
		switch value := strings.ToLower(o.Value); o.Name {
		case "log_into":
			if p.Table = o.List; o.List == nil {
				err = sqlerr.New(sqlerr.SyntaxError, "LOG INTO takes the name of a table")
			}
		case "reject_limit":
			p.Limit, err = ParseLimit(value)
		case "on_error":
			if value != "stop" && value != "ignore" {
				err = sqlerr.Unsupported("ON_ERROR %s", o.Value)
			}
		default:
			rest = append(rest, o)
			continue
		}
		if _, repeated := stated[o.Name]; repeated {
			err = sqlerr.New(sqlerr.SyntaxError, "%s is stated more than once", strings.ToUpper(o.Name))
		}
		if stated[o.Name] = strings.ToLower(o.Value); err != nil {
			return p, nil, err.At(o.Position())
		}
	}
	switch _, limited := stated["reject_limit"]; {
	case stated["on_error"] == "stop" && limited:
		return p, nil, sqlerr.New(sqlerr.InvalidParameterValue, "ON_ERROR stop allows no reject limit")
	case stated["on_error"] == "ignore" && !limited:
		p.Limit = Unlimited
	}
	return p, rest, nil
}

// Log takes one statement's rejects. It is not safe for concurrent use.
type Log struct {
	Policy
	// Repeats says that the rejects to come were logged by an earlier scan of the statement. They still count against the limit.
	Repeats bool

	session Session
	spools  *spool.Store

	byNode map[int32]int64
	count  int64
	first  *sqlerr.Error
	rows   *batch.Builder
	held   *spool.Spool // Nil until a batch is full.
}

// Open makes the error table if it is missing, and checks that the session may write it. The caller closes the log.
func Open(s Session, spools *spool.Store, p Policy) (*Log, error) {
	l := &Log{Policy: p, session: s, spools: spools, byNode: map[int32]int64{}, rows: batch.NewBuilder(Types())}
	if p.Table == nil {
		return l, nil
	}
	_, err := Prepare(s, p.Table)
	return l, err
}

// Spend counts against a node's limit what earlier statements of the same load have rejected.
func (l *Log) Spend(node int32, rows int64) { l.byNode[node] += rows }

// For returns the [copyio.Target.Reject] of a file that a node reads; the primary is node 0.
func (l *Log) For(node int32, file string) func(copyio.Reject) error {
	if l.Limit == 0 {
		return nil
	}
	return func(r copyio.Reject) error { return l.Add(node, file, r) }
}

// Add takes a reject, and fails if that passes the limit.
func (l *Log) Add(node int32, file string, r copyio.Reject) error {
	if l.byNode[node]++; l.Limit != Unlimited && l.byNode[node] > l.Limit {
		return OverLimit(l.Limit, r.Cause)
	}
	if l.Repeats {
		return nil
	}
	if l.count++; l.first == nil {
		l.first = r.Cause
	}
	if l.Table == nil {
		return nil
	}
	const batchBytes = 1 << 20
	if l.rows.AppendRow(Row(node, l.session.Env().StatementStart, file, r)); l.rows.Size() < batchBytes {
		return nil
	}
	return l.hold()
}

// OverLimit is the error of the bad row that passes a limit.
func OverLimit(limit int64, cause *sqlerr.Error) *sqlerr.Error {
	over := *cause
	over.Message = fmt.Sprintf("the reject limit of %d is passed at %s", limit, cause.Message)
	return &over
}

func (l *Log) hold() error {
	if l.held == nil {
		l.held = l.spools.New(Types())
	}
	return l.held.Append(l.rows.Finish())
}

// Finish writes the rejects to the error table, and warns the client of them.
func (l *Log) Finish(ctx context.Context) error {
	if l.count == 0 {
		return nil
	}
	warning := sqlerr.New(sqlerr.Warning, "%s", Summary(l.count)).WithDetail("The first is at %s.", l.first.Message)
	if l.Table != nil {
		if err := l.write(ctx); err != nil {
			return err
		}
		warning = warning.WithHint("See table %s.", strings.Join(l.Table, "."))
	}
	l.session.Notice(warning)
	return nil
}

func (l *Log) write(ctx context.Context) error {
	if err := l.hold(); err != nil {
		return err
	}
	l.held.Finish(nil)
	return Write(l.session, l.Table, func(emit func(arrow.RecordBatch) error) error { return l.held.Each(ctx, emit) })
}

// Close frees the log.
func (l *Log) Close() {
	if l.held != nil {
		l.held.Close()
	}
}

const summarySuffix = " rejected"

// Summary is the message of the warning that ends a load with rejects.
func Summary(rows int64) string {
	if rows == 1 {
		return "1 row was" + summarySuffix
	}
	return strconv.FormatInt(rows, 10) + " rows were" + summarySuffix
}

// Counted returns the number in a [Summary], or 0 for any other message.
func Counted(message string) int64 {
	number, _, _ := strings.Cut(message, " ")
	if n, err := strconv.ParseInt(number, 10, 64); err == nil && message == Summary(n) {
		return n
	}
	return 0
}

// Session is the statement that rejects rows.
type Session interface {
	Scope() *catalog.Scope
	Env() *types.Env
	Notice(*sqlerr.Error)
	CreateTable(*ast.CreateTable) error
	// Loader checks that the role may add rows to these columns of a table, and returns what adds them.
	Loader(table, columns []string) (*Loader, error)
}
