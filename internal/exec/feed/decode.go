package feed

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/txn"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// A batch ends at whichever of these it reaches first.
const (
	batchRows  = 8192
	batchBytes = 4 << 20
)

// partRows keeps the parts of a reading short, so that they end together.
const partRows = 16 * batchRows

// partCount gives every core a part of a large table.
func partCount(rows int64) int {
	const most = 1024
	return int(min(max(rows/partRows, min(rows/largeTable, int64(runtime.GOMAXPROCS(0))), 1), most))
}

// reading is one scan of a tree.
type reading struct {
	*Feeder
	run       *rowexec.Run
	from      txn.Reader
	scan      *plan.Scan
	columns   []column
	tableRows int64 // An estimate.

	index  *tree.Tree
	ranges []bfs.Range // Of the index, in the order of the rows.
}

func (r *reading) findRanges() error {
	index := r.scan.Table.Primary
	if r.scan.Access != nil {
		index = r.scan.Access.Index.Index
	}
	r.index = r.trees.Tree(r.scan.Table, index)
	entries := r.index.Reader(nil)
	add := func(span tree.Span) error {
		if within, some := entries.Range(span); some {
			r.ranges = append(r.ranges, within)
		}
		return nil
	}
	if r.scan.Access == nil {
		return add(tree.Span{})
	}
	return rowexec.Spans(r.run, r.scan.Access, entries, r.from, add)
}

// pacer is one goroutine's turns. A scan of a few rows takes none.
type pacer struct {
	ctx      context.Context
	pace     governor.Pace
	examined int
}

// examine precedes the decoding of an entry.
func (p *pacer) examine(key bfs.Key, value []byte) error {
	const stepRows = 512
	p.pace.Moved(len(key) + len(value))
	if p.examined++; p.examined%stepRows != 0 {
		return nil
	}
	return p.pace.Step(p.ctx)
}

// inParallel performs the tasks from 0 up to n. start makes the function that one goroutine calls for each of its tasks.
func (r *reading) inParallel(n int, start func(*pacer) func(task int) error) error {
	group, ctx := errgroup.WithContext(r.run.Ctx)
	var claimed atomic.Int64
	for range min(n, runtime.GOMAXPROCS(0)) {
		p := &pacer{ctx: ctx}
		perform := start(p)
		group.Go(func() (err error) {
			defer p.pace.Rest()
			for task := int(claimed.Add(1) - 1); task < n && err == nil; task = int(claimed.Add(1) - 1) {
				err = r.onThread(ctx, perform, task)
			}
			return err
		})
	}
	return group.Wait()
}

func (r *reading) onThread(ctx context.Context, perform func(int) error, task int) (err error) {
	select {
	case r.threads <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() {
		<-r.threads
		if cause := recover(); cause != nil { // Nothing above this goroutine could keep a bug from ending the server.
			err = sqlerr.New(sqlerr.InternalError, "reading table %q failed: %v", r.scan.Table.Name, cause)
		}
	}()
	return perform(task)
}

// decode reads the rows for this scan alone.
func (r *reading) decode() (*Rows, error) {
	parts := r.parts()
	gatherer := r.spools.Gather(typesOf(r.columns), len(parts))
	var decoders []*decoder
	err := r.inParallel(len(parts), func(p *pacer) func(int) error {
		d := r.newDecoder(p, gatherer)
		decoders = append(decoders, d)
		return func(part int) error { return d.decodePart(part, parts[part]) }
	})
	rows := &Rows{Spool: gatherer.Finish(), bounds: boundsOf(r.columns)}
	if err != nil {
		rows.Close()
		return nil, err
	}
	for _, d := range decoders {
		for i := range rows.bounds {
			rows.bounds[i].merge(d.bounds[i])
		}
	}
	return rows, nil
}

// parts divides the ranges into runs, in order.
func (r *reading) parts() [][]bfs.Range {
	ranges, n := r.ranges, partCount(r.tableRows)
	if r.scan.Access != nil {
		n = partCount(r.scan.Access.Rows)
	}
	if few := ranges; len(few) > 0 && len(few) < n && !few[0].Reverse {
		ranges = nil
		for _, within := range few {
			ranges = append(ranges, r.txns.Split(within, n/len(few))...)
		}
	}
	return slices.Collect(slices.Chunk(ranges, max(1, len(ranges)/n)))
}

// decoder is one goroutine's share of a reading.
type decoder struct {
	*reading
	*pacer
	entries  *tree.Reader
	ids      *tree.Reader // Set if an index gives the ids of the rows, which entries then reads.
	filter   *filter
	gatherer *spool.Gatherer

	part    int
	rows    int // Of the batch at hand.
	vectors []batch.Vector
	varying []*batch.Vector
	bounds  []bounds
}

func (r *reading) newDecoder(p *pacer, gatherer *spool.Gatherer) *decoder {
	d := &decoder{reading: r, pacer: p, gatherer: gatherer, vectors: vectorsOf(r.columns), bounds: boundsOf(r.columns)}
	for i := range d.vectors {
		if d.vectors[i].Layout.Width() == 0 {
			d.varying = append(d.varying, &d.vectors[i])
		}
	}
	entries := r.index
	if table := r.scan.Table; r.scan.Access != nil && r.scan.Access.Fetch {
		d.ids, entries = entries.Reader([]schema.FieldID{schema.RowIDField}), r.trees.Tree(table, table.Primary)
	}
	d.entries, d.filter = entries.Reader(fieldsOf(r.columns)), newFilter(r.run, r.scan, entries)
	return d
}

func (d *decoder) decodePart(part int, ranges []bfs.Range) error {
	d.part = part
	for _, within := range ranges {
		if d.ctx.Err() != nil {
			return context.Cause(d.ctx)
		}
		if err := d.from.Range(within, d.add); err != nil {
			return err
		}
	}
	return d.flush()
}

func (d *decoder) add(key bfs.Key, value []byte) (more bool, err error) {
	if err := d.examine(key, value); err != nil {
		return false, err
	}
	if d.ids != nil {
		if key, value, err = d.fetch(key, value); err != nil {
			return false, err
		}
	}
	if d.filter != nil && d.filter.rejects(key, value) {
		return true, nil
	}
	if err := d.entries.AppendTo(d.vectors, key, value); err != nil {
		return false, err
	}
	size := 0
	for _, v := range d.varying {
		size += v.Size()
	}
	if d.rows++; d.rows == batchRows || size >= batchBytes {
		err = d.flush()
	}
	return true, err
}

// fetch returns the row that an entry of a secondary index stands for.
func (d *decoder) fetch(entryKey bfs.Key, entry []byte) (key bfs.Key, value []byte, err error) {
	id, err := d.ids.Decode(entryKey, entry)
	if err != nil {
		return nil, nil, err
	}
	key = tree.RowKey(d.scan.Table, id[0])
	value, found, err := d.from.Get(key)
	if err == nil && !found {
		err = sqlerr.New(sqlerr.DataCorrupted, "index %q lists a row that table %q lacks", d.scan.Access.Index.Name, d.scan.Table.Name)
	}
	return key, value, err
}

func (d *decoder) flush() error {
	err := d.gatherer.Add(d.part, d.rows, d.vectors)
	for i := range d.vectors {
		d.bounds[i].widen(&d.vectors[i])
		d.vectors[i].Reset()
	}
	d.rows = 0
	return err
}
