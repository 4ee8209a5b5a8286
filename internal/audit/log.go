package audit

import (
	"bytes"
	"context"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/txn"
)

const (
	maxAge    = 90 * 24 * time.Hour
	maxEvents = 100_000 // In each log, once it has been trimmed.

	// batchTime is how long a noted event waits for others to share its commit.
	batchTime  = 200 * time.Millisecond
	maxPending = 10_000
	// The logs are trimmed at this pace, and sooner if many events have been noted.
	trimPace  = 10 * time.Minute
	trimAfter = maxEvents / 4
)

// Log writes the events that belong to no transaction, and keeps the record within its bounds.
// It is safe for concurrent use.
type Log struct {
	txns *txn.Manager
	log  *slog.Logger

	mu      sync.Mutex
	pending []Event
	lost    int

	writing   sync.Mutex // Held from taking the pending events until they are committed.
	untrimmed int
	trimming  sync.Mutex

	noted   chan struct{}
	stop    context.CancelFunc
	running sync.WaitGroup
}

const (
	flushCall member.Call[member.None, member.None] = "audit.flush"
	// trimCall goes to the leader, so that a loss is recorded once.
	trimCall member.Call[member.None, member.None] = "audit.trim"
)

// Open starts the log's background work.
func Open(txns *txn.Manager, log *slog.Logger) *Log {
	ctx, stop := context.WithCancel(context.Background())
	l := &Log{txns: txns, log: log, noted: make(chan struct{}, 1), stop: stop}
	flushCall.Handle(txns.Members(), func(context.Context, member.ID, member.None) (none member.None, _ error) {
		l.flush()
		return none, nil
	})
	trimCall.Handle(txns.Members(), func(context.Context, member.ID, member.None) (member.None, error) {
		return member.None{}, l.trim(time.Now().Add(-maxAge), maxEvents)
	})
	l.running.Go(func() { l.run(ctx) })
	return l
}

// Close writes what has been noted. It must precede the closing of the transaction manager.
func (l *Log) Close() {
	l.stop()
	l.running.Wait()
	l.flush()
}

// Note records a login or a refusal, without waiting.
func (l *Log) Note(e Event) {
	l.mu.Lock()
	if len(l.pending) < maxPending {
		l.pending = append(l.pending, e)
	} else {
		l.lost++
	}
	l.mu.Unlock()
	select {
	case l.noted <- struct{}{}:
	default:
	}
}

// Events returns those that pass a test, oldest first: all that have been committed or that any member has noted, and those of tx.
func (l *Log) Events(tx *txn.Txn, wanted func(*Event) bool) ([]Event, error) {
	flushCall.Survey(context.Background(), l.txns.Members(), member.None{})
	caughtUp := l.txns.Begin(txn.ReadCommitted)
	defer caughtUp.Rollback()
	caughtUp.StartStatement() // It waits for this member to show what the others have just written.
	return read(tx.Latest(), wanted)
}

func (l *Log) run(ctx context.Context) {
	trimming := time.NewTicker(trimPace)
	defer trimming.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-trimming.C:
			if l.txns.Members().Tenure() == 0 {
				continue
			}
		case <-l.noted:
			select {
			case <-ctx.Done():
			case <-time.After(batchTime):
			}
			if l.flush() < trimAfter {
				continue
			}
		}
		l.writing.Lock()
		l.untrimmed = 0
		l.writing.Unlock()
		if _, err := trimCall.AskLeader(ctx, l.txns.Members(), member.None{}); err != nil && ctx.Err() == nil {
			l.log.Warn("cannot trim the audit log", "error", err)
		}
	}
}

// flush returns how many events it and earlier calls have written since the last trim.
func (l *Log) flush() int {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	events, lost := l.pending, l.lost
	l.pending, l.lost = nil, 0
	l.mu.Unlock()
	if len(events) == 0 {
		return l.untrimmed
	}
	err := l.txns.Update(context.Background(), func(tx *txn.Txn) error {
		for _, e := range events {
			if e.Kind == Login {
				tx.Append(logins, e.encode())
			} else {
				tx.Append(refusals, e.encode())
			}
		}
		if lost > 0 {
			tx.Append(refusals, Event{Time: time.Now(), Kind: Lost, Object: strconv.Itoa(lost)}.encode())
		}
		return nil
	})
	if err != nil {
		l.log.Warn("cannot write the audit log", "events", len(events), "error", err)
		l.mu.Lock()
		l.lost += lost + len(events)
		l.mu.Unlock()
	}
	l.untrimmed += len(events)
	return l.untrimmed
}

// trim drops from each log the commits that are older than a time, or that a count of later events follow.
func (l *Log) trim(before time.Time, keep int) error {
	l.trimming.Lock()
	defer l.trimming.Unlock()
	tx := l.txns.Begin(txn.ReadCommitted)
	defer tx.Rollback()
	tx.StartStatement()
	for _, log := range logs {
		var commits []txn.Timestamp
		err := tx.ReadLog(log, 0, func(committed txn.Timestamp, _ []byte) error {
			commits = append(commits, committed)
			return nil
		})
		upTo := txn.TimestampAt(before)
		if len(commits) > keep && !bytes.Equal(log, access) {
			upTo = max(upTo, commits[len(commits)-keep]-1)
		}
		if err == nil && bytes.Equal(log, changes) {
			err = l.noteEarlyLoss(commits, txn.TimestampAt(before), upTo)
		}
		if err == nil && len(commits) > 0 && commits[0] <= upTo {
			err = l.txns.TrimLog(log, upTo)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// noteEarlyLoss records how many commits go before their time, so that a flood which is meant to hide a change is itself seen.
func (l *Log) noteEarlyLoss(commits []txn.Timestamp, expired, upTo txn.Timestamp) error {
	lost := 0
	for _, committed := range commits {
		if expired < committed && committed <= upTo {
			lost++
		}
	}
	if lost == 0 {
		return nil
	}
	return l.txns.Update(context.Background(), func(tx *txn.Txn) error {
		RecordAccess(tx, Event{Time: time.Now(), Kind: Lost, Object: strconv.Itoa(lost)})
		return nil
	})
}
