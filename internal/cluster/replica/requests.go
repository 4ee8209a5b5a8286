package replica

import (
	"context"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/peer"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// maxCommand bounds what one commit puts in the log. A transaction's limits keep it below that, but for one very long row.
const maxCommand = 512 << 20

// round is one request for a snapshot, which all share who asked before it was sent.
type round struct {
	done  chan struct{}
	index uint64
	err   error
}

// CatchUp implements [txn.Cluster].
func (r *Replica) CatchUp() error {
	for {
		l, err := r.awaitLink(context.Background())
		if err != nil {
			return err
		}
		if t := r.tenure.get(); t != nil {
			if index, leads := r.node.Leased(t.term); leads {
				return r.awaitIndex(r.ctx, index, patience)
			}
		}
		round := l.join()
		select {
		case <-round.done:
			if round.err == nil {
				return r.awaitIndex(r.ctx, round.index, patience)
			}
			l.end()
		case <-l.ctx.Done():
		}
	}
}

func (l *link) join() *round {
	l.mu.Lock()
	if l.next == nil {
		l.next = &round{done: make(chan struct{})}
	}
	joined, idle := l.next, !l.asking
	l.asking = true
	l.mu.Unlock()
	if idle {
		l.ask()
	}
	return joined
}

func (l *link) ask() {
	l.mu.Lock()
	round := l.next
	l.next, l.asking = nil, round != nil
	l.mu.Unlock()
	if round != nil {
		l.conn.Go(linkSnapshot, l.message(0), func(answer []byte, err error) {
			round.index, round.err = (&peer.Fields{Rest: answer}).Number(), err
			close(round.done)
			l.ask()
		})
	}
}

// OldestActive implements [txn.Cluster].
func (r *Replica) OldestActive() txn.Timestamp { return r.machine.shown.get().Began }

// onLink runs step while a link is the present one, and reports whether it was.
func (r *Replica) onLink(l *link, life uint64, step func()) (ran bool, err error) {
	r.links.switching.RLock()
	defer r.links.switching.RUnlock()
	if life != txn.AnyLife && life != r.Life() {
		return false, txn.ErrGivenUp
	}
	if ran = alive(l); ran {
		step()
	}
	return ran, nil
}

// Lock implements [txn.Cluster].
func (r *Replica) Lock(ctx context.Context, life uint64, request txn.LockRequest, granted func()) (grant txn.Grant, err error) {
	for seen := r.machine.shown.get().Index; ; {
		l, err := r.awaitLink(ctx)
		if err != nil {
			return grant, err
		}
		var answered <-chan peer.Result
		message := appendRequest(l.message(128), request)
		if sent, err := r.onLink(l, life, func() { answered = l.conn.Start(linkLock, message) }); err != nil {
			return grant, err
		} else if !sent {
			continue
		}
		var answer peer.Result
		select {
		case answer = <-answered:
		default:
			select {
			case answer = <-answered:
			case <-l.ctx.Done():
				continue
			case <-ctx.Done():
				return grant, context.Cause(ctx)
			}
		}
		if sqlerr.Is(answer.Err, sqlerr.ConnectionFailure) {
			l.end()
			continue
		} else if answer.Err != nil {
			return grant, answer.Err
		}
		f := peer.Fields{Rest: answer.Payload}
		index, freed, grant := f.Number(), f.Number(), txn.Grant{Granted: f.Number() != 0, SharerCommit: bfs.Timestamp(f.Number())}
		if !grant.Granted && request.Modes != 0 && !request.Wait && freed < seen {
			continue // The holder may be one that this member knows to have committed.
		}
		// The mirror has it only afterwards, as whoever finds a lock there goes on at once.
		if err := r.awaitIndex(r.ctx, index, patience); err != nil || !grant.Granted {
			return grant, err
		}
		if mirrored, err := r.onLink(l, life, granted); mirrored || err != nil {
			return grant, err
		}
	}
}

// Lower implements [txn.Cluster]. Between two links nothing need be sent, since the next starts from the mirror.
func (r *Replica) Lower(change func() txn.Lowering) {
	r.links.switching.RLock()
	lowering, l := change(), r.links.current.get()
	var done <-chan peer.Result
	if alive(l) {
		message := peer.Numbers(appendOwner(l.message(32), lowering.Owner), bit(lowering.All), uint64(lowering.Committed))
		if message = appendHoldings(message, lowering.Kept...); lowering.Committed != 0 {
			l.conn.Send(linkLower, message) // The leader frees a commit's locks by itself too.
		} else {
			done = l.conn.Start(linkLower, message)
		}
	}
	if r.links.switching.RUnlock(); done != nil {
		select {
		case <-done:
		case <-l.ctx.Done():
		}
	}
}

// submission is a command whose fate the member has yet to see in the log.
type submission struct {
	link uint64
	fate chan txn.Outcome // Closed if the command can no longer have an effect.
}

var errUnknown = sqlerr.New(sqlerr.TransactionResolutionUnknown, "the transaction may or may not have committed").
	WithDetail("Its coordinator lost touch with the cluster.").WithHint("Look for the transaction's changes before you run it again.")

// Submit implements [txn.Cluster].
func (r *Replica) Submit(change txn.Change) (outcome txn.Outcome, err error) {
	c := command{kind: change.Kind, from: r.Self(), owner: change.Owner, at: change.At, body: bfs.AppendMutations(nil, change.Mutations...)}
	if len(c.body) > maxCommand {
		return outcome, sqlerr.New(sqlerr.ProgramLimitExceeded, "a row in a cluster cannot be larger than %d MiB", maxCommand>>20)
	}
	for {
		l, err := r.awaitLink(context.Background())
		if err != nil {
			return outcome, err
		}
		fate := make(chan txn.Outcome, 1)
		sent, err := r.onLink(l, change.Life, func() {
			c.link, c.number = l.id, r.links.submit(submission{l.id, fate})
			l.conn.Send(linkPropose, c.append(l.message(len(c.body)+64)))
		})
		if err != nil {
			return outcome, err
		} else if !sent {
			continue
		}
		select {
		case outcome, made := <-fate:
			if made {
				return outcome, nil
			}
			continue
		case <-time.After(patience + time.Duration(len(c.body))*time.Second/(4<<20)):
		case <-r.ctx.Done():
		}
		if r.abandon(c.number) {
			return outcome, errUnknown
		} else if outcome, made := <-fate; made {
			return outcome, nil
		}
	}
}

// abandon stops waiting for a command, unless its fate has come meanwhile. It ends the member's
// life, so that its locks are freed only once the log has shut the command out or applied it.
func (r *Replica) abandon(number uint64) bool {
	s := &r.links
	s.switching.Lock()
	defer s.switching.Unlock()
	s.mu.Lock()
	_, waiting := s.submitted[number]
	delete(s.submitted, number)
	s.mu.Unlock()
	if waiting {
		if l := s.current.get(); l != nil {
			l.end()
		}
		r.beginLife(noLife)
	}
	return waiting
}

func (s *links) submit(sub submission) (number uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lastNumber++; s.submitted == nil {
		s.submitted = map[uint64]submission{}
	}
	s.submitted[s.lastNumber] = sub
	return s.lastNumber
}

func (s *links) awaits(link, number uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.submitted[number].link == link
}

func (s *links) resolve(link, number uint64, outcome txn.Outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sub := s.submitted[number]; sub.link == link {
		sub.fate <- outcome
		delete(s.submitted, number)
	}
}

// voidAllBut follows a layout that names the member's link. The commands of any other are ignored from there on.
func (s *links) voidAllBut(link uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for number, sub := range s.submitted {
		if sub.link != link {
			close(sub.fate)
			delete(s.submitted, number)
		}
	}
}
