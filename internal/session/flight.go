package session

import (
	"context"
	"slices"

	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/session/plancache"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// These serve a protocol whose results outlive their transactions, and whose requests are not all SQL.

// NewSpool returns room for the rows of a result.
func (s *Session) NewSpool(columns []Column) *spool.Spool {
	return s.engine.spools.New(typesOf(columns))
}

// PrepareOwn is [Session.Prepare] of the unnamed statement, for a text that the server wrote in PostgreSQL's dialect.
func (s *Session) PrepareOwn(ctx context.Context, sql string) (err error) {
	defer s.survive(&err)
	s.dialect, s.text = dialect.Postgres, requestText{sql: sql, dialect: dialect.Postgres}
	return s.newRun(ctx, nil).prepare("", plancache.Text{SQL: sql, Dialect: s.dialect, Parse: parseOne, Variant: "$"}, nil)
}

// VisibleColumns returns those that the role sees of a stored relation, in the snapshot of the last statement.
func (s *Session) VisibleColumns(id schema.ID) ([]schema.Column, error) {
	tx := s.transaction().Txn
	r, err := s.engine.catalog.RelationByID(tx, id)
	if r == nil {
		return nil, err
	}
	rights := s.rightsIn(tx)
	return slices.DeleteFunc(slices.Clone(r.Columns), func(c schema.Column) bool { return !rights.SeesColumn(r, c.ID) }), nil
}
