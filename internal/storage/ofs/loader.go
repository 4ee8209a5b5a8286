package ofs

import (
	"context"
	"encoding/binary"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
)

// partitionedChunks is how much larger a partitioned table's chunks are, since each makes an object in every partition.
const partitionedChunks = 16

// A chunk of wide rows becomes about one Parquet page, of which a reader holds several copies. So it is smaller.
const (
	wideRowBytes   = 32 << 10
	wideChunkShare = 4
)

var ordinalType = types.Of(types.Int4)

// loader turns a stream of rows into objects. It spools them in chunks, and has
// one chunk written while the next fills, so it holds at most two.
type loader struct {
	task       *task
	withIDs    bool
	chunkBytes int64

	ctx     context.Context
	cancel  context.CancelFunc
	writing *errgroup.Group

	chunk      *spool.Spool
	partitions *partitioner
	objects    []*meta.File // The writing goroutine's, until finish.
}

// newLoader returns a loader of batches that have the table's columns, and then the row id if withIDs.
func (k *task) newLoader(ctx context.Context, withIDs bool) *loader {
	l := &loader{task: k, withIDs: withIDs, chunkBytes: k.store.policy.ChunkBytes}
	switch {
	case len(k.layout.Table.OrderBy) > 0:
		l.chunkBytes = math.MaxInt64
	case len(k.layout.Keys) > 0:
		l.chunkBytes *= partitionedChunks
	}
	ctx, l.cancel = context.WithCancel(ctx)
	l.writing, l.ctx = errgroup.WithContext(ctx)
	l.writing.SetLimit(1)
	return l
}

func (l *loader) add(rows arrow.RecordBatch) error {
	if l.ctx.Err() != nil {
		return context.Cause(l.ctx)
	}
	if rows.NumRows() == 0 {
		return nil
	}
	layout := l.task.layout
	if l.chunk == nil {
		ts := typesOf(l.task.columns(l.withIDs))
		if len(layout.Keys) > 0 {
			ts = append(ts, ordinalType)
		}
		l.chunk, l.partitions = l.task.store.spools.New(ts), &partitioner{layout: layout, ordinals: map[string]int{}}
	}
	if len(layout.Keys) > 0 {
		rows = batch.Join(rows, l.partitions.assign(rows))
	}
	if err := l.chunk.Append(rows); sqlerr.Is(err, sqlerr.DiskFull) {
		return sqlerr.New(sqlerr.DiskFull, "the disk has no room for the rows being written to table %q", layout.Table.Name).
			WithDetail("The cause: %s.", sqlerr.From(err).Message).
			WithHint("Free some space, or write fewer rows in each statement.")
	} else if err != nil {
		return err
	}
	limit := l.chunkBytes
	if l.chunk.Size()/l.chunk.Rows() >= wideRowBytes {
		limit /= wideChunkShare
	}
	if l.chunk.Size() >= limit {
		l.flush()
	}
	return nil
}

// flush waits until the last chunk is written, and starts on this one.
func (l *loader) flush() {
	chunk, partitions := l.chunk, l.partitions.values
	l.chunk = nil
	chunk.Finish(nil)
	ts := chunk.Types()
	if len(partitions) == 0 {
		partitions = [][]types.Value{nil}
	} else if len(partitions) == 1 {
		ts = ts[:len(ts)-1]
	}
	names := make([]string, len(ts))
	for i := range names {
		names[i] = "c" + strconv.Itoa(i)
	}
	s := newStep(ts, l.task.background)
	s.Inputs = []step.Input{{Name: source, Spool: chunk}}
	l.writing.Go(func() error {
		defer chunk.Close()
		objects, err := l.task.writeObjects(l.ctx, s, names, l.withIDs, partitions)
		if err != nil {
			return err
		}
		l.objects = append(l.objects, objects...)
		return checkRows(objects, chunk.Rows())
	})
}

// finish returns the objects, once all are stored.
func (l *loader) finish() ([]*meta.File, error) {
	if l.chunk != nil {
		l.flush()
	}
	err := l.writing.Wait()
	return l.objects, err
}

// abort stops the loader and waits until it writes nothing more. It does no harm after finish.
func (l *loader) abort() {
	l.cancel()
	_ = l.writing.Wait() // Its failure no longer matters.
	if l.chunk != nil {
		l.chunk.Close()
		l.chunk = nil
	}
}

// partitioner numbers the partitions of the rows that it is shown.
type partitioner struct {
	layout   *meta.Layout
	ordinals map[string]int
	values   [][]types.Value // By ordinal.
}

// assign returns one column: the ordinal of each row's partition.
func (p *partitioner) assign(rows arrow.RecordBatch) arrow.RecordBatch {
	n := len(p.layout.Keys)
	readers := make([]func(int) types.Value, n)
	for i := range readers {
		place := p.layout.Source(i)
		readers[i] = batch.Reader(p.layout.Table.Columns[place].Type, rows.Column(place))
	}
	ordinals := batch.NewBuilder([]types.Type{ordinalType})
	sources, partition := make([]types.Value, n), make([]types.Value, n)
	var key []byte
	var ordinal int
	for row := range int(rows.NumRows()) {
		changed := row == 0
		for i, read := range readers {
			if v := read(row); v != sources[i] { // Neighbouring rows often agree.
				sources[i], partition[i], changed = v, p.layout.Transform(i, v), true
			}
		}
		if changed {
			key = appendPartitionKey(key[:0], partition)
			ordinal = p.ordinal(key, partition)
		}
		ordinals.Column(0).Append(types.NewInt(int64(ordinal)))
	}
	return ordinals.Finish()
}

func (p *partitioner) ordinal(key []byte, partition []types.Value) int {
	ordinal, known := p.ordinals[string(key)]
	if known {
		return ordinal
	}
	kept := make([]types.Value, len(partition))
	for i, v := range partition {
		if kept[i] = v; v.Str() != "" { // It would keep its whole batch alive.
			kept[i] = types.NewString(strings.Clone(v.Str()))
		}
	}
	p.ordinals[string(key)] = len(p.values)
	p.values = append(p.values, kept)
	return len(p.values) - 1
}

func appendPartitionKey(key []byte, partition []types.Value) []byte {
	for _, v := range partition {
		if v.IsNull() {
			key = append(key, 0)
			continue
		}
		high, low := v.Int128()
		key = binary.AppendUvarint(key, uint64(len(v.Str()))+1)
		key = append(binary.AppendVarint(binary.AppendUvarint(key, low), high), v.Str()...)
	}
	return key
}
