//go:build soak

package soak

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tarn-db/tarn/test/process"
)

// An activity takes a turn once in each period, in a session that lasts for the whole run.
type activity struct {
	name   string
	period time.Duration
	turn   func(*client)
}

// repeat ends with ctx, but lets the turn that is under way finish.
func (a activity) repeat(ctx context.Context) (turns int, err error) {
	c := &client{ctx: context.WithoutCancel(ctx), err: &err}
	c = c.connect("tarn")
	defer c.close()
	for pace := time.NewTicker(a.period); err == nil && awaitTick(ctx, pace); turns++ {
		var cancel func()
		c.ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), stuckAfter)
		c.turn = turns
		a.turn(c)
		cancel()
	}
	return turns, err
}

// client is a session of an activity. After the activity's first error, its methods do nothing.
type client struct {
	ctx  context.Context
	conn *pgx.Conn
	turn int // It takes the place of # in SQL, so that no name or text comes twice.
	err  *error
}

func (c *client) try(what string, work func() error) {
	if *c.err != nil {
		return
	}
	if err := work(); err != nil && *c.err == nil {
		*c.err = fmt.Errorf("%s: %w", c.spell(what), err)
	}
}

func (c *client) spell(sql string) string { return strings.ReplaceAll(sql, "#", strconv.Itoa(c.turn)) }

// connect opens another session.
func (c *client) connect(database string) *client {
	other := &client{ctx: c.ctx, turn: c.turn, err: c.err}
	c.try("connecting", func() (err error) {
		other.conn, err = pgx.Connect(c.ctx, shared.URL(c.spell(database)))
		return err
	})
	return other
}

func (c *client) close() {
	if c.conn != nil {
		c.conn.Close(c.ctx)
	}
}

// hangUp closes the socket without a word.
func (c *client) hangUp() {
	if c.conn != nil {
		c.conn.PgConn().Conn().Close()
	}
}

func (c *client) run(statements ...string) {
	for _, sql := range statements {
		c.try(sql, func() error { return c.conn.PgConn().Exec(c.ctx, c.spell(sql)).Close() })
	}
}

// start sends a request and reads none of its answer.
func (c *client) start(sql string) {
	c.try(sql, func() error {
		c.conn.PgConn().Exec(c.ctx, c.spell(sql))
		return nil
	})
}

// holds prepares a query of one truth value, which must be true.
func (c *client) holds(sql string, args ...any) {
	c.try(sql, func() error {
		var holds bool
		if err := c.conn.QueryRow(c.ctx, c.spell(sql), args...).Scan(&holds); err != nil || holds {
			return err
		}
		return fmt.Errorf("it is false for %v", args)
	})
}

func (c *client) fails(code, sql string) {
	c.try(sql, func() error { return wantState(code, c.conn.PgConn().Exec(c.ctx, c.spell(sql)).Close()) })
}

// cancel starts a statement that would not end, and asks until it is canceled.
func (c *client) cancel(sql string) {
	c.try(sql, func() error {
		ended := make(chan error, 1)
		go func() { ended <- c.conn.PgConn().Exec(c.ctx, c.spell(sql)).Close() }()
		for {
			select {
			case err := <-ended:
				return wantState("57014", err)
			case <-time.After(c.moment()):
				if err := c.conn.PgConn().CancelRequest(c.ctx); err != nil {
					<-ended
					return err
				}
			}
		}
	})
}

// moment varies with the turn, so that interruptions meet each stage of a statement.
func (c *client) moment() time.Duration { return time.Duration(1+c.turn*7%41) * time.Millisecond }

func wantState(code string, err error) error {
	if process.SQLState(err) != code {
		return fmt.Errorf("want %s, got: %w", code, err)
	}
	return nil
}
