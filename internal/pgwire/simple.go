package pgwire

import (
	"context"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarn-db/tarn/internal/session"
)

// query runs a request of the simple protocol.
func (c *connection) query(sql string) error {
	ctx := c.work(c.operation())
	defer c.rest()
	c.session.Deallocate("")
	c.closePortal("")
	request, err := c.session.Open(sql)
	defer request.Release()
	if err != nil {
		return err
	}
	statements := request.Len()
	if statements == 0 {
		c.send(&pgproto3.EmptyQueryResponse{})
		return c.session.Sync(ctx)
	}
	if statements > 1 {
		c.session.BeginImplicitBlock()
	}
	for i := range statements {
		last, sent, err := c.run(ctx, request, i)
		// The client must not hear that the last statement is complete before it is committed.
		if err == nil && i == statements-1 {
			err = c.session.Sync(ctx)
		}
		if err != nil {
			return err
		}
		c.complete(last, sent)
		c.session.Recycle(last)
	}
	return nil
}

// run sends a statement's results, of which a macro has several, but does not complete the last.
func (c *connection) run(ctx context.Context, request *session.Request, index int) (last *session.Result, sent int64, err error) {
	result, err := c.session.Execute(ctx, request, index)
	if err != nil {
		return nil, 0, err
	}
	defer result.Close()
	for last = result; ; last = last.Following {
		if sent = 0; last.Columns != nil {
			rows := cursor{result: last, formats: formatsOf(last.Binary)}
			c.describeRows(last.Columns, rows.formats)
			sent, _, err = rows.send(ctx, &c.output, c.session.Env(), 0)
		}
		if err != nil || last.Following == nil {
			return last, sent, err
		}
		c.complete(last, sent)
	}
}
