package dispatch

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/compute"
	"github.com/tarn-db/tarn/internal/fabric"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/ofs"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
)

// Crew is an [ofs.Cluster]: the nodes of a request's group, as they make files of rows that have passed through the primary.
//
// It has one lease, and only while a node is at work. A statement that kept it while it waited for
// a lock or for its client could shut out the very transaction that it was waiting for.
type Crew struct {
	manager   *compute.Manager
	table     schema.ID
	placement Placement
	observer  func(StepReport)
	group     schema.ID
	bill      bill

	mu      sync.Mutex
	lease   *compute.Lease
	users   int
	refused bool // The group gave no lease, and is not waited for again.
}

// NewCrew returns the crew for one change of a table, which the caller closes. It asks for nothing until there are files to make.
func (d *Dispatcher) NewCrew(table schema.ID, p Placement, observer func(StepReport)) *Crew {
	return &Crew{manager: d.Compute, table: table, placement: p, observer: observer}
}

// Slots implements [ofs.Cluster].
func (c *Crew) Slots() (int, error) {
	if c.group == 0 {
		var err error
		if c.group, _, err = c.placement(); c.group == 0 {
			return 0, err
		}
	}
	_, nodes := c.manager.Size(c.group)
	return nodes, nil
}

// At implements [ofs.Cluster].
func (c *Crew) At(ctx context.Context, slot int, work func(ofs.Site) error) error {
	lease, err := c.enter(ctx)
	if err != nil {
		return err
	}
	defer c.leave()
	for range maxLosses + 1 {
		nodes := lease.Nodes(ctx)
		if nodes == nil {
			break
		}
		request := fabric.NewRequest()
		err := work(&site{request: request, node: nodes[slot%len(nodes)], bill: &c.bill})
		request.Close()
		lost, isLoss := errors.AsType[*fabric.LostError](err)
		if !isLoss || ctx.Err() != nil {
			return err
		}
		lease.Lost(lost.Node)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return ofs.ErrNoNodes
}

func (c *Crew) enter(ctx context.Context) (_ *compute.Lease, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.users == 0 && !c.refused {
		if c.lease, err = c.manager.Acquire(ctx, c.group, []schema.ID{c.table}); err != nil {
			return nil, err
		}
		if c.refused = c.lease == nil; !c.refused {
			c.bill.open(c.lease.Group, c.lease.Cluster, c.lease.Delay)
		}
	}
	if c.refused {
		return nil, ofs.ErrNoNodes
	}
	c.users++
	return c.lease, nil
}

func (c *Crew) leave() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.users--; c.users == 0 {
		c.lease.Release()
	}
}

// Close reports what the nodes did, given how the change ended.
func (c *Crew) Close(err error) {
	if c.observer != nil && c.bill.nodes != nil {
		c.bill.report.Failed = err != nil
		c.observer(c.bill.report)
	}
}

// bill adds up the work of a write step. It is safe for concurrent use.
type bill struct {
	mu     sync.Mutex
	report StepReport
	nodes  []*fabric.Node // Parallel to report.CPU.
}

func (b *bill) open(group, cluster string, delay time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.report.Began.IsZero() {
		b.report = StepReport{Kind: "write", Group: group, Cluster: cluster, Began: time.Now()}
	}
	b.report.Delay += delay
}

// add counts a task, whose output is nil if it failed, and the files that it made.
func (b *bill) add(n *fabric.Node, out *fabric.Output, files ...step.File) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r, at := &b.report, slices.Index(b.nodes, n)
	if at < 0 {
		at, b.nodes, r.CPU = len(b.nodes), append(b.nodes, n), append(r.CPU, 0)
	}
	if r.Ended = time.Now(); out != nil {
		r.CPU[at] += out.Usage.CPU
		r.MovedBytes += out.MovedBytes
	}
	for _, f := range files {
		r.Rows, r.SpoolBytes = r.Rows+f.Rows, r.SpoolBytes+f.Size
	}
}

// site is an [ofs.Site] on a node of a cluster.
type site struct {
	request *fabric.Request
	node    *fabric.Node
	pulled  []fabric.Pulled // Further inputs of its steps.
	bill    *bill
}

func (s *site) Run(ctx context.Context, st *step.Step, emit func(arrow.RecordBatch) error) error {
	out, err := s.request.Stream(ctx, s.node, &fabric.Task{Step: st, Pulled: s.pulled}, emit)
	s.bill.add(s.node, out)
	return err
}

func (s *site) Write(ctx context.Context, st *step.Step, w *step.Write) ([]step.File, error) {
	files, out, err := s.request.Write(ctx, s.node, &fabric.Task{Step: st, Pulled: s.pulled}, w)
	s.bill.add(s.node, out, files...)
	return files, err
}

func (s *site) Store(ctx context.Context, f step.File, key string) error {
	defer s.bill.add(s.node, nil)
	return s.request.Store(ctx, s.node, f, key)
}

func (s *site) StoreDeletes(ctx context.Context, d meta.Deletes, key string) (int64, error) {
	size, out, err := s.request.StoreDeletes(ctx, s.node, d, key)
	s.bill.add(s.node, out, step.File{Rows: int64(d.Positions.GetCardinality()), Size: size})
	return size, err
}

// Deliver is Store for a bucket outside.
func (s *site) Deliver(ctx context.Context, f step.File, to *reach.Bucket, key string) error {
	defer s.bill.add(s.node, nil)
	return s.request.Deliver(ctx, s.node, f, to.Pass(), key)
}
