package server

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tarn-db/tarn/internal/fabric"
	"github.com/tarn-db/tarn/internal/session"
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

const minAuthorizationKey = 16

// outside adds the key of authorizations, and keeps the files of keys from users.
func outside(cfg Config) (_ session.Outside, err error) {
	o, path := cfg.Outside, cmp.Or(cfg.AuthorizationKey, filepath.Join(cfg.DataDir, "authorization-key"))
	if o.Private = []string{path}; cfg.Key != "" {
		o.Private = append(o.Private, cfg.Key)
	}
	if o.Key, err = keptSecret(path); err == nil && len(o.Key) < minAuthorizationKey {
		err = fmt.Errorf("%s must hold at least %d bytes", path, minAuthorizationKey)
	}
	return o, err
}
