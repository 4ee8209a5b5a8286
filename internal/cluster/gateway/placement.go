package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/cluster/relay"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const retryPause = 50 * time.Millisecond

// isRefusal reports whether a member has said no, for a reason that neither waiting nor another member would change.
func isRefusal(err error) bool {
	e, said := errors.AsType[*sqlerr.Error](err)
	return said && !member.Passing(e.Code)
}

// placement is one search for a member that will take a session.
type placement struct {
	cluster string
	least   health
	wait    time.Duration
	purpose relay.Purpose
	begin   func(*link) error // It reads the member's first answer.
	tried   map[identity]int
}

// place returns a link that holds a place in the roster, and has no deadline.
func (g *gateway) place(ctx context.Context, p placement) (*link, error) {
	var failure error
	for began := time.Now(); ctx.Err() == nil; pause(ctx, retryPause) {
		if id, address, found := g.roster.pick(p.cluster, p.least, p.tried); found {
			l, err := g.try(ctx, id, address, p)
			if err == nil {
				return l, nil
			}
			if g.roster.vacate(id); isRefusal(err) {
				return nil, err
			}
			failure = err
			p.tried[id]++
		}
		if time.Since(began) >= p.wait {
			none := sqlerr.New(sqlerr.CannotConnectNow, "no member of the cluster can take the connection")
			if failure == nil {
				failure = g.roster.refusal()
			}
			if said, ok := errors.AsType[*sqlerr.Error](failure); ok { // Any other would tell a stranger the members' addresses.
				none.Message += ": " + said.Message
			}
			return nil, none
		}
	}
	return nil, context.Cause(ctx)
}

func (g *gateway) try(ctx context.Context, id identity, address string, p placement) (*link, error) {
	l, err := dial(ctx, g.End, address, p.purpose)
	if err != nil {
		return nil, err
	}
	l.member = id
	// The member may fall silent before it answers.
	answered := make(chan error)
	go func() { answered <- p.begin(l) }()
	for {
		select {
		case err := <-answered:
			if err != nil {
				l.close()
				return nil, err
			}
			_ = l.socket.SetDeadline(time.Time{})
			return l, nil
		case <-time.After(beat):
			if ctx.Err() != nil || g.roster.advice(id) == lost {
				l.abort()
			}
		}
	}
}

// startLogin sends a client's startup message, and leaves the answer unread unless another member might give a better one.
func startLogin(l *link, startup []byte) error {
	if _, err := l.out.Write(startup); err != nil {
		return err
	}
	messages, err := l.in.next()
	if err != nil {
		return err
	}
	if first, _ := firstMessage(messages); first[0] == 'E' {
		return relay.ErrorOf(first[relay.HeaderSize:])
	}
	l.in.unread(len(messages))
	return nil
}

// welcome is what a member says as it resumes a session.
type welcome struct {
	relay.Resumed
	reported map[string][]byte // The last ParameterStatus of each name.
	parts    [][]byte          // Those that resuming has changed.
	status   byte
}

func (w *welcome) read(l *link) error {
	*w = welcome{reported: map[string][]byte{}}
	for {
		messages, err := l.in.next()
		for message := []byte(nil); err == nil && len(messages) > 0; {
			message, messages = firstMessage(messages)
			switch body := message[relay.HeaderSize:]; message[0] {
			case 'E':
				err = relay.ErrorOf(body)
			case 'S':
				name, _ := relay.SplitPart(body)
				w.reported[string(name)] = bytes.Clone(body)
			case relay.PartMessage:
				w.parts = append(w.parts, bytes.Clone(body))
			case relay.NoteMessage:
				err = json.Unmarshal(body, &w.Resumed)
			case 'Z':
				w.status = message[len(message)-1]
				l.in.unread(len(messages))
				return nil
			}
		}
		if err != nil {
			return err
		}
	}
}
