package server

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/session"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

const (
	minAuthorizationKey = 16
	// agreementTime is how long a member waits for another that has the cluster's key.
	agreementTime = time.Minute

	keyCall member.Call[member.None, []byte] = "authorization key"
)

// keyMark is a record by which the cluster's key is known, and from which it cannot be found.
var keyMark = bfs.NewKey(bfs.SystemSpace, 0).Text("authorization key")

func markOf(key []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(keyMark)
	return mac.Sum(nil)
}

// keyFile is a member's copy of the key that encrypts authorizations.
type keyFile struct {
	path  string
	given bool // The operator named the file and filled it, so it is never written over.

	mu  sync.Mutex
	key []byte // Empty until there is one.
}

// outside adds the key of authorizations, and keeps the files of keys from users.
func outside(cfg Config) (session.Outside, error) {
	o, path := cfg.Outside, cmp.Or(cfg.AuthorizationKey, filepath.Join(cfg.DataDir, "authorization-key"))
	if o.Private = []string{path}; cfg.Key != "" {
		o.Private = append(o.Private, cfg.Key)
	}
	stored, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return o, err
	}
	f := &keyFile{path: path, key: bytes.TrimSpace(stored)}
	if len(f.key) > 0 && len(f.key) < minAuthorizationKey {
		return o, fmt.Errorf("%s must hold at least %d bytes", path, minAuthorizationKey)
	}
	f.given, o.Key = cfg.AuthorizationKey != "" && len(f.key) > 0, f.agree
	return o, nil
}

func (f *keyFile) held() []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.key
}

func (f *keyFile) keep(key []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	if err := writeSecret(f.path, string(key)+"\n"); err != nil {
		return err
	}
	f.key = key
	return nil
}

// agree returns the cluster's key, once the file holds it.
func (f *keyFile) agree(ctx context.Context, txns *txn.Manager) ([]byte, error) {
	keyCall.Handle(txns.Members(), func(context.Context, member.ID, member.None) ([]byte, error) { return f.held(), nil })
	ctx, cancel := context.WithTimeoutCause(ctx, agreementTime,
		fmt.Errorf("no member that is up has the cluster's authorization key: start one that has, or copy its key to %s", f.path))
	defer cancel()
	for {
		mark, err := txns.Record(keyMark)
		if err == nil && !bytes.Equal(mark, markOf(f.held())) {
			err = f.seek(ctx, txns, mark)
		} else if err == nil {
			return f.held(), nil
		}
		switch {
		case sqlerr.Is(err, sqlerr.DiskFull) && !txns.Members().Shared(): // It must start, to be given room.
			return f.held(), nil
		case err != nil:
			return nil, err
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		}
	}
}

// seek takes the marked key from a member that has it. If none has, as at the first start or when all have been given another, the leader marks one.
func (f *keyFile) seek(ctx context.Context, txns *txn.Manager, mark []byte) error {
	replies, absent := keyCall.Survey(ctx, txns.Members(), member.None{})
	chosen := f.held()
	for _, r := range replies {
		switch {
		case !bytes.Equal(mark, markOf(r.Answer)):
		case f.given:
			return fmt.Errorf("the key in %s is not the cluster's: give every member the same --authorization-key, or give none to this one", f.path)
		default:
			return f.keep(r.Answer)
		}
		if len(chosen) == 0 {
			chosen = r.Answer
		}
	}
	if mark == nil {
		absent = absent.Up()
	}
	if txns.Members().Tenure() == 0 || len(absent) > 0 {
		member.Pause(ctx, 20*time.Millisecond)
		return nil
	}
	if len(chosen) == 0 {
		chosen = []byte(rand.Text())
	}
	if len(f.held()) == 0 {
		if err := f.keep(chosen); err != nil {
			return err
		}
	}
	_, err := txns.SwapRecord(keyMark, mark, markOf(chosen))
	return err
}

// KeepAuthorizationKey makes a key the one that a server on a data folder uses by default.
func KeepAuthorizationKey(dataDir string, key []byte) error {
	return writeSecret(filepath.Join(dataDir, "authorization-key"), string(key)+"\n")
}
