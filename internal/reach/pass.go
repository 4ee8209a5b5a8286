package reach

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tarn-db/tarn/internal/storage/remote"
)

// Pass is a gate's decision about a bucket, which a compute node can act on. As JSON it
// holds the credentials: send it over the fabric, and never store it. It prints as its location.
type Pass struct {
	Location Location      `json:"location"`
	Folders  Folders       `json:"folders,omitzero"`
	Remote   remote.Config `json:"remote,omitzero"`
	Prefixes []string      `json:"prefixes,omitempty"` // Of the remote keys that may be reached,
	Own      []string      `json:"own,omitempty"`      // but for these.
}

// Format keeps secrets out of formatted text.
func (p Pass) Format(f fmt.State, _ rune) { fmt.Fprint(f, p.Location.String()) }

// LogValue keeps secrets out of logs.
func (p Pass) LogValue() slog.Value { return slog.StringValue(p.Location.String()) }

func (p *Pass) admits(key string) bool {
	covers := func(prefix string) bool { return under(key, prefix) }
	return !climbs(key) && slices.ContainsFunc(p.Prefixes, covers) && !slices.ContainsFunc(p.Own, covers)
}

// Identity is the same for two passes only if they have the same bucket and credentials. It reveals neither.
func (p *Pass) Identity() string {
	text, _ := json.Marshal(p.Remote) // It holds only strings and numbers.
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// opened keeps clients, and the regions and tokens that they have learned.
var opened, _ = lru.New[remote.Config, *remote.Bucket](256) // It fails only for a size below 1.

// Open returns the bucket.
func (p *Pass) Open(ctx context.Context) (*Bucket, error) {
	if p.Location.Scheme == File {
		return &Bucket{pass: p, store: p.Folders}, nil
	}
	objects, ok := opened.Get(p.Remote)
	if !ok {
		var err error
		if objects, err = remote.Open(ctx, p.Remote); err != nil {
			return nil, err
		}
		opened.Add(p.Remote, objects)
	}
	return &Bucket{pass: p, store: cloud{objects}}, nil
}
