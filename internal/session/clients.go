package session

import (
	"log/slog"
	"time"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/audit"
	"github.com/tarn-db/tarn/internal/auth"
	"github.com/tarn-db/tarn/internal/txn"
)

// clients is what an engine knows of those who connect to it, or try to.
type clients struct {
	*activity.Registry
	audit    *audit.Log
	throttle *auth.Throttle
}

func openClients(txns *txn.Manager, log *slog.Logger) *clients {
	return &clients{Registry: activity.NewRegistry(), audit: audit.Open(txns, log), throttle: auth.NewThrottle()}
}

func (c *clients) close() error {
	c.audit.Close()
	return nil
}

// audit records an event with who and where the session is: as part of tx or, if that is nil, by itself.
func (s *Session) audit(tx *txn.Txn, e audit.Event) {
	e.Time, e.User, e.Role, e.Database = time.Now(), s.user.Name, s.settings.Role(), s.scope.Database.Name
	if tx != nil {
		audit.Record(tx, e)
	}
}
