package load

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// previewRows is how many rows a preview shows.
const previewRows = 100

// Upload is a file that came as a stream, and is kept for several jobs. It is known by its content.
type Upload struct{ kept file }

// Receive keeps all of a stream in a temporary file.
func Receive(name string, stream io.Reader) (*Upload, error) {
	u := &Upload{file{name: name}}
	if err := u.kept.copyStream(stream); err != nil {
		u.Close()
		return nil, err
	}
	return u, nil
}

// Close removes the temporary file.
func (u *Upload) Close() { u.kept.close() }

// lend returns the file for one job, which leaves it in place.
func (u *Upload) lend() *file {
	lent := u.kept
	lent.lent = true
	return &lent
}

// Preview is what a load of one file would do.
type Preview struct {
	Format  string          `json:"format"`
	Create  string          `json:"create"` // The statement that makes the table; empty if it exists.
	Columns []PreviewColumn `json:"columns"`
	Rows    [][]*string     `json:"rows"` // The first, as they would be stored.
}

// PreviewColumn is a column that the file would fill.
type PreviewColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Foresee is a dry run that also converts the start of the job's first file.
func Foresee(ctx context.Context, job Job) (*Preview, error) {
	job.DryRun, job.preview = true, &Preview{Columns: []PreviewColumn{}, Rows: [][]*string{}}
	return job.preview, Run(ctx, &job)
}

// foreseeStart puts a file back at its beginning if a load would, and leaves its checkpoint as it is.
func (r *run) foreseeStart(ctx context.Context, f *file) (err error) {
	over := r.Again
	if !over && f.position.Rows > 0 {
		over, err = r.server.isEmpty(ctx)
	}
	if over {
		f.position = position{}
	}
	return err
}

// foresee loads the start of a file into a temporary table, which is never committed. So the values are the server's own.
func (r *run) foresee(ctx context.Context, f *file) error {
	p, trial := r.preview, *r.server
	if p.Create = r.table.create; f.source == nil {
		return nil
	}
	p.Format, trial.table, trial.errorTable = f.format(), "pg_temp.preview", ""
	var definitions []string
	for _, name := range f.columns {
		c := r.table.columns[slices.Index(r.table.names(), name)]
		p.Columns, definitions = append(p.Columns, PreviewColumn{name, c.sqlType}), append(definitions, parser.QuoteIdent(name)+" "+c.sqlType)
	}
	_, err := trial.exec(ctx, begin, "CREATE TEMPORARY TABLE preview ("+strings.Join(definitions, ", ")+")")
	if sqlerr.Is(err, sqlerr.InsufficientPrivilege) {
		r.note("Note: rows are shown only to a role that may make temporary tables.")
		return nil
	} else if err != nil {
		return err
	}
	feed, err := r.openFeed(ctx, f, "Reading")
	if err != nil {
		return err
	}
	defer feed.close()
	option, err := r.partOption(f, feed)
	if err != nil {
		return err
	}
	feed.partEnd = feed.offset + 1
	if _, _, err := trial.copy(ctx, f.columns, option, r.RejectLimit, feed); err != nil {
		return err
	}
	rows, err := trial.exec(ctx, "SELECT * FROM "+trial.table+" LIMIT "+strconv.Itoa(previewRows))
	for _, row := range rows {
		cells := make([]*string, len(row))
		for i, cell := range row {
			if cell != nil {
				cells[i] = new(string(cell))
			}
		}
		p.Rows = append(p.Rows, cells)
	}
	return errors.Join(feed.err, err)
}
