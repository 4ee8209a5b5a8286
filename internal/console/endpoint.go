package console

import (
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	// maxRequest bounds any body but an upload's.
	maxRequest = 4 << 20
	// maxLogin bounds the only body that a stranger may send.
	maxLogin = 8 << 10
	// patience is how long a client may take to send a request, or to take part of an answer.
	patience = time.Minute
)

// problem is an error or a notice, as the pages get it.
type problem struct {
	Severity string `json:"severity,omitempty"`
	Code     string `json:"code"`
	Message  string `json:"message"`
	Detail   string `json:"detail,omitempty"`
	Hint     string `json:"hint,omitempty"`
	Where    string `json:"where,omitempty"`
	Position int    `json:"position,omitempty"`
}

func problemOf(err error) problem {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return problem{e.Severity, e.Code, e.Message, e.Detail, e.Hint, e.Where, int(e.Position)}
	}
	e := sqlerr.From(err)
	return problem{Code: string(e.Code), Message: e.Message, Detail: e.Detail, Hint: e.Hint}
}

func (p problem) status() int {
	switch sqlerr.Code(p.Code) {
	case sqlerr.InvalidPassword, sqlerr.InvalidAuthorization:
		return http.StatusUnauthorized
	case sqlerr.InsufficientPrivilege:
		return http.StatusForbidden
	case sqlerr.UndefinedObject:
		return http.StatusNotFound
	case sqlerr.ObjectInUse:
		return http.StatusConflict
	case sqlerr.ConnectionFailure:
		return http.StatusGone
	case sqlerr.ProgramLimitExceeded:
		return http.StatusRequestEntityTooLarge
	case sqlerr.TooManyConnections:
		return http.StatusTooManyRequests
	case sqlerr.InternalError:
		return http.StatusInternalServerError
	}
	return http.StatusBadRequest
}

// endpoint returns an error only if it has not begun to answer.
type endpoint func(http.ResponseWriter, *http.Request) error

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := e(w, r); err != nil {
		p := problemOf(err)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(p.status())
		_ = answer(w, map[string]problem{"error": p})
	}
}

// answer never fails, since only a client that has gone would hear of it.
func answer(w http.ResponseWriter, value any) error {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value)
	return nil
}

func decode[T any](w http.ResponseWriter, r *http.Request, limit int64) (request T, _ error) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return request, sqlerr.New(sqlerr.ProtocolViolation, "the request must have the type application/json")
	}
	body, err := io.ReadAll(bounded(w, r, limit, patience))
	if err == nil {
		err = json.Unmarshal(body, &request)
	}
	return request, unreadable(err)
}

func bounded(w http.ResponseWriter, r *http.Request, limit int64, within time.Duration) io.Reader {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(within)) // A real connection supports it.
	return http.MaxBytesReader(w, r.Body, limit)
}

// unreadable words the failure to read a body.
func unreadable(err error) error {
	if long, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the request is over the limit of %s", humanize.IBytes(uint64(long.Limit)))
	} else if err != nil {
		return sqlerr.New(sqlerr.ProtocolViolation, "the request cannot be read: %v", err)
	}
	return nil
}
