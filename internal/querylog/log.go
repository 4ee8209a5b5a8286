// Package querylog keeps a record of each statement and its steps.
//
// A session encodes an [Entry] into a run of its own, which takes no shared lock and no allocation. Full
// runs, and once a second all the others, join a bounded queue, which one goroutine appends to files. Nobody
// waits for the disk: if the queue is full or a write fails, entries are dropped and counted. Each
// [Class] has its own queue, files and [Limits]. A password is masked before its entry is encoded.
//
// Unlike the audit log, this one is not in BFS. It is part of no transaction, and would there put megabytes
// a second through the commit log and compactions, only to be deleted a minute later. The death of the process
// loses its last second, and that of the machine whatever had not reached the disk. A damaged file is read up to the damage.
// Each member keeps the entries of its own sessions, and a scan fetches the files of the others.
package querylog

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/txn"
)

const (
	flushPace = time.Second
	// maxQueued bounds the bytes of a class that wait to be written. As many again may be on their way.
	maxQueued = 8 << 20
	// hurryAt is the size from which a queue is written without waiting for the pace.
	hurryAt = 1 << 20
	month   = 30 * 24 * time.Hour
)

// DefaultLimits are a server's. They keep a search of a full log under a second.
var DefaultLimits = [classes]Limits{
	Heavy: {Entries: 1_000_000, Bytes: 512 << 20, Age: month},
	Other: {Entries: 500_000, Bytes: 128 << 20, Age: month},
	Keyed: {Entries: 2_000_000, Bytes: 128 << 20, Age: month},
}

// Config is what a log needs.
type Config struct {
	Dir    string
	Limits [classes]Limits
	Txns   *txn.Manager // Holds the rules.
	Log    *slog.Logger
}

// Log is safe for concurrent use.
type Log struct {
	txns    *txn.Manager
	members member.Cluster
	log     *slog.Logger

	rules  atomic.Pointer[Rules]
	mirror *member.Mirror

	mu        sync.Mutex
	recorders map[*Recorder]struct{}
	queues    [classes]batch
	dropped   [classes]int64
	nextID    int64

	writing sync.Mutex // Held from taking a queue until it is in a file.
	shelves [classes]shelf
	spare   [classes][]byte
	failing bool

	hurry   chan struct{}
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Open finds what earlier servers have logged, and starts the background work.
func Open(cfg Config) (_ *Log, err error) {
	l := &Log{txns: cfg.Txns, members: cfg.Txns.Members(), log: cfg.Log, recorders: map[*Recorder]struct{}{}, hurry: make(chan struct{}, 1)}
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return nil, err
	}
	// The clock has passed the ids of entries that a crash lost, and the files know the rest even if it has been set back.
	l.nextID = time.Now().UnixMicro()
	for _, class := range Classes {
		s := &l.shelves[class]
		s.Limits, s.prefix = cfg.Limits[class], filepath.Join(cfg.Dir, class.String()+"-")
		if err := s.load(); err != nil {
			return nil, err
		}
		for _, f := range s.files {
			l.nextID = max(l.nextID, f.nextID)
		}
	}
	if l.mirror, err = member.NewMirror(l.members, "query logging", cfg.Log, l.loadRules); err != nil {
		return nil, err
	}
	l.serve()
	ctx, stop := context.WithCancel(context.Background())
	l.stop = stop
	l.running.Go(func() { l.run(ctx) })
	return l, nil
}

// Close writes what has been recorded. A failure is logged: it has cost only entries.
func (l *Log) Close() {
	l.mirror.Close()
	l.stop()
	l.running.Wait()
	l.report(l.Flush())
	for _, class := range Classes {
		if s := &l.shelves[class]; s.growing && len(s.files) > 0 {
			l.report(s.files[len(s.files)-1].sync())
		}
	}
}

func (l *Log) enqueue(class Class, user schema.ID, run *runWriter) {
	now := time.Now().UnixMicro()
	l.mu.Lock()
	defer l.mu.Unlock()
	queue := &l.queues[class]
	if len(queue.frames)+frameHeadSize+len(run.data) > maxQueued {
		l.dropped[class] += run.entries
		return
	}
	queue.add(user, l.nextID, now, run)
	if l.nextID += run.entries; len(queue.frames) >= hurryAt {
		select {
		case l.hurry <- struct{}{}:
		default:
		}
	}
}

func (l *Log) run(ctx context.Context) {
	pace := time.NewTicker(flushPace)
	defer pace.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.hurry:
			l.report(l.write(time.Now()))
		case <-pace.C:
			l.report(l.Flush())
		}
	}
}

// report logs the first of a series of failures.
func (l *Log) report(err error) {
	if err != nil && !l.failing {
		l.log.Warn("cannot write the query log", "error", err)
	}
	l.failing = err != nil
}

// Flush makes all that has been recorded visible to [Log.Scan].
func (l *Log) Flush() error {
	l.mu.Lock()
	recorders := slices.Collect(maps.Keys(l.recorders))
	l.mu.Unlock()
	var err error
	for _, r := range recorders {
		r.collect()
		select {
		case <-l.hurry: // Thousands of sessions can hold more than a queue does.
			err = errors.Join(err, l.write(time.Now()))
		default:
		}
	}
	return errors.Join(err, l.write(time.Now()))
}

// write empties the queues, and keeps the files within their limits.
func (l *Log) write(now time.Time) (err error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	for _, class := range Classes {
		l.mu.Lock()
		b := l.queues[class]
		l.queues[class], l.spare[class] = batch{frames: l.spare[class]}, nil
		l.mu.Unlock()
		if b.entries > 0 {
			if failure := l.shelves[class].write(&b, now.UnixMicro()); failure != nil {
				err = errors.Join(err, failure)
				l.mu.Lock()
				l.dropped[class] += b.entries
				l.mu.Unlock()
			}
			l.spare[class] = b.frames[:0]
		}
		err = errors.Join(err, l.shelves[class].trim(now.UnixMicro()))
	}
	return err
}

// Scan visits the entries of a class that a user made, or that [Everyone] did. An entry is good
// only until visit returns, though its strings last. It holds one run at a time, and no lock.
func (l *Log) Scan(class Class, user schema.ID, visit func(*Entry) error) error {
	s := newScanner(l.members.Self(), class, user, visit)
	for _, f := range l.shelves[class].list() {
		if err := s.scan(f); errors.Is(err, errDamaged) {
			l.log.Warn("the end of a file of the query log is damaged, and was not read", "path", f.path)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Status is what a class holds.
type Status struct {
	Entries, Bytes int64
	Since          Micros // When its oldest file was begun; 0 if it has none.
	Dropped        int64  // Entries that were never written, since the server started.
	Limits         Limits
}

// Status returns that of a class.
func (l *Log) Status(class Class) Status {
	files, s := l.shelves[class].list(), Status{Limits: l.shelves[class].Limits}
	if s.Entries, s.Bytes = totals(files); len(files) > 0 {
		s.Since = files[0].first
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	s.Dropped = l.dropped[class]
	return s
}
