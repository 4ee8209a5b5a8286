package server

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"github.com/tarn-db/tarn/internal/auth"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/session"
)

// Admin is the superuser that the first start creates.
const Admin = "admin"

// PasswordFile is where a generated password for [Admin] is kept, followed by a newline.
func PasswordFile(dataDir string) string { return filepath.Join(dataDir, "admin-password") }

func ensureAdmin(ctx context.Context, engine *session.Engine, cfg Config) error {
	if admin, err := engine.User(Admin); err != nil || admin != nil {
		return err
	}
	password := cfg.AdminPassword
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
	return engine.PutUser(ctx, catalog.User{Name: Admin, Verifier: verifier, Superuser: true})
}

func writeSecret(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_SYNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
