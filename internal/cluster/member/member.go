// Package member is what the parts of a server know of the Primary Cluster: who is in it, who
// leads it, and how to ask another member something. A single server is a cluster of one, [Alone].
package member

import (
	"context"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"strconv"
	"time"
)

// ID numbers the members from 1, in the order in which they joined. None is used twice.
type ID uint64

// String returns the member's name.
func (id ID) String() string { return "member" + strconv.FormatUint(uint64(id), 10) }

// Handler answers another member, or its own. Each call has a goroutine. Its context ends when the caller's does.
type Handler func(ctx context.Context, from ID, request []byte) ([]byte, error)

// Cluster is one member's view of the rest. It is safe for concurrent use.
type Cluster interface {
	// Self returns this member.
	Self() ID
	// Shared reports whether there may be other members, now or later.
	Shared() bool
	// Status returns the cluster as this member last heard of it. It does no I/O.
	Status() Status

	// Handle serves the requests of one name. Until then they fail as those to a member that is down do.
	Handle(name string, h Handler)
	// Ask sends one request. It fails with 08006, within seconds, if the member cannot be reached. A handler's error keeps its SQLSTATE.
	Ask(ctx context.Context, to ID, name string, request []byte) ([]byte, error)
	// AskLeader asks whoever leads, and asks again if that changes, so a request may run twice. The handler
	// starts only on a member that has just made sure that it leads, and has applied every earlier commit.
	AskLeader(ctx context.Context, name string, request []byte) ([]byte, error)
	// WhileLeading runs work each time that this member comes to lead, with a context that ends when it
	// learns that it no longer does. Two members' work may overlap, so only locks and [Tenure] exclude.
	// The function that it returns ends the work and waits for it.
	WhileLeading(work func(context.Context)) (stop func())
	// Tenure returns a number that rises with each change of leader, or 0 if this member does not lead.
	Tenure() uint64

	// Announce says where this member listens for clients.
	Announce(ctx context.Context, at Addresses) error
	// Drain starts or stops moving a member's copies, duties and connections to the others.
	Drain(ctx context.Context, id ID, draining bool) error
	// Remove takes a member out for good. It refuses one that has the only copy of something.
	Remove(ctx context.Context, id ID) error
}

// ErrNotLeading may be returned by a handler of [Cluster.AskLeader], to have the request sent to the next leader.
var ErrNotLeading = sqlerr.New(sqlerr.ConnectionFailure, "the member no longer leads the cluster")

// Status describes a cluster.
type Status struct {
	Cluster string // Random, and the same for all its members.
	Leader  ID     // It is the GTM, the Cluster Manager and the CCN. 0 if none is known.
	Members []Info // By id.
	AMPs    []AMP
	// Settled says that the Cluster Manager has nothing left to do.
	Settled bool
}

// Info describes a member.
type Info struct {
	ID ID
	Addresses
	Release string
	// Life changes when the member restarts, or returns after it was given up for dead. Either frees all its locks.
	Life uint64
	// Up is false from a few seconds after it fell silent, when its locks were freed, until it returns.
	Up       bool
	Since    time.Time // When Up last changed.
	Voter    bool      // Its copy of the log counts towards a commit.
	Draining bool
	Drained  bool // It is draining, and has no copy or duty left.
}

// Addresses are where a member listens.
type Addresses struct{ Peer, SQL, HTTP string }

// AMP says who keeps an AMP's rows.
type AMP struct {
	Copies    []ID // Those that serve: the active one, and then standbys.
	Building  []ID
	Secondary []ID // The voters that keep its log and no copy.
}

// Member returns the member with an id.
func (s Status) Member(id ID) (Info, bool) {
	for _, m := range s.Members {
		if m.ID == id {
			return m, true
		}
	}
	return Info{}, false
}
