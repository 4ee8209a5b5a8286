package fabric

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/route"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var errRequestClosed = sqlerr.New(sqlerr.QueryCanceled, "the statement was canceled")

// Task is a step for a node.
type Task struct {
	// Step's spools are the caller's, and each is sent to a node once for a request. Its callbacks
	// are not remote. Its Usage is left alone, so that tasks can share it.
	Step    *step.Step
	Pulled  []Pulled     // Further inputs.
	Route   *route.Route // Nil for one piece. Only [Request.Run] routes.
	Bounded []int        // The result's columns of integers, dates or timestamps whose bounds are wanted.
}

// Pulled is an input that is the rows of some pieces, in order.
type Pulled struct {
	Name   string
	Types  []types.Type
	Pieces []Piece
}

// Piece is some of a task's rows. It may be pulled any number of times, by tasks of
// the same request. A small one is carried in this value, and outlives its node.
type Piece struct {
	Node        *Node
	Rows, Bytes int64

	id     uint64
	frames [][]byte
}

// Bounds are a column's least and greatest values, which are NULL if it has none.
type Bounds struct{ Min, Max types.Value }

// Output is what a task has made, and cost.
type Output struct {
	Pieces []Piece  // One for each slot of the route, or one.
	Bounds []Bounds // One for each of [Task.Bounded].
	// Usage includes the node's own processor time for the request since its last task there ended.
	Usage step.Usage
	// MovedBytes came to the node for this task, from the primary and from other nodes, or were streamed from it.
	MovedBytes int64
}

// Request is one attempt at a query. It is safe for concurrent use.
type Request struct {
	id  string
	ctx context.Context
	end context.CancelCauseFunc

	mu      sync.Mutex
	touched map[*connection]struct{}
	uploads map[upload]*uploaded
	told    atomic.Uint64 // Numbers the classes that nodes are told.
}

type upload struct {
	node  *Node
	spool *spool.Spool
}

type uploaded struct {
	turn  chan struct{} // Held by the task that sends it, or looks.
	piece pieceSpec     // Its ID is 0 until it has been sent.
}

// NewRequest returns a request, which the caller closes.
func NewRequest() *Request {
	r := &Request{id: rand.Text(), touched: map[*connection]struct{}{}, uploads: map[upload]*uploaded{}}
	r.ctx, r.end = context.WithCancelCause(context.Background())
	return r
}

// Close stops the request's tasks and frees its pieces. It does not wait for the nodes.
func (r *Request) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.end(errRequestClosed)
	for c := range r.touched {
		go c.release(r.id)
	}
	clear(r.touched)
}

// Run runs a task, and leaves its rows on the node.
func (r *Request) Run(ctx context.Context, n *Node, t *Task) (*Output, error) {
	out, _, err := r.run(ctx, n, t, &taskSpec{}, nil)
	return out, err
}

// Stream runs a task, and hands each batch of its rows to emit, which may keep it.
func (r *Request) Stream(ctx context.Context, n *Node, t *Task, emit func(arrow.RecordBatch) error) (*Output, error) {
	out, _, err := r.run(ctx, n, t, &taskSpec{Stream: true}, asBatches(t.Step.Result, emit))
	return out, err
}

// Fetch hands each batch of a piece to emit, which may keep it. It takes no worker.
func (r *Request) Fetch(ctx context.Context, p Piece, ts []types.Type, emit func(arrow.RecordBatch) error) error {
	onFrame := asBatches(ts, emit)
	if p.id != 0 {
		_, err := p.Node.call(ctx, &call{Request: r.id, Pull: []uint64{p.id}}, onFrame)
		return r.explain(err)
	}
	for _, frame := range p.frames {
		if err := onFrame(frame); err != nil {
			return err
		}
	}
	return nil
}

func asBatches(ts []types.Type, emit func(arrow.RecordBatch) error) func(frame []byte) error {
	decoder := batch.NewDecoder(ts)
	return func(frame []byte) error {
		b, err := decoder.Batch(bytes.Clone(frame))
		if err != nil {
			return err
		}
		return emit(b)
	}
}

// run completes the specification of a task, and runs it.
func (r *Request) run(ctx context.Context, n *Node, t *Task, spec *taskSpec, onFrame func([]byte) error) (*Output, []fileSpec, error) {
	if err := t.check(spec); err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.ctx, func() { cancel(errRequestClosed) })()
	c, err := r.connect(ctx, n)
	if err != nil {
		return nil, nil, err
	}
	sender := &sender{request: r, connection: c}
	if err := sender.describe(ctx, t, spec); err != nil {
		return nil, nil, r.explain(err)
	}
	a, err := r.callCharged(ctx, c, spec, onFrame)
	if lost, ok := errors.AsType[*loss](err); ok {
		err = cmp.Or(t.source(lost.Address), n).lost(lost)
	}
	if err != nil {
		return nil, nil, r.explain(err)
	}
	out := &Output{Usage: a.Usage, MovedBytes: a.MovedBytes + sender.moved, Bounds: make([]Bounds, len(a.Bounds))}
	for _, p := range a.Pieces {
		out.Pieces = append(out.Pieces, Piece{Node: n, Rows: p.Rows, Bytes: p.Bytes, id: p.ID, frames: p.Frames})
	}
	for i, b := range a.Bounds {
		if b.Any {
			out.Bounds[i] = Bounds{types.NewInt(b.Min), types.NewInt(b.Max)}
		}
	}
	return out, a.Files, nil
}

