package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// A visit has up to maxEditors, each of which keeps the first maxExports results of its last request.
const maxEditors, maxExports = 12, 20

var (
	errRunning        = sqlerr.New(sqlerr.ObjectInUse, "this editor is already running a request")
	errTooManyEditors = sqlerr.New(sqlerr.TooManyConnections, "all %d editors of this login are running or in a transaction", maxEditors).
				WithHint("Close a tab, or end its transaction.")
)

// editor is the session of one tab.
type editor struct {
	link *link

	mu      sync.Mutex
	cancel  context.CancelFunc // Set while a request runs.
	used    time.Time
	closed  bool
	exports []*export
}

func openEditor(w http.ResponseWriter, r *http.Request, v *visit) error {
	asked, err := decode[struct{ Database, Dialect string }](w, r, maxRequest)
	if err != nil {
		return err
	}
	settings := map[string]string{}
	if spoken, named := dialect.Named(asked.Dialect); named {
		settings["dialect"] = spoken.String()
	}
	l, err := v.link(r.Context(), cmp.Or(asked.Database, v.database), "tarn console", settings)
	if err != nil {
		return err
	}
	id := rand.Text()
	displaced, err := v.addEditor(id, &editor{link: l, used: time.Now()})
	if err != nil {
		l.close()
		return err
	}
	if displaced != nil {
		displaced.close()
	}
	return answer(w, map[string]string{"id": id, "dialect": l.dialect})
}

// addEditor makes room at the cost of the editor that has been idle longest, whose page may have gone without a word.
func (v *visit) addEditor(id string, e *editor) (displaced *editor, _ error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.editors) >= maxEditors {
		stalest, earliest := "", time.Now()
		for other, candidate := range v.editors {
			if since, idle := candidate.idleSince(); idle && since.Before(earliest) {
				stalest, earliest = other, since
			}
		}
		if displaced = v.editors[stalest]; displaced == nil {
			return nil, errTooManyEditors
		}
		delete(v.editors, stalest)
	}
	v.editors[id] = e
	return displaced, nil
}

func (v *visit) editor(r *http.Request) (*editor, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if e := v.editors[r.PathValue("editor")]; e != nil {
		return e, nil
	}
	return nil, errSessionLost
}

func closeEditor(_ http.ResponseWriter, r *http.Request, v *visit) error {
	e, err := v.editor(r)
	if err != nil {
		return err
	}
	v.mu.Lock()
	delete(v.editors, r.PathValue("editor"))
	v.mu.Unlock()
	e.close()
	return nil
}

func (c *Console) runEditor(w http.ResponseWriter, r *http.Request, v *visit) error {
	asked, err := decode[request](w, r, maxRequest)
	if err := cmp.Or(err, asked.check()); err != nil {
		return err
	}
	e, err := v.editor(r)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	if err := e.begin(cancel); err != nil {
		return err
	}
	out := newStream(w)
	out.keep = func(columns []pgconn.FieldDescription) *export { return e.keep(&c.room, columns) }
	e.link.run(ctx, asked, out)
	ready := *e.link // The page may start its next request as soon as it hears that this one has ended.
	e.finish()
	out.end(&ready)
	return nil
}

func cancelEditor(_ http.ResponseWriter, r *http.Request, v *visit) error {
	e, err := v.editor(r)
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.cancel != nil {
		e.cancel()
	}
	return nil
}

func (e *editor) idleSince() (since time.Time, idle bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.used, e.cancel == nil && (e.link.idle() || e.link.lost)
}

func (e *editor) begin(cancel context.CancelFunc) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.cancel != nil {
		return errRunning
	}
	e.cancel = cancel
	e.dropExports()
	return nil
}

func (e *editor) finish() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.cancel, e.used = nil, time.Now()
}

func (e *editor) keep(in *room, columns []pgconn.FieldDescription) *export {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed || len(e.exports) == maxExports {
		return nil
	}
	kept := newExport(in, columns)
	e.exports = append(e.exports, kept)
	return kept
}

func (e *editor) dropExports() {
	for _, kept := range e.exports {
		kept.close()
	}
	e.exports = nil
}

func (e *editor) close() {
	e.link.close()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	e.dropExports()
}
