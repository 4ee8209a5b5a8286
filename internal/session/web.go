package session

import (
	"context"
	"net/http"
	"net/netip"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/audit"
	"github.com/tarn-db/tarn/internal/auth"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/restcatalog"
)

// CheckPassword judges a login at the HTTP port, whose clients send the password itself.
func (e *Engine) CheckPassword(ctx context.Context, user, password string, client netip.AddrPort) (*Login, error) {
	attempt, err := e.BeginLogin(user, "", activity.Origin{Client: client})
	if err != nil {
		return nil, err
	}
	return attempt, attempt.Judge(ctx, auth.CheckPassword(attempt.Verifier(), password) == nil)
}

// IcebergCatalog serves the engine's column tables to others. The secret signs its tokens.
func (e *Engine) IcebergCatalog(secret []byte) http.Handler {
	return restcatalog.New(restcatalog.Config{
		Txns: e.txns, Catalog: e.catalog, Tables: e.tables, Audit: e.clients.audit, Log: e.log, Secret: secret,
		LogIn: func(ctx context.Context, user, password string, client netip.AddrPort) (*catalog.Role, error) {
			attempt, err := e.CheckPassword(ctx, user, password, client)
			if err != nil {
				return nil, err
			}
			attempt.note(audit.Login, "")
			return attempt.role, nil
		},
	})
}
