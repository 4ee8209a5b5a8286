package member

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Handlers is the part of a [Cluster] that keeps its handlers.
type Handlers struct{ byName sync.Map }

// Handle implements [Cluster].
func (h *Handlers) Handle(name string, handler Handler) { h.byName.Store(name, handler) }

// Serve passes a request to its handler.
func (h *Handlers) Serve(ctx context.Context, from ID, name string, request []byte) ([]byte, error) {
	handler, found := h.byName.Load(name)
	if !found {
		return nil, sqlerr.New(sqlerr.ConnectionFailure, "the member does not yet serve %q", name)
	}
	return handler.(Handler)(ctx, from, request)
}

// Call is the name of a kind of request, with the types that it and its answer have. They travel as
// JSON, so members of different releases understand each other as long as fields are only added.
type Call[Request, Answer any] string

// Handle is [Cluster.Handle].
func (c Call[Request, Answer]) Handle(cluster interface{ Handle(string, Handler) }, serve func(ctx context.Context, from ID, request Request) (Answer, error)) {
	cluster.Handle(string(c), func(ctx context.Context, from ID, data []byte) ([]byte, error) {
		var request Request
		if err := json.Unmarshal(data, &request); err != nil {
			return nil, err
		}
		answer, err := serve(ctx, from, request)
		if err != nil {
			return nil, err
		}
		return json.Marshal(answer)
	})
}

// Via sends a request by any means.
func (c Call[Request, Answer]) Via(request Request, send func(name string, request []byte) ([]byte, error)) (answer Answer, err error) {
	data, err := json.Marshal(request)
	if err == nil {
		data, err = send(string(c), data)
	}
	if err == nil {
		err = json.Unmarshal(data, &answer)
	}
	return answer, err
}

// Ask is [Cluster.Ask].
func (c Call[Request, Answer]) Ask(ctx context.Context, cluster Cluster, to ID, request Request) (Answer, error) {
	return c.Via(request, func(name string, data []byte) ([]byte, error) { return cluster.Ask(ctx, to, name, data) })
}

// AskLeader is [Cluster.AskLeader].
func (c Call[Request, Answer]) AskLeader(ctx context.Context, cluster Cluster, request Request) (Answer, error) {
	return c.Via(request, func(name string, data []byte) ([]byte, error) { return cluster.AskLeader(ctx, name, data) })
}

// Reply is one member's answer, or why there is none.
type Reply[Answer any] struct {
	From   Info
	Answer Answer
	Err    error
}

// AskOthers asks all the other members that are up, at once.
func (c Call[Request, Answer]) AskOthers(ctx context.Context, cluster Cluster, request Request) (replies []Reply[Answer]) {
	if !cluster.Shared() {
		return nil
	}
	for _, m := range cluster.Status().Members {
		if m.Up && m.ID != cluster.Self() {
			replies = append(replies, Reply[Answer]{From: m})
		}
	}
	var asking sync.WaitGroup
	for i := range replies {
		r := &replies[i]
		asking.Go(func() { r.Answer, r.Err = c.Ask(ctx, cluster, r.From.ID, request) })
	}
	asking.Wait()
	return replies
}
