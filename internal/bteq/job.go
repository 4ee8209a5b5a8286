// Package bteq runs scripts written for Teradata's BTEQ: requests, and dot commands that log on, branch on
// the last request's outcome, and move rows to and from files.
//
// A failed request does not end a job. It sets ERRORCODE and raises ERRORLEVEL, which is the exit status
// unless the script gives another. A command that is malformed or not supported raises ERRORLEVEL too.
// Two faults do end it, since what follows would run unguarded or write nowhere: see [fatal].
package bteq

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarn-db/tarn/internal/bteq/report"
	"github.com/tarn-db/tarn/internal/bteq/script"
	"github.com/tarn-db/tarn/internal/shell"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
)

// The usual severities.
const (
	notLoggedOn = 2
	warning     = 4
	userError   = 8
	severe      = 12
)

const maxNestedScripts = 16

// Options say where a job connects and prints.
type Options struct {
	// Target's stated parts override those of .LOGON, but for the user. If it states any, a script needs no .LOGON.
	Target   shell.Target
	Out, Log io.Writer
}

type job struct {
	Options
	settings
	layout report.Layout
	status status
	out    *bufio.Writer

	conn       *pgconn.PgConn
	triedLogon bool
	formatting bool // The server applies FORMAT and TITLE.
	exported   *exportFile
	imported   *importFile

	seeking     string // The label of a GOTO.
	blocks      []block
	times       int64 // How often the next request is sent.
	lastRequest string
	scripts     int
	place       string // The file and line of the item in hand.
}

// exit unwinds a job that is to end with a status.
type exit int64

func (e exit) Error() string { return fmt.Sprint("exit ", int64(e)) }

// fatal marks an error after which a job cannot safely go on: an IF that cannot be read, or a file that cannot be written.
type fatal struct{ error }

// Run runs a script, and returns the job's exit status.
func Run(ctx context.Context, o Options, name string, input io.Reader) int {
	j := &job{Options: o, layout: report.Usual(), out: bufio.NewWriterSize(o.Out, 1<<16), times: 1}
	j.settings = settings{dialect: dialect.TeradataBTET, severities: map[int64]int64{}, maxError: math.MaxInt64, echo: true}
	err := j.runScript(ctx, name, input, 0)
	if err == nil && j.seeking != "" {
		err = fmt.Errorf("no .LABEL %s follows the .GOTO, so the rest of the script was passed over", j.seeking)
	}
	err = j.judge(err)
	code, stated := errors.AsType[exit](err)
	if err := errors.Join(j.closeExport(), j.out.Flush()); err != nil {
		j.complain("Error: " + err.Error())
		code, stated = severe, true
	}
	if j.closeImport(); !stated {
		code = exit(j.status.level)
	}
	j.logoff()
	j.printf(" *** RC (return code) = %d\n", code)
	_ = j.out.Flush() // The job's work is done, and its status stands.
	if code != 0 && code%256 == 0 {
		return 255 // The system keeps eight bits, and a failure must not look like success.
	}
	return int(code % 256)
}

// runScript returns nil, an [exit], or why the input cannot be read.
func (j *job) runScript(ctx context.Context, name string, input io.Reader, skip int) error {
	if j.scripts++; j.scripts > maxNestedScripts {
		return fatal{fmt.Errorf("scripts run each other more than %d deep", maxNestedScripts)}
	}
	defer func(place string) { j.scripts, j.place = j.scripts-1, place }(j.place)
	items := script.NewReader(dialect.TeradataBTET, input)
	items.Skip(skip)
	for {
		item, err := items.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fatal{err}
		}
		j.place = fmt.Sprintf("%s:%d", name, item.Line)
		err = j.runItem(ctx, item)
		if ctx.Err() != nil {
			err = fatal{errors.New("the job was interrupted")}
		}
		if err = j.judge(cmp.Or(err, j.flush())); err != nil {
			return err
		}
	}
}

func (j *job) runItem(ctx context.Context, item script.Item) error {
	if !item.Command {
		if j.passingOver() {
			return nil
		}
		if j.show(parser.Redact(item.Text)); item.Unfinished {
			j.status.code = syntaxErrorNumber
			return errors.New("the request has no semicolon at its end, and was not sent")
		}
		return j.submit(ctx, item.Text)
	}
	c, err := parseCommand(item.Text)
	branches := c.name == "ELSEIF" || c.name == "ELSE" || c.name == "ENDIF"
	switch {
	case j.seeking != "" && c.label != j.seeking:
		return nil
	case j.seeking != "":
		j.seeking = ""
	case j.passingOver() && !branches:
		if c.opensBlock {
			j.blocks = append(j.blocks, block{done: true})
		}
		return nil
	}
	j.show(withoutPassword(item.Text))
	switch {
	case err == nil:
		return c.run(ctx, j)
	case branches || slices.Contains([]string{"IF", "GOTO", "QUIT", "EXIT", "EXPORT"}, c.name):
		return fatal{err}
	}
	return err
}

// judge reports an item's fault, and returns an [exit] if the job must end.
func (j *job) judge(err error) error {
	if _, ends := errors.AsType[exit](err); ends {
		return err
	}
	if _, stops := errors.AsType[fatal](err); stops {
		j.complain("Error: " + err.Error())
		return exit(max(j.status.level, severe))
	}
	if err != nil {
		j.complain("Error: " + err.Error())
		j.raise(userError)
	}
	if j.status.exceeded {
		j.complain(fmt.Sprintf("The job ends, because a severity is above MAXERROR %d.", j.maxError))
		return exit(j.status.level)
	}
	return nil
}

func (j *job) raise(severity int64) {
	j.status.level = max(j.status.level, severity)
	j.status.exceeded = j.status.exceeded || severity > j.maxError
}

// printf writes to the job's output. A fault in that is found at the next flush.
func (j *job) printf(format string, args ...any) {
	_, _ = j.out.WriteString(shell.Harmless(fmt.Sprintf(format, args...)))
}

func (j *job) show(text string) {
	if j.echo {
		j.printf("%s\n", text)
	}
}

func (j *job) tell(format string, args ...any) {
	if !j.quiet {
		j.printf(" *** "+format+"\n\n", args...)
	}
}

func (j *job) complain(message string) {
	text := " *** " + strings.ReplaceAll(message, "\n", "\n     ")
	if j.place != "" {
		text += "\n     at " + j.place
	}
	if j.errorsToOut {
		j.printf("%s\n\n", text)
		return
	}
	_ = j.out.Flush() // So that the two streams stay in order.
	fmt.Fprint(j.Log, shell.Harmless(text), "\n\n")
}

func (j *job) flush() error {
	err := j.out.Flush()
	if j.exported != nil {
		err = cmp.Or(err, j.exported.Flush())
	}
	if err != nil {
		return fatal{err}
	}
	return nil
}
