package ofs

import (
	"context"
	"math"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/divide"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// partitionedChunks is how much larger a partitioned table's chunks are, since each makes an object in every partition.
const partitionedChunks = 16

// A chunk of wide rows becomes about one Parquet page, of which a reader holds several copies. So it is smaller.
const (
	wideRowBytes   = 32 << 10
	wideChunkShare = 4
)

// loader turns a stream of rows into objects. It spools them in chunks, and has one written at each of
// its task's slots while the next fill. A slot gets whole partitions if there are any, and else every so many chunks.
type loader struct {
	task       *task
	withIDs    bool
	chunkBytes int64

	ctx     context.Context
	cancel  context.CancelFunc
	writing *errgroup.Group
	// encoding has a token for each chunk whose files are not yet made. To store them takes little but waiting, so the next begins.
	encoding chan struct{}
	// emptied are the spools of chunks that have been written, for later ones.
	emptied chan *spool.Spool

	divider *divide.Divider // Nil until a row with a partition comes.
	types   []types.Type    // Of a chunk.
	filling []*chunk        // By slot.
	// stored has the objects of each chunk that was begun. They are its writing goroutine's, until finish.
	stored []*[]*meta.File
}

type chunk struct {
	*spool.Spool
	partitions map[int64][]types.Value // By label.
}

// newLoader returns a loader of batches that have the table's columns, and then the row id if withIDs.
func (k *task) newLoader(ctx context.Context, withIDs bool) *loader {
	l := &loader{task: k, withIDs: withIDs, chunkBytes: k.store.policy.ChunkBytes, types: typesOf(k.columns(withIDs)), filling: make([]*chunk, k.slots)}
	encoders := k.slots
	switch {
	case len(k.layout.Table.OrderBy) > 0:
		l.chunkBytes = math.MaxInt64
	case len(k.layout.Keys) > 0:
		l.chunkBytes *= int64(max(1, partitionedChunks/k.slots))
	case k.slots == 1: // A worker keeps few cores busy with a chunk whose order it must keep.
		encoders = min(2, governor.Cores)
	}
	ctx, l.cancel = context.WithCancel(ctx)
	l.writing, l.ctx = errgroup.WithContext(ctx)
	l.writing.SetLimit(encoders + k.slots)
	l.encoding, l.emptied = make(chan struct{}, encoders), make(chan *spool.Spool, 2*k.slots)
	return l
}

func (l *loader) add(rows arrow.RecordBatch) (err error) {
	switch k := l.task; {
	case l.ctx.Err() != nil:
		return context.Cause(l.ctx)
	case rows.NumRows() == 0:
		return nil
	case len(k.layout.Keys) == 0:
		return l.fill(len(l.stored)%k.slots, rows)
	case l.divider == nil:
		plan := divide.ByPartition(k.layout, l.types, k.slots)
		if l.divider, err = divide.New(plan); err != nil {
			return err
		}
		l.types = plan.Result()
	}
	return l.divider.Add(rows, l.fill)
}

// fill adds rows to a slot's chunk.
func (l *loader) fill(slot int, rows arrow.RecordBatch) error {
	c := l.filling[slot]
	if c == nil {
		c = &chunk{partitions: map[int64][]types.Value{}}
		select {
		case c.Spool = <-l.emptied:
		default:
			c.Spool = l.task.store.spools.New(l.types)
		}
		l.filling[slot] = c
	}
	if l.divider != nil {
		for _, label := range rows.Column(len(l.types) - 1).(*array.Int64).Int64Values() {
			if c.partitions[label] == nil {
				c.partitions[label] = l.divider.Partition(label)
			}
		}
	}
	if err := c.Append(rows); sqlerr.Is(err, sqlerr.DiskFull) {
		return sqlerr.New(sqlerr.DiskFull, "the disk has no room for the rows being written to table %q", l.task.layout.Table.Name).
			WithDetail("The cause: %s.", sqlerr.From(err).Message).
			WithHint("Free some space, or write fewer rows in each statement.")
	} else if err != nil {
		return err
	}
	limit := l.chunkBytes
	if c.Size()/c.Rows() >= wideRowBytes {
		limit /= wideChunkShare
	}
	if c.Size() >= limit {
		l.flush(slot)
	}
	return nil
}

// flush waits until another chunk may be encoded, and starts on a slot's.
func (l *loader) flush(slot int) {
	k, c, stored := l.task, l.filling[slot], new([]*meta.File)
	l.filling[slot], l.stored = nil, append(l.stored, stored)
	c.Finish(nil)
	in := c.partitioning()
	s, names := k.stepOverInput(l.withIDs, len(l.types), in)
	s.Inputs = []step.Input{{Name: source, Spool: c.Spool}}
	at, err := k.reserve(c.Rows())
	l.encoding <- struct{}{}
	encoded := sync.OnceFunc(func() { <-l.encoding })
	l.writing.Go(func() error {
		defer c.Close()
		defer encoded()
		if err != nil {
			return err
		}
		tried := false
		err := k.at(l.ctx, slot, func(site Site) (err error) {
			if tried {
				if at, err = k.reserve(c.Rows()); err != nil {
					return err
				}
			}
			tried = true
			*stored, err = k.writeObjects(l.ctx, announcingSite{site, encoded}, s, names, l.withIDs, in, at)
			return err
		})
		if err == nil {
			l.reuse(c.Reopen())
		}
		return err
	})
}

func (l *loader) reuse(empty *spool.Spool) {
	select {
	case l.emptied <- empty:
	default:
		empty.Close()
	}
}

// wait returns once no chunk is being written.
func (l *loader) wait() error {
	err := l.writing.Wait()
	for len(l.emptied) > 0 {
		(<-l.emptied).Close()
	}
	return err
}

// announcingSite says when its files are made.
type announcingSite struct {
	Site
	written func()
}

func (a announcingSite) Write(ctx context.Context, s *step.Step, w *step.Write) ([]step.File, error) {
	defer a.written()
	return a.Site.Write(ctx, s, w)
}

func (c *chunk) partitioning() partitions {
	if len(c.partitions) > 1 {
		return partitions{labelled: true, of: func(label int64) []types.Value { return c.partitions[label] }}
	}
	for _, only := range c.partitions {
		return onePartition(only)
	}
	return onePartition(nil)
}

// finish returns the objects, in the order of their chunks, once all are stored.
func (l *loader) finish() (objects []*meta.File, err error) {
	if l.divider != nil {
		if err := l.divider.Flush(l.fill); err != nil {
			return nil, err
		}
	}
	for slot, c := range l.filling {
		if c != nil {
			l.flush(slot)
		}
	}
	err = l.wait()
	for _, stored := range l.stored {
		objects = append(objects, *stored...)
	}
	return objects, err
}

// abort stops the loader and waits until it writes nothing more. It does no harm after finish.
func (l *loader) abort() {
	l.cancel()
	_ = l.wait() // Its failure no longer matters.
	for slot, c := range l.filling {
		if c != nil {
			c.Close()
			l.filling[slot] = nil
		}
	}
}
