// Package backup takes backups of a running system, keeps them to a schedule, and restores from them.
// Package archive has their format.
//
// A backup is the snapshot of one transaction, which holds back the garbage horizon while it copies, and holds
// a lock that lets one member at a time take, seal or delete backups. A row in BFS follows each through its life:
//
//	RUNNING -> SEALING -> COMPLETE -> DELETING -> gone
//	   `-> FAILED
//
// Each step that writes or deletes objects comes after the commit that allows it, and no state leads back. So a
// member that has lost the lock cannot commit SEALING, and what it still does is right however late. Whoever holds the
// lock finishes the steps that others left.
//
// The rows are left out of backups, so a restored system never deletes those of the system that it came from.
package backup

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/external/authorization"
	"github.com/tarn-db/tarn/internal/storage/objstore"
	"github.com/tarn-db/tarn/internal/storage/ofs"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/txn"
)

// Config is what a manager works with.
type Config struct {
	Txns           *txn.Manager
	Catalog        *catalog.Catalog
	Tables         *ofs.Store
	Trees          *tree.Store
	Objects        *objstore.Store
	Locations      Locations
	Authorizations *authorization.Store
	Scratch        string // A folder, which is emptied.
	Log            *slog.Logger
}

// Manager takes the backups of a system. It is safe for concurrent use.
type Manager struct {
	Config
	stop func()
}

// Open returns a manager, which keeps to the schedule while its member leads.
func Open(c Config) (*Manager, error) {
	m := &Manager{Config: c}
	if err := errors.Join(os.RemoveAll(c.Scratch), os.MkdirAll(c.Scratch, 0o700)); err != nil {
		return nil, err
	}
	m.stop = c.Txns.Members().WhileLeading(m.keepSchedule)
	return m, nil
}

// Close interrupts a scheduled backup, and waits for it.
func (m *Manager) Close() error {
	m.stop()
	return nil
}

// exclusively runs body in a transaction that holds the lock, and commits it.
func (m *Manager) exclusively(ctx context.Context, body func(*txn.Txn) error) error {
	tx := m.Txns.Begin(txn.ReadCommitted)
	defer tx.Rollback()
	if err := tx.Lock(ctx, entryKeys, txn.Exclusive); err != nil {
		return err
	}
	tx.StartStatement()
	if err := body(tx); err != nil {
		return err
	}
	return tx.Commit(ctx)
}
