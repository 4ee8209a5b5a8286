package fabric

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Write runs a task, and leaves its rows on the node as Parquet files until [Request.Store] or [Request.Close].
func (r *Request) Write(ctx context.Context, n *Node, t *Task, w *step.Write) ([]step.File, *Output, error) {
	out, specs, err := r.run(ctx, n, t, &taskSpec{Write: w}, nil)
	if err != nil {
		return nil, nil, err
	}
	files := make([]step.File, len(specs))
	for i, spec := range specs {
		if files[i], err = spec.file(); err != nil {
			return nil, nil, err
		}
	}
	return files, out, nil
}

// Store has a node move a file that it wrote for this request into the object store. If the
// call is canceled or the node is lost, the object may yet appear.
func (r *Request) Store(ctx context.Context, n *Node, f step.File, key string) error {
	return r.Deliver(ctx, n, f, nil, key)
}

// Deliver is [Request.Store] for the bucket of a pass, unless that is nil.
func (r *Request) Deliver(ctx context.Context, n *Node, f step.File, to *reach.Pass, key string) error {
	_, err := n.call(ctx, &call{Request: r.id, Store: &storage{f.Path, key, to}}, nil)
	return r.explain(err)
}

type storage struct {
	Path, Key string
	To        *reach.Pass
}

// fileSpec is a [step.File] as plain data.
type fileSpec struct {
	Path       string
	Size, Rows int64
	Partition  int
	Columns    []metricsSpec
}

type metricsSpec struct {
	Column step.Column
	Bounds []byte // A frame of two rows: the least value and the greatest.
	Nulls  int64
	HasNaN bool
	Keys   *types.KeySummary
}

func describeFile(f step.File, columns []step.WriteColumn) fileSpec {
	spec := fileSpec{Path: f.Path, Size: f.Size, Rows: f.Rows, Partition: f.Partition}
	for _, c := range columns {
		if m, ok := f.Columns[c.Field]; ok {
			bounds := batch.NewVector(c.Type)
			bounds.Append(m.Min)
			bounds.Append(m.Max)
			spec.Columns = append(spec.Columns, metricsSpec{c.Column, batch.AppendVectors(nil, bounds.Rows, []batch.Vector{bounds}), m.Nulls, m.HasNaN, m.Keys})
		}
	}
	return spec
}

func (spec fileSpec) file() (step.File, error) {
	f := step.File{Path: spec.Path, Size: spec.Size, Rows: spec.Rows, Partition: spec.Partition, Columns: map[schema.FieldID]step.ColumnMetrics{}}
	for _, m := range spec.Columns {
		rows, bounds, err := batch.NewDecoder([]types.Type{m.Column.Type}).Vectors(m.Bounds)
		if err != nil || rows != 2 {
			return step.File{}, cmp.Or(err, errBadPacket)
		}
		read := bounds[0].Reader()
		f.Columns[m.Column.Field] = step.ColumnMetrics{Min: read(0), Max: read(1), Nulls: m.Nulls, HasNaN: m.HasNaN, Keys: m.Keys}
	}
	return f, nil
}

func (t *task) write(ctx context.Context, st *step.Step) error {
	files, err := t.server.node.Write(ctx, st, t.Write)
	t.holding.mu.Lock()
	defer t.holding.mu.Unlock()
	for _, f := range files {
		t.holding.files = append(t.holding.files, f.Path)
		t.answer.Files = append(t.answer.Files, describeFile(f, t.Write.Columns))
	}
	return err
}

func (s *Server) store(ctx context.Context, c *call) error {
	h, err := s.holdings.enter(c)
	if err != nil {
		return err
	}
	defer h.leave()
	h.mu.Lock()
	written := slices.Contains(h.files, c.Store.Path)
	h.mu.Unlock()
	if !written {
		return errNotHeld
	}
	defer os.Remove(c.Store.Path)
	if c.Store.To == nil {
		return s.config.Node.Objects.Upload(ctx, c.Store.Key, c.Store.Path)
	}
	bucket, err := c.Store.To.Open(ctx)
	if err != nil {
		return err
	}
	return bucket.Upload(ctx, c.Store.Key, c.Store.Path)
}
