package pgwire

import (
	"context"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

// query runs a request of the simple protocol.
func (c *connection) query(life context.Context, sql string) error {
	ctx, cancel := context.WithCancelCause(life)
	defer cancel(nil)
	defer c.cancelable(cancel)()
	c.session.Deallocate("")
	c.closePortal("")
	statements, err := c.session.Parse(sql)
	if err != nil {
		return err
	}
	if len(statements) == 0 {
		c.send(&pgproto3.EmptyQueryResponse{})
		return c.session.Sync(ctx)
	}
	if len(statements) > 1 {
		c.session.BeginImplicitBlock()
	}
	for i, statement := range statements {
		tag, err := c.run(ctx, statement)
		// The client must not hear that the last statement is complete before it is committed.
		if err == nil && i == len(statements)-1 {
			err = c.session.Sync(ctx)
		}
		if err != nil {
			return err
		}
		c.send(&pgproto3.CommandComplete{CommandTag: []byte(tag)})
	}
	return nil
}

func (c *connection) run(ctx context.Context, statement ast.Statement) (tag string, err error) {
	result, err := c.session.Execute(ctx, statement)
	if err != nil {
		return "", err
	}
	defer result.Close()
	var sent int64
	if result.Columns != nil {
		c.describeRows(result.Columns, nil)
		sent, _, err = (&cursor{result: result}).send(ctx, &c.output, c.session.Env(), 0)
	}
	return result.Tag(sent), err
}
