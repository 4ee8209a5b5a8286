package server

import (
	"context"
	"net"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/console"
	"github.com/tarn-db/tarn/internal/pgwire"
	"github.com/tarn-db/tarn/internal/session"
)

// newConsole gives the console the engine's logins, and sessions like those of any client.
func newConsole(engine *session.Engine) *console.Console {
	wire := pgwire.NewServer(engine, pgwire.TLS{}, engine.Log())
	return console.New(func(ctx context.Context, user, password string, origin activity.Origin) (console.User, error) {
		attempt, err := engine.CheckPassword(ctx, user, password, origin.Client)
		if err != nil {
			return nil, err
		}
		return consoleUser{attempt.From(origin), wire}, nil
	})
}

type consoleUser struct {
	*session.Login
	wire *pgwire.Server
}

func (u consoleUser) Dial() net.Conn { return u.wire.Dial(u.Login) }
