package session

import (
	"context"
	"crypto/rand"
	"net/netip"
	"time"

	"github.com/tarn-db/tarn/internal/auth"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// doorman makes a login go the same way at every member, so that trying several teaches a guesser nothing and saves no time.
type doorman struct{ decoyKey []byte }

type attempt struct {
	User   string
	From   netip.Addr
	Proved bool
}

// turn is the result of [auth.Throttle.Turn].
type turn struct {
	Wait     time.Duration
	Admitted bool
}

const turnCall member.Call[attempt, turn] = "logins.turn"

var decoyRecord = bfs.NewKey(bfs.SystemSpace, 0).Text("login decoys")

func openDoorman(txns *txn.Manager) (*doorman, error) {
	throttle := auth.NewThrottle()
	turnCall.Handle(txns.Members(), func(_ context.Context, _ member.ID, a attempt) (t turn, _ error) {
		t.Wait, t.Admitted = throttle.Turn(time.Now(), a.User, a.From, a.Proved)
		return t, nil
	})
	for {
		if key, err := txns.Record(decoyRecord); key != nil || err != nil {
			return &doorman{key}, err
		}
		key := []byte(rand.Text())
		if _, err := txns.SwapRecord(decoyRecord, nil, key); err != nil {
			return &doorman{key}, nil // A server with a full disk must still start.
		}
	}
}

// WithFirstUser passes on the result of [Engine.FirstUser] while no other member does, so that only one of them makes that user.
func (e *Engine) WithFirstUser(ctx context.Context, use func(*catalog.Role) error) error {
	return e.inTurn(ctx, "first user", func() error {
		first, err := e.FirstUser()
		if err != nil {
			return err
		}
		return use(first)
	})
}

// inTurn runs work while no other member runs work of that name.
func (e *Engine) inTurn(ctx context.Context, name string, work func() error) error {
	tx := e.txns.Begin(txn.ReadCommitted)
	defer tx.Rollback()
	if err := tx.Lock(ctx, bfs.NewKey(bfs.SystemSpace, 0).Text(name), txn.Exclusive); err != nil {
		return err
	}
	return work()
}
