package node

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/node/cache"
	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

const (
	// hotPeriod is how long after its last use a segment is safe from being displaced
	// by a new one. Without it, two tables that do not both fit would evict each other forever.
	hotPeriod = 10 * time.Minute
	// patience, in quiet periods, is how long a table that never stops changing waits for a build.
	patience = 15
	// maxBackoff bounds the doublings of the quiet period that follow failed builds.
	maxBackoff = 8
)

// builder carries out [cache.Decide] in the background, one segment at a time.
type builder struct {
	cache *cache.Cache
	quiet time.Duration
	log   *slog.Logger
	build func(context.Context, step.Scan) error
	wake  chan struct{}
	stop  func()

	mu        sync.Mutex
	tables    map[tableKey]*table
	listings  map[schema.ID]listing
	loads     int       // Running now.
	busyAt    time.Time // When a load last ended, or a build last made way for a query.
	building  *table
	interrupt context.CancelFunc // Of the build of that table.
}

// tableKey names a table, or one slot's share of it. Each has segments of its own, since
// a scan is fastest over one whole segment, and a small table is scanned both ways.
type tableKey struct {
	id    schema.ID
	share step.Share
}

// listing is the objects that a table was last said to have.
type listing struct {
	live map[step.Object]struct{}
	// horizon is the first address after all that were ever listed. An object below
	// it that is not live is dead, and only a scan of the past names it.
	horizon int64
}

func (l listing) isDead(o step.Object) bool {
	_, live := l.live[o]
	return !live && o.FirstAddress < l.horizon
}

// table is what the node has learned of a table, or a share, from listings and from scans.
type table struct {
	tableKey
	objects map[step.Object]struct{}
	// columns are at least as wide as in any of the objects.
	columns      []step.Column
	lastField    schema.FieldID
	arrangement  step.Arrangement // The latest that has been heard of.
	purging      purging
	changedAt    time.Time
	pendingSince time.Time // Zero if its segments are up to date.
	// scanned is the bytes that scans have needed of remote objects since the last build.
	scanned  int64
	failures int
	retryAt  time.Time
}

func startBuilder(c *cache.Cache, quiet time.Duration, log *slog.Logger, build func(context.Context, step.Scan) error) *builder {
	b := &builder{cache: c, quiet: quiet, log: log, build: build, wake: make(chan struct{}, 1), tables: map[tableKey]*table{}, listings: map[schema.ID]listing{}}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { b.run(ctx) })
	b.stop = func() {
		cancel()
		running.Wait()
	}
	return b
}

func (b *builder) signal() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

// table returns a table's state. Until a listing says otherwise, what its segments hold counts as live.
func (b *builder) table(key tableKey) *table {
	t := b.tables[key]
	if t == nil {
		t = &table{tableKey: key, objects: map[step.Object]struct{}{}, changedAt: time.Now()}
		for _, s := range b.segments(t) {
			t.learn(s.Objects, s.Columns, listing{})
			t.arrange(s.Arrangement)
		}
		b.tables[key] = t
	}
	return t
}

func (b *builder) segments(t *table) []*cache.Segment {
	return slices.DeleteFunc(b.cache.Segments(t.id), func(s *cache.Segment) bool { return s.Part != t.share })
}

// learn adds the objects and columns that are new, and widens columns.
func (t *table) learn(objects []step.Object, columns []step.Column, listed listing) {
	known := len(t.objects)
	for _, o := range objects {
		if !listed.isDead(o) {
			t.objects[o] = struct{}{}
		}
	}
	if len(t.objects) > known {
		t.changedAt = time.Now()
	}
	if slices.Equal(columns, t.columns) {
		return
	}
	places := make(map[schema.FieldID]int, len(t.columns))
	for i, c := range t.columns {
		places[c.Field] = i
	}
	dropped := t.lastField // An unknown field up to this one has been dropped.
	for _, c := range columns {
		switch i, ok := places[c.Field]; {
		case ok && narrower(t.columns[i].Type, c.Type):
			t.columns[i] = c
		case !ok && c.Field > dropped && c.Field < schema.FieldID(0).Codes():
			t.columns = append(t.columns, c)
			t.lastField = max(t.lastField, c.Field)
		}
	}
}

