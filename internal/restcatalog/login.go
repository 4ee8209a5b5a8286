package restcatalog

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/txn"
)

// A token is stored nowhere. It is the URL-safe base 64 of
//
//	version (1 byte) | role id (8) | expiry in Unix seconds (8) | HMAC-SHA256 of those and the role's verifier
//
// so it outlasts a restart, and ends with a change of password.
const (
	tokenVersion = 1
	claimsLength = 1 + 8 + 8
	tokenLife    = time.Hour

	maxTokenRequest = 16 << 10

	tokenExchange = "urn:ietf:params:oauth:grant-type:token-exchange"
	accessToken   = "urn:ietf:params:oauth:token-type:access_token"
)

var errBadToken = unauthorized("the token is not valid, or has expired")

func (s *service) signature(claims []byte, user *catalog.Role) []byte {
	mac := hmac.New(sha256.New, s.Secret)
	mac.Write(slices.Concat([]byte("iceberg catalog token"), claims, []byte(user.Verifier)))
	return mac.Sum(nil)
}

func (s *service) issue(user *catalog.Role, expiry time.Time) string {
	claims := binary.BigEndian.AppendUint64([]byte{tokenVersion}, uint64(user.ID))
	claims = binary.BigEndian.AppendUint64(claims, uint64(expiry.Unix()))
	return base64.RawURLEncoding.EncodeToString(append(claims, s.signature(claims, user)...))
}

// bearer returns the user of a token, who must still be able to log in with the same password.
func (s *service) bearer(token string, now time.Time) (user *catalog.Role, err error) {
	raw, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || len(raw) != claimsLength+sha256.Size || raw[0] != tokenVersion || now.Unix() >= int64(binary.BigEndian.Uint64(raw[9:])) {
		return nil, errBadToken
	}
	err = s.latest(func(tx *txn.Txn) (err error) {
		user, err = s.Catalog.RoleByID(tx, schema.ID(binary.BigEndian.Uint64(raw[1:])))
		return err
	})
	if err != nil {
		return nil, err
	}
	if user == nil || !user.Login || user.Verifier == "" || !user.ValidUntil.IsZero() && now.After(user.ValidUntil) ||
		!hmac.Equal(raw[claimsLength:], s.signature(raw[:claimsLength], user)) {
		return nil, errBadToken
	}
	return user, nil
}

func (s *service) authenticate(r *http.Request) (*catalog.Role, error) {
	if name, password, given := r.BasicAuth(); given {
		return s.LogIn(r.Context(), name, password, clientOf(r))
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return s.bearer(token, time.Now())
	}
	return nil, unauthorized("a login is needed: a user and password, or a token from " + Path + "v1/oauth/tokens")
}

// serveToken is OAuth2's token endpoint. A client's id and secret are a user's name and password.
func (s *service) serveToken(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	refuse := func(status int, code, description string) {
		respond(w, status, map[string]string{"error": code, "error_description": description})
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxTokenRequest)
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Minute)) // Every connection of net/http has one.
	if r.ParseForm() != nil {
		refuse(http.StatusBadRequest, "invalid_request", "the body is not a form of at most 16 KiB")
		return
	}
	form := r.PostForm // Never the URL, which proxies log.
	name, password, hasPassword := r.BasicAuth()
	if form.Has("client_secret") {
		name, password, hasPassword = form.Get("client_id"), form.Get("client_secret"), true
	}

	var user *catalog.Role
	var err error
	switch grant := form.Get("grant_type"); {
	case grant != "client_credentials" && grant != tokenExchange:
		refuse(http.StatusBadRequest, "unsupported_grant_type", "grant_type must be client_credentials or "+tokenExchange)
		return
	case grant == tokenExchange && (form.Has("actor_token") || form.Get("subject_token_type") != accessToken):
		refuse(http.StatusBadRequest, "invalid_request", "only a token of this catalog can be exchanged, and only for the same user's")
		return
	case hasPassword: // Java's client renews an expired token by an exchange that carries the password.
		user, err = s.LogIn(r.Context(), name, password, clientOf(r))
	case grant == tokenExchange:
		user, err = s.bearer(form.Get("subject_token"), time.Now())
	default:
		err = unauthorized("client_id and client_secret must be a user's name and password")
	}
	if err != nil {
		if f := s.failureOf(r, err); f.Status == http.StatusUnauthorized {
			refuse(f.Status, "invalid_client", f.Message)
		} else {
			respond(w, f.Status, map[string]any{"error": f})
		}
		return
	}
	respond(w, http.StatusOK, map[string]any{
		"access_token": s.issue(user, time.Now().Add(tokenLife)), "token_type": "bearer",
		"expires_in": int(tokenLife.Seconds()), "issued_token_type": accessToken,
	})
}
