// Package consensus runs etcd's Raft for a member: it stores the log, gathers commands
// into entries, and lets a leader make sure that it still is one.
//
// No goroutine owns Raft. Whoever brings it a message takes a mutex and passes on what results, to the
// network or to the two goroutines that write and apply entries. So a sync delays no other work.
package consensus

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"google.golang.org/protobuf/proto"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

const (
	tick = 100 * time.Millisecond
	// electionTicks is how long a follower stays loyal to a silent leader. It stands itself within twice that.
	electionTicks = 10
	entrySize     = 4 << 20
)

// ErrBehind says that the log no longer has what the member needs next, so that it must start from an image.
var ErrBehind = errors.New("the member is too far behind to catch up from the log")

// Config is what a node is made of.
type Config struct {
	ID      member.ID
	Store   *bfs.Store
	Applied uint64
	Conf    *pb.ConfState
	// Send reports whether the message is on its way. It must not block.
	Send func(to member.ID, message []byte, urgent bool) bool
	// Header starts the data of each entry that [Node.Propose] makes.
	Header func() []byte
	// Apply is given the committed entries, in order.
	Apply func([]*pb.Entry) error
	// Fail is told why the node cannot go on.
	Fail func(error)
	Log  *slog.Logger
}

// Leadership is who leads in a term, as far as the member knows.
type Leadership struct {
	Leader member.ID // 0 if nobody does.
	Term   uint64
	Over   chan struct{} // Closed when that changes.
}

// Node is one member's Raft. It is safe for concurrent use.
type Node struct {
	Config
	storage    *storage
	started    time.Time
	leadership atomic.Pointer[Leadership]
	commit     atomic.Uint64
	lease      atomic.Pointer[lease]
	writer     worker
	applier    worker
	applied    atomic.Uint64
	durable    atomic.Uint64
	attended   sync.Map // From member.ID to the *atomic.Int64 with until when.
	partner    atomic.Uint64

	stop    context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	raft     *raft.RawNode
	vote     vote
	last     uint64   // The index of the log's last entry, stored or not.
	gathered [][]byte // The data of entries to come.
	doubts   []doubt
	yielded  uint64   // The last term in which it offered its lead to another.
	due      []func() // To be run once the mutex is released.
	scratch  []byte

	acknowledged Place
	tickCommit   uint64 // The commit index at the last tick.
}

// Open reads the member's log. The node does nothing until [Node.Start].
func Open(c Config) (*Node, error) {
	s, err := openStorage(c.Store, c.Applied, c.Conf)
	if err != nil {
		return nil, err
	}
	n := &Node{Config: c, storage: s, started: time.Now(), vote: s.vote, last: s.last}
	n.leadership.Store(&Leadership{Term: s.vote.Term, Over: make(chan struct{})})
	n.commit.Store(s.vote.Commit)
	n.applied.Store(c.Applied)
	n.writer.wake, n.applier.wake = make(chan struct{}, 1), make(chan struct{}, 1)
	n.raft, err = raft.NewRawNode(&raft.Config{
		ID: uint64(c.ID), ElectionTick: electionTicks, HeartbeatTick: 1, Storage: s, Applied: c.Applied, AsyncStorageWrites: true,
		MaxSizePerMsg: 1 << 20, MaxCommittedSizePerReady: 4 * entrySize, MaxInflightMsgs: 1024, MaxInflightBytes: 8 * entrySize,
		CheckQuorum: true, PreVote: true, DisableProposalForwarding: true, StepDownOnRemoval: true, Logger: logger(c.Log),
	})
	return n, err
}

// Start sets the node going.
func (n *Node) Start() {
	var ctx context.Context
	ctx, n.stop = context.WithCancel(context.Background())
	n.running.Go(func() { n.work(ctx, &n.writer, n.write) })
	n.running.Go(func() { n.work(ctx, &n.applier, n.apply) })
	n.running.Go(func() {
		ticker := time.NewTicker(tick)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				n.with(n.tick)
			}
		}
	})
	if voters := n.Conf.GetVoters(); len(voters) == 1 && voters[0] == uint64(n.ID) {
		n.with(func() { _ = n.raft.Campaign() }) // Otherwise it stands a moment later.
	}
}

