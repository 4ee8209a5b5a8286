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
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/txn"
)

// A batch ends at whichever of these it reaches first.
const (
	batchRows  = 8192
	batchBytes = 4 << 20
)

// partCount gives every core a part of a large table, and keeps parts short so that they end together.
func partCount(rows int64) int {
	const partRows, most = 16 * batchRows, 1024
	return int(min(max(rows/partRows, min(rows/largeTable, int64(runtime.GOMAXPROCS(0))), 1), most))
}

// decoded is some columns of some rows. It is freed when the last holder releases it.
type decoded struct {
	rows    *spool.Gathered
	columns []column
	bounds  []bounds
	holders atomic.Int32
}

func (d *decoded) covers(columns []column) bool {
	return !slices.ContainsFunc(columns, func(c column) bool { return !slices.Contains(d.columns, c) })
}

func (d *decoded) retain() *decoded {
	d.holders.Add(1)
	return d
}

func (d *decoded) release() {
	if d != nil && d.holders.Add(-1) == 0 {
		d.rows.Close()
	}
}

// reading is one pass over a tree.
type reading struct {
	*Feeder
	run       *rowexec.Run
	from      txn.Reader
	scan      *plan.Scan
	columns   []column
	tableRows int64 // An estimate.
	lasting   bool  // The rows are for the cache.
}

func (r *reading) decode() (*decoded, error) {
	index, rows := r.scan.Table.Primary, r.tableRows
	if access := r.scan.Access; access != nil {
		index, rows = access.Index.Index, access.Rows
	}
	entries := r.trees.Tree(r.scan.Table, index)
	parts, err := r.parts(entries.Reader(nil), partCount(rows))
	if err != nil {
		return nil, err
	}
	ts := make([]types.Type, len(r.columns))
	for i, c := range r.columns {
		ts[i] = c.t
	}
	gatherer := r.spools.Gather(ts, len(parts), r.lasting)
	decoders := make([]*decoder, max(1, min(len(parts), runtime.GOMAXPROCS(0))))
	group, ctx := errgroup.WithContext(r.run.Ctx)
	var claimed atomic.Int64
	for i := range decoders {
		decoders[i] = r.newDecoder(ctx, entries, gatherer)
		group.Go(func() (err error) {
			defer func() { // Nothing above this goroutine could keep a bug from ending the server.
				if cause := recover(); cause != nil {
					err = sqlerr.New(sqlerr.InternalError, "reading table %q failed: %v", r.scan.Table.Name, cause)
				}
			}()
			for part := int(claimed.Add(1) - 1); part < len(parts) && err == nil; part = int(claimed.Add(1) - 1) {
				err = decoders[i].decodePart(part, parts[part])
			}
			return err
		})
	}
	err = group.Wait()
	d := &decoded{rows: gatherer.Finish(), columns: r.columns, bounds: decoders[0].bounds}
	if err != nil {
		d.rows.Close()
		return nil, err
	}
	for _, other := range decoders[1:] {
		for i := range d.bounds {
			d.bounds[i].merge(other.bounds[i])
		}
	}
	return d.retain(), nil
}

// parts divides the keys to be read into about n runs of ranges, in order.
func (r *reading) parts(entries *tree.Reader, n int) ([][]bfs.Range, error) {
	var ranges []bfs.Range
	add := func(span tree.Span) error {
		if within, some := entries.Range(span); some {
			ranges = append(ranges, within)
		}
		return nil
	}
	if r.scan.Access == nil {
		_ = add(tree.Span{})
	} else if err := rowexec.Spans(r.run, r.scan.Access, entries, r.from, add); err != nil {
		return nil, err
	}
	if few := ranges; len(few) > 0 && len(few) < n && !few[0].Reverse {
		ranges = nil
		for _, within := range few {
			ranges = append(ranges, r.txns.Split(within, n/len(few))...)
		}
	}
	return slices.Collect(slices.Chunk(ranges, max(1, len(ranges)/n))), nil
}

// decoder is one goroutine's share of a reading.
type decoder struct {
	*reading
	ctx      context.Context
	entries  *tree.Reader
	ids      *tree.Reader // Set if an index gives the ids of the rows, which entries then reads.
	filter   *filter
	gatherer *spool.Gatherer

	part, examined int
	rows           int // Of the batch at hand.
	vectors        []batch.Vector
	varying        []*batch.Vector
	bounds         []bounds
}

func (r *reading) newDecoder(ctx context.Context, entries *tree.Tree, gatherer *spool.Gatherer) *decoder {
	d := &decoder{reading: r, ctx: ctx, gatherer: gatherer}
	fields := make([]schema.FieldID, len(r.columns))
	d.vectors, d.bounds = make([]batch.Vector, len(fields)), make([]bounds, len(fields))
	for i, c := range r.columns {
		fields[i], d.vectors[i], d.bounds[i] = c.field, batch.NewVector(c.t), newBounds(c.t)
		if d.vectors[i].Layout.Width() == 0 {
			d.varying = append(d.varying, &d.vectors[i])
		}
	}
	if table := r.scan.Table; r.scan.Access != nil && r.scan.Access.Fetch {
		d.ids, entries = entries.Reader([]schema.FieldID{schema.RowIDField}), r.trees.Tree(table, table.Primary)
	}
	d.entries, d.filter = entries.Reader(fields), newFilter(r.run, r.scan, entries)
	return d
}

func (d *decoder) decodePart(part int, ranges []bfs.Range) error {
	select {
	case d.threads <- struct{}{}:
		defer func() { <-d.threads }()
	case <-d.ctx.Done():
		return context.Cause(d.ctx)
	}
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
	if d.examined++; d.examined%1024 == 0 && d.ctx.Err() != nil {
		return false, context.Cause(d.ctx)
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
