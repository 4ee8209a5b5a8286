package pgwire

import (
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/session"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// portal is a statement with its arguments. It starts at its first Execute, and ends with its transaction.
type portal struct {
	span        *session.Span // Of a named one, which a rollback to an earlier savepoint ends too.
	created     time.Time     // Likewise.
	prepared    *session.Prepared
	args        []session.Argument
	transaction uint64
	operation   *operation // Its own, once it has been suspended.
	cursor
	starting, ended bool
}

func (c *connection) parse(m *pgproto3.Parse) error {
	if m.Name == "" {
		c.session.Deallocate("")
	}
	if err := c.session.Prepare(c.life, m.Name, m.Query, m.ParameterOIDs); err != nil {
		return err
	}
	if c.relay != nil && m.Name != "" { // A client that has heard of it relies on it, whatever becomes of the request.
		c.session.CarryStatements(&c.relay.carrier, c.relay.sendPart)
	}
	c.end(c.begin('1'))
	return nil
}

func (c *connection) bind(m *pgproto3.Bind) error {
	prepared, err := c.session.Prepared(m.PreparedStatement)
	if err != nil {
		return err
	}
	if err = c.openPortal(prepared, m); err != nil {
		c.session.LogRefusal(prepared.Text, err)
	}
	return err
}

func (c *connection) openPortal(prepared *session.Prepared, m *pgproto3.Bind) (err error) {
	if err := c.session.Usable(prepared); err != nil {
		return err
	}
	p := &c.unnamed
	if name := m.DestinationPortal; name != "" {
		if _, err := c.portal(name); err == nil || c.isCursor(name) {
			return sqlerr.New(sqlerr.DuplicateCursor, "a portal named %q already exists", name)
		}
		p = &portal{}
	}
	c.closePortal(m.DestinationPortal)
	if p.args, err = c.appendArguments(p.args, prepared, m); err != nil {
		return err
	}
	p.formats = append(p.formats, m.ResultFormatCodes...)
	if err := p.formats.check(len(prepared.Columns)); err != nil {
		return err
	}
	if p.prepared, p.transaction = prepared, c.session.Transaction(); p != &c.unnamed {
		if c.portals == nil {
			c.portals = map[string]*portal{}
		}
		c.portals[m.DestinationPortal], p.span, p.created = p, c.session.Span(), time.Now()
	}
	c.end(c.begin('2'))
	return nil
}

func (c *connection) appendArguments(args []session.Argument, prepared *session.Prepared, m *pgproto3.Bind) ([]session.Argument, error) {
	if len(m.Parameters) != len(prepared.Params) {
		return nil, violation("Bind has %d values for %d parameters", len(m.Parameters), len(prepared.Params))
	}
	f := formats(m.ParameterFormatCodes)
	if err := f.check(len(m.Parameters)); err != nil {
		return nil, err
	}
	for i, data := range m.Parameters {
		arg, err := c.session.Argument(prepared, i, data, f.of(i) == pgproto3.BinaryFormat)
		if err != nil {
			placed := *sqlerr.From(err)
			placed.Where = fmt.Sprintf("parameter $%d", i+1)
			return nil, &placed
		}
		args = append(args, arg)
	}
	return args, nil
}

// findPortal returns nil if there is none of that name.
func (c *connection) findPortal(name string) *portal {
	if name == "" {
		return &c.unnamed
	}
	return c.portals[name]
}

func (c *connection) portal(name string) (*portal, error) {
	if p := c.findPortal(name); p != nil && p.prepared != nil && p.transaction == c.session.Transaction() && !p.span.Undone() {
		return p, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidCursorName, "there is no portal named %q", name)
}

func (c *connection) describe(m *pgproto3.Describe) error {
	switch m.ObjectType {
	case 'P':
		p, err := c.portal(m.Name)
		if err == nil && p.prepared.Deferred && p.result == nil {
			c.undescribed = p
		} else if err == nil && p.prepared.Deferred {
			c.describeRows(p.result.Columns, p.formats)
		} else if err == nil {
			c.describeRows(p.prepared.Columns, p.formats)
		} else if columns, binary := c.session.Cursor(m.Name); columns != nil {
			c.describeRows(columns, formatsOf(binary))
			return nil
		}
		return err
	case 'S':
		prepared, err := c.session.Prepared(m.Name)
		if err != nil {
			return err
		}
		oids := make([]uint32, len(prepared.Params))
		for i, t := range prepared.Params {
			oids[i] = t.OID()
		}
		c.send(&pgproto3.ParameterDescription{ParameterOIDs: oids})
		c.describeRows(prepared.Columns, nil)
		return nil
	}
	return violation("Describe is for a statement or a portal, not %q", m.ObjectType)
}

// settleDescribe answers a Describe that is waiting, unless the next message runs its portal.
func (c *connection) settleDescribe(next pgproto3.FrontendMessage) {
	if m, ok := next.(*pgproto3.Execute); !ok || c.findPortal(m.Portal) != c.undescribed {
		c.undescribed = nil
		c.describeRows(nil, nil)
	}
}

func (c *connection) execute(m *pgproto3.Execute) error {
	describes := c.undescribed != nil
	c.undescribed = nil
	p, err := c.portal(m.Portal)
	if err != nil {
		if c.isCursor(m.Portal) {
			return c.executeCursor(m)
		}
		return err
	}
	if p.prepared.Empty() {
		c.send(&pgproto3.EmptyQueryResponse{})
		return nil
	}
	if err := c.session.Usable(p.prepared); err != nil {
		c.session.LogRefusal(p.prepared.Text, err)
		return err
	}
	if p.prepared.Deferred && p.result == nil && !describes {
		return sqlerr.Unsupported("a call that returns a result set without a Describe of its portal just before").
			WithHint("Have the driver prepare it anew each time, or use the simple query protocol.")
	}
	op := p.operation
	if op == nil {
		op = c.operation()
	}
	ctx := c.work(op)
	defer c.rest()
	if p.result == nil {
		p.starting = true
		result, err := c.session.ExecutePrepared(ctx, p.prepared, p.args)
		if p.starting = false; err != nil {
			c.closePortal(m.Portal)
			return err
		}
		if p.result = result; describes {
			c.describeRows(result.Columns, p.formats)
		}
	} else if p.result.Columns == nil {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "portal %q has already run", m.Portal)
	}
	var sent int64
	if !p.ended {
		if sent, p.ended, err = p.send(ctx, &c.output, c.session.Env(), int64(m.MaxRows)); err != nil {
			c.closePortal(m.Portal) // After ROLLBACK TO it must not carry on past its error.
			return err
		}
	}
	if !p.ended {
		if p.operation == nil { // Canceling a later statement must not stop this one.
			p.operation = op
			c.renew()
		}
		c.send(&pgproto3.PortalSuspended{})
		return nil
	}
	p.result.Close()
	c.complete(p.result, sent)
	return nil
}

