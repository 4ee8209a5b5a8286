// Package load is tarn load: a client that puts files into a table, which it makes if need be.
//
// It finds each file's layout itself, and sends the records through COPY for the server to convert. It commits in
// parts, each with the file's position (see package checkpoint), and reads that position under a lock at the start
// of every part. So however a run ends, and even if two run at once, no row is loaded twice.
package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarn-db/tarn/internal/ingest/reject"
	"github.com/tarn-db/tarn/internal/shell"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/textfile"
)

// Job is one run.
type Job struct {
	Target shell.Target
	// Connect, if it is set, takes the place of Target.
	Connect func(context.Context, func(*pgconn.Notice)) (*pgconn.PgConn, error)
	Files   []string
	Upload  *Upload // Comes before the files.
	Table   string  // As SQL writes it, like ErrorTable.
	Text    textfile.Options

	ErrorTable  string
	RejectLimit int64
	PartBytes   int64 // How much is sent between commits.

	Again       bool // Load files that were loaded before.
	ByPosition  bool
	IgnoreExtra bool
	Cast        bool // Convert as COPY does, even into types that were inferred.
	DryRun      bool

	Out      io.Writer // For the outcome.
	Log      io.Writer // For notes and progress.
	Terminal bool      // Log is one, so a line can be rewritten.

	preview *Preview // Set by Foresee.
}

type run struct {
	*Job
	server   *server
	progress *progress
	files    []*file
	table    *table
	// presuming is set while the table has the types of the first rows. What is said then is not said again.
	presuming bool
	said      []string
	// rows and rejected count this run's; spent counts the rejects of the unfinished loads that it resumes as well.
	rows, rejected, spent int64
}

// Run loads the files. Its errors are fit for a terminal.
func Run(ctx context.Context, job *Job) error {
	r := &run{Job: job, progress: startProgress(job.Log, job.Terminal)}
	defer r.progress.stop()
	err := r.run(ctx)
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = errors.New("the load was interrupted")
	}
	message := explain(err)
	if r.rows > 0 || r.server != nil && r.server.inDoubt || slices.ContainsFunc(r.files, (*file).isUnderWay) {
		message += "\nWhat was committed stays in the table. Run the same command again to go on from there; no row will be doubled."
	}
	return errors.New(shell.Harmless(message))
}

func (r *run) run(ctx context.Context) (err error) {
	began := time.Now()
	defer func() {
		for _, f := range r.files {
			f.close()
		}
	}()
	if err := r.findFiles(); err != nil {
		return err
	}
	if r.server, err = connect(ctx, r.Job, r.note); err != nil {
		return err
	}
	defer r.server.close()
	if r.table, err = r.server.describe(ctx); err != nil {
		return err
	}
	if r.table != nil {
		if err := r.findPositions(ctx); err != nil {
			return err
		}
	}
	if err := r.load(ctx); err != nil || r.DryRun {
		return err
	}
	var bytes int64
	loaded := 0
	for _, f := range r.files {
		if f.source != nil {
			bytes, loaded = bytes+f.size, loaded+1
		}
	}
	r.progress.stop()
	if loaded == 0 {
		fmt.Fprintln(r.Out, "Nothing was loaded. To add the same rows once more, use --again.")
		return nil
	}
	took := time.Since(began).Seconds()
	outcome := fmt.Sprintf("Loaded %s into %s in %.1f s (%s rows/s, %s/s).", counted(r.rows, "row"), r.Table, took,
		humanize.Comma(int64(float64(r.rows)/took)), humanize.Bytes(uint64(float64(bytes)/took)))
	if r.rejected > 0 {
		if outcome += " " + reject.Summary(r.rejected); r.ErrorTable != "" {
			outcome += ": see " + r.ErrorTable
		}
		outcome += "."
	}
	fmt.Fprintln(r.Out, shell.Harmless(outcome))
	return nil
}

func (r *run) load(ctx context.Context) error {
	if loaded, err := r.loadPresuming(ctx); loaded || err != nil {
		return err
	}
	switch err := r.prepare(ctx); {
	case err == nil && r.preview != nil:
		return r.files[0].blame(r.foresee(ctx, r.files[0]))
	case err != nil || r.DryRun:
		return err
	}
	for _, f := range r.files {
		if f.source == nil {
			continue
		}
		if err := r.loadFile(ctx, f); err != nil {
			return f.blame(err)
		}
	}
	return nil
}

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

func (r *run) note(format string, args ...any) {
	message := shell.Harmless(asFlags(fmt.Sprintf(format, args...)))
	if r.presuming {
		r.said = append(r.said, message)
	} else if slices.Contains(r.said, message) {
		return
	}
	r.progress.say(message)
}

func asFlags(text string) string {
	return textfile.Respell(text, func(option string) string { return "--" + strings.ReplaceAll(option, "_", "-") })
}

// explain words an error, from either end, with its advice.
func explain(err error) string {
	message := err.Error()
	if e, ok := errors.AsType[*sqlerr.Error](err); ok {
		message = strings.Replace(message, e.Error(), fmt.Sprintf("%s (SQLSTATE %s)", e.Message, e.Code), 1)
		for _, part := range [][2]string{{"DETAIL", e.Detail}, {"HINT", e.Hint}} {
			if part[1] != "" {
				message += "\n" + part[0] + ": " + asFlags(part[1])
			}
		}
	}
	return message
}
