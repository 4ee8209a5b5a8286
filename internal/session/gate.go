package session

import (
	"crypto/rand"
	"path/filepath"
	"slices"

	"github.com/tarn-db/tarn/internal/backup"
	"github.com/tarn-db/tarn/internal/external/authorization"
	"github.com/tarn-db/tarn/internal/reach"
)

// Outside says what users may reach beyond the server.
type Outside struct {
	Allowed []string // Folders, remote prefixes and endpoints.
	Private []string // Files of the server's own that are not in its data folder.
	// Key encrypts authorizations. Without one, they last only as long as the process.
	Key []byte
	// Backups are reached by BACKUP and RESTORE alone, even inside an allowed place.
	Backups backup.Locations
}

func (e *Engine) openGate(cfg Config) (err error) {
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
	if cfg.Outside.Key == nil {
		cfg.Outside.Key = []byte(rand.Text())
	}
	e.authorizations, err = authorization.NewStore(cfg.Outside.Key)
	return err
}
