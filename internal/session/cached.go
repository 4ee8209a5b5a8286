package session

import (
	"errors"
	"fmt"

	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/session/plancache"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// knownScope is a plan scope, and what it was made from.
type knownScope struct {
	text     string
	settings uint64
	ranDDL   bool
}

// planScope spells all that decides what a statement's text means, but for the catalog.
func (s *Session) planScope() string {
	if s.routine != nil {
		return s.routine.planScope(s.outerPlanScope())
	}
	return s.outerPlanScope()
}

func (s *Session) outerPlanScope() string {
	if s.standIn != 0 {
		return fmt.Sprint("refresh ", s.planScopeFor(s.settings.SearchPath(), s.standIn))
	}
	if s.macro != nil {
		return s.macro.planScope
	}
	if known := &s.knownScope; known.settings != s.settings.Version() || known.ranDDL != s.ranDDL {
		*known = knownScope{s.planScopeFor(s.settings.SearchPath(), s.settings.RoleID()), s.settings.Version(), s.ranDDL}
	}
	return s.knownScope.text
}

func (s *Session) planScopeFor(searchPath []string, acting schema.ID) string {
	temporary := "" // Sessions without temporary objects share their plans.
	if s.ranDDL {
		temporary = s.scope.TempSchema
	}
	return fmt.Sprintf("%d %d %d %d %d %t %t %q %s %s %q", s.scope.Database.ID, s.user.ID, s.settings.SessionUserID(), s.settings.RoleID(), acting,
		s.settings.RowSecurity(), s.settings.FieldMode(), searchPath, temporary, s.settings.Zone(), s.settings.TemporalQualifier())
}

func (r *run) cacheCall(st statement) *plancache.Call {
	call := &r.call
	call.Ctx, call.Txn, call.Env = r.ctx, r.tx, r.env
	call.Catalog, call.Arguments, call.Description = names{r}, st.args, st.description
	return call
}

// cached runs a statement by a plan from the cache. It returns neither a result nor an error if there is none that serves.
func (r *run) cached(st statement) (*Result, error) {
	call := r.cacheCall(st)
	defer call.Release()
	p := st.request.Find(st.index, call)
	if p == nil {
		return nil, nil
	}
	r.mention(p.Objects...)
	if err := r.admit(p.Demand); err != nil {
		return nil, err
	}
	result := r.newResult(p.Columns)
	result.cached = true
	count, err := r.engine.plans.Run(p, call, r.collect)
	if err == nil {
		err = r.finishResult()
	}
	if err != nil {
		r.discardResult()
		if errors.Is(err, rowexec.ErrTooLarge) {
			err = nil
		}
		return nil, err
	}
	if p.Change != nil {
		result.verb, result.count = verbOf(p.Change), count
	}
	return result, nil
}
