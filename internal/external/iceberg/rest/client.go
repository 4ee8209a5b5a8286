package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/external/iceberg/metadata"
	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	maxTries = 6
	// maxQuoted bounds what a message repeats of a server's.
	maxQuoted = 300
	// requestTime bounds a request whose answer trickles.
	requestTime = 5 * time.Minute
)

// refusal is an answer that is not a success.
type refusal struct {
	status        int
	kind, message string
	cause         *sqlerr.Error
}

func (r *refusal) Error() string { return r.cause.Message }
func (r *refusal) Unwrap() error { return r.cause }

func statusOf(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	return 0
}

// lostAnswer is the failure of a request that may have been carried out.
type lostAnswer struct{ cause *sqlerr.Error }

func (l lostAnswer) Error() string { return l.cause.Message }
func (l lostAnswer) Unwrap() error { return l.cause }

// mayHaveRun reports whether a request that failed might yet have had its effect.
func mayHaveRun(err error) bool {
	_, lost := errors.AsType[lostAnswer](err)
	return lost || statusOf(err) >= http.StatusInternalServerError || statusOf(err) == http.StatusRequestTimeout
}

// client sends requests to one server, with a bearer token if it has credentials.
type client struct {
	http *http.Client
	// idp and tokenURL are set if the token is got with grant, and renewed.
	idp      *http.Client
	tokenURL string
	grant    url.Values

	mu      sync.Mutex
	token   string
	renewAt time.Time
}

// call sends in, unless it is nil, and decodes the answer into out, unless that is. Only a request that reads is sent again after a fault.
func (c *client) call(ctx context.Context, method, target string, in, out any) (err error) {
	var body []byte
	if in != nil {
		if body, err = json.Marshal(in); err != nil {
			return err
		}
	}
	rejected := ""
	for try := 0; ; try++ {
		token, err := c.bearer(ctx, rejected)
		if err != nil {
			return sqlerr.From(err) // The request itself has not been sent.
		}
		header := http.Header{"Content-Type": {"application/json"}}
		if token != "" {
			header.Set("Authorization", "Bearer "+token)
		}
		const tokenExpired = 419
		err = exchange(ctx, c.http, method, target, header, body, out, token, c.grant.Get("client_secret"))
		switch status := statusOf(err); {
		case try+1 == maxTries || ctx.Err() != nil:
			return err
		case (status == http.StatusUnauthorized || status == tokenExpired) && c.idp != nil && rejected == "":
			rejected = token
		case status == http.StatusTooManyRequests, method == http.MethodGet && mayHaveRun(err):
			lake.Pause(ctx, try+2)
		default:
			return err
		}
	}
}

// bearer returns the token to send, which is not the rejected one.
func (c *client) bearer(ctx context.Context, rejected string) (string, error) {
	c.mu.Lock()
	token, renewAt := c.token, c.renewAt
	c.mu.Unlock()
	if c.idp == nil || token != "" && token != rejected && time.Now().Before(renewAt) {
		return token, nil
	}
	var granted struct {
		Token   string      `json:"access_token"`
		Seconds json.Number `json:"expires_in"`
	}
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	err := exchange(ctx, c.idp, http.MethodPost, c.tokenURL, header, []byte(c.grant.Encode()), &granted, c.grant.Get("client_secret"))
	if status := statusOf(err); status == http.StatusBadRequest || status == http.StatusUnauthorized || err == nil && granted.Token == "" {
		return "", sqlerr.New(sqlerr.InvalidAuthorization, "the catalog's identity provider gave no token for the client's credentials").
			WithHint("Check the USER and PASSWORD of the authorization, idp_location and idp_token_scope.")
	} else if err != nil {
		return "", err
	}
	life := time.Hour
	if seconds, err := granted.Seconds.Int64(); err == nil {
		life = time.Duration(min(seconds, int64(life.Seconds()))) * time.Second
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.token, c.renewAt = granted.Token, time.Now().Add(life*9/10)
	return c.token, nil
}

// exchange makes one request. No error holds any of the secrets, even if the server repeats them.
func exchange(ctx context.Context, via *http.Client, method, target string, header http.Header, body []byte, out any, secrets ...string) error {
	limited, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	request, err := http.NewRequestWithContext(limited, method, target, bytes.NewReader(body))
	if err != nil {
		return sqlerr.New(sqlerr.InvalidParameterValue, "the catalog's address is not a URL")
	}
	request.Header = header
	response, err := via.Do(request)
	if err != nil {
		return unanswered(ctx, request, err, secrets)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, metadata.MaxBytes+1))
	switch {
	case err != nil:
		return unanswered(ctx, request, err, secrets)
	case len(answer) > metadata.MaxBytes:
		return lostAnswer{sqlerr.New(sqlerr.ProgramLimitExceeded, "the catalog's answer is larger than %d MiB", metadata.MaxBytes>>20)}
	case response.StatusCode/100 != 2:
		return refused(response.StatusCode, answer, secrets)
	case out != nil && json.Unmarshal(answer, out) != nil:
		return sqlerr.New(sqlerr.ProtocolViolation, "the answer from %s is not that of an Iceberg REST catalog", request.URL.Host)
	}
	return nil
}

func unanswered(ctx context.Context, request *http.Request, err error, secrets []string) error {
	if ctx.Err() != nil {
		return lostAnswer{sqlerr.From(context.Cause(ctx))}
	} else if byGate, ok := errors.AsType[*sqlerr.Error](err); ok && byGate.Code == sqlerr.InsufficientPrivilege {
		return byGate
	}
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err
	}
	failure := sqlerr.New(sqlerr.ConnectionFailure, "the catalog at %s did not answer: %s", request.URL.Host, quoted(err.Error(), secrets))
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return failure
	}
	return lostAnswer{failure}
}

var codes = map[int]sqlerr.Code{
	http.StatusBadRequest: sqlerr.InvalidParameterValue, http.StatusUnauthorized: sqlerr.InvalidAuthorization,
	http.StatusForbidden: sqlerr.InsufficientPrivilege, http.StatusNotFound: sqlerr.UndefinedObject,
	http.StatusMethodNotAllowed: sqlerr.FeatureNotSupported, http.StatusNotAcceptable: sqlerr.FeatureNotSupported,
}

func refused(status int, answer []byte, secrets []string) error {
	var body struct {
		Error struct{ Message, Type string }
	}
	_ = json.Unmarshal(answer, &body) // A proxy may answer in another form, and the status is then all that is told.
	r := &refusal{status: status, kind: body.Error.Type, message: quoted(body.Error.Message, secrets)}
	r.cause = sqlerr.New(cmp.Or(codes[status], sqlerr.SystemError), "the catalog answered with status %d: %s", status, cmp.Or(r.message, http.StatusText(status)))
	return r
}

func quoted(text string, secrets []string) string {
	for _, secret := range secrets {
		if secret != "" {
			text = strings.NewReplacer(secret, "********", url.QueryEscape(secret), "********").Replace(text)
		}
	}
	return strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), maxQuoted)], "\x00", ""), "")
}
