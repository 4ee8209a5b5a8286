package server

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tarn-db/tarn/internal/fabric"
)

// SecretFile is where a generated cluster secret is kept, followed by a newline.
func SecretFile(dataDir string) string { return filepath.Join(dataDir, "cluster-secret") }

// clusterSecret returns the secret that was given, or else that of the data folder, which it generates if there is none.
func clusterSecret(cfg Config) ([]byte, error) {
	secret := bytes.TrimSpace(cfg.Compute.Credentials.Secret)
	if len(secret) == 0 {
		stored, err := os.ReadFile(SecretFile(cfg.DataDir))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		secret = bytes.TrimSpace(stored)
	}
	if len(secret) == 0 { // A crash may have left the file empty.
		if err := os.MkdirAll(cfg.DataDir, 0o700); err != nil {
			return nil, err
		}
		generated := rand.Text()
		return []byte(generated), writeSecret(SecretFile(cfg.DataDir), generated+"\n")
	}
	return secret, fabric.Credentials{Secret: secret}.Validate()
}
