package pgwire

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/activity"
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
	life    context.Context
	endLife context.CancelCauseFunc
	peer    net.Conn
	backend *activity.Backend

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

// renew leaves the operation in use to whoever will end it.
func (i *interrupter) renew() { i.spare = nil }

// work makes op the one to interrupt, until rest.
func (i *interrupter) work(op *operation) context.Context {
	i.running.Store(op)
	i.watch()
	return op.ctx
}

func (i *interrupter) rest() { i.running.Store(nil) }

// End implements [activity.Signals].
func (i *interrupter) End(cause error) { i.endLife(cause) }

// Interrupt implements [activity.Signals].
func (i *interrupter) Interrupt(cause error) {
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
	case hasHungUp(i.peer):
		i.Interrupt(errClientGone)
	default:
		i.backend.Slow()
		i.watch()
	}
}
