//go:build interop

package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tarn-db/tarn/test/faults/history"
	"github.com/tarn-db/tarn/test/process"
)

const (
	retryPause = 50 * time.Millisecond

	unknownOutcome = "08007"
)

// anyFaultsCodes are the SQLSTATEs that contention or any fault may cause.
var anyFaultsCodes = []string{"40001", "40P01", "55P03", "08006", "57P03", unknownOutcome}

func everyFaultsCodes() []string {
	codes := slices.Clone(anyFaultsCodes)
	for _, k := range kinds {
		codes = append(codes, k.code)
	}
	return codes
}

// isolation is how a transaction begins.
type isolation string

const (
	oneStatement   isolation = ""
	readCommitted  isolation = "begin"
	repeatableRead isolation = "begin isolation level repeatable read"
)

// client is one connection to one member, which it makes again whenever it breaks.
type client struct {
	*rand.Rand
	round  *round
	member int
	conn   *pgx.Conn
}

// connect reports whether the client has a connection.
func (c *client) connect() bool {
	if c.conn != nil && !c.conn.IsClosed() {
		return true
	}
	ctx, cancel := context.WithTimeout(c.round.life, patience)
	defer cancel()
	var err error
	if c.conn, err = pgx.Connect(ctx, c.round.bed.Members[c.member].URL("tarn")+"&search_path="+c.round.schema); err != nil {
		c.judge(err)
	}
	return err == nil
}

func (c *client) close() {
	if c.conn != nil {
		c.conn.Close(context.Background())
	}
}

// transact runs body, and says what a client can know of the outcome.
func (c *client) transact(level isolation, body func(context.Context) error) history.Call {
	ctx, start := c.round.life, c.round.now()
	defer time.AfterFunc(patience, func() {
		c.round.fail(fmt.Errorf("member %d is stuck in a transaction from %.3f s", c.member, start.Seconds()))
	}).Stop()
	call := history.Call{Member: c.member, Start: start, Outcome: history.Committed}
	var err error
	if level != oneStatement {
		err = c.exec(ctx, string(level))
	}
	if err == nil {
		err = body(ctx)
	}
	askedToCommit := level == oneStatement || err == nil
	if err == nil && level != oneStatement {
		err = c.exec(ctx, "commit")
	}
	if call.End = c.round.now(); err != nil {
		call.Outcome, call.Error = history.Failed, err.Error()
		if code := process.SQLState(err); askedToCommit && (code == "" || code == unknownOutcome) {
			call.Outcome = history.Unknown
		}
		if c.judge(err); c.conn.PgConn().TxStatus() != 'I' && c.exec(ctx, "rollback") != nil {
			c.close()
		}
	}
	c.round.count(cmp.Or(process.SQLState(err), string(call.Outcome)))
	return call
}

func (c *client) exec(ctx context.Context, sql string, args ...any) error {
	_, err := c.conn.Exec(ctx, sql, args...)
	return err
}

// changeOne runs a statement that must change one row.
func (c *client) changeOne(ctx context.Context, sql string, args ...any) error {
	tag, err := c.conn.Exec(ctx, sql, args...)
	if err == nil && tag.RowsAffected() != 1 {
		c.round.fail(fmt.Errorf("member %d answered %s to %s with %v", c.member, tag, sql, args))
	}
	return err
}

// judge fails the round unless its faults explain an error.
func (c *client) judge(err error) {
	code, broken := process.SQLState(err), c.conn == nil || c.conn.IsClosed()
	explained := slices.Contains(anyFaultsCodes, code) || slices.ContainsFunc(c.round.faults, func(f fault) bool {
		return code != "" && code == f.code || code == "" && broken && f.kills
	})
	if !explained || errors.Is(err, context.DeadlineExceeded) {
		c.round.fail(fmt.Errorf("member %d at %.3f s: unexpected error: %w", c.member, c.round.now().Seconds(), err))
	}
}

func pick[T any](c *client, choices ...T) T { return choices[c.IntN(len(choices))] }
