package console

import (
	"net/http"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// policy lets a page load only the console's own files, and make no markup or script from text. It ends with the
// sources of styles, so that the page can add a nonce for those of its editor.
const policy = "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self'; font-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'; style-src 'self'"

var errCrossSite = sqlerr.New(sqlerr.InsufficientPrivilege, "the console answers only its own pages, and this request came from another site")

func withPolicy(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// sameOriginOnly also refuses another port of the same host, to which a SameSite cookie makes no objection.
func sameOriginOnly(next http.Handler) http.Handler {
	var protection http.CrossOriginProtection
	return endpoint(func(w http.ResponseWriter, r *http.Request) error {
		// The check passes any GET, and an export is one.
		if protection.Check(&http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}) != nil {
			return errCrossSite
		}
		next.ServeHTTP(w, r)
		return nil
	})
}
