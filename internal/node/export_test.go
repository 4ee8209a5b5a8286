package node

import (
	"context"
	"errors"
	"os"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// EnginePlan shows the tests how the engine would run a step.
func (n *Node) EnginePlan(ctx context.Context, s *step.Step) (plan string, err error) {
	err = n.withSources(ctx, s, func(a *attempt) error {
		task := a.task(s, s.SQL)
		task.SQL, task.Result = "EXPLAIN (FORMAT json) "+task.SQL, []types.Type{types.Of(types.Text), types.Of(types.Text)}
		return a.run(ctx, task, func(b arrow.RecordBatch) error {
			plan = batch.Reader(task.Result[1], b.Column(1))(0).Str()
			return nil
		})
	})
	return plan, err
}

// ReplaceSegment replaces a table's segment with a changed copy, which passes the cache's own checks.
func (n *Node) ReplaceSegment(table schema.ID, change func(path string) error) error {
	segments := n.cache.Segments(table)
	file, replacement := n.cache.Segment(segments[0]), *segments[0]
	defer n.cache.Drop(segments)
	defer file.Release()
	return n.cache.AddSegment(&replacement, func(path string) error {
		data, err := os.ReadFile(file.Path)
		return errors.Join(err, os.WriteFile(path, data, 0o600), change(path))
	})
}

// Loading reports whether a load is running.
func (n *Node) Loading() bool {
	n.builder.mu.Lock()
	defer n.builder.mu.Unlock()
	return n.builder.loads > 0
}
