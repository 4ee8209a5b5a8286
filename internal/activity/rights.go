package activity

import (
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// VisibleIn reports whether a scope's role may see the session's statement and client.
func (b *Identity) VisibleIn(scope *catalog.Scope) bool {
	rights := scope.Rights
	return rights.Superuser || rights.Inherits(b.User) || rights.Inherits(catalog.ReadAllStats)
}

// CheckSignal fails with 42501 unless a scope's role may cancel the session's statement or end it.
func (b *Identity) CheckSignal(scope *catalog.Scope) error {
	rights := scope.Rights
	if rights.Superuser {
		return nil
	}
	user, err := scope.Catalog.RoleByID(scope.Txn.Latest(), b.User)
	switch {
	case err != nil:
		return err
	case user != nil && user.Superuser:
		return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied: only a superuser may signal a superuser's session")
	case !rights.Inherits(b.User) && !rights.Inherits(catalog.SignalBackend):
		return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to signal session %d", b.PID).
			WithDetail("That needs the privileges of its user, or of pg_signal_backend.")
	}
	return nil
}

// ErrTerminated is what a session that another ends is told.
var ErrTerminated = sqlerr.New(sqlerr.AdminShutdown, "the connection was ended by an administrator's command")