func (c *connection) isCursor(name string) bool {
	columns, _ := c.session.Cursor(name)
	return columns != nil
}

// executeCursor serves Execute for a portal that DECLARE made.
func (c *connection) executeCursor(m *pgproto3.Execute) error {
	ctx := c.work(c.operation())
	defer c.rest()
	result, err := c.session.ExecuteCursor(ctx, m.Portal, int64(m.MaxRows))
	if err != nil {
		return err
	}
	defer result.Close()
	rows := cursor{result: result, formats: formatsOf(result.Binary)}
	sent, _, err := rows.send(ctx, &c.output, c.session.Env(), 0)
	switch {
	case err != nil:
	case sent > 0 && sent == int64(m.MaxRows):
		c.send(&pgproto3.PortalSuspended{})
	default:
		c.complete(result, sent)
	}
	return err
}

// Portals implements [session.Client]. It leaves out the one that is running, which must not be closed meanwhile.
func (c *connection) Portals() (all []activity.Cursor) {
	for name := range c.portals {
		if p, err := c.portal(name); err == nil && !p.starting {
			all = append(all, activity.Cursor{Name: name, Statement: activity.Shown(p.prepared.Text), Created: p.created})
		}
	}
	return all
}

// ClosePortal implements [session.Client].
func (c *connection) ClosePortal(name string) {
	if p := c.portals[name]; p != nil && !p.starting {
		c.closePortal(name)
	}
}

func (c *connection) close(m *pgproto3.Close) error {
	switch m.ObjectType {
	case 'P':
		c.closePortal(m.Name)
		c.session.CloseCursor(m.Name)
	case 'S':
		c.session.Deallocate(m.Name)
	default:
		return violation("Close is for a statement or a portal, not %q", m.ObjectType)
	}
	c.send(&pgproto3.CloseComplete{})
	return nil
}

func (c *connection) closePortal(name string) {
	p := c.findPortal(name)
	if p == nil {
		return
	}
	p.result.Close()
	c.session.Recycle(p.result)
	if p.operation != nil {
		p.operation.cancel(nil)
	}
	clear(p.args)
	*p = portal{args: p.args[:0], cursor: cursor{formats: p.formats[:0]}}
	if name != "" {
		delete(c.portals, name)
	}
}

func (c *connection) closePortals() {
	c.closePortal("")
	if len(c.portals) == 0 {
		return
	}
	for name := range c.portals {
		c.closePortal(name)
	}
}
