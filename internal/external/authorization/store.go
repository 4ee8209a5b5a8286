// Package authorization keeps credentials for object stores and other servers.
//
// An authorization is a relation, so it has an owner, grants and dependants. Its secrets are
// sealed with a key that is not in the row store, and open only beside the terms that they
// were given with:
//
//	format (1 byte) | nonce (12) | AES-256-GCM of the keys as JSON, authenticating the terms as JSON
package authorization

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/json"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/remote"
)

const sealFormat = 1

// Store seals and opens authorizations. It is safe for concurrent use.
type Store struct{ sealer cipher.AEAD }

// NewStore derives its key from a secret.
func NewStore(secret []byte) (*Store, error) {
	key, err := hkdf.Key(sha256.New, secret, nil, "tarn authorizations", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	sealer, err := cipher.NewGCMWithRandomNonce(block)
	return &Store{sealer}, err
}

func (s *Store) seal(terms schema.AuthorizationTerms, keys remote.Keys) *schema.Authorization {
	return &schema.Authorization{AuthorizationTerms: terms, Sealed: s.sealer.Seal([]byte{sealFormat}, nil, encode(keys), encode(terms))}
}

func encode(plain any) []byte {
	text, _ := json.Marshal(plain) // It holds only strings, numbers and truth values.
	return text
}

// Find returns the authorization that a name means, if the scope's role may use it.
func Find(scope *catalog.Scope, name []string) (*schema.Relation, error) {
	r, err := scope.Find(name)
	switch {
	case err != nil:
		return nil, err
	case r == nil:
		return nil, sqlerr.New(sqlerr.UndefinedObject, "authorization %q does not exist", strings.Join(name, "."))
	}
	if err := Usable(r, scope.Rights); err != nil {
		return nil, err
	}
	return r, nil
}

// Usable refuses a relation that is not an authorization, or on which a role lacks EXECUTE.
func Usable(r *schema.Relation, rights *schema.Rights) error {
	switch {
	case r.Authorization == nil:
		return sqlerr.New(sqlerr.WrongObjectType, "%q is not an authorization", r.Name)
	case !rights.Has(r.Guard, schema.Execute):
		return r.Denied(schema.Execute)
	}
	return nil
}

// Lookup is [Find] and then [Store.Credentials].
func (s *Store) Lookup(scope *catalog.Scope, name []string) (*reach.Credentials, error) {
	r, err := Find(scope, name)
	if err != nil {
		return nil, err
	}
	return s.Credentials(r)
}

// Credentials opens an authorization. The caller has checked that it is [Usable].
func (s *Store) Credentials(r *schema.Relation) (*reach.Credentials, error) {
	a := r.Authorization
	if len(a.Sealed) == 0 || a.Sealed[0] != sealFormat {
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "authorization %q is in a format that this server does not read", r.Name)
	}
	c := &reach.Credentials{Endpoint: a.Endpoint, Region: a.Region, ByAdmin: a.ByAdmin}
	text, err := s.sealer.Open(nil, nil, a.Sealed[1:], encode(a.AuthorizationTerms))
	if err != nil || json.Unmarshal(text, &c.Keys) != nil {
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "authorization %q was not encrypted with this server's key", r.Name).
			WithHint("Restore the file of --authorization-key, or give the credentials again with REPLACE AUTHORIZATION.")
	}
	for _, text := range a.Locations {
		l, err := reach.Parse(text)
		if err != nil {
			return nil, err
		}
		c.Within = append(c.Within, l)
	}
	return c, nil
}
