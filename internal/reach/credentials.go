package reach

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/remote"
)

// Credentials are an authorization's, or those that a statement holds. Nil stands for none. They print as a mask.
type Credentials struct {
	remote.Keys
	// Endpoint, if it is set, is the only one to which they are sent.
	Endpoint string `json:"endpoint,omitempty"`
	Region   string `json:"region,omitempty"`
	// Within, if it is not empty, holds the only prefixes that they serve.
	Within []Location `json:"within,omitempty"`
	// ByAdmin says that an administrator made them. They then open Endpoint, or else the providers' own, with no allowed prefix.
	ByAdmin bool `json:"byAdmin,omitempty"`
}

const mask = "(credentials)"

// Format keeps secrets out of formatted text.
func (Credentials) Format(f fmt.State, _ rune) { fmt.Fprint(f, mask) }

// LogValue keeps secrets out of logs.
func (Credentials) LogValue() slog.Value { return slog.StringValue(mask) }

// Inline reads the credentials of AUTHORIZATION('{"Access_ID": ..., "Access_Key": ..., "Session_Token": ...}').
func Inline(text string) (*Credentials, error) {
	var given struct {
		ID    string `json:"Access_ID"`
		Key   string `json:"Access_Key"`
		Token string `json:"Session_Token"`
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&given) != nil || decoder.More() { // The decoder's message would quote the text.
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "inline credentials must be a JSON object with Access_ID, Access_Key and perhaps Session_Token")
	}
	return &Credentials{Keys: remote.Keys{User: given.ID, Password: given.Key, Token: given.Token}}, nil
}
