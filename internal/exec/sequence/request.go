package sequence

import (
	"context"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// operation is what a request does. Members of different releases share the numbers.
type operation uint8

const (
	look     operation = iota
	next               // Takes a number, and up to More after it.
	giveBack           // Undoes the taking of the More numbers after Value in a Tenure, if they were the last.
	set
	pass // Moves on to Value, if that is ahead, and takes up to More numbers after it.
	remove
)

// request is an operation on a position. To run one twice at worst skips numbers.
type request struct {
	Operation operation
	State     schema.ID
	Rule      rule
	Value     int64
	Called    bool
	More      int64
	Tenure    uint64
}

// rule is how a sequence counts.
type rule struct {
	Increment, Min, Max int64
	Cycle               bool
}

// answer is a position, or the numbers that were taken.
type answer struct {
	Value           int64
	Called          bool
	More            int64
	Tenure          uint64
	Gone, Exhausted bool
}

const call member.Call[request, answer] = "sequence"

const (
	// leaderPatience is how long a request waits for a leader that answers.
	leaderPatience = 10 * time.Second
	leaderPause    = 50 * time.Millisecond
)

var errNoLeader = sqlerr.New(sqlerr.ConnectionFailure, "the cluster's leader, which keeps the positions of sequences, does not answer")

// ask has the leader serve a request.
func (s *Store) ask(q *request) (answer, error) {
	if !s.members.Shared() {
		return s.serve(q)
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaderPatience)
	defer cancel()
	for ; ; time.Sleep(leaderPause) { // A member may lead before it has opened its stores.
		switch a, err := call.AskLeader(ctx, s.members, *q); {
		case err != nil && ctx.Err() != nil:
			return a, errNoLeader
		case !sqlerr.Is(err, sqlerr.ConnectionFailure):
			return a, err
		}
	}
}

func (s *Store) serve(q *request) (answer, error) {
	entry, found := s.counters.Load(q.State)
	if !found {
		entry, _ = s.counters.LoadOrStore(q.State, &counter{txns: s.txns, key: stateKey(q.State)})
	}
	a, err := entry.(*counter).serve(q, s.members.Tenure())
	if a.Gone {
		s.counters.CompareAndDelete(q.State, entry)
	}
	return a, err
}
