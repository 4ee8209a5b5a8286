package replica

import (
	"context"
	"sync/atomic"
	"time"
)

// published is a value whose changes can be waited for. It has one writer at a time.
type published[T any] struct{ latest atomic.Pointer[edition[T]] }

type edition[T any] struct {
	value    T
	outdated chan struct{}
}

// watch returns the value, and a channel that is closed when it is replaced.
func (p *published[T]) watch() (T, <-chan struct{}) {
	if p.latest.Load() == nil {
		p.latest.CompareAndSwap(nil, &edition[T]{outdated: make(chan struct{})})
	}
	e := p.latest.Load()
	return e.value, e.outdated
}

func (p *published[T]) get() T {
	value, _ := p.watch()
	return value
}

func (p *published[T]) set(value T) {
	if old := p.latest.Swap(&edition[T]{value, make(chan struct{})}); old != nil {
		close(old.outdated)
	}
}

// await returns the first value that is wanted, unless ctx ends or the deadline, if there is one, passes.
func (p *published[T]) await(ctx context.Context, deadline time.Time, wanted func(T) bool) (T, error) {
	var late <-chan time.Time
	for {
		value, outdated := p.watch()
		if wanted(value) {
			return value, nil
		}
		if late == nil && !deadline.IsZero() {
			late = time.After(time.Until(deadline))
		}
		select {
		case <-outdated:
		case <-late:
			return value, errNoQuorum
		case <-ctx.Done():
			return value, context.Cause(ctx)
		}
	}
}
