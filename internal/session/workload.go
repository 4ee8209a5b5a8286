package session

import (
	"context"
	"slices"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/querylog"
	"github.com/tarn-db/tarn/internal/session/plancache"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
	"github.com/tarn-db/tarn/internal/txn"
	"github.com/tarn-db/tarn/internal/workload"
	"github.com/tarn-db/tarn/internal/workload/demand"
)

func (e *Engine) openWorkloads(cfg Config) (err error) {
	e.workloads, err = workload.Open(workload.Config{
		Memory: cfg.Memory - cfg.CoordinatorMemory() - cfg.rowCacheMemory(), Log: cfg.Log,
		Rules: func() (*catalog.WorkloadRules, error) {
			tx := e.latest()
			defer tx.Rollback()
			return e.catalog.WorkloadRules(tx)
		},
		Waits: e.clients.Waits, Members: e.txns.Members(),
	})
	if err == nil {
		e.onClose(e.workloads.Close)
	}
	return err
}

// Workloads returns the rules in force, and what runs under them.
func (e *Engine) Workloads() *workload.Manager { return e.workloads }

// Workloads is [Engine.Workloads].
func (s *Session) Workloads() *workload.Manager { return s.engine.workloads }

// ruling is a session's part in workload management.
type ruling struct {
	*workload.Session
	account *workload.Account // That of the statement which is being executed.

	// The source is given again when it is stale, as it is once settings are published, or when the rules or the catalog have changed.
	stale    bool
	catalog  txn.Timestamp
	as       [2]schema.ID
	identity workload.Identity
	schemas  map[schema.ID]string
}

// openAccount returns the context of a statement, which may be given as nil unless it begins or ends a transaction.
func (s *Session) openAccount(ctx context.Context, tree ast.Statement) (context.Context, error) {
	switch tree.(type) {
	case *ast.Begin, *ast.Commit, *ast.Rollback:
		return ctx, nil
	}
	r := &s.ruling
	if r.stale || !r.Current() || r.catalog != s.engine.txns.CatalogChanged() {
		if err := s.renewRuling(); err != nil {
			return nil, err
		}
	}
	s.current.ResetActivity()
	r.account = r.Begin(ctx, s.statementStart)
	return r.account, nil
}

func (s *Session) renewRuling() (err error) {
	r, b := &s.ruling, s.backend
	if changed, as := s.engine.txns.CatalogChanged(), [2]schema.ID{s.settings.SessionUserID(), s.settings.RoleID()}; changed != r.catalog || as != r.as {
		tx := s.engine.latest()
		defer tx.Rollback()
		if r.identity, err = workload.IdentityOf(s.engine.catalog, tx, as[0], as[1]); err != nil {
			return err
		}
		// A commit that is still under way has it read again.
		r.catalog, r.as, r.schemas = min(changed, tx.Timestamp()), as, nil
	}
	chosen := b.Chosen()
	r.stale = false
	r.SetSource(&workload.Source{
		Identity: r.identity, Account: b.Account, Application: chosen.Application, Database: b.DatabaseName, Address: b.Client.Addr(), Bands: chosen.Bands,
	})
	return nil
}

// closeAccount follows the execution of a statement, and fails it if a rule has aborted it.
func (s *Session) closeAccount(result *Result, err error) (*Result, error) {
	account := s.ruling.account
	if s.ruling.account = nil; account == nil {
		return result, err
	}
	var use querylog.Use
	if s.current != nil {
		amps, bytes, waited := s.current.Activity()
		use.AMPs, use.IO, use.LockDelay = int64(amps), bytes, waited.Microseconds()
	}
	if err == nil {
		account.Touched(use.IO)
	}
	if aborted := account.End(); aborted != nil {
		result.Close()
		result, err = nil, aborted
	}
	if r := s.logging.running; r != nil {
		r.Use.AMPs, r.Use.IO, r.Use.LockDelay = use.AMPs, use.IO, use.LockDelay
		if r.account = account; !account.Followed() {
			r.noteUse()
		}
	}
	if result != nil && result.cached {
		s.ruling.Recycle(account)
	}
	return result, err
}

