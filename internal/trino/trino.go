// Package trino runs queries on a Trino cluster, by the client protocol of its coordinator.
//
// It makes requests only through the HTTP client that it is given, which decides where a page or a redirect may lead.
// No error repeats a message of Trino's, since one can hold a user's name or a value from a row that the request may not see.
package trino

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const (
	// greetingTime is how long a coordinator may take to accept a query, or to cancel one.
	greetingTime = 15 * time.Second
	// A page is asked for again after pauses that double from the first, about 1.5 seconds in all.
	firstPause, attempts = 50 * time.Millisecond, 6
	largestPage          = 256 << 20
	pageSize             = "16MB"
	// defaultUser is the name that Trino is given without an authorization.
	defaultUser = "tarn"
)

// Client is safe for concurrent use.
type Client struct {
	HTTP           *http.Client
	Endpoint       string
	User, Password string // Either may be empty.
}

// Use is what a query cost.
type Use struct {
	Query       string // Trino's id.
	Nodes       int
	CPU, Queued time.Duration
	BytesRead   int64
}

// page is an answer of the coordinator's.
type page struct {
	ID      string  `json:"id"`
	NextURI string  `json:"nextUri"`
	Data    [][]any `json:"data"`
	Stats   struct {
		State  string `json:"state"`
		Nodes  int    `json:"nodes"`
		CPU    int64  `json:"cpuTimeMillis"`
		Queued int64  `json:"queuedTimeMillis"`
		Read   int64  `json:"physicalInputBytes"`
	} `json:"stats"`
	Error *failure `json:"error"`
}

// Greet fails with an [*Outage] unless the cluster answers, and computes as the function table assumes.
func (c *Client) Greet(ctx context.Context) error {
	agrees := false
	_, err := c.pages(ctx, "SELECT "+function.TrinoAssumptions, func(rows [][]any) error {
		agrees = len(rows) == 1 && len(rows[0]) == 1 && rows[0][0] == true
		return nil
	})
	if declined, ok := errors.AsType[*Declined](err); ok {
		return &Outage{declined.Error()}
	}
	if err == nil && !agrees {
		return &Outage{"its rules for the places of decimals are not those that Tarn expects"}
	}
	return err
}

// Run hands over the rows of a query whose columns have the types that [function.TrinoType] gives for ts. If it stops
// early, it cancels the query. An [*Outage] or a [*Declined] means that the query may be run elsewhere.
func (c *Client) Run(ctx context.Context, sql string, ts []types.Type, emit func(arrow.RecordBatch) error) (Use, error) {
	return c.pages(ctx, sql, func(rows [][]any) error { return decode(ctx, rows, ts, emit) })
}

func (c *Client) pages(ctx context.Context, sql string, take func(rows [][]any) error) (use Use, err error) {
	greeting, stop := context.WithTimeoutCause(ctx, greetingTime, &Outage{"it does not answer"})
	p, err := c.fetch(greeting, http.MethodPost, c.Endpoint+"/v1/statement", sql)
	stop()
	for err == nil {
		use = Use{p.ID, p.Stats.Nodes, time.Duration(p.Stats.CPU) * time.Millisecond, time.Duration(p.Stats.Queued) * time.Millisecond, p.Stats.Read}
		if p.Error != nil {
			return use, p.Error.meaning(p.ID)
		}
		next, state := p.NextURI, p.Stats.State
		if len(p.Data) > 0 {
			err = take(p.Data)
		}
		switch {
		case next == "" && err == nil && state != "FINISHED":
			return use, &Outage{"a result ended before its query had finished"}
		case next == "":
			return use, err
		case err == nil:
			p, err = c.fetch(ctx, http.MethodGet, next, "")
		}
		if err != nil {
			c.cancel(ctx, next)
		}
	}
	return use, err
}

// cancel does not wait for the answer, so that a coordinator which hangs holds no statement up.
func (c *Client) cancel(ctx context.Context, uri string) {
	go func() {
		ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), greetingTime)
		defer stop()
		if answer, err := c.ask(ctx, http.MethodDelete, uri, ""); err == nil { // Otherwise Trino drops the query once nobody asks about it.
			answer.Body.Close()
		}
	}()
}

// fetch tries again if the coordinator is busy, and if a page, which it keeps, is lost on the way.
func (c *Client) fetch(ctx context.Context, method, uri, body string) (p *page, err error) {
	for attempt, pause := 1, firstPause; ; attempt, pause = attempt+1, 2*pause {
		var passing bool
		if p, passing, err = c.fetchOnce(ctx, method, uri, body); err == nil {
			return p, nil
		}
		if !passing || attempt == attempts || !member.Pause(ctx, pause) {
			break
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return nil, err
}

func (c *Client) fetchOnce(ctx context.Context, method, uri, body string) (_ *page, passing bool, _ error) {
	answer, err := c.ask(ctx, method, uri, body)
	if err != nil {
		failed, ok := errors.AsType[*url.Error](err)
		if ok { // Its URL holds the key to the query's pages.
			err = failed.Err
		}
		return nil, ok && method == http.MethodGet && !failed.Timeout() && !isRefusal(err), outageOf(err)
	}
	defer answer.Body.Close()
	switch status := answer.StatusCode; status {
	case http.StatusOK:
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, false, &Outage{"the login was refused"}
	default:
		busy := status == http.StatusTooManyRequests || status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout
		return nil, busy, &Outage{fmt.Sprintf("it answered with HTTP status %d", status)}
	}
	p, decoder := &page{}, json.NewDecoder(io.LimitReader(answer.Body, largestPage))
	decoder.UseNumber()
	if decoder.Decode(p) != nil || !plainWord.MatchString(p.ID) {
		return nil, method == http.MethodGet, &Outage{"its answer is not a page of a result"}
	}
	return p, false, nil
}

func (c *Client) ask(ctx context.Context, method, uri, body string) (*http.Response, error) {
	r, err := http.NewRequestWithContext(ctx, method, uri, strings.NewReader(body))
	if err != nil {
		return nil, errors.New("it named a page by something that is not a URL")
	}
	if method == http.MethodGet && r.URL.RawQuery == "" {
		r.URL.RawQuery = "targetResultSize=" + pageSize
	}
	user := c.User
	if user == "" {
		user = defaultUser
	}
	if c.Password != "" {
		r.SetBasicAuth(user, c.Password)
	}
	r.Header.Set("Content-Type", "text/plain; charset=utf-8")
	r.Header.Set("X-Trino-User", user)
	r.Header.Set("X-Trino-Source", "tarn")
	r.Header.Set("X-Trino-Time-Zone", "UTC")
	r.Header.Set("X-Trino-Client-Capabilities", "PARAMETRIC_DATETIME") // Otherwise times are cut to milliseconds.
	return c.HTTP.Do(r)
}
