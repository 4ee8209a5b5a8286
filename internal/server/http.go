package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"time"

	"github.com/tarn-db/tarn/internal/auth"
	"github.com/tarn-db/tarn/internal/console"
	"github.com/tarn-db/tarn/internal/restcatalog"
	"github.com/tarn-db/tarn/internal/session"
)

// httpGrace is how long requests may take to end once they are canceled.
const httpGrace = time.Second

// router is all that the HTTP port serves.
type router struct {
	*http.ServeMux
	console *console.Console
}

// serveHTTP serves until ctx ends, and then waits for its requests and the console's sessions, which use the engine.
func serveHTTP(ctx context.Context, listener net.Listener, handler router, log *slog.Logger) {
	defer handler.console.Close()
	site := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	go func() {
		if err := site.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the HTTP port has stopped", "error", err)
		}
	}()
	<-ctx.Done()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), httpGrace)
	defer cancel()
	if site.Shutdown(grace) != nil {
		site.Close()
	}
}

// routes serves the console, the coordinator's profiles to superusers, its metrics, and the Iceberg catalog.
// The health checks alone need no login, and tell no more than yes or no.
func routes(engine *session.Engine, secret []byte) router {
	mux := router{http.NewServeMux(), newConsole(engine)}
	mux.Handle(console.Path, mux.console)
	mux.Handle("GET /{$}", http.RedirectHandler(console.Path, http.StatusFound))
	mux.Handle(restcatalog.Path, engine.IcebergCatalog(secret))
	alive := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }
	mux.HandleFunc("GET /health", alive)
	mux.HandleFunc("GET /health/live", alive)
	mux.HandleFunc("GET /health/ready", func(w http.ResponseWriter, r *http.Request) {
		if r.Context().Err() != nil || !engine.Ready() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		alive(w, r)
	})
	mux.Handle("GET /metrics", guarded(engine, (*session.Login).AdmitMonitor, "a superuser or a member of pg_read_all_stats", engine.Metrics().ServeHTTP))
	mux.Handle("GET /debug/pprof/", superusersOnly(engine, pprof.Index))
	mux.Handle("GET /debug/pprof/profile", superusersOnly(engine, pprof.Profile))
	return mux
}

func superusersOnly(engine *session.Engine, next http.HandlerFunc) http.HandlerFunc {
	return guarded(engine, (*session.Login).AdmitSuperuser, "a superuser", next)
}

func guarded(engine *session.Engine, admit func(*session.Login) error, whom string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if logIn(engine, r, admit) != nil {
			w.Header().Set("WWW-Authenticate", `Basic realm="Tarn"`)
			http.Error(w, "the login of "+whom+" is needed", http.StatusUnauthorized)
			return
		}
		next(w, r)
	}
}

func logIn(engine *session.Engine, r *http.Request, admit func(*session.Login) error) error {
	user, password, given := r.BasicAuth()
	if !given {
		return auth.ErrRefused // A browser asks first without one, which is no failure.
	}
	client, _ := netip.ParseAddrPort(r.RemoteAddr) // The listener is TCP.
	attempt, err := engine.CheckPassword(r.Context(), user, password, client)
	if err != nil {
		return err
	}
	return admit(attempt)
}
