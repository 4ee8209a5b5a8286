package server

import "path/filepath"

// KeepAuthorizationKey makes a key the one that a server on a data folder uses by default.
func KeepAuthorizationKey(dataDir string, key []byte) error {
	return writeSecret(filepath.Join(dataDir, "authorization-key"), string(key)+"\n")
}
