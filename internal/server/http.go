package server

import (
	"net/http"
	"net/http/pprof"

	"github.com/tarn-db/tarn/internal/auth"
	"github.com/tarn-db/tarn/internal/session"
)

// routes serves the coordinator's profiles to superusers. The health check alone
// needs no login, and tells no more than that the port is open.
func routes(engine *session.Engine) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	mux.Handle("GET /debug/pprof/", superusersOnly(engine, pprof.Index))
	mux.Handle("GET /debug/pprof/profile", superusersOnly(engine, pprof.Profile))
	return mux
}

func superusersOnly(engine *session.Engine, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		verifier := ""
		if account, err := engine.User(user); err == nil && account != nil && account.Superuser {
			verifier = account.Verifier
		}
		if err := auth.CheckPassword(user, verifier, password); err != nil {
			w.Header().Set("WWW-Authenticate", `Basic realm="Tarn"`)
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		next(w, r)
	}
}