// noteUse takes what the record needs of its account.
func (r *record) noteUse() {
	if r.account != nil {
		r.account.Report(&r.Use)
		r.account = nil
	}
}

// admit returns once a plan may run. Work outside any statement, as at a commit, always may.
func (r *run) admit(d demand.Demand) error {
	if account := r.ruling.account; account != nil {
		return account.Admit(r.ctx, d)
	}
	return nil
}

// requestIs adds to the types of the statement one that its plans do not show.
func (s *Session) requestIs(kinds demand.Kinds) {
	if account := s.ruling.account; account != nil {
		account.Is(kinds)
	}
}

func (r *run) needsObjects() bool { return r.ruling.account != nil && r.ruling.account.NeedsObjects() }

// mention tells the rules of objects that the statement's names have led to. Any of them may be nil.
func (r *run) mention(objects ...*schema.Relation) {
	for i := 0; i < len(objects) && r.needsObjects(); i++ {
		if o := objects[i]; o != nil {
			r.ruling.account.Mention(workload.NewObject(r.scope.Database.Name, r.schemaName(o), o.Name))
		}
	}
}

func (r *run) mentioned(found *schema.Relation, err error) (*schema.Relation, error) {
	if r.mention(found); err != nil {
		return found, err
	}
	return r.instanceOf(found)
}

func (r *run) schemaName(o *schema.Relation) string {
	name, known := r.ruling.schemas[o.Schema]
	if known {
		return name
	}
	if home, _ := r.engine.catalog.SchemaByID(r.tx, o.Schema); home != nil { // Whatever cannot be read fails the statement too.
		name = home.Name
	} else if o.System {
		name = dictionary.SystemSchemaName(o.Schema)
	}
	if plancache.Epoch(r.tx) != 0 {
		if r.ruling.schemas == nil {
			r.ruling.schemas = map[schema.ID]string{}
		}
		r.ruling.schemas[o.Schema] = name
	}
	return name
}

func (r *run) admitCall() error {
	r.requestIs(demand.Call)
	return r.admit(demand.Demand{})
}

// admitDefinition never holds up those by which an administrator would undo a rule.
func (r *run) admitDefinition(st ast.Definition) error {
	_, ofRules := st.(*ast.DefineWorkload)
	if _, ofAccess := st.(ast.AccessControl); ofRules || ofAccess && r.ruling.identity.Administrator {
		return nil
	}
	if r.needsObjects() {
		for _, name := range slices.DeleteFunc(slices.Clone(ast.Objects(st)), func(n ast.Name) bool { return n.Parts == nil }) {
			_, _ = names{r}.Relation(name.Parts) // It mentions what it finds. The statement reports what it does not.
		}
	}
	r.requestIs(demand.Definition)
	return r.admit(demand.Demand{})
}

// admit precedes the first of the work's jobs. The change is that which applies the query's rows, if any does.
func (w *work) admit(change *plan.Modify) error {
	account := w.run.ruling.account
	if w.admitted || account == nil {
		return nil
	}
	w.admitted = true
	jobs := w.jobs
	ask := func() (d demand.Demand, _ error) {
		for i, job := range jobs {
			rows, applies := job.AddDemand(&d), change
			if i < len(w.parts) {
				applies = w.parts[i].Change
			}
			d.AddUse(applies, rows)
		}
		return d, w.run.admit(d)
	}
	d, err := ask()
	if err != nil {
		return err
	}
	for _, job := range jobs {
		if d.Worker {
			job.OnEnd(account.Hold())
		}
		job.OnReplan(func() error {
			_, err := ask()
			job.OnEnd(account.Hold())
			return err
		})
	}
	return nil
}
