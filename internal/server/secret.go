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
func clusterSecret(cfg Config) (secret []byte, err error) {
	if secret = bytes.TrimSpace(cfg.Compute.Credentials.Secret); len(secret) == 0 {
		if secret, err = keptSecret(SecretFile(cfg.DataDir)); err != nil {
			return nil, err
		}
	}
	return secret, fabric.Credentials{Secret: secret}.Validate()
}

// keptSecret returns the secret in a file, which it generates if there is none.
func keptSecret(path string) ([]byte, error) {
	stored, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if secret := bytes.TrimSpace(stored); len(secret) > 0 { // A crash may have left the file empty.
		return secret, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	generated := rand.Text()
	return []byte(generated), writeSecret(path, generated+"\n")
}
