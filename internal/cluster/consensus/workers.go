package consensus

import (
	"context"
	"sync/atomic"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

// A write or an apply has stalled once it has taken stallAfter, and a second more for each slowRate bytes.
const (
	stallAfter = 2 * time.Second
	slowRate   = 10 << 20
)

// task is one of Raft's messages to its storage.
type task struct {
	*pb.Message
	vote     vote
	mustSync bool
}

// worker is a queue of tasks. The node's mutex guards it.
type worker struct {
	tasks      []task
	unfinished int
	wake       chan struct{}
	stallsAt   atomic.Int64 // A time.Duration since the node started, or 0 while it is idle.
}

func (w *worker) add(t task) {
	w.tasks, w.unfinished = append(w.tasks, t), w.unfinished+1
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Well is false while the disk has stalled, as a full one does. The node is silent then, so that the others go on without it.
func (n *Node) Well() bool {
	now := int64(time.Since(n.started))
	writer, applier := n.writer.stallsAt.Load(), n.applier.stallsAt.Load()
	return (writer == 0 || now < writer) && (applier == 0 || now < applier)
}

func (n *Node) work(ctx context.Context, w *worker, perform func([]task) error) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.wake:
		}
		n.mu.Lock()
		tasks := w.tasks
		w.tasks = nil
		n.mu.Unlock()
		allowed := stallAfter
		for _, t := range tasks {
			for _, e := range t.Entries {
				allowed += time.Duration(len(e.Data)) * time.Second / slowRate
			}
		}
		w.stallsAt.Store(int64(time.Since(n.started) + allowed))
		if err := perform(tasks); err != nil {
			n.Fail(err)
			return
		}
		w.stallsAt.Store(0)
		n.with(func() {
			w.unfinished -= len(tasks)
			for _, t := range tasks {
				n.route(t.Responses...)
			}
		})
	}
}

func (n *Node) write(tasks []task) (err error) {
	var latest *vote
	for i := range tasks {
		if tasks[i].mustSync {
			latest = &tasks[i].vote
		}
	}
	if latest == nil {
		return nil
	}
	j, applied := n.Store.Journal(), n.applied.Load()
	last, _ := n.storage.LastIndex()
	for _, t := range tasks {
		if last, err = write(j, t.Entries, last); err != nil {
			return err
		}
	}
	j.SetOwn(voteRecord, encode(latest))
	if err := j.Sync(); err != nil {
		return err
	}
	for _, t := range tasks {
		n.storage.add(t.Entries)
	}
	n.durable.Store(applied)
	return nil
}

func (n *Node) apply(tasks []task) error {
	var entries []*pb.Entry
	for _, t := range tasks {
		entries = append(entries, t.Entries...)
	}
	if len(entries) == 0 {
		return nil
	}
	if err := n.Apply(entries); err != nil {
		return err
	}
	n.applied.Store(entries[len(entries)-1].GetIndex())
	return nil
}
