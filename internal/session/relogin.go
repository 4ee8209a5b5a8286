package session

import (
	"log/slog"

	"github.com/tarn-db/tarn/internal/activity"
)

// From returns a proved login with a fuller account of its connection.
func (l *Login) From(origin activity.Origin) *Login {
	again := *l
	again.origin = origin
	return &again
}

// To returns a proved login for another session, in a database.
func (l *Login) To(database string) *Login {
	again := *l
	again.database = database
	return &again
}

// Holds reports whether the password that proved a login would still prove it.
func (l *Login) Holds() (bool, error) {
	tx := l.engine.latest()
	defer tx.Rollback()
	role, err := l.engine.catalog.RoleByID(tx, l.role.ID)
	now := *l
	now.role = role
	return role != nil && role.Login && now.Verifier() == l.role.Verifier, err
}

// Log returns the server's log.
func (e *Engine) Log() *slog.Logger { return e.log }
