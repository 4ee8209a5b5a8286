package pgwire

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarn-db/tarn/internal/session"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// portal is a statement with its arguments. It starts at its first Execute, and ends with its transaction.
type portal struct {
	prepared    *session.Prepared
	args        []session.Argument
	transaction uint64
	ctx         context.Context
	cancel      context.CancelCauseFunc
	cursor
	ended bool
}

func (c *connection) parse(ctx context.Context, m *pgproto3.Parse) error {
	if m.Name == "" {
		c.session.Deallocate("")
	}
	statements, err := c.session.Parse(m.Query)
	if err != nil {
		return err
	}
	var statement ast.Statement
	switch len(statements) {
	case 0:
	case 1:
		statement = statements[0]
	default:
		return sqlerr.New(sqlerr.SyntaxError, "a prepared statement cannot hold several statements").At(statements[1].Position())
	}
	if _, err := c.session.Prepare(ctx, m.Name, statement, m.ParameterOIDs); err != nil {
		return err
	}
	c.send(&pgproto3.ParseComplete{})
	return nil
}

func (c *connection) bind(life context.Context, m *pgproto3.Bind) error {
	prepared, err := c.session.Prepared(m.PreparedStatement)
	if err != nil {
		return err
	}
	if err := c.session.Usable(prepared.Statement); err != nil {
		return err
	}
	if _, err := c.portal(m.DestinationPortal); err == nil && m.DestinationPortal != "" {
		return sqlerr.New(sqlerr.DuplicateCursor, "a portal named %q already exists", m.DestinationPortal)
	}
	p := &portal{prepared: prepared, transaction: c.session.Transaction()}
	if p.args, err = c.arguments(prepared, m); err != nil {
		return err
	}
	p.formats = slices.Clone(m.ResultFormatCodes)
	if err := p.formats.check(len(prepared.Columns)); err != nil {
		return err
	}
	c.closePortal(m.DestinationPortal)
	p.ctx, p.cancel = context.WithCancelCause(life)
	c.portals[m.DestinationPortal] = p
	c.send(&pgproto3.BindComplete{})
	return nil
}

func (c *connection) arguments(prepared *session.Prepared, m *pgproto3.Bind) ([]session.Argument, error) {
	if len(m.Parameters) != len(prepared.Params) {
		return nil, violation("Bind has %d values for %d parameters", len(m.Parameters), len(prepared.Params))
	}
	f := formats(m.ParameterFormatCodes)
	if err := f.check(len(m.Parameters)); err != nil {
		return nil, err
	}
	args := make([]session.Argument, len(m.Parameters))
	for i, data := range m.Parameters {
		var err error
		if args[i], err = c.session.Argument(prepared.Params[i], data, f.of(i) == pgproto3.BinaryFormat); err != nil {
			placed := *sqlerr.From(err)
			placed.Where = fmt.Sprintf("parameter $%d", i+1)
			return nil, &placed
		}
	}
	return args, nil
}

func (c *connection) portal(name string) (*portal, error) {
	if p := c.portals[name]; p != nil && p.transaction == c.session.Transaction() {
		return p, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidCursorName, "there is no portal named %q", name)
}

func (c *connection) describe(m *pgproto3.Describe) error {
	switch m.ObjectType {
	case 'P':
		p, err := c.portal(m.Name)
		if err == nil {
			c.describeRows(p.prepared.Columns, p.formats)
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

func (c *connection) execute(m *pgproto3.Execute) error {
	p, err := c.portal(m.Portal)
	if err != nil {
		return err
	}
	if p.prepared.Statement == nil {
		c.send(&pgproto3.EmptyQueryResponse{})
		return nil
	}
	if err := c.session.Usable(p.prepared.Statement); err != nil {
		return err
	}
	defer c.cancelable(p.cancel)()
	if p.result == nil {
		result, err := c.session.ExecutePrepared(p.ctx, p.prepared, p.args)
		if err != nil {
			c.closePortal(m.Portal)
			return err
		}
		p.result = result
	} else if p.result.Columns == nil {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "portal %q has already run", m.Portal)
	}
	var sent int64
	if !p.ended {
		if sent, p.ended, err = p.send(p.ctx, &c.output, c.session.Env(), int64(m.MaxRows)); err != nil {
			c.closePortal(m.Portal) // After ROLLBACK TO it must not carry on past its error.
			return err
		}
	}
	if !p.ended {
		c.send(&pgproto3.PortalSuspended{})
		return nil
	}
	p.result.Close()
	c.send(&pgproto3.CommandComplete{CommandTag: []byte(p.result.Tag(sent))})
	return nil
}

func (c *connection) close(m *pgproto3.Close) error {
	switch m.ObjectType {
	case 'P':
		c.closePortal(m.Name)
	case 'S':
		c.session.Deallocate(m.Name)
	default:
		return violation("Close is for a statement or a portal, not %q", m.ObjectType)
	}
	c.send(&pgproto3.CloseComplete{})
	return nil
}

func (c *connection) closePortal(name string) {
	p := c.portals[name]
	if p == nil {
		return
	}
	if p.result != nil {
		p.result.Close()
	}
	p.cancel(nil)
	delete(c.portals, name)
}

func (c *connection) closePortals() {
	for name := range c.portals {
		c.closePortal(name)
	}
}
