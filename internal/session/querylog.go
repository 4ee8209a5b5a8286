package session

import (
	"context"
	"github.com/tarn-db/tarn/internal/audit"
	"github.com/tarn-db/tarn/internal/querylog"
	"github.com/tarn-db/tarn/internal/querylog/band"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// These are the statements that control the query log, and that label requests for it.

func (s *Session) setQueryBand(st *ast.SetQueryBand) (*Result, error) {
	target := &s.bands.Session
	switch {
	case st.ForTransaction && s.inRequest && !s.opensRequest():
		return nil, sqlerr.New(sqlerr.ActiveTransaction, "SET QUERY_BAND FOR TRANSACTION must be the first statement of its request, or follow BEGIN").At(st.Position())
	case st.ForTransaction:
		s.warnOutsideBlock("SET QUERY_BAND FOR TRANSACTION")
		target = &s.bands.Transaction
	case s.inRequest:
		return nil, sqlerr.New(sqlerr.ActiveTransaction, "SET QUERY_BAND FOR SESSION cannot share a request with other statements").At(st.Position())
	}
	pairs, err := band.Parse(st.Pairs)
	if err == nil && st.Update {
		pairs, err = target.Updated(pairs)
	}
	if err != nil {
		return nil, sqlerr.Placed(err, st.PairsAt.Position())
	}
	s.setBand(target, pairs)
	return done("SET"), nil
}

// opensRequest reports whether the running statement of a simple request is its first, or comes straight after BEGIN.
func (s *Session) opensRequest() bool {
	if s.text.index == 0 {
		return true
	}
	_, begun := s.request.Control(s.text.index - 1).(*ast.Begin)
	return begun
}

func (s *Session) setBand(target *band.Band, pairs band.Band) {
	if *target != nil || pairs != nil {
		*target, s.published = pairs, 0
	}
}

func (s *Session) flushQueryLog(ctx context.Context) (*Result, error) {
	absent, err := s.QueryLog().FlushEverywhere(ctx)
	if err != nil {
		return nil, err
	}
	s.backend.WarnLater(absent.Warning("query log"))
	return done("FLUSH QUERY LOGGING"), nil
}

func (r *run) setLoggingRule(st *ast.QueryLogging) (*Result, error) {
	tag, rule := "END QUERY LOGGING", querylog.Rule{Off: true}
	if st.Begin {
		tag, rule = "BEGIN QUERY LOGGING", querylog.Rule{TextLimit: querylog.DefaultTextLimit, WithSQL: st.WithSQL}
		if st.TextLimit != nil {
			rule.TextLimit = int64(*st.TextLimit)
		}
	}
	switch {
	case !r.rightsIn(r.tx).Superuser:
		return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied: only a superuser may %s", tag)
	case rule.TextLimit < 0 || rule.TextLimit > querylog.MaxTextLimit:
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "SQLTEXT must be between 0 and %d", querylog.MaxTextLimit).WithHint("WITH SQL keeps more.")
	}
	if err := r.needWritable(); err != nil {
		return nil, err
	}
	var users []schema.ID
	for _, name := range st.Users {
		user, err := r.engine.catalog.Role(r.tx, name.Name)
		if err != nil {
			return nil, err
		}
		if user == nil {
			return nil, sqlerr.New(sqlerr.UndefinedObject, "role %q does not exist", name.Name).At(name.Position())
		}
		users = append(users, user.ID)
	}
	if err := r.QueryLog().SetRule(r.ctx, r.tx, rule, users); err != nil {
		return nil, err
	}
	return done(tag), r.auditChange(r.tx, audit.Event{Kind: tag}, true)
}