// Close stops the node and waits for its work.
func (n *Node) Close() {
	n.stop()
	n.running.Wait()
}

func (n *Node) tick() {
	if n.acknowledged = (Place{}); n.Well() {
		n.raft.Tick()
		n.choosePartner()
		n.poll()
	}
}

// with runs a step under the mutex, and sends on all that Raft makes of it.
func (n *Node) with(step func()) {
	n.mu.Lock()
	step()
	for n.proposeGathered(); n.raft.HasReady(); n.proposeGathered() {
		n.dispatch(n.raft.Ready())
	}
	due := n.due
	n.due = nil
	n.mu.Unlock()
	for _, run := range due {
		run()
	}
}

func (n *Node) dispatch(ready raft.Ready) {
	mustSync := len(ready.Entries) > 0
	if mustSync {
		n.last = ready.Entries[len(ready.Entries)-1].GetIndex()
	}
	if !raft.IsEmptyHardState(ready.HardState) {
		now := vote{ready.GetTerm(), ready.GetVote(), ready.GetCommit()}
		mustSync = mustSync || now.Term != n.vote.Term || now.Vote != n.vote.Vote
		n.vote = now
		n.commit.Store(now.Commit) // Before any member hears of it.
	}
	old := n.Leadership()
	leader := old.Leader
	if ready.SoftState != nil {
		leader = member.ID(ready.Lead)
	}
	if leader != old.Leader || n.vote.Term != old.Term {
		n.leadership.Store(&Leadership{leader, n.vote.Term, make(chan struct{})})
		n.gathered = nil
		n.deposed()
		close(old.Over)
	}
	for _, state := range ready.ReadStates {
		n.confirmed(state.RequestCtx)
	}
	for _, m := range ready.Messages {
		switch {
		case m.GetTo() == raft.LocalApplyThread:
			n.applier.add(task{Message: m})
		case m.GetTo() != raft.LocalAppendThread:
			n.route(m)
		case mustSync || n.writer.unfinished > 0:
			n.writer.add(task{m, n.vote, mustSync})
		default:
			n.route(m.Responses...)
		}
	}
}

func (n *Node) route(messages ...*pb.Message) {
	for _, m := range messages {
		if m.GetTo() == uint64(n.ID) {
			_ = n.raft.Step(m) // It refuses only those of members that it has forgotten.
			continue
		}
		if n.repeats(m) {
			continue
		}
		var err error
		n.scratch, err = proto.MarshalOptions{}.MarshalAppend(n.scratch[:0], m)
		if err != nil || !n.Well() || !n.Send(member.ID(m.GetTo()), n.scratch, n.urgent(m)) {
			n.raft.ReportUnreachable(m.GetTo())
		}
		if m.GetType() == pb.MsgSnap {
			n.raft.ReportSnapshot(m.GetTo(), raft.SnapshotFailure) // So that it is sent again until the member has an image.
		}
		if cap(n.scratch) > 2*entrySize {
			n.scratch = nil
		}
	}
}

// repeats reports an acknowledgement that has been sent since the last tick. Raft sends one for each notice of a commit too.
func (n *Node) repeats(m *pb.Message) bool {
	if m.GetType() != pb.MsgAppResp || m.GetReject() {
		return false
	}
	last := n.acknowledged
	n.acknowledged = Place{m.GetIndex(), m.GetTerm()}
	return n.acknowledged == last
}

