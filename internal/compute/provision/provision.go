// Package provision finds the nodes that compute clusters run on.
//
// [Children] starts processes on this machine, [Pool] lends out nodes that were started by hand and have
// joined, and package pods starts them in Kubernetes. A cluster reserves room for all its nodes at once, so two that start
// together never each hold half of what they need, and a node that dies leaves room for its replacement.
// What does not fit is refused at once, with the reason; trying again is the caller's business.
package provision

import (
	"context"
	"log/slog"

	primary "github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/fabric"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// Provisioner is a source of nodes. It is safe for concurrent use.
type Provisioner interface {
	// Reserve sets room aside for a cluster, without waiting.
	Reserve(Spec) (Reservation, error)
	// Keep says which profiles exist, so that what is kept for any other can go.
	Keep(profiles []schema.ID)
	// Close must follow the release of every reservation.
	Close() error
}

// Spec describes a cluster. Those that follow one another under the same Profile and Number find the same caches.
type Spec struct {
	Profile  schema.ID
	Number   int // No two clusters of a profile have the same at once.
	Nodes    int
	Analytic bool
	// Delayed is told, by [Reservation.Start], what keeps a node from starting that may yet start.
	Delayed func(cause error)
}

// Reservation is the room of one cluster. Its slots may be used concurrently.
type Reservation interface {
	// Start returns a node that is ready, for a slot whose last node, if any, has been stopped. It bounds its own wait.
	Start(ctx context.Context, slot int) (*Node, error)
	// Cores bounds the cores of its nodes together, which may be sharing them.
	Cores() int
	// Release gives the room back, once the nodes have been stopped.
	Release()
}

// Node is a node that serves a slot.
type Node struct {
	Address string
	Memory  int64           // Bytes; 0 if the node chose for itself.
	Gone    <-chan struct{} // Closed when it is known to have ended.
	// Stop must be called once, and returns when the slot is empty. Lost says that the node is not to be trusted to answer.
	Stop func(lost bool)
}

// Config chooses a provisioner, and says what it may use.
type Config struct {
	Credentials fabric.Credentials
	ObjectStore string // A URL.
	Members     primary.Cluster
	Log         *slog.Logger

	Kubernetes Kubernetes
	// Pool is the address that nodes join. Without it or Kubernetes nodes are children, to which the rest applies.
	Pool              string
	Executable        string // Serves as a node when given the argument "node".
	Dir               string
	Host              string // Where they listen, which every member must reach; loopback if empty.
	Memory, CacheSize int64  // Bytes, for all children together.
	Pin               bool   // Each child, with its workers, keeps to one core.
}

// Open returns the provisioner that a configuration asks for.
func Open(config Config) (Provisioner, error) {
	if config.Kubernetes != (Kubernetes{}) {
		return openKubernetes(config)
	}
	if config.Pool != "" {
		return ListenForNodes(config)
	}
	return NewChildren(config)
}

// seat is a slot of a cluster, and so the name of a cache.
type seat struct {
	profile      schema.ID
	number, slot int
}

func (s Spec) seat(slot int) seat { return seat{s.Profile, s.Number, slot} }
