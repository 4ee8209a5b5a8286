package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarn-db/tarn/internal/ingest/load"
	"github.com/tarn-db/tarn/internal/ingest/reject"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/textfile"
)

const (
	maxUpload  = 1 << 30
	uploadTime = time.Hour
	// onePart is more than any upload holds, so a load commits all of its rows or none.
	onePart = 1 << 60
)

var errNoUpload = sqlerr.New(sqlerr.UndefinedObject, "the file is no longer kept").WithHint("Choose it again.")

// upload is a visit's file.
type upload struct {
	id      string
	file    *load.Upload
	release func()
	working sync.Mutex // One job reads it at a time.
}

// keepUpload takes the place of the visit's last, if it has one.
func (v *visit) keepUpload(u *upload) {
	v.mu.Lock()
	if !v.ended || u == nil {
		u, v.upload = v.upload, u
	}
	v.mu.Unlock()
	if u != nil {
		u.file.Close()
		u.release()
	}
}

func (c *Console) receiveUpload(w http.ResponseWriter, r *http.Request, v *visit) error {
	size := r.ContentLength
	if size < 0 {
		return sqlerr.New(sqlerr.ProtocolViolation, "an upload must state its length")
	} else if size > maxUpload {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the file is over the console's limit of %d GiB", maxUpload>>30).
			WithHint("Compress it, or use tarn load.")
	}
	v.keepUpload(nil)
	if err := c.room.take(size); err != nil {
		return err
	}
	u := &upload{id: rand.Text(), release: func() { c.room.give(size) }}
	var err error
	if u.file, err = load.Receive(cmp.Or(r.URL.Query().Get("name"), "upload"), bounded(w, r, size, uploadTime)); err != nil {
		u.release()
		return unreadable(err)
	}
	v.keepUpload(u)
	type option struct {
		Name string `json:"name"`
		Help string `json:"help"`
	}
	var options []option
	for _, known := range textfile.Known {
		options = append(options, option(known))
	}
	return answer(w, map[string]any{"id": u.id, "options": options})
}

func discardUpload(_ http.ResponseWriter, _ *http.Request, v *visit) error {
	v.keepUpload(nil)
	return nil
}

// loadRequest has the flags of tarn load.
type loadRequest struct {
	Database, Table, LogInto, RejectLimit string
	Options                               map[string]string
	Again, ByPosition, IgnoreExtra, Cast  bool
}

// loadReport is the outcome of a preview or a load. A failure is part of it, since what came before helps to mend it.
type loadReport struct {
	Preview *load.Preview `json:"preview,omitempty"`
	Outcome string        `json:"outcome"`
	Notes   string        `json:"notes"`
	Failure string        `json:"failure,omitempty"`
}

func previewUpload(w http.ResponseWriter, r *http.Request, v *visit) error {
	return withJob(w, r, v, func(job *load.Job) (*load.Preview, error) { return load.Foresee(r.Context(), *job) })
}

func loadUpload(w http.ResponseWriter, r *http.Request, v *visit) error {
	return withJob(w, r, v, func(job *load.Job) (*load.Preview, error) { return nil, load.Run(r.Context(), job) })
}

func withJob(w http.ResponseWriter, r *http.Request, v *visit, run func(*load.Job) (*load.Preview, error)) error {
	asked, err := decode[loadRequest](w, r, maxRequest)
	if err != nil {
		return err
	}
	v.mu.Lock()
	u := v.upload
	v.mu.Unlock()
	if u == nil || u.id != r.PathValue("upload") {
		return errNoUpload
	}
	var outcome, notes strings.Builder
	job := &load.Job{
		Upload: u.file, Table: asked.Table, ErrorTable: asked.LogInto, PartBytes: onePart, Out: &outcome, Log: &notes,
		Again: asked.Again, ByPosition: asked.ByPosition, IgnoreExtra: asked.IgnoreExtra, Cast: asked.Cast,
		Connect: func(ctx context.Context, notice func(*pgconn.Notice)) (*pgconn.PgConn, error) {
			return v.connect(ctx, cmp.Or(asked.Database, v.database), "tarn console upload", nil, notice)
		},
	}
	limit, invalid := reject.ParseLimit(cmp.Or(asked.RejectLimit, "0"))
	if job.RejectLimit = limit; invalid != nil {
		return invalid
	}
	for name, value := range asked.Options {
		if err := job.Text.Set(name, value); err != nil {
			return err
		}
	}
	u.working.Lock()
	defer u.working.Unlock()
	var report loadReport
	if report.Preview, err = run(job); err != nil {
		report.Failure = err.Error()
	}
	report.Outcome, report.Notes = strings.TrimSpace(outcome.String()), strings.TrimSpace(notes.String())
	return answer(w, report)
}
