package session

import (
	"context"
	"slices"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/session/plancache"
	"github.com/tarn-db/tarn/internal/session/settings"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// latest starts a transaction that reads the catalog as it is now. The caller rolls it back.
func (e *Engine) latest() *txn.Txn {
	tx := e.txns.Begin(txn.ReadCommitted)
	tx.StartStatement()
	return tx
}

// User returns the role of that name, or nil.
func (e *Engine) User(name string) (*catalog.Role, error) {
	tx := e.latest()
	defer tx.Rollback()
	return e.catalog.Role(tx, name)
}

// FirstUser returns the superuser that the first start made, under whatever name it has now, or nil.
func (e *Engine) FirstUser() (*catalog.Role, error) {
	tx := e.latest()
	defer tx.Rollback()
	return e.catalog.RoleByID(tx, schema.FirstUser)
}

// PutUser makes or replaces a role.
func (e *Engine) PutUser(ctx context.Context, role *catalog.Role) error {
	return e.txns.Update(ctx, func(tx *txn.Txn) error { return e.catalog.PutRole(ctx, tx, role) })
}

// roles is what a session knows of the roles that it acts as.
type roles struct {
	epoch  uint64 // That of the catalog from which the rest was read.
	rights map[schema.ID]*schema.Rights
	caller *schema.Rights
	// callerAs is the session's role and the current one, for which caller was found.
	callerAs [2]schema.ID
}

// rightsOf returns a role's rights in a snapshot. If the catalog cannot be read, it has none.
func (s *Session) rightsOf(tx *txn.Txn, role schema.ID) *schema.Rights {
	known := &s.roles
	if epoch := plancache.Epoch(tx); epoch == 0 || epoch != known.epoch || len(known.rights) > maxKnown {
		known.epoch, known.rights, known.caller = epoch, map[schema.ID]*schema.Rights{}, nil
	}
	if known.rights[role] == nil {
		rights, err := s.engine.catalog.Rights(tx, role)
		if err != nil {
			s.engine.log.Warn("a role's rights could not be read", "error", err)
			return &schema.Rights{Role: role}
		}
		known.rights[role] = rights
	}
	return known.rights[role]
}

// callerIn returns the rights of the current role. They are none once the user could no longer become it.
func (s *Session) callerIn(tx *txn.Txn) *schema.Rights {
	as := [2]schema.ID{s.settings.SessionUserID(), s.settings.RoleID()}
	rights := s.rightsOf(tx, as[1])
	if known := &s.roles; known.caller != nil && known.callerAs == as {
		return known.caller
	}
	if as[0] != s.user.ID && !s.rightsOf(tx, s.user.ID).Superuser || !s.maySet(tx, as[0], as[1]) {
		rights = &schema.Rights{Role: rights.Role, Name: rights.Name}
	}
	s.roles.caller, s.roles.callerAs = rights, as
	return rights
}

func (s *Session) maySet(tx *txn.Txn, member, role schema.ID) bool {
	if member == role || s.rightsOf(tx, member).Superuser {
		return true
	}
	settable, err := s.engine.catalog.Settable(tx, member)
	return err == nil && slices.Contains(settable, role)
}

// rightsIn returns the rights that a statement starts with: the caller's or, in a macro, a REFRESH or a definer function, the owner's.
func (s *Session) rightsIn(tx *txn.Txn) *schema.Rights {
	if s.standIn != 0 {
		return s.rightsOf(tx, s.standIn)
	}
	if s.macro != nil {
		return s.rightsOf(tx, s.macro.Owner)
	}
	if s.routine != nil && s.routine.role != 0 {
		return s.rightsOf(tx, s.routine.role)
	}
	return s.callerIn(tx)
}

// freshCatalog returns a reader of the catalog as it is now or, if the session's transaction has changed it, as that sees it.
func (s *Session) freshCatalog() (_ *txn.Txn, release func()) {
	if s.current != nil && s.current.WroteSpace(bfs.CatalogSpace) {
		return s.current.Txn, func() {}
	}
	tx := s.engine.latest()
	return tx, tx.Rollback
}

// become is the [settings.Become] of a session.
func (s *Session) become(setting, name string) (settings.Identity, error) {
	tx, release := s.freshCatalog()
	defer release()
	role, err := s.engine.catalog.Role(tx, name)
	switch {
	case err != nil:
	case role == nil:
		err = sqlerr.New(sqlerr.InvalidParameterValue, "role %q does not exist", name)
	case setting == "role" && !s.maySet(tx, s.settings.SessionUserID(), role.ID):
		err = sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to set role %q", name)
	case setting != "role" && role.ID != s.user.ID && !s.rightsOf(tx, s.user.ID).Superuser:
		err = sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to set session authorization %q", name)
	default:
		return identityOf(role), nil
	}
	return settings.Identity{}, err
}

// scopeIn returns what names mean to the session.
func (s *Session) scopeIn(tx *txn.Txn) *catalog.Scope {
	scope := s.scope
	scope.Txn, scope.SearchPath, scope.Rights = tx, s.settings.SearchPath(), s.rightsIn(tx)
	if f := s.routine; f != nil {
		if scope.WaryOfTemp = f.lent; f.path != nil {
			scope.SearchPath = f.path
		}
	}
	if s.macro != nil {
		scope.SearchPath = s.macro.Macro.SearchPath
		// Otherwise a caller could put objects of their own in place of those that the owner meant.
		if !s.callerIn(tx).Owns(s.macro.Guard) {
			scope.TempSchema = ""
		}
	}
	if s.standIn != 0 {
		scope.TempSchema = ""
	}
	return &scope
}

// WithFirstUser passes on the result of [Engine.FirstUser] while no other member does, so that only one of them makes that user.
func (e *Engine) WithFirstUser(ctx context.Context, use func(*catalog.Role) error) error {
	return e.inTurn(ctx, "first user", func() error {
		first, err := e.FirstUser()
		if err != nil {
			return err
		}
		return use(first)
	})
}

// inTurn runs work while no other member runs work of that name.
func (e *Engine) inTurn(ctx context.Context, name string, work func() error) error {
	tx := e.txns.Begin(txn.ReadCommitted)
	defer tx.Rollback()
	if err := tx.Lock(ctx, bfs.NewKey(bfs.SystemSpace, 0).Text(name), txn.Exclusive); err != nil {
		return err
	}
	return work()
}
