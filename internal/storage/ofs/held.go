package ofs

import (
	"context"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
	"github.com/tarn-db/tarn/internal/storage/ofs/divide"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
)

// samplesPerSlot makes the ranges of an ordered table equal to within about a tenth.
const samplesPerSlot = 256

// Held is rows that lie on the nodes of a cluster, some at each slot. If a node is lost they
// are gone, and the caller must abort the writer and compute them again.
type Held interface {
	Types() []types.Type
	Slots() int
	// Size measures the rows of the slots from first up to end.
	Size(first, end int) (rows, bytes int64)
	// Sample returns a column's values in about that many rows.
	Sample(ctx context.Context, column, rows int) ([]types.Value, error)
	// Divide shares the rows out anew by a plan. The divider, which has that plan, meets their partitions.
	Divide(ctx context.Context, p *divide.Plan, d *divide.Divider) (Held, error)
	// Site returns the node that has most rows of the slots from first up to end. Its steps read them all, under a name.
	Site(name string, first, end int) Site
}

// Takes reports whether rows should be written where they are held. Few rows belong in the delta, and wide ones in small chunks.
func (w *Writer) Takes(rows Held) bool {
	n, bytes := rows.Size(0, rows.Slots())
	return !w.table.LocalDisk && w.store.policy.isBulk(load{n, bytes}) && bytes/n < wideRowBytes
}

// InsertHeld adds rows that the writer takes. They start with the table's columns.
func (w *Writer) InsertHeld(ctx context.Context, rows Held) error {
	return w.addHeld(ctx, &w.inserts, rows)
}

// UpdateHeld replaces the rows with those ids by rows that the writer takes. They start with the table's columns and the id.
func (w *Writer) UpdateHeld(ctx context.Context, ids *roaring64.Bitmap, rows Held) error {
	if w.touched == nil {
		w.touched = roaring64.New()
	}
	w.touched.Or(ids)
	return w.addHeld(ctx, &w.updates, rows)
}

func (w *Writer) addHeld(ctx context.Context, s *stream, rows Held) error {
	if w.ended {
		return errWriterEnded
	}
	err := w.spill(s)
	if err == nil {
		err = s.loader.addHeld(ctx, rows)
	}
	if err != nil {
		w.Abort()
		return err
	}
	n, bytes := rows.Size(0, rows.Slots())
	s.size = s.size.plus(load{n, bytes})
	return nil
}

// addHeld has the nodes that hold some rows store them, all at once.
func (l *loader) addHeld(ctx context.Context, rows Held) error {
	k := l.task
	total, _ := rows.Size(0, rows.Slots())
	rows, partitions, err := k.arrange(ctx, rows)
	if err != nil {
		return err
	}
	all, err := k.reserve(total)
	if err != nil {
		return err
	}
	if arranged, _ := rows.Size(0, rows.Slots()); arranged != total {
		return fmt.Errorf("%d rows were divided in place of %d", arranged, total)
	}
	writing, ctx := errgroup.WithContext(ctx)
	for first, end := 0, 0; first < rows.Slots(); first = end {
		end = k.store.policy.runOf(rows, first)
		n, _ := rows.Size(first, end)
		site, at, stored := rows.Site(source, first, end), addresses{all.first, n}, new([]*meta.File)
		l.stored, all.first = append(l.stored, stored), all.first+n
		s, names := k.stepOverInput(l.withIDs, len(rows.Types()), partitions)
		write := k.upload.watching(func(site Site) (err error) {
			*stored, err = k.writeObjects(ctx, site, s, names, l.withIDs, partitions, at)
			return err
		})
		writing.Go(func() error { return write(site) })
	}
	return writing.Wait()
}

// runOf returns the end of the slots, from first, whose rows one node writes: so many that neither they nor the rest make needlessly small objects.
func (p Policy) runOf(rows Held, first int) (end int) {
	enough := func(first, end int) bool {
		n, bytes := rows.Size(first, end)
		return p.isBulk(load{n, bytes})
	}
	for end = first + 1; end < rows.Slots(); end++ {
		if enough(first, end) && enough(end, rows.Slots()) {
			break
		}
	}
	return end
}

// arrange moves held rows so that one slot has each partition, or each range of the table's order.
func (k *task) arrange(ctx context.Context, rows Held) (Held, partitions, error) {
	var plan *divide.Plan
	switch t, slots := k.layout.Table, rows.Slots(); {
	case len(k.layout.Keys) > 0:
		plan = divide.ByPartition(k.layout, rows.Types(), slots)
		plan.Shared = true
	case len(t.OrderBy) > 0 && slots > 1:
		column := t.IndexOfField(t.OrderBy[0].Column)
		var sample []types.Value // With none, one slot gets every row.
		if bounds.Ordered(t.Columns[column].Type) {
			var err error
			if sample, err = rows.Sample(ctx, column, slots*samplesPerSlot); err != nil {
				return nil, partitions{}, err
			}
		}
		plan = divide.ByRange(rows.Types(), slots, column, t.OrderBy[0].Descending, sample)
	default:
		return rows, onePartition(nil), nil
	}
	divider, err := divide.New(plan)
	if err == nil {
		rows, err = rows.Divide(ctx, plan, divider)
	}
	if err != nil || len(plan.Keys) == 0 {
		return rows, onePartition(nil), err
	}
	return rows, partitions{labelled: true, of: divider.Partition}, nil
}
