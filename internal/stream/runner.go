package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"runtime/debug"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/external/link"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

const (
	firstPause, longestPause = 250 * time.Millisecond, 15 * time.Second
	// idleTick is how often a stream without messages looks at its definition and its privileges.
	idleTick = time.Second
)

// errRedefined ends a run whose definition or position is out of date. It is no failure.
var errRedefined = errors.New("the stream has been redefined")

// runner is the life of one stream.
type runner struct {
	*Manager
	id    schema.ID
	woken chan struct{}

	mu     sync.Mutex
	status Status // Its map is replaced, never changed.
	cancel context.CancelCauseFunc

	pause time.Duration // Before the next try.
}

// interrupt ends the run or the pause that is under way.
func (r *runner) interrupt() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cancel != nil {
		r.cancel(errRedefined)
	}
	select {
	case r.woken <- struct{}{}:
	default:
	}
}

func (r *runner) live(ctx context.Context) {
	for ctx.Err() == nil {
		dropped, err := r.try(ctx)
		wait := idleTick
		switch {
		case ctx.Err() != nil, dropped && err == nil:
			return
		case errors.Is(err, errRedefined):
			r.pause, wait = 0, 0
		case err != nil:
			r.report(err)
			r.pause = min(max(2*r.pause, firstPause), longestPause)
			wait = r.pause/2 + rand.N(r.pause/2) // So that many streams do not return to a broker together.
		}
		select {
		case <-ctx.Done():
		case <-r.woken:
			r.pause = 0
		case <-time.After(wait):
		}
	}
}

// try runs the stream until it fails or is redefined. It returns at once if the stream is paused.
func (r *runner) try(ctx context.Context) (dropped bool, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			r.Log.Error("a stream panicked", "panic", fault, "stack", string(debug.Stack()))
			err = fmt.Errorf("internal error: %v", fault)
		}
	}()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r.mu.Lock()
	r.cancel = cancel
	r.mu.Unlock()

	tx := r.latest()
	j, err := r.load(tx)
	tx.Rollback()
	switch {
	case err != nil:
		return false, err
	case j == nil:
		return true, r.forget(ctx)
	case j.Paused:
		r.change(func(s *Status) { s.State, s.Ends = Starting, nil })
		return false, nil
	}
	if err = r.consume(ctx, j, cancel); ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return false, err
}

func (r *runner) forget(ctx context.Context) error {
	err := r.Txns.Update(ctx, func(tx *txn.Txn) error {
		tx.Delete(progressKey(r.id))
		return nil
	})
	if err == nil {
		r.Manager.mu.Lock()
		delete(r.runners, r.id)
		r.Manager.mu.Unlock()
		r.collect()
	}
	return err
}

// collect drops the old versions of the stream's progress.
func (r *runner) collect() {
	if err := r.Txns.Collect(progressKey(r.id), txn.Uncommitted); err != nil {
		r.Log.Warn("a stream's old positions could not be removed", "stream", r.id, "error", err)
	}
}

func (r *runner) change(edit func(*Status)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit(&r.status)
}

// report keeps a failure for the stream's view, and logs it unless it is the same as the last.
func (r *runner) report(err error) {
	cause, repeated := sqlerr.From(err), false
	r.change(func(s *Status) {
		repeated = s.State != Running && s.Error != nil && s.Error.Message == cause.Message
		if s.State, s.Error, s.ErrorTime = Failed, cause, time.Now(); cause.Code == link.CannotConnect {
			s.State = Waiting
		}
	})
	if !repeated { // The message may quote a row, which is not for the log.
		r.Log.Warn("a stream is held up; DBC.StreamsV has the cause", "stream", r.id, "sqlstate", cause.Code)
	}
}

// hear notes the ends of some partitions.
func (r *runner) hear(ends map[int]int64) {
	r.change(func(s *Status) {
		known := maps.Clone(ends)
		for partition, end := range s.Ends {
			if _, fresh := known[partition]; !fresh {
				known[partition] = end
			}
		}
		s.Ends = known
	})
}

// job is a stream as one snapshot has it.
type job struct {
	*schema.Stream
	name     string
	database schema.ID
	owner    schema.ID
	progress Progress
	link     *link.Link // Nil if it is paused.
}

// load returns nil if the stream has been dropped.
func (r *runner) load(tx *txn.Txn) (*job, error) {
	relation, err := r.Catalog.RelationByID(tx, r.id)
	if relation == nil {
		return nil, err
	}
	j := &job{Stream: relation.Stream, name: relation.Name, owner: relation.Owner}
	if j.Paused {
		return j, nil
	}
	home, err := r.Catalog.SchemaByID(tx, relation.Schema)
	if err != nil {
		return nil, err
	}
	scope := &catalog.Scope{Catalog: r.Catalog, Txn: tx, System: func(_, _ string) *schema.Relation { return nil }}
	if scope.Database, err = r.Catalog.DatabaseByID(tx, home.Database); err != nil {
		return nil, err
	}
	if j.link, err = r.open(scope, relation); err != nil {
		return nil, err
	}
	j.database = home.Database
	j.progress, err = ProgressOf(tx, r.id)
	return j, err
}

// open returns the link by which a stream's owner reaches its brokers.
func (m *Manager) open(in *catalog.Scope, stream *schema.Relation) (_ *link.Link, err error) {
	scope := *in
	if scope.Rights, err = m.Catalog.Rights(scope.Txn, stream.Owner); err != nil {
		return nil, err
	}
	server, err := m.Catalog.RelationByID(scope.Txn, stream.Stream.Server)
	if err != nil {
		return nil, err
	}
	return m.Links.Open(&scope, server, schema.Select)
}

// verify fails with errRedefined unless a job is still what tx sees.
func (r *runner) verify(tx *txn.Txn, j *job) error {
	now, err := r.load(tx)
	if err != nil {
		return err
	}
	if now == nil || !reflect.DeepEqual(now.Stream, j.Stream) || now.owner != j.owner ||
		!reflect.DeepEqual(now.progress.Position, j.progress.Position) || now.progress.Forgiven != j.progress.Forgiven ||
		!reflect.DeepEqual(now.link.Server, j.link.Server) || now.link.Keys != j.link.Keys {
		return errRedefined
	}
	return nil
}
