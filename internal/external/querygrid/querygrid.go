// Package querygrid reads and inserts into the tables of other databases: PostgreSQL, MySQL and Tarn.
//
// A mention is described when its statement is bound, and each scan or insert is then one remote transaction on a
// connection of its own, which is read-only for a scan. A value arrives exactly or is an error. A condition goes to
// the server only in a form that means the same there (pushdown.go). Names are quoted, and values are bound.
package querygrid

import (
	"context"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/external/link"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const commitTimeout = time.Minute

var products = map[string]product{schema.PostgreSQL: postgres{}, schema.Tarn: postgres{}, schema.MySQL: mysql{}}

// Kind opens t@server, FOREIGN TABLE (sql)@server and HELP FOREIGN.
func Kind() external.Kind {
	return external.Kind{Name: "querygrid", Named: openTable, Operators: map[string]external.Opener{
		ast.PassThrough: openQuery, ast.HelpServer: helpServer, ast.HelpDatabase: helpDatabase, ast.HelpTable: helpTable,
	}}
}

// server is a foreign server that a statement has opened.
type server struct {
	request    *external.Request
	definition *schema.Relation
	link       *link.Link
	product    product
}

func openServer(r *external.Request, name string, wanted schema.Privileges) (*server, error) {
	scope := *r.Scope()
	scope.Rights = r.Actor
	definition, err := link.Find(&scope, name)
	if err != nil {
		return nil, err
	}
	s := &server{request: r, definition: definition, product: products[definition.Server.Kind]}
	if s.link, err = (link.Opener{Gate: r.Gate, Authorizations: r.Authorizations}).Open(&scope, definition, wanted); err != nil {
		return nil, err
	}
	if s.product == nil {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "foreign server %q has topics, not tables", name).WithHint("Read one with CREATE STREAM.")
	}
	return s, nil
}

// with runs some work in a remote transaction.
func (s *server) with(ctx context.Context, p purpose, work func(connection) error) error {
	conn, err := s.product.connect(ctx, s.link, p)
	if err == nil {
		defer conn.close()
		err = work(conn)
	}
	return s.link.Blame(ctx, err)
}

func (s *server) describeTable(name []string) (d *description, err error) {
	if len(name) > 2 {
		return nil, sqlerr.New(sqlerr.SyntaxError, "the name of a remote table has at most two parts").WithHint("The server's LINK names the database.")
	}
	err = s.with(s.request.Ctx, reading, func(conn connection) (err error) {
		d, err = conn.describeTable(s.request.Ctx, name)
		return err
	})
	if err != nil {
		if other := s.respell(name, err); other != nil {
			return s.describeTable(other)
		}
	}
	return d, err
}

// table numbers a relation's columns, and gives it the server's privileges.
func (s *server) table(r *relation) *external.Table {
	for i, c := range r.columns {
		c.ID = schema.FieldID(i + 1)
	}
	return &external.Table{
		Columns: localColumns(r.columns), Guard: s.definition.Guard, Needs: s.definition.ID, Where: "foreign server " + s.link.Name, Rows: r,
	}
}

// admitted is table for a mention whose privilege has been checked already.
func (s *server) admitted(r *relation) *external.Table {
	t := s.table(r)
	t.Guard = schema.Guard{}
	return t
}

func (s *server) needImport() error {
	if s.link.NoImport {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "foreign server %q was made without DO IMPORT", s.link.Name)
	}
	return nil
}

func openTable(r *external.Request) (*external.Table, error) {
	switch {
	case r.Ref.Server == "":
		return nil, nil
	case r.Ref.AsOf != nil:
		return nil, sqlerr.Unsupported("AS OF on a foreign server's table")
	}
	s, err := openServer(r, r.Ref.Server, schema.Select|schema.Insert)
	if err != nil {
		return nil, err
	}
	d, err := s.describeTable(r.Ref.Parts)
	if err != nil {
		return nil, err
	}
	remote := &relation{server: s, description: d}
	t := s.table(remote)
	if !s.link.NoExport {
		t.Sink, t.Writes = remote, schema.Insert
	}
	return t, nil
}

// An operator's first option is its server, and the rest are its arguments.
func operatorServer(r *external.Request, wanted schema.Privileges) (s *server, args []string, err error) {
	for _, o := range r.Operator.Options[1:] {
		args = append(args, o.Value)
	}
	s, err = openServer(r, r.Operator.Options[0].Value, wanted)
	return s, args, err
}

func openQuery(r *external.Request) (*external.Table, error) {
	s, args, err := operatorServer(r, schema.Execute)
	if err == nil {
		err = s.needImport()
	}
	if err != nil {
		return nil, err
	}
	remote := &relation{server: s, fixed: &statement{sql: strings.TrimRight(args[0], "; \t\r\n")}, purpose: passing}
	err = s.with(r.Ctx, passing, func(conn connection) (err error) {
		if remote.description, err = conn.describeQuery(r.Ctx, remote.fixed.sql); err == nil && len(remote.columns) == 0 {
			err = sqlerr.Unsupported("FOREIGN TABLE with a statement that returns no rows")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return s.admitted(remote), nil
}
