package session

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// heldBytes is the size past which a result is spooled rather than held as values.
const heldBytes = 1 << 20

// collector gathers the rows of one result at a time, as the row executor gives them.
type collector struct {
	spools  *spool.Store
	collect func(row []types.Value) error // The method add, bound once.

	spare  *Result
	result *Result
	bytes  int
	spool  *spool.Spool // Nil while the rows are few.
}

func (c *collector) newResult(columns []Column) *Result {
	if c.result, c.spare = c.spare, nil; c.result == nil {
		c.result = &Result{}
	}
	c.result.Columns, c.result.values, c.bytes = columns, c.result.first[:0], 0
	return c.result
}

// Recycle takes a result that has been closed, or nil. The caller must not use it again.
func (c *collector) Recycle(r *Result) {
	if r.keyedRead() {
		*r, c.spare = Result{}, r
	}
}

func (c *collector) add(row []types.Value) error {
	c.result.values = append(c.result.values, row...)
	if c.bytes += types.RowBytes(row); c.bytes < heldBytes {
		return nil
	}
	return c.spill()
}

func (c *collector) spill() error {
	ts := typesOf(c.result.Columns)
	if c.spool == nil {
		c.spool = c.spools.New(ts)
	}
	b := batchOf(ts, c.result.values)
	c.result.values, c.bytes = c.result.values[:0], 0
	return c.spool.Append(b)
}

// batchOf takes rows that lie end to end.
func batchOf(ts []types.Type, values []types.Value) arrow.RecordBatch {
	builder := batch.NewBuilder(ts)
	for ; len(values) > 0; values = values[len(ts):] {
		builder.AppendRow(values[:len(ts)])
	}
	return builder.Finish()
}

func (c *collector) finishResult() error {
	if c.spool != nil {
		if err := c.spill(); err != nil {
			return err
		}
		c.spool.Finish(nil)
		c.result.values, c.result.rows = nil, dispatch.RowsOf(c.spool)
	}
	c.result, c.spool = nil, nil
	return nil
}

func (c *collector) discardResult() {
	if c.spool != nil {
		c.spool.Close()
	}
	c.result, c.spool = nil, nil
}
