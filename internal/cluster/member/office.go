package member

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// A vacant office is asked again at this pace, for half a minute in all.
const (
	vacancyPace  = 10 * time.Millisecond
	vacancyTries = 3000
)

// vacant is a SQLSTATE of the class of connection failures that nothing else has.
const vacant sqlerr.Code = "08T01"

var errVacant = sqlerr.New(vacant, "the office is vacant")

// Office is state that only the leader has, and that each leader makes anew. It is safe for concurrent use.
type Office[State any] struct {
	Cluster Cluster
	held    atomic.Pointer[term[State]]
}

type term[State any] struct {
	ctx    context.Context
	tenure uint64
	state  *State
}

// Hold serves the office's calls from a state, until ctx or the tenure ends.
func (o *Office[State]) Hold(ctx context.Context, tenure uint64, state *State) {
	o.held.Store(&term[State]{ctx, tenure, state})
}

func (o *Office[State]) term() *term[State] {
	if t := o.held.Load(); t != nil && t.ctx.Err() == nil && t.tenure == o.Cluster.Tenure() {
		return t
	}
	return nil
}

// State returns nil unless this member holds the office.
func (o *Office[State]) State() *State {
	if t := o.term(); t != nil {
		return t.state
	}
	return nil
}

// Duty makes a call one that an office serves, to those who use [Call.AskOffice]. The context ends with the term too.
func Duty[State, Request, Answer any](o *Office[State], c Call[Request, Answer], serve func(*State, context.Context, ID, Request) (Answer, error)) {
	c.Handle(o.Cluster, func(ctx context.Context, from ID, request Request) (none Answer, _ error) {
		t := o.term()
		if t == nil {
			return none, errVacant
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(t.ctx, cancel)()
		answer, err := serve(t.state, ctx, from, request)
		if t.ctx.Err() != nil {
			return none, errVacant
		}
		return answer, err
	})
}

// AskOffice is [Call.AskLeader] for a [Duty]. It waits for a new leader to take up the office, and fails with the cause of ctx if that ends.
func (c Call[Request, Answer]) AskOffice(ctx context.Context, cluster Cluster, request Request) (answer Answer, err error) {
	for range vacancyTries {
		switch answer, err = c.AskLeader(ctx, cluster, request); {
		case err != nil && ctx.Err() != nil:
			return answer, context.Cause(ctx)
		case !sqlerr.Is(err, vacant):
			return answer, err
		}
		Pause(ctx, vacancyPace)
	}
	return answer, sqlerr.New(sqlerr.CannotConnectNow, "the cluster's leader has not taken up its duties").WithHint("Its log may say why.")
}
