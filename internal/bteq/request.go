package bteq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarn-db/tarn/internal/bteq/record"
	"github.com/tarn-db/tarn/internal/bteq/report"
	"github.com/tarn-db/tarn/internal/shell"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/tderror"
)

// Teradata's numbers for the faults that no server reports.
const (
	syntaxErrorNumber = 3706
	logonErrorNumber  = 8017
	badRecordNumber   = 2673
	lostSessionNumber = 2825
	unnumbered        = 9999
)

// warningErrors are those that BTEQ gives severity 4: mostly, that something exists already.
var warningErrors = []int64{2580, 2667, 3534, 3666, 3737, 3747, 3803, 3804, 3805}

// submit sends a request as often as .REPEAT has said.
func (j *job) submit(ctx context.Context, text string) error {
	times := j.times
	j.times, j.lastRequest = 1, text
	if ready, err := j.needSession(ctx); !ready {
		return err
	}
	j.status = status{level: j.status.level, system: j.status.system}
	fields, request, err := parser.ParseUsing(j.dialect, text)
	if err != nil {
		j.status.code = syntaxErrorNumber
		return err
	}
	if err := j.askForFormats(ctx); err != nil {
		return err
	}
	if fields != nil {
		return j.submitRecords(ctx, fields, request, times)
	}
	if times == untilEnd {
		return errors.New(".REPEAT without a number needs a request that starts with USING")
	}
	for ; times > 0 && ctx.Err() == nil; times-- {
		if goOn, err := j.settle(j.print(j.conn.Exec(ctx, request)), request); !goOn {
			return err
		}
	}
	return nil
}

// askForFormats has the server apply FORMAT and TITLE while rows go to a report.
func (j *job) askForFormats(ctx context.Context) error {
	wanted := j.rowMode() == record.Text
	if wanted == j.formatting {
		return nil
	}
	j.formatting = wanted
	return j.conn.Exec(ctx, "SET field_mode = "+strconv.FormatBool(wanted)).Close()
}

// settle takes the outcome of a request, and reports whether it may be repeated.
func (j *job) settle(outcome error, sql string) (goOn bool, _ error) {
	failure, refused := errors.AsType[*pgconn.PgError](outcome)
	switch {
	case outcome == nil:
		return true, nil
	case j.conn.IsClosed():
		j.conn, j.status.code = nil, lostSessionNumber
		j.raise(severe)
		return false, fmt.Errorf("the session has ended, and the request may or may not have been committed: %w", outcome)
	case !refused:
		return false, outcome
	}
	number, message := tderror.Split(failure.Message)
	failure.Message, failure.Severity = message, "SQLSTATE"
	if parser.MayHoldSecret(sql) {
		sql = ""
	}
	return j.failed(int64(cmp.Or(number, unnumbered)), shell.Describe(failure, sql)), nil
}

// failed records an error that has a number, and reports whether its request may be repeated.
func (j *job) failed(number int64, message string) (goOn bool) {
	j.complain(fmt.Sprintf("Failure %d %s", number, message))
	severity, stated := j.severities[number]
	switch usual, others := j.severities[anyError]; {
	case stated && !j.ignoreLevels:
	case slices.Contains(warningErrors, number):
		severity = warning
	case others && !j.ignoreLevels:
		severity = usual
	default:
		severity = userError
	}
	if severity == 0 {
		j.status.ignored = number
		return true
	}
	j.status.code = number
	j.raise(severity)
	return !j.stopRepeat && !j.status.exceeded
}

// rowWriter takes the rows of one result.
type rowWriter interface {
	Row(cells [][]byte) error
	Close() error
}

// print writes the rows and the outcome of each of a request's statements.
func (j *job) print(results *pgconn.MultiResultReader) (err error) {
	var outcomes []pgconn.CommandTag
	for results.NextResult() {
		result := results.ResultReader()
		columns := result.FieldDescriptions()
		if columns != nil && err == nil {
			err = j.printRows(result, columns)
		}
		if tag, failure := result.Close(); failure == nil {
			if tag.Select() && columns == nil { // The protocol's tag for CREATE TABLE AS.
				tag = pgconn.NewCommandTag(fmt.Sprint("CREATE TABLE ", tag.RowsAffected()))
			}
			outcomes = append(outcomes, tag)
		}
	}
	// A request that fails is undone, so nothing is said of its earlier statements.
	if err = cmp.Or(results.Close(), err); err != nil {
		j.status.activity = 0
		return err
	}
	for _, tag := range outcomes {
		j.count(tag, tag.RowsAffected())
	}
	return nil
}

func (j *job) printRows(result *pgconn.ResultReader, columns []pgconn.FieldDescription) (err error) {
	out, limit := j.rowOutput()
	var rows rowWriter = report.NewWriter(out, &j.layout, columns, func(width int) {
		j.complain(fmt.Sprintf("Warning: Lines were cut at WIDTH %d.", width))
	})
	if mode := j.rowMode(); mode != record.Text {
		if rows, err = record.NewWriter(out, mode, columns, j.charset); err != nil {
			return fatal{err}
		}
	}
	for n := int64(0); err == nil && (limit == 0 || n < limit) && result.NextRow(); n++ {
		err = rows.Row(result.Values())
	}
	if err = cmp.Or(err, rows.Close()); err != nil {
		return fatal{err}
	}
	if j.exported == nil {
		j.printf("\n")
	}
	return nil
}

// count reports a statement that has succeeded.
func (j *job) count(tag pgconn.CommandTag, rows int64) {
	j.tell("%s", completion(tag, rows))
	switch j.status.activity = rows; {
	case tag.Insert():
		j.status.inserted += rows
	case tag.Update():
		j.status.updated += rows
	case tag.Delete():
		j.status.deleted += rows
	}
}

// completions are in BTEQ's words, for which the programs around a job search its log.
var completions = map[string]string{
	"SELECT": "Query completed. %s found.", "INSERT": "Insert completed. %s added.", "UPDATE": "Update completed. %s changed.",
	"DELETE": "Delete completed. %s removed.", "MERGE": "Merge completed. %s affected.",
}

func completion(tag pgconn.CommandTag, count int64) string {
	verb, _, _ := strings.Cut(tag.String(), " ")
	form, counts := completions[verb]
	switch {
	case !counts:
		return strings.TrimRight(tag.String(), " 0123456789") + " completed."
	case count == 0:
		return fmt.Sprintf(form, "No rows")
	case count == 1:
		return fmt.Sprintf(form, "One row")
	}
	return fmt.Sprintf(form, fmt.Sprint(count, " rows"))
}
