package flightsql

import (
	"cmp"
	"context"
	"crypto/rand"

	protocol "github.com/apache/arrow-go/v18/arrow/flight/flightsql"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// transaction is one that the protocol has begun. The session's own begins with its first
// statement, since drivers keep one open at all times, and an idle one would hold back garbage.
type transaction struct {
	transactionID string // Empty if there is none.
	undone        bool   // A failure has rolled it back, as one does in Teradata's mode.
}

var (
	errNoTransaction = sqlerr.New(sqlerr.NoActiveTransaction, "the session has no such transaction")
	errUndone        = sqlerr.New(sqlerr.InFailedTransaction, "the transaction has failed, and can only be rolled back")
)

// checkTransaction refuses a text that names another transaction than the session's. A prepared statement runs in any.
func (c *client) checkTransaction(st *statement) error {
	switch {
	case c.undone:
		return errUndone
	case !st.fresh || string(st.transaction) == c.transactionID:
		return nil
	case len(st.transaction) == 0:
		return sqlerr.New(sqlerr.ActiveTransaction, "the session has a transaction, which the statement must name")
	}
	return errNoTransaction
}

func (c *client) enterTransaction(ctx context.Context) error {
	if c.transactionID == "" || c.session.Status() != 'I' {
		return nil
	}
	return c.ask(ctx, "BEGIN", nil, nil)
}

func (*service) BeginTransaction(call context.Context, _ protocol.ActionBeginTransactionRequest) (id []byte, _ error) {
	c, refusal := clientOf(call), error(nil)
	err := c.request(call, func(context.Context) error {
		if c.transactionID != "" || c.session.Status() != 'I' {
			refusal = sqlerr.New(sqlerr.ActiveTransaction, "the session already has a transaction")
		} else {
			id = []byte(rand.Text())
			c.transactionID = string(id)
		}
		return nil
	})
	return id, cmp.Or(refusal, err)
}

// EndTransaction keeps a transaction that fails to commit, so that the client can roll it back.
func (*service) EndTransaction(call context.Context, request protocol.ActionEndTransactionRequest) error {
	c, refusal := clientOf(call), error(nil)
	err := c.request(call, func(ctx context.Context) (err error) {
		action, status := request.GetAction(), c.session.Status()
		switch {
		case c.transactionID == "" || c.transactionID != string(request.GetTransactionId()):
			refusal = errNoTransaction
		case action != protocol.EndTransactionCommit && action != protocol.EndTransactionRollback:
			refusal = errMalformed
		case action == protocol.EndTransactionCommit && (c.undone || status == 'E'):
			refusal = errUndone
		case status == 'I':
		case action == protocol.EndTransactionCommit:
			err = c.ask(ctx, "COMMIT", nil, nil)
			c.undone = err != nil
		default:
			err = c.ask(ctx, "ROLLBACK", nil, nil)
		}
		if refusal == nil && err == nil {
			c.transaction = transaction{}
		}
		return err
	})
	return cmp.Or(refusal, err)
}
