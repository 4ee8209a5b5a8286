package session

import (
	"context"
	"sync/atomic"

	"github.com/tarn-db/tarn/internal/audit"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sysviews/dbc"
)

const countSessions = member.Call[struct{}, dbc.SessionCount]("count sessions")

// gateways is what an engine knows of those that bring it sessions.
type gateways struct {
	secret  []byte
	relayed atomic.Int64
}

// serveOperations answers what other members ask for their operators.
func (e *Engine) serveOperations(cfg Config) {
	e.gateways.secret = cfg.Compute.Credentials.Secret
	countSessions.Handle(e.Members(), func(context.Context, member.ID, struct{}) (dbc.SessionCount, error) { return e.sessionCount(), nil })
	executeDirect.Handle(e.Members(), e.serveDirect)
}

// Members returns the cluster that the engine serves.
func (e *Engine) Members() member.Cluster { return e.txns.Members() }

// ClusterSecret returns what a gateway must prove that it knows.
func (e *Engine) ClusterSecret() []byte { return e.gateways.secret }

// takesSessions is false while the member drains, or is cut off from the others.
func (e *Engine) takesSessions() bool {
	status := e.Members().Status()
	self, _ := status.Member(e.Members().Self())
	return status.Leader != 0 && self.Up && !self.Draining
}

func (e *Engine) sessionCount() dbc.SessionCount {
	return dbc.SessionCount{All: len(e.clients.All()), Relayed: int(e.gateways.relayed.Load())}
}

// SessionCounts implements [dbc.ClusterHost].
func (s *Session) SessionCounts(ctx context.Context) map[member.ID]dbc.SessionCount {
	counts := map[member.ID]dbc.SessionCount{}
	replies, _ := countSessions.Survey(ctx, s.engine.Members(), struct{}{})
	for _, reply := range replies {
		counts[reply.From.ID] = reply.Answer
	}
	return counts
}

// AuditOperation implements [dbc.ClusterHost].
func (s *Session) AuditOperation(kind, object string) {
	s.AuditLog().Note(s.placed(audit.Event{Kind: kind, Object: object}))
}
