// Package replica makes a server's row store and transactions those of a member of a cluster.
//
// One Raft log orders all that changes. Every member applies it (machine.go), and stores the rows of its own AMPs only;
// it reads the rest from their holders (reads.go). The leader gives out snapshots and locks (gtm.go) to the
// members' links (link.go), and changes the layout (manager.go). README.md argues why that is right.
package replica

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/consensus"
	"github.com/tarn-db/tarn/internal/cluster/layout"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/cluster/peer"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/storage/objstore"
	"github.com/tarn-db/tarn/internal/txn"
)

// Config says how a member finds the others.
type Config struct {
	Listen, Advertise string
	Peers             []string
	Secret            []byte
	// RebuildAfter is how long a member may be down before its copies are made elsewhere.
	RebuildAfter time.Duration
	Wall         func() time.Time // The system's clock if nil.
	OpenStore    func() (*bfs.Store, error)
	Objects      *objstore.Store
	Log          *slog.Logger
}

// ErrRemoved ends a member that the cluster no longer has.
var ErrRemoved = errors.New("this member has been removed from its cluster; to join again it needs an empty data folder")

// Replica is a running member. It is a [txn.Cluster].
type Replica struct {
	Config
	member.Handlers
	identity atomic.Pointer[identity]
	endpoint *peer.Endpoint
	serving  atomic.Bool // All below has been set.

	store    *bfs.Store
	pool     *peer.Pool
	node     *consensus.Node
	txns     *txn.Manager
	follower txn.Follower
	machine  machine
	links    links
	tenure   published[*tenure]
	heard    sync.Map // From member.ID to the *atomic.Int64 with the time.Duration since started.
	started  time.Time
	calls    sync.Map // From callKey to its context.CancelFunc.
	images   images
	chores   chores
	noting   sync.Mutex // Guards the record of leftovers.
	status   atomic.Pointer[status]

	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup
}

// status is the description of a layout.
type status struct {
	member.Status
	of *layout.Layout
}

// Open founds or joins the cluster if the folder has not yet, and returns once the member can run
// transactions. The end of ctx afterwards says that the server has begun to shut down.
func Open(ctx context.Context, cfg Config) (_ *Replica, err error) {
	if cfg.Wall == nil {
		cfg.Wall = time.Now
	}
	r := &Replica{Config: cfg, started: time.Now()}
	r.ctx, r.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, func() { r.stop(context.Cause(ctx)) })()
	defer func() {
		if err != nil {
			err = errors.Join(err, r.Close())
		}
	}()
	if r.store, err = cfg.OpenStore(); err != nil {
		return nil, err
	}
	if err := r.readIdentity(); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return nil, errors.Join(err, errors.New("--peer-listen chooses another address"))
	}
	r.serveCalls()
	if r.endpoint, err = peer.Listen(listener, cfg.Secret, r.introduce, r.receive, cfg.Log); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	if err := r.enter(); err != nil {
		return nil, err
	}
	if err := r.start(); err != nil {
		return nil, err
	}
	if err := r.awaitReady(); err != nil {
		return nil, err
	}
	r.running.Go(func() { r.hurry(ctx) })
	return r, nil
}

// hurry keeps a server that is shutting down from waiting for a cluster that is doing so too.
func (r *Replica) hurry(running context.Context) {
	const brief = time.Second / 2
	select {
	case <-running.Done():
	case <-r.ctx.Done():
	}
	for linked := time.Now(); r.pause(r.ctx) == nil; {
		if alive(r.links.current.get()) && r.layout().HasQuorum() {
			linked = time.Now()
		} else if time.Since(linked) > brief {
			r.stop(errShutdown)
		}
	}
}

func (r *Replica) start() (err error) {
	r.pool = peer.NewPool(r.endpoint)
	r.links.life.Store(noLife)
	if err := r.machine.load(r); err != nil {
		return err
	}
	r.store.BecomeMember(r.readVersion, r.machine.position.Reads)
	r.txns, r.follower = txn.NewMember(r.store, r)
	r.machine.adopt()
	r.machine.publish()
	r.node, err = consensus.Open(consensus.Config{
		ID: r.Self(), Store: r.store, Applied: r.machine.position.Index, Conf: confOf(r.layout()), Log: r.Log,
		Header: func() []byte { return peer.Numbers(nil, uint64(bfs.FirstTimestamp(r.Wall()))) },
		Apply:  r.machine.apply, Fail: r.fail,
		Send: func(to member.ID, message []byte, urgent bool) bool {
			conn := r.pool.Ready(to)
			if conn != nil && urgent {
				conn.Send(raftMessage, message)
			} else if conn != nil {
				conn.SendSoon(raftMessage, message)
			}
			return conn != nil
		},
	})
	if err != nil {
		return err
	}
	r.store.StartSweeping(r.sweepHorizon)
	r.serving.Store(true)
	r.node.Start()
	for _, loop := range []func(){r.lead, r.keepLinked, r.tendCopies, r.doChores} {
		r.running.Go(loop)
	}
	return nil
}

func (r *Replica) awaitReady() error {
	for waited := time.Duration(0); ; waited += retryPause {
		if r.layout().Formed() && r.links.current.get() != nil {
			return nil
		}
		if waited%(10*time.Second) == 5*time.Second {
			r.Log.Info("waiting for the other members", "peers", r.Peers)
		}
		if err := r.pause(r.ctx); err != nil {
			return err
		}
	}
}

// fail ends the member.
func (r *Replica) fail(cause error) {
	if errors.Is(cause, consensus.ErrBehind) {
		r.machine.behind.Store(true)
	}
	r.stop(cause)
}

// Transactions returns the member's manager.
func (r *Replica) Transactions() *txn.Manager { return r.txns }

// Context ends if the member cannot go on. After a cause of [consensus.ErrBehind] it can be closed and opened again.
func (r *Replica) Context() context.Context { return r.ctx }

// Close hands over the member's duties, and closes its store. Its transactions must have ended.
func (r *Replica) Close() (err error) {
	if r.serving.Load() && r.ctx.Err() == nil {
		r.takeLeave()
	}
	r.stop(errShutdown)
	if r.endpoint != nil {
		r.endpoint.Close()
	}
	if r.serving.Load() {
		r.node.Close()
	}
	r.running.Wait()
	r.images.close()
	if r.store == nil {
		return nil
	}
	if r.machine.behind.Load() {
		self := *r.identity.Load()
		self.Behind = true
		err = r.saveIdentity(r.store.Journal(), self)
	}
	return errors.Join(err, r.store.Close())
}

func (r *Replica) layout() *layout.Layout { return r.machine.current.get() }

// retryPause lies between attempts at what failed for want of a member.
const retryPause = 25 * time.Millisecond

func (r *Replica) pause(ctx context.Context) error {
	select {
	case <-time.After(retryPause):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-r.ctx.Done():
		return context.Cause(r.ctx)
	}
}
