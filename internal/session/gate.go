package session

import (
	"context"
	"crypto/rand"
	"path/filepath"
	"slices"

	"github.com/tarn-db/tarn/internal/backup"
	"github.com/tarn-db/tarn/internal/external/authorization"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/txn"
)

// Outside says what users may reach beyond the server.
type Outside struct {
	Allowed []string // Folders, remote prefixes and endpoints.
	Private []string // Files of the server's own that are not in its data folder.
	// Key returns what encrypts authorizations, which all members agree on. Without it, they last only as long as the process.
	Key func(context.Context, *txn.Manager) ([]byte, error)
	// Backups are reached by BACKUP and RESTORE alone, even inside an allowed place.
	Backups backup.Locations
}

func (e *Engine) openGate(ctx context.Context, cfg Config) (err error) {
	own := []string{"file:///proc"} // It shows the server's environment.
	for _, l := range cfg.Outside.Backups {
		own = append(own, l.String())
	}
	for _, name := range append(slices.Clip(cfg.Outside.Private), cfg.DataDir) {
		if name, err = filepath.Abs(name); err != nil {
			return err
		}
		own = append(own, "file://"+name)
	}
	if e.gate, err = reach.NewGate(cfg.Outside.Allowed, append(own, e.objects.URL(""))...); err != nil {
		return err
	}
	key := []byte(rand.Text())
	if cfg.Outside.Key != nil {
		if key, err = cfg.Outside.Key(ctx, e.txns); err != nil {
			return err
		}
	}
	e.authorizations, err = authorization.NewStore(key)
	return err
}
