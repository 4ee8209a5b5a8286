package server

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tarn-db/tarn/internal/auth"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/session"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// Admin is the superuser that the first start creates.
const Admin = "admin"

// PasswordFile is where a generated password for [Admin] is kept, followed by a newline.
func PasswordFile(dataDir string) string { return filepath.Join(dataDir, "admin-password") }

func ensureAdmin(ctx context.Context, engine *session.Engine, cfg Config) error {
	return engine.WithFirstUser(ctx, func(admin *catalog.Role) error { return completeAdmin(ctx, engine, cfg, admin) })
}

// completeAdmin makes the user if it is nil.
func completeAdmin(ctx context.Context, engine *session.Engine, cfg Config, admin *catalog.Role) error {
	password := cfg.AdminPassword
	if admin != nil {
		if password != "" && auth.CheckPassword(admin.Verifier, password) != nil {
			cfg.Log.Warn("ignoring the password given, because only the first start sets one", "user", Admin)
		}
		return nil
	}
	if password == "" {
		password = rand.Text()
		// The file is durable before the account is, so that no crash can lock the owner out.
		if err := writeSecret(PasswordFile(cfg.DataDir), password+"\n"); err != nil {
			return err
		}
		cfg.Log.Info("generated a password", "user", Admin, "file", PasswordFile(cfg.DataDir))
	}
	verifier, err := auth.NewVerifier(password)
	if err != nil {
		return err
	}
	return engine.PutUser(ctx, &catalog.Role{
		ID: schema.FirstUser, Name: Admin, Verifier: verifier,
		Login: true, Superuser: true, CreateDB: true, CreateRole: true, BypassRLS: true,
	})
}

// writeSecret durably makes a file that only its owner can read.
func writeSecret(path, text string) error {
	// A file that is already there would keep its mode.
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_SYNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