// Receive takes a message that another member's node sent.
func (n *Node) Receive(message []byte) {
	m := &pb.Message{}
	if proto.Unmarshal(message, m) != nil || m.GetTo() != uint64(n.ID) {
		return
	}
	n.with(func() {
		switch kind, current := m.GetType(), m.GetTerm() >= n.vote.Term; {
		case (kind == pb.MsgVote || kind == pb.MsgPreVote) && time.Since(n.started) < electionTicks*tick && len(m.Context) == 0:
			// Before it restarted, it may have helped a leader to a lease.
		case kind == pb.MsgSnap && m.GetSnapshot().GetMetadata().GetIndex() > n.vote.Commit:
			if current && !n.has(m.GetSnapshot().GetMetadata()) {
				n.Fail(ErrBehind)
			} else {
				n.route(m)
			}
		case kind == pb.MsgHeartbeat && current && m.GetCommit() > n.last:
			n.Fail(ErrBehind) // Its folder has lost entries that it acknowledged.
		default:
			n.route(m)
		}
	})
}

func (n *Node) has(place *pb.SnapshotMetadata) bool {
	term, err := n.storage.Term(place.GetIndex())
	return err == nil && term == place.GetTerm() && n.writer.unfinished == 0
}

// Leadership returns who leads.
func (n *Node) Leadership() *Leadership { return n.leadership.Load() }

func (n *Node) leads(term uint64) bool {
	l := n.Leadership()
	return l.Leader == n.ID && l.Term == term
}

// Propose adds a command to the log, unless the member's lead in that term ends first. Commands keep their order.
func (n *Node) Propose(term uint64, command []byte) {
	n.with(func() {
		if !n.leads(term) {
			return
		}
		if k := len(n.gathered); k == 0 || len(n.gathered[k-1]) > entrySize {
			n.gathered = append(n.gathered, n.Header())
		}
		data := &n.gathered[len(n.gathered)-1]
		*data = append(*data, command...)
	})
}

// proposeGathered waits until the last entry is committed, so that the commands that come meanwhile share their syncs and messages.
func (n *Node) proposeGathered() {
	if len(n.gathered) > 0 && n.last == n.vote.Commit && n.leads(n.raft.BasicStatus().GetTerm()) && n.raft.Propose(n.gathered[0]) == nil {
		n.gathered[0], n.gathered = nil, n.gathered[1:]
	}
}

// ProposeChange is Propose for a change of members. Raft drops it if another is under way.
func (n *Node) ProposeChange(term uint64, change *pb.ConfChange) {
	n.with(func() {
		if n.leads(term) {
			_ = n.raft.ProposeConfChange(change) // The caller sees that it is not applied.
		}
	})
}

// ApplyChange is for Apply to call.
func (n *Node) ApplyChange(change *pb.ConfChange) {
	n.with(func() {
		conf := n.raft.ApplyConfChange(change)
		n.storage.mu.Lock()
		defer n.storage.mu.Unlock()
		n.storage.conf = conf
	})
}

// Committed returns the last index that the member knows to be committed.
func (n *Node) Committed() uint64 { return n.commit.Load() }

// Durable returns an index up to which the effects of Apply would survive a crash.
func (n *Node) Durable() uint64 { return n.durable.Load() }

// Trim removes the entries up to one that Apply has finished. It is for Apply to call.
func (n *Node) Trim(upTo uint64) error { return n.storage.trim(min(upTo, n.applied.Load())) }

// Size returns the bytes in the member's log.
func (n *Node) Size() int64 {
	n.storage.mu.Lock()
	defer n.storage.mu.Unlock()
	return n.storage.size
}

// Matched returns, on a leader, how much of the log each member has.
func (n *Node) Matched() map[member.ID]uint64 {
	matched := map[member.ID]uint64{}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) { matched[member.ID(id)] = p.Match })
	return matched
}

// logger passes on Raft's words as debugging detail. It panics where Raft does.
func logger(log *slog.Logger) raft.Logger {
	return &raft.DefaultLogger{Logger: slog.NewLogLogger(log.Handler(), slog.LevelDebug)}
}
