package external

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Sink takes the changes to a foreign relation. They are no part of Tarn's transaction.
type Sink interface {
	// Apply makes all of a change or none of it. It is called once the whole source has been computed, even if that has no rows.
	Apply(context.Context, *Change) error
}

// Change is one statement's change.
type Change struct {
	Action plan.Action
	Table  *schema.Relation
	// Supplied lists the places of the columns that an insert into a foreign server gives. The others are NULL in Rows.
	Supplied []int
	// Rows is finished. It holds the new row, unless Action is Delete, and then the [schema.RowIDField] of the old one, unless it is Insert.
	// No id is there twice, and no NULL where the table forbids one.
	Rows *spool.Spool
	// Accompanied says that the statement makes other changes too.
	Accompanied bool
}

// Each hands the rows to visit, a batch at a time.
func (c *Change) Each(ctx context.Context, visit func(arrow.RecordBatch) error) error {
	return c.Rows.Each(ctx, visit)
}

// Modify applies the rows of m.Source to a relation that the statement has opened, and counts them.
// It hands the columns of RETURNING to returned, which must hold them back until it succeeds.
func (s *Statement) Modify(m *plan.Modify, start func(dispatch.Keeper) (*dispatch.Rows, error), returned func(arrow.RecordBatch) error) (int64, error) {
	if err := s.BeginEffects(); err != nil {
		return 0, err
	}
	rows, err := start(nil)
	if err != nil {
		return 0, err
	}
	ts := m.Source.Types()
	width := len(ts) - m.Returning - len(m.Old)
	change := &Change{Action: m.Action, Table: m.Target.Table, Supplied: m.Supplied, Rows: s.Spools.New(ts[:width])}
	defer change.Rows.Close()
	change.Accompanied = m.Follows || m.Followed
	seen := roaring64.New()
	err = rows.Each(s.Ctx, func(b arrow.RecordBatch) error {
		if m.Repeats {
			id := batch.Reader(ts[width-1], b.Column(width-1))
			b = batch.Filter(ts, b, func(row int) bool { return seen.CheckedAdd(uint64(id(row).Int())) })
		}
		if err := change.add(batch.Select(b, places(0, width))); err != nil || m.Returning == 0 {
			return err
		}
		return returned(batch.Select(b, places(len(ts)-m.Returning, len(ts))))
	})
	if change.Rows.Finish(err); err != nil {
		return 0, err
	}
	return change.Rows.Rows(), s.sinks[change.Table].Apply(s.Ctx, change)
}

func (c *Change) add(b arrow.RecordBatch) error {
	for i, column := range c.Table.Columns {
		if c.Action != plan.Delete && column.NotNull && b.Column(i).NullN() > 0 {
			return sqlerr.New(sqlerr.NotNullViolation, "column %q of %q is NOT NULL, but a row has no value for it", column.Name, c.Table.Name)
		}
	}
	return c.Rows.Append(b)
}

func places(first, end int) (all []int) {
	for place := first; place < end; place++ {
		all = append(all, place)
	}
	return all
}