func (t *table) arrange(a step.Arrangement) {
	if a.Version > t.arrangement.Version {
		t.arrangement = a
	}
}

// arrange rebuilds what the node has of a table.
func (b *builder) arrange(id schema.ID, a step.Arrangement) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, t := range b.tables {
		if t.id == id {
			t.arrange(a)
			b.review(t)
		}
	}
}

// list records a table's live objects.
func (b *builder) list(id schema.ID, live []step.Object) {
	l := listing{live: make(map[step.Object]struct{}, len(live)), horizon: b.listings[id].horizon}
	for _, o := range live {
		l.live[o], l.horizon = struct{}{}, max(l.horizon, o.FirstAddress+o.Rows)
	}
	b.listings[id] = l
}

// replace gives a table exactly these objects and columns.
func (b *builder) replace(t *table, objects []step.Object, columns []step.Column) {
	now := table{objects: map[step.Object]struct{}{}}
	now.learn(objects, columns, listing{})
	if !maps.Equal(now.objects, t.objects) {
		t.changedAt = time.Now()
	}
	t.objects, t.columns, t.lastField = now.objects, now.columns, max(t.lastField, now.lastField)
	b.review(t)
}

func (b *builder) warm(scan *step.Scan) { b.warmNear(scan, func(step.Object) bool { return true }) }

// warmNear leaves it to scans to bring in the objects that are not near.
func (b *builder) warmNear(scan *step.Scan, near func(step.Object) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.list(scan.Table, scan.Objects)
	t := b.table(tableKey{id: scan.Table})
	t.purging = purging{resting: t.purging.resting}
	t.purging.learn(scan)
	b.replace(t, slices.DeleteFunc(slices.Clone(scan.Objects), func(o step.Object) bool {
		_, known := t.objects[o]
		return !known && !near(o)
	}), scan.Stored)
}

func (b *builder) retain(id schema.ID, live []step.Object, stored []step.Column) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range b.cache.Segments(id) {
		b.table(tableKey{id, s.Part}) // It may be from before the node started.
	}
	listed := false
	for _, t := range b.tables {
		if t.id != id {
			continue
		}
		if !listed { // A table that the node has never scanned costs it nothing.
			b.list(id, live)
			listed = true
		}
		b.replace(t, slices.DeleteFunc(slices.Clone(live), func(o step.Object) bool {
			_, known := t.objects[o]
			return !known
		}), stored)
	}
}

// scanned notes some scans. One needs no attention if it was served as well as it can be.
func (b *builder) scanned(sources []*source) {
	for _, s := range sources {
		if s.ideal() || len(s.scan.Stored) == 0 {
			continue
		}
		b.mu.Lock()
		t := b.table(tableKey{s.scan.Table, s.scan.Share})
		if t.arrange(s.scan.Arrangement); t.repays(s) {
			t.learn(s.scan.Objects, s.scan.Stored, b.listings[t.id])
			if len(s.deletes) > 0 {
				t.purging.scanned(s.scan)
			}
			b.review(t)
		}
		b.mu.Unlock()
	}
}

// repays reports whether a scan's objects are worth a segment. That means fetching all of
// them, so it waits until earlier scans have read about half as much as remains.
func (t *table) repays(s *source) bool {
	if 2*t.scanned >= s.unread {
		return true
	}
	for _, o := range s.objects {
		t.scanned += o.Size
	}
	t.scanned -= s.unread
	return false
}

// review marks a table pending if there is something to do for it.
func (b *builder) review(t *table) {
	if t.pendingSince.IsZero() && time.Now().After(t.retryAt) && !b.plan(t).Empty() {
		t.pendingSince = time.Now()
		b.signal()
	}
}

func (b *builder) plan(t *table) cache.Plan {
	return cache.Decide(cache.Table{
		Objects: slices.Collect(maps.Keys(t.objects)), Columns: t.columns, Segments: b.segments(t), Arranged: t.arrangement.Version,
		Purge: t.purging.due(), Unchanged: time.Since(t.changedAt), Room: b.cache.Room(time.Now().Add(-hotPeriod)),
	})
}

