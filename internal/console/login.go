package console

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/tarn-db/tarn/internal/activity"
)

// defaultDatabase is the one that a server's first start makes.
const defaultDatabase = "tarn"

// cookieOf names the port, since a browser keeps one set of cookies for all the servers of a host.
func cookieOf(r *http.Request, token string) *http.Cookie {
	_, port, _ := net.SplitHostPort(r.Host) // The usual port has no number.
	return &http.Cookie{
		Name: "tarn_console" + port, Value: token, Path: Path + "api/", HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteStrictMode,
	}
}

func tokenOf(r *http.Request) string {
	if cookie, err := r.Cookie(cookieOf(r, "").Name); err == nil {
		return cookie.Value
	}
	return ""
}

func originOf(r *http.Request) (origin activity.Origin) {
	origin.Client, _ = netip.ParseAddrPort(r.RemoteAddr) // The listener is TCP.
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	if origin.Server = activity.AddressOf(local); r.TLS != nil {
		origin.Version, origin.Cipher = tls.VersionName(r.TLS.Version), tls.CipherSuiteName(r.TLS.CipherSuite)
	}
	return origin
}

func (c *Console) enter(w http.ResponseWriter, r *http.Request) error {
	asked, err := decode[struct{ User, Password, Database string }](w, r, maxLogin)
	if err != nil {
		return err
	}
	user, err := c.logIn(r.Context(), asked.User, asked.Password, originOf(r))
	if err != nil {
		return err
	}
	c.visits.end(tokenOf(r))
	v := newVisit(user, asked.User, cmp.Or(asked.Database, defaultDatabase), time.Now())
	// The first session checks the right to connect, and puts the login in the audit log.
	token, err := "", v.withPanelSession(r.Context(), v.database, func(*link) {})
	if err == nil {
		token, err = c.visits.add(v)
	}
	if err != nil {
		v.end()
		return err
	}
	http.SetCookie(w, cookieOf(r, token))
	return describeVisit(w, r, v)
}

func describeVisit(w http.ResponseWriter, _ *http.Request, v *visit) error {
	return answer(w, map[string]string{"user": v.name, "database": v.database})
}

func (c *Console) leave(w http.ResponseWriter, r *http.Request, _ *visit) error {
	c.visits.end(tokenOf(r))
	expired := cookieOf(r, "")
	expired.MaxAge = -1
	http.SetCookie(w, expired)
	return nil
}

// visited admits only a request of a visit. One that a page makes by itself says so, and does not count as use.
func (c *Console) visited(next func(http.ResponseWriter, *http.Request, *visit) error) http.Handler {
	return endpoint(func(w http.ResponseWriter, r *http.Request) error {
		v, err := c.visits.find(tokenOf(r), time.Now())
		if err != nil {
			return err
		}
		if !r.URL.Query().Has("poll") {
			v.use(1, time.Now())
			defer func() { v.use(-1, time.Now()) }()
		}
		return next(w, r, v)
	})
}
