// Package clusteradmin is tarn cluster: a plain SQL client of the cluster's views and functions.
//
// The cluster does the work, and goes on with it if the command is stopped. So each command may be run again.
package clusteradmin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/shell"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const pollPause = 100 * time.Millisecond

// Admin runs one command.
type Admin struct {
	Target shell.Target
	Out    io.Writer

	conn     *pgconn.PgConn
	known    *Status // Nil until the cluster has answered.
	progress string  // The last line of it.
}

// Close ends the connection, if there is one.
func (a *Admin) Close() {
	if a.conn != nil {
		_ = a.conn.Close(context.Background()) // Nothing is left to lose.
		a.conn = nil
	}
}

func (a *Admin) connect(ctx context.Context, t shell.Target) error {
	conn, err := t.Connect(ctx, func(*pgconn.Notice) {})
	if err != nil {
		return err
	}
	a.Close()
	a.conn, a.Target = conn, t
	return conn.Exec(ctx, "SET dialect = pg").Close()
}

// connectElsewhere goes to any member that is up, but for one.
func (a *Admin) connectElsewhere(ctx context.Context, avoided string) error {
	err := errors.New("no other member is up")
	for _, m := range a.known.Members {
		if t := a.Target; m.up() && m.Name != avoided {
			if t.Host, t.Port, err = net.SplitHostPort(m.addresses().Reachable()); err == nil {
				err = a.connect(ctx, t)
			}
			if err == nil {
				return nil
			}
		}
	}
	return err
}

// value returns the first that a query gives.
func (a *Admin) value(ctx context.Context, sql string, args ...[]byte) ([]byte, error) {
	if a.conn == nil || a.conn.IsClosed() {
		if err := a.connect(ctx, a.Target); err != nil && (a.known == nil || a.connectElsewhere(ctx, "") != nil) {
			return nil, err
		}
	}
	result := a.conn.ExecParams(ctx, sql, args, nil, nil, nil).Read()
	if result.Err != nil {
		return nil, result.Err
	}
	if len(result.Rows) == 0 {
		return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied: only a superuser or a member of pg_read_all_stats may see the cluster")
	}
	return result.Rows[0][0], nil
}

// passing reports whether an error may be that of a failover.
func passing(err error) bool {
	if said, ok := errors.AsType[*pgconn.PgError](err); ok {
		return member.Passing(sqlerr.Code(said.Code))
	}
	_, own := errors.AsType[*sqlerr.Error](err)
	return !own
}

// await repeats a step, which says what it is still waiting for, until that is nothing. It shows each change.
func (a *Admin) await(ctx context.Context, step func(*Status) (waiting string, err error)) error {
	for {
		var waiting string
		status, err := a.status(ctx)
		if err == nil {
			waiting, err = step(status)
		}
		switch {
		case err == nil && waiting == "":
			return nil
		case ctx.Err() != nil && a.progress != "":
			return fmt.Errorf("%w while %s; the cluster goes on with its work", context.Cause(ctx), a.progress)
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil && (a.known == nil || !passing(err)):
			return worded(err)
		case err != nil:
			waiting = "waiting for the cluster to answer: " + worded(err).Error()
		}
		if waiting != a.progress {
			a.progress = waiting
			fmt.Fprintln(a.Out, waiting)
		}
		select {
		case <-time.After(pollPause):
		case <-ctx.Done():
		}
	}
}

// worded gives a statement's error the shape that the command line prints.
func worded(err error) error {
	if said, ok := err.(*pgconn.PgError); ok { //nolint:errorlint // One that is wrapped has been worded.
		return &sqlerr.Error{Code: sqlerr.Code(said.Code), Message: said.Message, Hint: said.Hint}
	}
	return err
}

func (a *Admin) call(ctx context.Context, verb string, m Member) error {
	_, err := a.value(ctx, "SELECT tarn_"+verb+"_member($1)", []byte(m.Name))
	return err
}

// Add waits for a member to join, ends its draining, and waits until the cluster has settled.
func (a *Admin) Add(ctx context.Context, name string) error {
	var m Member
	err := a.await(ctx, func(s *Status) (_ string, err error) {
		if s.Cluster == "" {
			return "", a.call(ctx, "undrain", s.Members[0]) // A single server says why it cannot.
		}
		switch m, err = s.find(name); {
		case err != nil:
			return "waiting for " + name + " to join", nil
		case !m.up():
			return "waiting for " + m.Name + " to come up", nil
		case m.Draining:
			return "ending the draining of " + m.Name, a.call(ctx, "undrain", m)
		case !s.Settled:
			return fmt.Sprintf("waiting for the cluster to settle: %s has %s", m.Name, m.holdings()), nil
		}
		return "", nil
	})
	if err == nil {
		fmt.Fprintf(a.Out, "%s is in the cluster, with %s\n", m.Name, m.holdings())
	}
	return err
}

// Drain waits until a member has no copy or duty and, unless forced, no connection from a gateway.
func (a *Admin) Drain(ctx context.Context, name string, force bool) error {
	var m Member
	err := a.await(ctx, func(s *Status) (_ string, err error) {
		if m, err = s.find(name); err != nil {
			return "", err
		}
		return a.drainStep(ctx, m, force)
	})
	if err == nil {
		fmt.Fprintf(a.Out, "%s is drained\n", m.Name)
		a.warnOfLoneCopies()
	}
	return err
}

func (a *Admin) drainStep(ctx context.Context, m Member, force bool) (waiting string, _ error) {
	switch {
	case !m.Draining:
		return "draining " + m.Name, a.call(ctx, "drain", m)
	case !m.up() && m.ActiveAMPs+m.StandbyAMPs == 0:
	case m.State != "DRAINED":
		return fmt.Sprintf("waiting for %s to drain: it has %s", m.Name, m.holdings()), nil
	case force:
	case m.GatewaySessions == nil:
		return "waiting for " + m.Name + " to count its connections", nil
	case *m.GatewaySessions > 0:
		return fmt.Sprintf("waiting for connections to leave %s: it has %d from gateways (--force does not wait)", m.Name, *m.GatewaySessions), nil
	}
	return "", nil
}

// Remove takes a member out for good, after draining it if it is up.
func (a *Admin) Remove(ctx context.Context, name string, force bool) error {
	asked := false
	err := a.await(ctx, func(s *Status) (string, error) {
		m, err := s.find(name)
		if err != nil {
			if asked {
				err = nil
			}
			return "", err
		}
		name = m.Name // Another may have had its address.
		if m.up() {
			if waiting, err := a.drainStep(ctx, m, force); waiting != "" || err != nil {
				return waiting, err
			}
		}
		if s.Local == m.Name {
			return "connecting to another member", a.connectElsewhere(ctx, m.Name)
		}
		asked = true
		return "", a.call(ctx, "remove", m)
	})
	if err == nil {
		fmt.Fprintf(a.Out, "%s is removed\n", name)
	} else if a.known == nil {
		return err
	} else if m, unknown := a.known.find(name); unknown == nil && m.Draining {
		fmt.Fprintf(a.Out, "%s goes on draining until tarn cluster add takes it back\n", m.Name)
	}
	a.warnOfLoneCopies()
	return err
}
