package flightsql

import (
	"context"
	"crypto/rand"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/session"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

var errCanceled = sqlerr.New(sqlerr.QueryCanceled, "the statement was canceled at the client's request")

// client is a session, and what the protocol keeps beside it.
type client struct {
	service         *service
	token, database string
	life            context.Context
	end             context.CancelCauseFunc
	closed          chan struct{}
	running         atomic.Pointer[context.CancelCauseFunc]
	results         handles[result]
	statements      handles[statement]

	// turn has an element while somebody uses the fields after it.
	turn    chan struct{}
	session *session.Session
	open    *result     // Its request has not ended.
	idle    *time.Timer // Set while a limit on idleness applies.
	transaction
	copyData io.Reader
}

// request runs body as one request of the session, which goes on after it if body leaves a result open.
func (c *client) request(call context.Context, body func(context.Context) error) (err error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-call.Done():
		return errCanceled
	}
	if earlier := c.open; earlier != nil {
		stop := context.AfterFunc(call, func() { earlier.cancel(errAbandoned) })
		earlier.detach()
		stop()
	}
	if c.life.Err() != nil {
		return context.Cause(c.life)
	} else if call.Err() != nil {
		return errCanceled
	}
	if c.idle != nil {
		c.idle.Stop()
	}
	ctx, cancel := context.WithCancelCause(c.life)
	c.running.Store(&cancel)
	defer context.AfterFunc(call, func() { cancel(errCanceled) })()
	defer func() {
		if c.open == nil {
			err = c.finish(ctx, err)
			cancel(nil)
		}
	}()
	err = errMalformed // It stands if a decoder panics, so that the request is undone.
	return body(ctx)
}

// finish ends a request, and returns its failure or that of its commit.
func (c *client) finish(ctx context.Context, err error) error {
	if err == nil {
		err = c.session.Sync(ctx)
	}
	if err != nil {
		failure, wasOpen := sqlerr.From(err), c.session.Status() != 'I'
		if failure.Code == sqlerr.InternalError {
			c.service.log.Error("a statement failed", "error", failure.Message, "detail", failure.Detail)
		}
		c.session.Fail(failure)
		_ = c.session.Sync(ctx) // Nothing is left to commit.
		c.undone = c.undone || c.transactionID != "" && wasOpen && c.session.Status() == 'I'
		err = c.session.Reported(failure)
	}
	c.running.Store(nil)
	c.session.Backend().Slow()
	c.idle = c.session.Rest()
	return err
}

func (c *client) closeAtEnd() {
	defer close(c.closed)
	<-c.life.Done()
	c.service.clients.Delete(c.token)
	c.turn <- struct{}{}
	if c.open != nil {
		c.open.conclude(context.Cause(c.life))
	}
	if c.idle != nil {
		c.idle.Stop()
	}
	c.session.Close()
	<-c.turn
	for _, r := range c.results.all() {
		r.expire()
	}
}

// End implements [activity.Signals].
func (c *client) End(cause error) { c.end(cause) }

// Interrupt implements [activity.Signals].
func (c *client) Interrupt(cause error) {
	if cancel := c.running.Load(); cancel != nil {
		(*cancel)(cause)
	}
}

// The protocol has no portals, notices or reports of settings.

func (*client) Portals() []activity.Cursor     { return nil }
func (*client) ClosePortal(string)             {}
func (*client) Notice(string, *sqlerr.Error)   {}
func (*client) ParameterStatus(string, string) {}

var errCopy = sqlerr.Unsupported("COPY to or from a Flight SQL client").WithHint("Use a query, or the driver's bulk ingestion.")

func (*client) CopyOut(bool, int) (session.CopyWriter, error) { return nil, errCopy }

func (c *client) CopyIn(context.Context, bool, int) (io.Reader, error) {
	if c.copyData == nil {
		return nil, errCopy
	}
	return c.copyData, nil
}

// maxHandles is how many prepared statements a session may have, and how many results.
const maxHandles = 1024

// handles names what a client refers to in later calls. The zero value is empty.
type handles[T any] struct {
	mu     sync.Mutex
	byName map[string]*T
}

func (h *handles[T]) checkRoom(what string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.byName) >= maxHandles {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a session can have at most %d %s", maxHandles, what)
	}
	return nil
}

func (h *handles[T]) add(value *T) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byName == nil {
		h.byName = map[string]*T{}
	}
	name := rand.Text()
	h.byName[name] = value
	return name
}

func (h *handles[T]) find(name []byte) *T {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.byName[string(name)]
}

func (h *handles[T]) remove(name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.byName, name)
}

func (h *handles[T]) all() []*T {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Values(h.byName))
}
