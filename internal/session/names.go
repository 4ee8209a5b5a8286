package session

import (
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/ddl"
	"github.com/tarn-db/tarn/internal/session/plancache"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sysviews"
	"github.com/tarn-db/tarn/internal/txn"
)

// names is the [binder.Catalog] of a run.
type names struct{ *run }

// maxKnown bounds each kind of thing that a session remembers of the catalog.
const maxKnown = 64

// known is what a session has found in one epoch of the catalog.
type known struct {
	epoch     uint64
	relations map[scopedName]*schema.Relation
	macros    map[scopedMacro]*openMacro
}

type scopedName struct{ scope, name string }

// knownNow returns what holds for the run's snapshot, with room for more.
func (r *run) knownNow() *known {
	k, epoch := &r.known, plancache.Epoch(r.tx)
	if epoch == 0 || epoch != k.epoch || len(k.relations) > maxKnown || len(k.macros) > maxKnown {
		*k = known{epoch, map[scopedName]*schema.Relation{}, map[scopedMacro]*openMacro{}}
	}
	return k
}

func (n names) Relation(name []string) (found *schema.Relation, err error) {
	relations, key := n.knownNow().relations, scopedName{n.planScope(), strings.Join(name, "\x00")}
	if found = relations[key]; found == nil {
		if found, err = n.scopeIn(n.tx).Find(name); found != nil {
			relations[key] = found
		}
	}
	return n.mentioned(found, err)
}

func (n names) RelationByID(id schema.ID) (*schema.Relation, error) {
	if builtIn := sysviews.RelationByID(id); builtIn != nil {
		return n.mentioned(builtIn, nil)
	}
	return n.mentioned(n.engine.catalog.RelationByID(n.tx, id))
}

func (n names) Past(t *schema.Relation, point *plan.Const) (_ *schema.Relation, _ uint64, err error) {
	var at txn.Timestamp
	if point.Of.IsInteger() {
		at, err = n.engine.tables.VersionTime(n.ctx, n.tx, t, point.Value.Int())
	} else {
		at = txn.TimestampAt(time.UnixMicro(point.Value.Int()))
		err = n.engine.tables.CheckTime(n.ctx, n.tx, t, at)
	}
	if err != nil {
		return nil, 0, err
	}
	then, err := n.engine.catalog.RelationByID(n.tx.At(at), t.ID)
	if err == nil && then == nil {
		err = sqlerr.New(sqlerr.InvalidParameterValue, "table %q did not exist at that time", t.Name)
	} else if err == nil && then.InBFS() {
		err = ddl.NoHistory("AS OF", then)
	}
	return then, uint64(at), err
}

func (n names) Writable(t *schema.Relation) error {
	if t.PerSession {
		return needsInstance{t}
	}
	if err := n.routine.needWriter(); err != nil {
		return err
	}
	if err := n.needWritable(); err != nil && !t.Temporary {
		return err
	}
	n.current.mayStamp(t)
	return n.engine.catalog.LockRelation(n.ctx, n.tx, t.ID, txn.Shared)
}

func (n names) Setting(name string) (string, error) {
	if name == parser.TemporalSetting && n.ignoresQualifier() {
		return "", nil
	}
	_, value, err := n.settings.Get(name)
	return value, err
}

func (n names) Functions(name []string) ([]*schema.Relation, error) {
	return scopedNames{n.run, n.scopeIn(n.tx)}.Functions(name)
}

func (n names) NamesFor(role schema.ID) binder.Names {
	if role == binder.Acting {
		return n
	}
	scope := n.scopeIn(n.tx)
	scope.Rights = n.rightsOf(n.tx, role)
	return scopedNames{n.run, scope}
}

type scopedNames struct {
	run   *run
	scope *catalog.Scope
}

func (s scopedNames) Relation(name []string) (*schema.Relation, error) {
	return s.run.mentioned(s.scope.Find(name))
}

func (s scopedNames) Functions(name []string) ([]*schema.Relation, error) {
	found, err := s.scope.Functions(name)
	s.run.mention(found...)
	return found, err
}

func (n names) Rights(role schema.ID) (*schema.Rights, error) {
	if role == binder.Acting {
		return n.rightsIn(n.tx), nil
	}
	return n.rightsOf(n.tx, role), nil
}

func (n names) Caller() (binder.Caller, error) {
	caller := n.callerIn(n.tx)
	user := caller
	if n.routine != nil && n.routine.showsRole {
		user = n.rightsOf(n.tx, n.routine.role)
	}
	return binder.Caller{
		Role: caller.Role, User: user.Name, SessionUser: n.rightsOf(n.tx, n.settings.SessionUserID()).Name,
		Database: n.scope.Database.Name, RowSecurity: n.settings.RowSecurity(), FieldMode: n.settings.FieldMode() && n.routine == nil,
		OnlyAMPs: n.onlyAMPs,
	}, nil
}

func (n names) Identity() (binder.Identity, error) {
	identity := binder.Identity{ProcessID: n.processID}
	home, err := n.scopeIn(n.tx).CurrentSchema()
	if home != nil {
		identity.Schema = home.Name
	}
	return identity, err
}

func (n names) SystemGuard() (schema.Guard, error) { return n.scope.Catalog.SystemGuard(n.tx) }
