// Package auth checks passwords with SCRAM-SHA-256, and slows those who guess them. The server keeps
// only a verifier, in PostgreSQL's format, from which the password cannot be recovered.
package auth

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base32"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xdg-go/scram"
)

// The SASL mechanisms. The second also proves that nobody stands between the two ends of TLS.
const (
	Mechanism      = "SCRAM-SHA-256"
	BoundMechanism = Mechanism + "-PLUS"
)

const (
	iterations = 4096
	saltBytes  = 16
)

// ErrRefused says that the user is unknown or the password wrong, and not which.
var ErrRefused = errors.New("the user is unknown or the password is wrong")

// NewVerifier returns what to store for a password.
func NewVerifier(password string) (string, error) {
	c, err := derive(password, scram.KeyFactors{Salt: rand.Text()[:saltBytes], Iters: iterations})
	return format(c), err
}

func format(c scram.StoredCredentials) string {
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("%s$%d:%s$%s:%s", Mechanism, c.Iters, encode([]byte(c.Salt)), encode(c.StoredKey), encode(c.ServerKey))
}

func derive(password string, factors scram.KeyFactors) (scram.StoredCredentials, error) {
	client, err := scram.SHA256.NewClient("", password, "")
	if err != nil {
		// PostgreSQL's clients use a password as it is when SASLprep refuses it.
		if client, err = scram.SHA256.NewClientUnprepped("", password, ""); err != nil {
			return scram.StoredCredentials{}, err
		}
	}
	return client.GetStoredCredentialsWithError(factors)
}

// Decoy returns a verifier that no password matches. Its salt is steady for a key and a user, so that a login looks the same whether or not the user exists.
func Decoy(key []byte, user string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(user))
	return format(unmatched(base32.StdEncoding.EncodeToString(mac.Sum(nil))))
}

func unmatched(salt string) scram.StoredCredentials {
	key := []byte(rand.Text())
	return scram.StoredCredentials{KeyFactors: scram.KeyFactors{Salt: salt[:saltBytes], Iters: iterations}, StoredKey: key, ServerKey: key}
}

// credentials reads a verifier. No password matches one that is damaged.
func credentials(verifier string) scram.StoredCredentials {
	fields := strings.FieldsFunc(verifier, func(r rune) bool { return r == '$' || r == ':' })
	if len(fields) == 5 && fields[0] == Mechanism {
		count, countErr := strconv.Atoi(fields[1])
		salt, saltErr := base64.StdEncoding.DecodeString(fields[2])
		stored, storedErr := base64.StdEncoding.DecodeString(fields[3])
		server, serverErr := base64.StdEncoding.DecodeString(fields[4])
		if errors.Join(countErr, saltErr, storedErr, serverErr) == nil {
			return scram.StoredCredentials{KeyFactors: scram.KeyFactors{Salt: string(salt), Iters: count}, StoredKey: stored, ServerKey: server}
		}
	}
	return unmatched(rand.Text())
}

// CheckPassword is for protocols that send the password itself.
func CheckPassword(verifier, password string) error {
	want := credentials(verifier)
	if got, err := derive(password, want.KeyFactors); err != nil || !hmac.Equal(got.StoredKey, want.StoredKey) {
		return ErrRefused
	}
	return nil
}

// Exchange is the server's side of one login.
type Exchange struct {
	conversation *scram.ServerConversation
	bindable     bool
}

// NewExchange starts a login. The verifier is a [Decoy] if the user is unknown, and the server's certificate nil without TLS.
func NewExchange(verifier string, certificate *x509.Certificate) (*Exchange, error) {
	server, err := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) { return credentials(verifier), nil })
	if err != nil {
		return nil, err
	}
	if certificate != nil {
		// This fails for a signature that has no hash of its own, such as Ed25519's.
		if binding, err := scram.NewTLSServerEndpointBinding(&tls.ConnectionState{PeerCertificates: []*x509.Certificate{certificate}}); err == nil {
			return &Exchange{server.NewConversationWithChannelBinding(binding), true}, nil
		}
	}
	return &Exchange{conversation: server.NewConversation()}, nil
}

// Mechanisms returns those to offer, the best first.
func (e *Exchange) Mechanisms() []string {
	if e.bindable {
		return []string{BoundMechanism, Mechanism}
	}
	return []string{Mechanism}
}

// Begin is the first Step, and refuses a message that does not fit the mechanism that the client chose.
func (e *Exchange) Begin(mechanism string, message []byte) ([]byte, error) {
	if !slices.Contains(e.Mechanisms(), mechanism) || bytes.HasPrefix(message, []byte("p=")) != (mechanism == BoundMechanism) {
		return nil, ErrRefused
	}
	return e.Step(message)
}

// Step answers one of the client's two messages. Only if it answers both has the client proved the password.
func (e *Exchange) Step(message []byte) ([]byte, error) {
	reply, err := e.conversation.Step(string(message))
	if err != nil || e.conversation.Done() && !e.conversation.Valid() {
		return nil, ErrRefused
	}
	return []byte(reply), nil
}
