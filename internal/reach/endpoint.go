package reach

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/remote"
)

// serviceTimeout is how long a catalog or another server may be silent.
const serviceTimeout = time.Minute

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// endpoint is a server, and for HTTP perhaps a path on it.
type endpoint struct {
	scheme  string // http, https, or tcp for any other protocol.
	address string // With the port.
	path    string // With no final slash.
}

// parseEndpoint reads HOST:PORT or a URL.
func parseEndpoint(text string) (endpoint, error) {
	if !strings.Contains(text, "://") {
		text = "tcp://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" || climbs(u.Path) ||
		u.Port() == "" && defaultPorts[u.Scheme] == "" {
		return endpoint{}, sqlerr.New(sqlerr.InvalidParameterValue, "an endpoint must be HOST:PORT, or a URL with no user, password or query")
	}
	return endpointOf(u), nil
}

func endpointOf(u *url.URL) endpoint {
	e := endpoint{scheme: "tcp", address: net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPorts[u.Scheme]))}
	if defaultPorts[u.Scheme] != "" {
		e.scheme, e.path = u.Scheme, strings.TrimRight(u.Path, "/")
	}
	return e
}

// CleanEndpoint checks HOST:PORT or a URL, and returns its one spelling.
func CleanEndpoint(text string) (string, error) {
	e, err := parseEndpoint(text)
	if err != nil {
		return "", err
	}
	return e.String(), nil
}

func (e endpoint) String() string {
	u := url.URL{Scheme: e.scheme, Host: strings.TrimSuffix(e.address, ":"+defaultPorts[e.scheme]), Path: e.path}
	return u.String()
}

// covers reports whether naming e allows another. A bare address allows every protocol there.
func (e endpoint) covers(other endpoint) bool {
	return e.address == other.address && (e.scheme == "tcp" || e.scheme == other.scheme && under(other.path, e.path) && !climbs(other.path))
}

// Service is a server that is not an object store, such as a catalog, a database or a broker.
type Service struct {
	Addresses []string // URLs, or HOST:PORT.
	// ByAdmin says that an administrator wrote the addresses, in the object that holds them.
	ByAdmin bool
	// Credentials are those that will be sent there, or nil.
	Credentials *Credentials
}

// admit returns the service's endpoints, if all may be reached.
func (g *Gate) admit(s Service) (endpoints []endpoint, err error) {
	for _, address := range s.Addresses {
		e, err := parseEndpoint(address)
		if err != nil {
			return nil, err
		}
		if !g.opens(e, s.ByAdmin, s.Credentials) {
			return nil, denied(e.String())
		}
		endpoints = append(endpoints, e)
	}
	return endpoints, nil
}

func (g *Gate) opens(e endpoint, byAdmin bool, c *Credentials) bool {
	if c != nil && c.Endpoint != "" {
		if bound, err := parseEndpoint(c.Endpoint); err != nil || !bound.covers(e) {
			return false
		}
		byAdmin = byAdmin || c.ByAdmin
	} else if c != nil && len(c.Within) > 0 {
		return false
	}
	return byAdmin || slices.ContainsFunc(g.endpoints, func(allowed endpoint) bool { return allowed.covers(e) })
}

// Admit fails with 42501 unless the service may be reached. It makes no connection.
func (g *Gate) Admit(s Service) error {
	_, err := g.admit(s)
	return err
}

// DialFunc has the shape that database and broker clients take.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// Dial returns a dialler of the service's addresses, and of those that the server allows to everyone, such as a cluster's other brokers.
func (g *Gate) Dial(s Service) (DialFunc, error) {
	endpoints, err := g.admit(s)
	if err != nil {
		return nil, err
	}
	dialer := &net.Dialer{Timeout: remote.DefaultTimeout}
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		e, err := parseEndpoint(address)
		if err != nil || !slices.ContainsFunc(endpoints, func(own endpoint) bool { return own.address == e.address }) && !g.opens(e, false, s.Credentials) {
			return nil, denied(address)
		}
		return dialer.DialContext(ctx, "tcp", e.address)
	}, nil
}

// HTTPClient returns a client whose every request, redirected or not, must be for a URL at or under one of the service's.
func (g *Gate) HTTPClient(s Service) (*http.Client, error) {
	endpoints, err := g.admit(s)
	if err != nil {
		return nil, err
	}
	return &http.Client{Transport: confined(endpoints)}, nil
}

type confined []endpoint

func (c confined) RoundTrip(r *http.Request) (*http.Response, error) {
	target := endpointOf(r.URL)
	if !slices.ContainsFunc(c, func(e endpoint) bool { return e.covers(target) }) {
		if r.Body != nil {
			r.Body.Close()
		}
		return nil, denied(target.String())
	}
	return remote.Client(serviceTimeout).Transport.RoundTrip(r)
}
