// Package gds serves a folder to the nodes that load from it, and takes their exports.
//
// The server cuts a file into chunks of whole rows, which the primary deals out. A chunk is a range of one version of
// a file, and the server keeps no state for it: so any node can fetch it, again if need be, and gets the same rows or an error.
//
// Each connection is TLS 1.3 between two holders of one secret. Over it runs HTTP, with errors as JSON:
//
//	POST /v1/chunks   a [Query]; the answer is a line of JSON for each [Chunk]
//	GET  /v1/file     ?name=&version=&from=&to=
//	PUT  /v1/export   ?stem=; the answer is the name that the new file was given
package gds

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/auth"
	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	// SecretVariable takes the place of the file of [DefaultSecretFile], if it is set.
	SecretVariable = "TARN_GDS_SECRET"
	// MinSecretBytes is the length of the shortest secret. Anyone who can connect may test guesses at leisure.
	MinSecretBytes = 16
	// MaxChunks bounds the answer to one query.
	MaxChunks = 200_000
	// undefinedFile is PostgreSQL's code for a missing file.
	undefinedFile sqlerr.Code = "58P01"
)

// Query asks for the chunks of the files that match a pattern.
type Query struct {
	Pattern string
	// Punctuation finds the ends of rows. Without it each file is one chunk.
	Punctuation *copyio.Punctuation
	FindNewline bool
}

// Chunk is some whole rows of a file, or all of one that cannot be cut.
type Chunk struct {
	Name     string
	Version  string
	From, To int64
	Line     int64 // On which it starts.
	Rows     int64 // An estimate.
}

// listed is a line of the answer to a query. The last has no chunk, so that an answer cannot end early unnoticed.
type listed struct {
	Chunk *Chunk        `json:",omitempty"`
	Error *sqlerr.Error `json:",omitempty"`
}

var errWrongSecret = sqlerr.New(sqlerr.InvalidPassword, "tarn gds has another secret than this table")

func tlsConfig(secret string) (*tls.Config, error) {
	if len(secret) < MinSecretBytes {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the secret of tarn gds must have at least %d bytes", MinSecretBytes)
	}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("tarn gds key"))
	return auth.PeerTLS(mac.Sum(nil), errWrongSecret)
}

// DefaultSecretFile is where tarn gds and the server both look, so that on one account they need no setup.
func DefaultSecretFile() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "tarn", "gds-secret"), err
}

// Secret returns that of the variable or the default file, and says where that was. With generate, a file that is missing is made.
func Secret(generate bool) (secret, where string, err error) {
	if secret = strings.TrimSpace(os.Getenv(SecretVariable)); secret != "" {
		return secret, "$" + SecretVariable, nil
	}
	path, err := DefaultSecretFile()
	if err == nil && generate {
		err = generateSecret(path)
	}
	if err != nil {
		return "", "", err
	}
	stored, err := os.ReadFile(path)
	return strings.TrimSpace(string(stored)), path, err
}

func generateSecret(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft := path + "." + rand.Text()
	defer os.Remove(draft)
	if err := os.WriteFile(draft, []byte(rand.Text()+"\n"), 0o600); err != nil {
		return err
	}
	if err := os.Link(draft, path); !errors.Is(err, fs.ErrExist) { // Of two that start together, one wins.
		return err
	}
	return nil
}

// patientConn fails once nothing has moved either way for some time.
type patientConn struct {
	net.Conn
	patience time.Duration
}

func (c patientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience)) // It fails only if the read will.
	return c.Conn.Read(p)
}

func (c patientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience))
	return c.Conn.Write(p)
}
