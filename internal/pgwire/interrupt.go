package pgwire

import (
	"context"
	"sync/atomic"
	"time"
)

// watchPace is how often a running statement's client is looked for.
const watchPace = 250 * time.Millisecond

// operation is a context that can be canceled. One serves statement after statement until it is,
// because making a context and setting a timer would cost a keyed request a tenth of its time.
type operation struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// interrupter lets a cancel request, or the client's hanging up, stop the statement under way.
type interrupter struct {
	life      context.Context
	hasHungUp func() bool

	spare    *operation
	running  atomic.Pointer[operation]
	watching atomic.Bool // A call of checkClient is coming.
}

func (i *interrupter) operation() *operation {
	if i.spare == nil || i.spare.ctx.Err() != nil {
		i.spare = &operation{}
		i.spare.ctx, i.spare.cancel = context.WithCancelCause(i.life)
	}
	return i.spare
}

// renew gives up the operation in use, after ending it or to whoever will.
func (i *interrupter) renew(end bool) {
	if end && i.spare != nil {
		i.spare.cancel(nil)
	}
	i.spare = nil
}

// work makes op the one to interrupt, until rest.
func (i *interrupter) work(op *operation) context.Context {
	i.running.Store(op)
	i.watch()
	return op.ctx
}

func (i *interrupter) rest() { i.running.Store(nil) }

func (i *interrupter) interrupt(cause error) {
	if op := i.running.Load(); op != nil {
		op.cancel(cause)
	}
}

func (i *interrupter) watch() {
	if !i.watching.Load() && i.watching.CompareAndSwap(false, true) {
		time.AfterFunc(watchPace, i.checkClient)
	}
}

// checkClient cancels the running statement if nobody is left to hear of it.
func (i *interrupter) checkClient() {
	i.watching.Store(false)
	switch {
	case i.running.Load() == nil:
	case i.hasHungUp():
		i.interrupt(errClientGone)
	default:
		i.watch()
	}
}
