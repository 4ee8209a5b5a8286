package rowexec

import (
	"context"
	"time"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/txn"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// Run is one execution of a statement.
type Run struct {
	Ctx  context.Context
	Txn  *txn.Txn
	Env  *types.Env
	Args []types.Value // The values of the plan's parameters.

	pace        governor.Pace
	depth, rows int
	began       time.Time // When it first counted rows.
	slow        bool      // Its free rows have taken too long.
}

const (
	// freeRows is how many rows a run may handle before it is charged, and takes turns with other work.
	freeRows = 1024
	// freeTime is how long those may take, since an expression can cost any amount.
	freeTime = 5 * time.Millisecond
	// stepRows is how often it steps from then on.
	stepRows = 64
)

// Enter precedes a stretch of work on one goroutine, and [Run.Leave] follows it. Stretches may nest.
func (r *Run) Enter() { r.depth++ }

// Leave ends a stretch.
func (r *Run) Leave() {
	if r.depth--; r.depth == 0 {
		r.pace.Rest()
	}
}

// Worked counts rows, of about so many bytes together, that a stretch has handled. It may wait for the request's turn.
func (r *Run) Worked(rows, bytes int) error {
	if r.depth == 0 {
		return nil
	}
	r.pace.Moved(bytes)
	before := r.rows
	switch r.rows += rows; {
	case r.slow, r.rows >= freeRows:
	case before == 0:
		r.began = time.Now()
	default:
		r.slow = time.Since(r.began) > freeTime
	}
	if !r.slow && (r.rows < freeRows || r.rows/stepRows == before/stepRows) {
		return nil
	}
	return r.pace.Step(r.Ctx)
}
