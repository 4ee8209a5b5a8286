package session

import (
	"context"
	"strings"

	"github.com/tarn-db/tarn/internal/audit"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/exec/joinindex"
	"github.com/tarn-db/tarn/internal/session/settings"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/txn"
)

func (r *run) define(st ast.Definition) (*Result, error) {
	if err := r.needWritable(); err != nil {
		return nil, err
	}
	if rights := r.rightsIn(r.tx); !rights.Inherits(rights.Role) { // What it made would have all that role's rights.
		return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "the session may no longer act as its current role").WithHint("Run RESET ROLE.")
	}
	if err := r.admitDefinition(st); err != nil {
		return nil, err
	}
	if err := joinindex.Settle(r.ctx, r.tx); err != nil {
		return nil, err
	}
	if _, isAccess := st.(ast.AccessControl); !isAccess {
		r.ranDDL = true
	}
	tag, err := r.engine.ddl.Run(r.ctx, definer{r}, st)
	if object, changes := ast.Subject(st); err == nil && changes {
		kind := tag
		if strings.HasPrefix(tag, "SELECT ") { // It counts the rows of a new table.
			kind = "CREATE AS"
		}
		err = r.auditChange(r.tx, audit.Event{Kind: kind, Object: object}, ast.ChangesAccess(st))
	}
	if err == nil {
		r.noteDefinition(st)
		r.warnOfQualifier(st)
	}
	return done(tag), err
}

// commitAction is a temporary table's ON COMMIT clause.
type commitAction struct {
	table  schema.ID
	action string
}

// runCommitActions empties or drops temporary tables, and forgets those that are gone.
func (s *Session) runCommitActions(ctx context.Context) error {
	if len(s.onCommit) == 0 || s.current.Statement() == 0 {
		return nil
	}
	_, err := s.attempt(ctx, nil, func(r *run) (*Result, error) {
		var live []commitAction
		for _, a := range s.onCommit {
			exists, err := s.engine.ddl.RunOnCommit(ctx, r.tx, a.table, a.action)
			if err != nil {
				return nil, err
			}
			if exists {
				live = append(live, a)
			}
		}
		r.tx.AfterEnd(func(committed bool) {
			if committed {
				s.onCommit = live
			}
		})
		return done(""), nil
	})
	return err
}

// definer is the ddl.Session of a run.
type definer struct{ *run }

func (d definer) Scope() *catalog.Scope { return d.scopeIn(d.tx) }

func (d definer) Env() *types.Env { return d.env }

func (d definer) SessionRole() schema.ID { return d.settings.SessionUserID() }

func (d definer) StoredSetting(name string, values []string) (string, error) {
	_, text, err := settings.Canonical(name, values)
	return text, err
}

func (d definer) BindPolicy(text string, t *schema.Relation) (*schema.Condition, error) {
	return d.storedBinder().Policy(text, t)
}

func (d definer) InTransactionBlock() bool { return d.inBlock() }

func (d definer) Notice(e *sqlerr.Error) { d.notices = append(d.notices, e) }

func (d definer) OnCommit(table schema.ID, action string) {
	d.onCommit = append(d.onCommit, commitAction{table, action})
}

func (d definer) Type(name ast.TypeName) (types.Type, error) { return d.binder().Type(name) }

// storedBinder binds text that outlives the statement, and so cannot use its parameters.
func (d definer) storedBinder() *binder.Binder {
	b := d.binder()
	b.Args = nil
	return b
}

func (d definer) BindDefault(e ast.Expr, t types.Type) error {
	_, err := d.storedBinder().Constant(e, t, "DEFAULT")
	return err
}

func (d definer) DefaultSources(text string) ([]schema.ViewSource, error) {
	return d.storedBinder().DefaultSources(text)
}

func (d definer) BindCheck(e ast.Expr, t *schema.Relation) (map[string]schema.FieldID, error) {
	return d.storedBinder().Check(e, t)
}

func (d definer) BindIndexed(e ast.Expr, t *schema.Relation, condition bool) (map[string]schema.FieldID, types.Type, error) {
	return d.storedBinder().IndexExpression(e, t, condition)
}

func (d definer) BindView(text string) ([]schema.Column, []schema.ViewSource, error) {
	return d.storedBinder().View(text)
}

func (d definer) Describe(_ context.Context, st *ast.Query) ([]schema.Column, error) {
	return d.binder().TableColumns(st)
}

func (d definer) Fill(_ context.Context, t *schema.Relation, st *ast.Query) (int64, error) {
	m, err := d.binder().Fill(t, st)
	if err != nil {
		return 0, err
	}
	return d.write(m)
}

func (d definer) Assign(_ context.Context, t *schema.Relation, column string, value ast.Expr) error {
	m, err := d.binder().Assign(t, column, value)
	if err == nil {
		_, err = d.write(m)
	}
	return err
}

func (d definer) ResolveAsOf(_ context.Context, t *schema.Relation, asOf *ast.AsOf) (txn.Timestamp, error) {
	at, err := d.binder().Past(t, asOf)
	return txn.Timestamp(at), err
}
