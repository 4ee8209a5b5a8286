package fabric

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

var errHandleClosed = errors.New("it has been let go")

// LostError says that a node cannot be reached, or has lost what a request left on it.
type LostError struct {
	Node   *Node // The one that was called, or one that it pulled from.
	Reason string
}

func (e *LostError) Error() string {
	return fmt.Sprintf("the compute node at %s was lost: %s", e.Node.address, e.Reason)
}

// Unwrap gives the error that a client sees if nothing is done about the loss.
func (e *LostError) Unwrap() error {
	return sqlerr.New(sqlerr.SystemError, "%s", e.Error()).WithHint("The statement can be run again.")
}

// Node is a handle on one node. If its connection breaks, its next call makes another. It is safe for concurrent use.
type Node struct {
	address     string
	credentials Credentials
	dialing     singleflight.Group

	mu         sync.Mutex
	connection *connection // The latest, if there has been one.
	closed     bool
}

// NodeAt returns a handle that connects at its first call.
func NodeAt(address string, c Credentials) *Node { return &Node{address: address, credentials: c} }

// Dial connects to a node. The error is a [*LostError] if there is no answer, and otherwise says why one end refused the other.
func Dial(address string, c Credentials) (*Node, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	n := NodeAt(address, c)
	if _, err := n.dial(); err != nil {
		if refusal, ok := errors.AsType[*sqlerr.Error](err); ok {
			return nil, refusal.WithDetail("The node is at %s.", address)
		}
		return nil, n.lost(err)
	}
	return n, nil
}

// Address is where the node listens. Other nodes must be able to reach it there too.
func (n *Node) Address() string { return n.address }

// Close ends the handle's calls, and frees all that its requests left on the node.
func (n *Node) Close() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed = true; n.connection != nil {
		n.connection.end(errHandleClosed)
	}
	return nil
}

func (n *Node) lost(reason error) *LostError { return &LostError{Node: n, Reason: reason.Error()} }

// current returns the connection if it is in order, or else nil.
func (n *Node) current() (*connection, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.closed:
		return nil, errHandleClosed
	case n.connection == nil || n.connection.ctx.Err() != nil:
		return nil, nil
	}
	return n.connection, nil
}

// connect returns a connection. Callers share one attempt to make it, which none of them can cancel for the others.
func (n *Node) connect(ctx context.Context) (*connection, error) {
	if c, _ := n.current(); c != nil {
		return c, nil
	}
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case result := <-n.dialing.DoChan("", func() (any, error) { return n.dial() }):
		if result.Err != nil {
			return nil, n.lost(result.Err)
		}
		return result.Val.(*connection), nil
	}
}

func (n *Node) dial() (*connection, error) {
	c, err := n.current()
	if c != nil || err != nil {
		return c, err
	}
	if c, err = openConnection(n); err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.connection = c; n.closed {
		c.end(errHandleClosed)
	}
	return c, nil
}

// call makes a call that leaves nothing on the node.
func (n *Node) call(ctx context.Context, c *call, onFrame func([]byte) error) (*answer, error) {
	connection, err := n.connect(ctx)
	if err != nil {
		return nil, err
	}
	return connection.call(ctx, c, nil, onFrame)
}

// Status is a node at one moment.
type Status struct {
	Cores            int
	CPU              time.Duration // All that the node and its workers have used.
	WorkerCPU        time.Duration // Their part of it.
	Running, Waiting int           // Steps, and builds of segments.
	SpoolBytes       int64
	Segments         int
	PendingBuilds    int
	CacheBytes       int64
	PID              int
}

// Status asks the node how it is.
func (n *Node) Status(ctx context.Context) (Status, error) {
	a, err := n.call(ctx, &call{Status: true}, nil)
	if err != nil {
		return Status{}, err
	}
	return a.Status, nil
}

// Retain tells the node all the objects and columns that a table now has, so that its cache neither holds nor builds others.
func (n *Node) Retain(ctx context.Context, table schema.ID, live []step.Object, stored []step.Column) error {
	_, err := n.call(ctx, &call{Retain: &retention{table, live, stored}}, nil)
	return err
}

// Forget has the node drop its segments of a table.
func (n *Node) Forget(ctx context.Context, table schema.ID) error {
	_, err := n.call(ctx, &call{Forget: []schema.ID{table}}, nil)
	return err
}
