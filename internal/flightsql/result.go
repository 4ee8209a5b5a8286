package flightsql

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	protocol "github.com/apache/arrow-go/v18/arrow/flight/flightsql"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/session"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// ticketLife is how long a result waits to be fetched.
const ticketLife = time.Minute

// errAbandoned stops a query without failing its transaction, as closing a cursor does.
var errAbandoned = sqlerr.New(sqlerr.QueryCanceled, "the result was given up")

// result is rows that a ticket fetches, once.
type result struct {
	*encoder
	client  *client
	handle  string
	ctx     context.Context
	cancel  context.CancelCauseFunc
	claimed atomic.Bool // Its claimant discards it.
	expiry  *time.Timer

	// source is read in the client's turn, until ended is closed. Then come the rest, if there are any, and the failure.
	source  *session.Result
	ended   chan struct{}
	rest    *dispatch.Rows
	failure error
}

// hold makes a statement's rows the open result of the request under way.
func (c *client) hold(ctx context.Context, source *session.Result) *result {
	r := &result{encoder: newEncoder(source.Columns), client: c, ctx: ctx, cancel: *c.running.Load(), source: source, ended: make(chan struct{})}
	r.expiry, r.handle, c.open = time.AfterFunc(ticketLife, r.expire), c.results.add(r), r
	context.AfterFunc(ctx, r.stop)
	return r
}

// eachBatch visits what is left of a statement's rows.
func eachBatch(ctx context.Context, source *session.Result, visit func(arrow.RecordBatch) error) error {
	for {
		b, err := source.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		source.Sent(b.NumRows(), false, nil)
		if err := visit(b); err != nil {
			return err
		}
	}
}

// detach moves the rows that have not been sent to a spool, and ends the request. The caller has the turn.
func (r *result) detach() {
	rest := r.client.session.NewSpool(r.source.Columns)
	var err error
	if values := r.source.Values(); len(values) > 0 {
		rows := batch.NewBuilder(r.types)
		for row := range slices.Chunk(values, len(r.types)) {
			rows.AppendRow(row)
		}
		r.source.Sent(int64(rows.Len()), false, nil)
		err = rest.Append(rows.Finish())
	}
	if err == nil {
		err = eachBatch(r.ctx, r.source, rest.Append)
	}
	rest.Finish(nil)
	r.rest = dispatch.RowsOf(rest)
	r.conclude(err)
}

// conclude ends the request. The caller has the turn.
func (r *result) conclude(err error) {
	c, ctx := r.client, r.ctx
	if cause := context.Cause(ctx); errors.Is(cause, errAbandoned) {
		ctx, err = c.life, nil
	} else if cause != nil {
		err = cause
	}
	r.source.Sent(0, err == nil, err)
	r.source.Close()
	c.open = nil
	if r.failure = c.finish(ctx, err); r.failure == nil {
		r.failure = context.Cause(r.ctx)
	}
	close(r.ended)
}

// whileOpen runs body in the client's turn, unless the request ends first.
func (r *result) whileOpen(body func()) {
	select {
	case <-r.ended:
	case r.client.turn <- struct{}{}:
		defer func() { <-r.client.turn }()
		if r.client.open == r {
			body()
		}
	}
}

// stop ends the request once its context has ended.
func (r *result) stop() { r.whileOpen(func() { r.conclude(nil) }) }

// next returns a batch, or nil at the end.
func (r *result) next() (b arrow.RecordBatch, err error) {
	r.whileOpen(func() {
		if b, err = r.source.Next(r.ctx); err == nil {
			r.source.Sent(b.NumRows(), false, nil)
		} else if b = nil; errors.Is(err, io.EOF) {
			r.conclude(nil)
		} else {
			r.conclude(err)
		}
	})
	if b != nil {
		return b, nil
	} else if r.rest == nil || r.failure != nil {
		return nil, r.failure
	}
	if b, err = r.rest.Next(r.ctx); errors.Is(err, io.EOF) {
		return nil, nil
	}
	return b, err
}

// expire discards the result, unless somebody has claimed it.
func (r *result) expire() {
	if !r.claimed.Swap(true) {
		r.discard()
	}
}

func (r *result) discard() {
	r.cancel(errAbandoned)
	if r.stop(); r.rest != nil {
		r.rest.Close()
	}
	r.expiry.Stop()
	r.client.results.remove(r.handle)
}

// send gives all the rows to a call.
func (r *result) send(call context.Context, emit func(arrow.RecordBatch) error) error {
	defer r.discard()
	defer context.AfterFunc(call, func() { r.cancel(errAbandoned) })()
	var pace governor.Pace
	defer pace.Rest()
	for {
		b, err := r.next()
		if b == nil || err != nil {
			return err
		}
		err = r.encode(b, func(encoded arrow.RecordBatch) error {
			if err := pace.Step(r.ctx); err != nil {
				return err
			}
			return emit(encoded)
		})
		if err != nil {
			return err
		}
	}
}

// CancelFlightInfo gives up a result, whether or not it is being fetched.
func (s *service) CancelFlightInfo(call context.Context, request *flight.CancelFlightInfoRequest) (flight.CancelFlightInfoResult, error) {
	for _, endpoint := range request.GetInfo().GetEndpoint() {
		if ticket, err := protocol.GetStatementQueryTicket(endpoint.GetTicket()); err == nil {
			if r := clientOf(call).results.find(ticket.GetStatementHandle()); r != nil {
				r.cancel(errAbandoned)
				r.expire()
				return flight.CancelFlightInfoResult{Status: flight.CancelStatusCancelled}, nil
			}
		}
	}
	return flight.CancelFlightInfoResult{Status: flight.CancelStatusNotCancellable}, nil
}
