package restcatalog

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/audit"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// failure is the specification's ErrorModel.
type failure struct {
	Message string `json:"message"`
	Type    string `json:"type"`
	Status  int    `json:"code"`
}

func (f *failure) Error() string { return f.Message }

func forbidden(format string, args ...any) *failure {
	return &failure{fmt.Sprintf(format, args...), "ForbiddenException", http.StatusForbidden}
}

func badRequest(format string, args ...any) *failure {
	return &failure{fmt.Sprintf(format, args...), "BadRequestException", http.StatusBadRequest}
}

func unauthorized(message string) *failure {
	return &failure{message, "NotAuthorizedException", http.StatusUnauthorized}
}

// noSuch says that a Warehouse, Namespace, Table, View or Endpoint is missing.
func noSuch(kind, format string, args ...any) *failure {
	return &failure{fmt.Sprintf(format, args...), "NoSuch" + kind + "Exception", http.StatusNotFound}
}

// failureOf tells a client nothing of the server's own faults, which may name its files and stores.
func (s *service) failureOf(r *http.Request, err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	switch cause := sqlerr.From(err); {
	case cause.Code == sqlerr.InvalidPassword || cause.Code == sqlerr.InvalidAuthorization:
		return unauthorized(cause.Message)
	case cause.Code == sqlerr.LockNotAvailable || r.Context().Err() != nil:
		return &failure{cause.Message, "ServiceUnavailableException", http.StatusServiceUnavailable}
	}
	s.Log.Warn("the Iceberg catalog could not answer", "path", r.URL.Path, "error", err)
	return &failure{"the request failed; the server's log has the cause", "InternalServerError", http.StatusInternalServerError}
}

func (q *request) fail(w http.ResponseWriter, err error) {
	f := q.failureOf(q.Request, err)
	switch f.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Basic realm="Tarn", Bearer realm="Tarn"`)
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusForbidden:
		q.Audit.Note(audit.Event{
			Time: time.Now(), User: q.user.Name, UserID: q.user.ID, Role: q.user.Name,
			Client: activity.Origin{Client: clientOf(q.Request)}.ClientText(), Kind: audit.Refused,
			Statement: activity.Shown(q.Method + " " + Path + q.URL.EscapedPath()[1:]), SQLState: sqlerr.InsufficientPrivilege,
		})
	}
	respond(w, f.Status, map[string]any{"error": f})
}

// refuse answers whatever no endpoint does.
func (q *request) refuse() (any, error) {
	if q.Method == http.MethodGet || q.Method == http.MethodHead {
		return nil, noSuch("Endpoint", "there is no such endpoint; %sv1/config lists them and gives their prefix", Path)
	}
	return nil, forbidden("this catalog is read-only: Tarn's tables are changed through SQL")
}
