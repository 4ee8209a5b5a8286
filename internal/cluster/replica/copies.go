package replica

import (
	"time"

	"github.com/tarn-db/tarn/internal/cluster/layout"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// marks is a timestamp for each AMP, or 0 for one that is left out.
type marks [keys.AMPs]bfs.Timestamp

func (m marks) amps() (amps bfs.AMPSet) {
	for i, ts := range m {
		amps |= bfs.AMPSet(bit(ts != 0)) << i
	}
	return amps
}

// unfinished returns from when the member has been keeping each AMP whose earlier rows it lacks.
func (r *Replica) unfinished(l *layout.Layout) (from marks) {
	for i := range l.AMPs {
		if b := l.AMPs[i].Build(r.Self()); b != nil && b.Ready == 0 {
			from[i] = b.From
		}
	}
	return from
}

// sweepHorizon keeps the deletions that are to hide rows which have yet to be copied.
func (r *Replica) sweepHorizon() bfs.Timestamp {
	horizon := r.machine.shown.get().Reads // First, as a build that starts later starts after it.
	for _, from := range r.unfinished(r.layout()) {
		if from != 0 {
			horizon = min(horizon, from-1)
		}
	}
	return horizon
}

// tendCopies builds the copies that the member is given, and removes those that it has given up.
func (r *Replica) tendCopies() {
	for reported := ""; ; {
		_, changed := r.machine.current.watch()
		var retry <-chan time.Time
		if err := r.tend(); err != nil && r.ctx.Err() == nil {
			if retry = time.After(time.Second); err.Error() != reported {
				reported = err.Error()
				r.Log.Warn("moving copies failed, and will be tried again", "error", err)
			}
		}
		select {
		case <-changed:
		case <-retry:
		case <-r.ctx.Done():
			return
		}
	}
}

func (r *Replica) tend() error {
	now := r.machine.shown.get().Last // First, as a build that starts later starts after it.
	l := r.layout()
	from := r.unfinished(l)
	if err := r.purge(l.Share(r.Self()).Kept, from, now); err != nil || from == (marks{}) {
		return err
	}
	return r.build(from)
}
