package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"gocloud.dev/gcerrors"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	// DefaultTimeout is how long a request may make no progress.
	DefaultTimeout = 10 * time.Second
	// RequestTries is how often an SDK sends one request, such as one part of an upload.
	RequestTries = 3
	// RequestPause bounds an SDK's wait between them.
	RequestPause = 200 * time.Millisecond
	// callTries is how often a call starts again without having made progress.
	callTries  = 5
	firstPause = 50 * time.Millisecond

	idleConnections = 128
)

// retry calls try until it succeeds, fails for good, or has had its turns.
func (b *Bucket) retry(ctx context.Context, try func() error) error {
	for turn := 1; ; turn++ {
		err := try()
		if err == nil || turn == callTries || !b.passing(err) {
			return err
		}
		pause := firstPause << (2 * (turn - 1))
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
	}
}

// passing reports whether a failure may not happen again.
func (b *Bucket) passing(err error) bool {
	if status, code := b.driver.Refusal(err); status >= http.StatusMultipleChoices {
		return status >= http.StatusInternalServerError && status != http.StatusNotImplemented ||
			status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
			code == "RequestTimeout" || code == "ConditionalRequestConflict"
	}
	_, described := errors.AsType[*sqlerr.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return !described && !untrusted && gcerrors.Code(err) != gcerrors.InvalidArgument
}

func (b *Bucket) describe(ctx context.Context, err error, action, name string) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if reason, ok := errors.AsType[reasoned](err); ok {
		return reason
	}
	if described, ok := errors.AsType[*sqlerr.Error](err); ok {
		return described
	}
	status, code := b.driver.Refusal(err)
	answer := cmp.Or(code, http.StatusText(status))
	switch {
	case code == "NoSuchBucket" || code == "ContainerNotFound" || action == "list" && status == http.StatusNotFound:
		return sqlerr.New(sqlerr.IOError, "cannot %s %q: the bucket does not exist", action, name)
	case status == http.StatusNotFound:
		return Missing(name)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return sqlerr.New(sqlerr.InsufficientPrivilege, "cannot %s %q: the object store denies access (%d %s)", action, name, status, answer)
	case status >= http.StatusBadRequest:
		return sqlerr.New(sqlerr.IOError, "cannot %s %q: the object store answers %d %s", action, name, status, answer)
	case status >= http.StatusMultipleChoices:
		return sqlerr.New(sqlerr.InsufficientPrivilege, "cannot %s %q: the object store redirects to another address", action, name).
			WithHint("Redirects are not followed. Check the endpoint and the region.")
	}
	return sqlerr.New(sqlerr.IOError, "cannot %s %q: %v", action, name, cause(err))
}

// cause strips the layers that quote a request.
func cause(err error) error {
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

var clients sync.Map // By time-out, so that buckets share connections.

// Client returns a client that follows no redirect, and gives up on a connection that is silent for a time; 0 for the default.
func Client(timeout time.Duration) *http.Client {
	timeout = cmp.Or(timeout, DefaultTimeout)
	if c, ok := clients.Load(timeout); ok {
		return c.(*http.Client)
	}
	dialer := &net.Dialer{Timeout: timeout}
	// Setting DialContext keeps to HTTP/1, in which each request has a connection, and so a time-out, of its own.
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: idleConnections, DisableCompression: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return impatient{conn, timeout}, nil
		},
	}
	c, _ := clients.LoadOrStore(timeout, &http.Client{
		Transport: lending{ranged{transport}}, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	return c.(*http.Client)
}

// ranged refuses an answer that ignores the range which was asked for. The SDKs would take its first bytes for those.
type ranged struct{ *http.Transport }

func (t ranged) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.Transport.RoundTrip(r)
	// Azure's SDK does not give its header the usual capitals.
	wanted := cmp.Or(r.Header.Get("Range"), strings.Join(r.Header["x-ms-range"], "")) //nolint:staticcheck // See above.
	if err == nil && response.StatusCode == http.StatusOK && wanted != "" && !strings.HasPrefix(wanted, "bytes=0-") {
		response.Body.Close()
		return nil, sqlerr.New(sqlerr.IOError, "the object store does not serve ranges of objects")
	}
	return response, err
}

// impatient is a connection that fails when nothing has moved, either way, for a time.
type impatient struct {
	net.Conn
	timeout time.Duration
}

func (c impatient) Read(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c impatient) Write(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
