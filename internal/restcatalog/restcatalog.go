// Package restcatalog serves Tarn's column tables to other engines, as a read-only Iceberg REST catalog.
//
// A database is a warehouse, and its name the prefix of every path; a schema is a namespace. Each request is
// judged by the roles and privileges of that moment. The catalog hands out only metadata: a reader brings its own
// credentials for the object store. Since nothing filters what it reads there, a table goes only to a user who may
// read all of it.
package restcatalog

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/netip"
	"time"

	"github.com/tarn-db/tarn/internal/audit"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/txn"
)

// Path starts every path of the catalog.
const Path = "/iceberg/"

// Tables is the store of column tables.
type Tables interface {
	// Settle gives a table a metadata file that holds every committed row.
	Settle(ctx context.Context, id schema.ID, patience time.Duration) error
	// Metadata returns the URL and the content of that file.
	Metadata(ctx context.Context, r txn.Reader, id schema.ID) (url string, content []byte, err error)
	// EditionMetadata is Metadata for a file that may be an earlier one. The content is nil if there is no such file.
	EditionMetadata(ctx context.Context, r txn.Reader, id schema.ID, edition string) (url string, content []byte, err error)
}

// Config is what a catalog is built on.
type Config struct {
	Txns    *txn.Manager
	Catalog *catalog.Catalog
	Tables  Tables
	Audit   *audit.Log
	Log     *slog.Logger
	// LogIn checks a password as the SQL port does, slowing guesses and recording the attempt.
	LogIn func(ctx context.Context, user, password string, client netip.AddrPort) (*catalog.Role, error)
	// Secret signs tokens, together with each user's verifier.
	Secret []byte
}

type service struct{ Config }

// request is one request of a known user.
type request struct {
	*service
	*http.Request
	header http.Header // Of the response.
	user   *catalog.Role
}

// endpoint returns the body of a response, or nil if it has none.
type endpoint func(*request) (any, error)

// endpoints are those that clients are told of, as the specification spells them.
var endpoints = []struct {
	method, path string
	serve        endpoint
}{
	{http.MethodGet, "/v1/{prefix}/namespaces", (*request).listNamespaces},
	{http.MethodGet, "/v1/{prefix}/namespaces/{namespace}", (*request).loadNamespace},
	{http.MethodHead, "/v1/{prefix}/namespaces/{namespace}", (*request).namespaceExists},
	{http.MethodGet, "/v1/{prefix}/namespaces/{namespace}/tables", (*request).listTables},
	{http.MethodGet, "/v1/{prefix}/namespaces/{namespace}/tables/{table}", (*request).loadTable},
	{http.MethodHead, "/v1/{prefix}/namespaces/{namespace}/tables/{table}", (*request).tableExists},
}

// New returns the handler of all that is under [Path].
func New(cfg Config) http.Handler {
	s := &service{cfg}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/oauth/tokens", s.serveToken)
	mux.Handle("GET /v1/config", s.handle((*request).config))
	for _, e := range endpoints {
		mux.Handle(e.method+" "+e.path, s.handle(e.serve))
	}
	mux.Handle("POST /v1/{prefix}/namespaces/"+PinnedNamespace+"/tables/{table}/metrics", s.handle(func(*request) (any, error) { return nil, nil }))
	// Clients that are older than the list of endpoints call these unasked.
	mux.Handle("GET /v1/{prefix}/namespaces/{namespace}/views", s.handle((*request).listViews))
	mux.Handle("GET /v1/{prefix}/namespaces/{namespace}/views/{view}", s.handle((*request).loadView))
	mux.Handle("POST /v1/{prefix}/namespaces/{namespace}/tables/{table}/metrics", s.handle((*request).tableExists))
	mux.Handle("/", s.handle((*request).refuse))
	return http.StripPrefix(Path[:len(Path)-1], mux)
}

func (s *service) handle(serve endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		q := &request{service: s, Request: r, header: w.Header()}
		w.Header().Set("Cache-Control", "private, no-cache")
		var body any
		var err error
		if q.user, err = s.authenticate(r); err == nil {
			body, err = serve(q)
		}
		switch {
		case err != nil:
			q.fail(w, err)
		case body == nil:
			w.WriteHeader(http.StatusNoContent)
		case body == any(notModified{}):
			w.WriteHeader(http.StatusNotModified)
		default:
			respond(w, http.StatusOK, body)
		}
	}
}

func respond(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the client has gone.
}

// latest runs a read of what is committed now.
func (s *service) latest(read func(*txn.Txn) error) error {
	tx := s.Txns.Begin(txn.ReadCommitted)
	defer tx.Rollback()
	tx.StartStatement()
	return read(tx)
}

func clientOf(r *http.Request) netip.AddrPort {
	client, _ := netip.ParseAddrPort(r.RemoteAddr) // The listener is TCP.
	return client
}
