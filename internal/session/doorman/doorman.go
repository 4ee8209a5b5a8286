// Package doorman makes a login go the same way at every member, so that trying several teaches a guesser nothing and saves no time.
package doorman

import (
	"context"
	"crypto/rand"
	"net/netip"
	"time"

	"github.com/tarn-db/tarn/internal/auth"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// Doorman is safe for concurrent use.
type Doorman struct {
	members  member.Cluster
	decoyKey []byte
}

type attempt struct {
	User   string
	From   netip.Addr
	Proved bool
}

// Turn is the result of [auth.Throttle.Turn].
type Turn struct {
	Wait     time.Duration
	Admitted bool
}

const turnCall member.Call[attempt, Turn] = "logins.turn"

var decoyRecord = bfs.NewKey(bfs.SystemSpace, 0).Text("login decoys")

// Open finds the key of the decoys, or makes it, and answers the other members.
func Open(txns *txn.Manager) (*Doorman, error) {
	throttle := auth.NewThrottle()
	turnCall.Handle(txns.Members(), func(_ context.Context, _ member.ID, a attempt) (t Turn, _ error) {
		t.Wait, t.Admitted = throttle.Turn(time.Now(), a.User, a.From, a.Proved)
		return t, nil
	})
	for {
		if key, err := txns.Record(decoyRecord); key != nil || err != nil {
			return &Doorman{txns.Members(), key}, err
		}
		key := []byte(rand.Text())
		if _, err := txns.SwapRecord(decoyRecord, nil, key); err != nil {
			return &Doorman{txns.Members(), key}, nil // A server with a full disk must still start.
		}
	}
}

// Decoy returns the verifier of a user for whom no password will do.
func (d *Doorman) Decoy(user string) string { return auth.Decoy(d.decoyKey, user) }

// Turn tells the leader of the verdict on a password, and returns when and whether the client may learn it.
func (d *Doorman) Turn(ctx context.Context, user string, from netip.Addr, proved bool) (Turn, error) {
	return turnCall.AskLeader(ctx, d.members, attempt{user, from, proved})
}
