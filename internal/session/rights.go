package session

import (
	"context"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/txn"
)

// User returns the role of that name, or nil.
func (e *Engine) User(name string) (*catalog.Role, error) {
	tx := e.txns.Begin(txn.ReadCommitted)
	defer tx.Rollback()
	tx.StartStatement()
	return e.catalog.Role(tx, name)
}

// PutUser makes or replaces a role.
func (e *Engine) PutUser(ctx context.Context, role *catalog.Role) error {
	return e.txns.Update(ctx, func(tx *txn.Txn) error { return e.catalog.PutRole(ctx, tx, role) })
}

// rightsIn returns the rights by which the session's statements are judged.
func (s *Session) rightsIn(*txn.Txn) *schema.Rights {
	return &schema.Rights{Role: s.user.ID, Name: s.user.Name, Superuser: s.user.Superuser, Inherited: []schema.ID{s.user.ID}}
}