func (b *builder) forget(id schema.ID) {
	b.abandon(id)
	b.cache.Drop(b.cache.Segments(id))
}

// abandon builds no more for a table.
func (b *builder) abandon(id schema.ID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.building != nil && b.building.id == id {
		b.interrupt()
	}
	maps.DeleteFunc(b.tables, func(key tableKey, _ *table) bool { return key.id == id })
	delete(b.listings, id)
}

// pause abandons any build, and starts no other until resume has been called and a quiet period has passed.
func (b *builder) pause() (resume func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.loads++
	if b.building != nil {
		b.interrupt()
	}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.loads--
		b.busyAt = time.Now()
		b.signal()
	}
}

func (b *builder) busy() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.building != nil
}

func (b *builder) pending() (tables int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, t := range b.tables {
		if !t.pendingSince.IsZero() {
			tables++
		}
	}
	return tables
}

func (b *builder) run(ctx context.Context) {
	for ctx.Err() == nil {
		job, later := b.next(ctx)
		if job != nil {
			job()
			continue
		}
		select {
		case <-ctx.Done():
		case <-b.wake:
		case <-later:
		}
	}
}

// next returns the job that is due, or else a channel that fires when one may be.
func (b *builder) next(ctx context.Context) (job func(), later <-chan time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var t *table
	for _, other := range b.tables {
		if !other.pendingSince.IsZero() && (t == nil || b.due(other).Before(b.due(t))) {
			t = other
		}
	}
	if t == nil || b.loads > 0 {
		return nil, nil
	}
	if wait := max(time.Until(b.due(t)), b.quiet-time.Since(b.busyAt)); wait > 0 {
		return nil, time.After(wait)
	}
	plan := b.plan(t)
	if plan.Empty() {
		t.pendingSince = time.Time{}
	}
	if len(plan.Build) == 0 {
		return func() { b.cache.Drop(plan.Drop) }, nil
	}
	scan := step.Scan{Table: t.id, Share: t.share, Stored: slices.Clone(t.columns), Objects: plan.Build, Arrangement: t.arrangement.Within(t.columns)}
	scan.Deletes = t.purging.of(plan.Build)
	ctx, b.interrupt = context.WithCancel(ctx)
	b.building = t
	return func() { b.finish(ctx, t, plan, b.build(ctx, scan)) }, nil
}

// due is when a pending table has been quiet, or has waited, for long enough.
func (b *builder) due(t *table) time.Time {
	quiet, overdue := t.changedAt.Add(b.quiet), t.pendingSince.Add(patience*b.quiet)
	if overdue.Before(quiet) {
		return overdue
	}
	return quiet
}

func (b *builder) finish(ctx context.Context, t *table, plan cache.Plan, err error) {
	b.mu.Lock()
	interrupted, forgotten := ctx.Err() != nil, b.tables[t.tableKey] != t
	b.interrupt()
	b.building = nil
	switch {
	case err == nil:
		// It stays pending, for the next plan to drop what the new segment replaces.
		t.failures, t.scanned, t.pendingSince = 0, 0, time.Now()
		if plan.Purge {
			t.purging.built(plan.Build)
		}
	case errors.Is(err, pool.ErrPreempted):
		b.busyAt = time.Now()
	case !interrupted:
		b.log.Warn("cannot build a segment", "table", t.id, "error", err)
		// An object may have expired. Later scans show which are live.
		clear(t.objects)
		t.purging = purging{}
		delete(b.listings, t.id)
		for _, s := range b.segments(t) {
			for _, o := range s.Objects {
				t.objects[o] = struct{}{}
			}
		}
		t.pendingSince, t.retryAt = time.Time{}, time.Now().Add(b.quiet<<t.failures)
		t.failures = min(t.failures+1, maxBackoff)
	}
	b.mu.Unlock()
	if forgotten {
		b.cache.Drop(b.cache.Segments(t.id))
	}
}
