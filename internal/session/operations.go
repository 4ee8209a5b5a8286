package session

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/audit"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sysviews/dbc"
)

const (
	countSessions = member.Call[struct{}, dbc.SessionCount]("count sessions")
	// countingTime is how long a view waits for a member that has not yet been given up.
	countingTime = time.Second
)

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
	ctx, cancel := context.WithTimeout(ctx, countingTime)
	defer cancel()
	cluster := s.engine.Members()
	counts := map[member.ID]dbc.SessionCount{cluster.Self(): s.engine.sessionCount()}
	for _, reply := range countSessions.AskOthers(ctx, cluster, struct{}{}) {
		if reply.Err == nil {
			counts[reply.From.ID] = reply.Answer
		}
	}
	return counts
}

// AuditOperation implements [dbc.ClusterHost].
func (s *Session) AuditOperation(kind, object string) {
	s.AuditLog().Note(s.placed(audit.Event{Kind: kind, Object: object}))
}
