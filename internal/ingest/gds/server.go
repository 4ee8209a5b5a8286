package gds

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"golang.org/x/net/netutil"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	maxConnections = 512
	maxQueryBytes  = 64 << 10
	// serverPatience is long, since a node's turn to read may be slow to come.
	serverPatience = 5 * time.Minute
)

// Config is what a server needs.
type Config struct {
	Dir     string
	Secret  string
	Allowed []netip.Prefix // Of the clients.
	Log     *slog.Logger
}

// Server serves one folder.
type Server struct {
	Config
	folder *folder
	tls    *tls.Config
}

// NewServer opens the folder.
func NewServer(cfg Config) (s *Server, err error) {
	s = &Server{Config: cfg}
	if s.tls, err = tlsConfig(cfg.Secret); err != nil {
		return nil, err
	}
	s.folder, err = openFolder(cfg.Dir)
	return s, err
}

// Serve answers until ctx ends. Transfers that are then under way fail.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	defer s.folder.root.Close()
	mux := http.NewServeMux()
	mux.Handle("POST /v1/chunks", s.handler(s.chunks))
	mux.Handle("GET /v1/file", s.handler(s.file))
	mux.Handle("PUT /v1/export", s.handler(s.export))
	server := &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: maxQueryBytes,
		ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(tls.NewListener(netutil.LimitListener(screened{l, s}, maxConnections), s.tls)); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// screened hangs up on addresses that are not allowed.
type screened struct {
	net.Listener
	server *Server
}

func (l screened) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		client := conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap().WithZone("")
		if slices.ContainsFunc(l.server.Allowed, func(p netip.Prefix) bool { return p.Contains(client) }) {
			return conn, nil
		}
		l.server.Log.Warn("refused a client that -H does not allow", "client", client)
		_ = conn.Close()
	}
}

// exchange is a request and its answer, either of which may stall only for so long.
type exchange struct {
	*http.Request
	writer   http.ResponseWriter
	answered bool
}

func (e *exchange) Read(p []byte) (int, error) {
	_ = http.NewResponseController(e.writer).SetReadDeadline(time.Now().Add(serverPatience)) // It fails only if the read will.
	return e.Body.Read(p)
}

func (e *exchange) Write(p []byte) (int, error) {
	e.answered = true
	_ = http.NewResponseController(e.writer).SetWriteDeadline(time.Now().Add(serverPatience))
	return e.writer.Write(p)
}

func (s *Server) handler(serve func(*exchange) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		e := &exchange{Request: r, writer: w}
		err := serve(e)
		if err == nil {
			return
		}
		s.Log.Warn("a request failed", "client", r.RemoteAddr, "request", r.URL.RequestURI(), "error", err)
		if e.answered {
			panic(http.ErrAbortHandler) // The client must not take what it has got for the whole.
		}
		w.WriteHeader(http.StatusUnprocessableEntity)
		_ = json.NewEncoder(e).Encode(sqlerr.From(err)) // The client may be gone.
	}
}

func (s *Server) chunks(e *exchange) error {
	var q Query
	if err := json.NewDecoder(io.LimitReader(e, maxQueryBytes)).Decode(&q); err != nil {
		return sqlerr.New(sqlerr.ProtocolViolation, "the query is malformed: %v", err)
	}
	out, count := json.NewEncoder(e), 0
	err := s.folder.eachChunk(e.Context(), q, func(c Chunk) error {
		if count++; count > MaxChunks {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "the files that match %q make more than %d chunks", q.Pattern, MaxChunks)
		}
		if err := out.Encode(listed{Chunk: &c}); err != nil || c.From == 0 {
			return err
		}
		return http.NewResponseController(e.writer).Flush() // Cutting a large file takes a while.
	})
	if err != nil {
		return out.Encode(listed{Error: sqlerr.From(err)})
	}
	s.Log.Info("listed", "client", e.RemoteAddr, "pattern", q.Pattern, "chunks", count)
	return out.Encode(listed{})
}

func (s *Server) file(e *exchange) error {
	query := e.URL.Query()
	from, fromErr := strconv.ParseInt(query.Get("from"), 10, 64)
	to, toErr := strconv.ParseInt(query.Get("to"), 10, 64)
	if fromErr != nil || toErr != nil || from < 0 || to < from {
		return sqlerr.New(sqlerr.ProtocolViolation, "the range is malformed")
	}
	s.Log.Info("sending", "client", e.RemoteAddr, "file", query.Get("name"), "from", from, "to", to)
	return s.folder.send(e, Chunk{Name: query.Get("name"), Version: query.Get("version"), From: from, To: to})
}

func (s *Server) export(e *exchange) error {
	name, err := s.folder.receive(e, e.URL.Query().Get("stem"))
	if err != nil {
		return err
	}
	s.Log.Info("received", "client", e.RemoteAddr, "file", name)
	return json.NewEncoder(e).Encode(name)
}