// explain keeps a node from being blamed for the lack of what Close has freed.
func (r *Request) explain(err error) error {
	if err != nil && r.ctx.Err() != nil {
		return errRequestClosed
	}
	return err
}

// connect returns a connection on which Close will release the request.
func (r *Request) connect(ctx context.Context, n *Node) (*connection, error) {
	c, err := n.connect(ctx)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return nil, errRequestClosed
	}
	r.touched[c] = struct{}{}
	return c, nil
}

func (t *Task) check(spec *taskSpec) error {
	result := t.Step.Result
	unbounded := func(column int) bool {
		return column < 0 || column >= len(result) || !slices.Contains([]batch.Layout{batch.Int16, batch.Int32, batch.Int64}, batch.LayoutOf(result[column]))
	}
	switch {
	case slices.ContainsFunc(t.Step.Callbacks, func(c function.Callback) bool { return c.Remote }):
		return errors.New("a task on a compute node cannot call back to the coordinator")
	case slices.ContainsFunc(t.Bounded, unbounded) || len(t.Bounded) > 0 && spec.Write != nil:
		return errors.New("a task asks for the bounds of a column that can have none")
	case t.Route == nil:
		return nil
	case spec.Stream || spec.Write != nil:
		return errors.New("rows that are streamed or written cannot be routed")
	}
	return t.Route.Check(result)
}

// source returns the node at an address from which the task pulls, or nil.
func (t *Task) source(address string) *Node {
	for _, input := range t.Pulled {
		for _, p := range input.Pieces {
			if p.id != 0 && p.Node.address == address {
				return p.Node
			}
		}
	}
	return nil
}

// sender describes a task to one node, and sends ahead the spools that are too large to go with it.
type sender struct {
	request    *Request
	connection *connection
	moved      int64
}

func (s *sender) describe(ctx context.Context, t *Task, spec *taskSpec) (err error) {
	input := func(name string, rows *spool.Spool) *inputSpec {
		if rows == nil || err != nil {
			return nil
		}
		var piece pieceSpec
		piece, err = s.piece(ctx, rows)
		return &inputSpec{Name: name, Types: rows.Types(), Pieces: []pieceSpec{piece}}
	}
	st := t.Step
	spec.SQL, spec.Result, spec.Ordered, spec.Callbacks, spec.Background = st.SQL, st.Result, st.Ordered, st.Callbacks, st.Background
	spec.Zone, spec.Now, spec.Operator = cmp.Or(st.Env.Zone, time.UTC).String(), st.Env.Now.UTC(), st.Operator
	spec.Exchange = workproto.Exchange{Packed: true, Route: t.Route, Bounded: t.Bounded}
	for _, scan := range st.Scans {
		spec.Scans = append(spec.Scans, scanSpec{
			Name: scan.Name, Table: scan.Table, Columns: scan.Columns, Stored: scan.Stored, Objects: scan.Objects, Outside: scan.Outside, Share: scan.Share,
			Coded: scan.Coded, Arrangement: scan.Arrangement,
			Deletes: scan.Deletes, Superseded: input("", scan.Superseded), Delta: input("", scan.Delta), Filter: scan.Filter, Where: scan.Where, Barrier: scan.Barrier,
		})
	}
	for _, in := range st.Inputs {
		if described := input(in.Name, in.Spool); described != nil {
			spec.Inputs = append(spec.Inputs, *described)
		}
	}
	for _, in := range t.Pulled {
		spec.Inputs = append(spec.Inputs, s.pulled(in))
	}
	return err
}

func (s *sender) pulled(in Pulled) inputSpec {
	spec := inputSpec{Name: in.Name, Types: in.Types}
	for _, p := range in.Pieces {
		if p.Rows == 0 {
			continue
		}
		piece := pieceSpec{ID: p.id, Rows: p.Rows, Bytes: p.Bytes, Frames: p.frames}
		if p.id != 0 && p.Node.address != s.connection.node.address {
			piece.Address = p.Node.address
		}
		spec.Pieces = append(spec.Pieces, piece)
	}
	return spec
}

// piece makes one of the caller's spools available to the node.
func (s *sender) piece(ctx context.Context, rows *spool.Spool) (pieceSpec, error) {
	if rows.Size() <= inlinePiece {
		return inline(rows)
	}
	r, key := s.request, upload{s.connection.node, rows}
	r.mu.Lock()
	u := r.uploads[key]
	if u == nil {
		u = &uploaded{turn: make(chan struct{}, 1)}
		r.uploads[key] = u
	}
	r.mu.Unlock()
	select {
	case u.turn <- struct{}{}:
		defer func() { <-u.turn }()
	case <-ctx.Done():
		return pieceSpec{}, context.Cause(ctx)
	}
	if u.piece.ID == 0 {
		a, err := s.connection.call(ctx, &call{Request: r.id, Put: true}, rows, nil)
		if err != nil {
			return pieceSpec{}, err
		}
		u.piece = a.Pieces[0]
		s.moved += u.piece.Bytes
	}
	return u.piece, nil
}

// inline returns a piece that holds a spool's rows itself.
func inline(rows *spool.Spool) (pieceSpec, error) {
	piece := pieceSpec{Rows: rows.Rows()}
	err := rows.Frames(func(int) []byte { return nil }, func(frame []byte) error {
		piece.Frames, piece.Bytes = append(piece.Frames, frame), piece.Bytes+int64(len(frame))
		return nil
	})
	return piece, err
}
