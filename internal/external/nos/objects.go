package nos

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

const (
	maxWritten = 100_000
	// A lot ends with the batch that gives it this many pieces or, if no object is larger, bytes.
	lotPieces, lotBytes = 1000, 16_000_000
	lotsPerSlot         = 2
	parallelDeliveries  = 8
	removalTime         = 30 * time.Second
	// emptySegment stands in a key for the empty string.
	emptySegment = "''"
)

var (
	errTooManyWritten = sqlerr.New(sqlerr.ProgramLimitExceeded, "WRITE_NOS would make more than %d objects", maxWritten).
				WithHint("Partition by columns with fewer values, or raise MAXOBJECTSIZE.")
	pieceType = []types.Type{types.Of(types.Int4)}
)

// lot is the rows that one step writes, each with the number of its piece.
type lot struct {
	number int
	rows   *spool.Spool
	pieces []*piece
}

// piece is rows that have one folder, and are few enough for one object. Text may yet take more than one.
type piece struct {
	first       []types.Value // For each of [export.parted].
	least, most []types.Value // For each of [export.named].
	bytes       int64
}

// cutter divides sorted rows into pieces and lots, and has a crew write each lot while it fills the next.
type cutter struct {
	*export
	types  []types.Type
	crew   *external.Crew
	slots  int
	group  *errgroup.Group
	lot    *lot // Nil between two.
	lots   int
	pieces int

	mu sync.Mutex // Guards objects.
}

func (e *export) writeObjects(ctx context.Context) (err error) {
	q := *e.Input
	if e.order != nil {
		q.Input = &plan.Sort{Input: q.Input, Keys: e.order}
	}
	c := &cutter{export: e, types: q.Types(), crew: e.NewCrew()}
	defer func() { c.crew.Close(err) }()
	if c.slots, err = c.crew.Slots(math.MaxInt32); err != nil {
		return err
	}
	rows, err := e.Start(&q, nil)
	if err != nil {
		return err
	}
	c.group, ctx = errgroup.WithContext(ctx)
	c.group.SetLimit(lotsPerSlot * c.slots)
	err = rows.Each(ctx, func(b arrow.RecordBatch) error { return c.add(ctx, b) })
	if c.lot != nil && err == nil {
		c.send(ctx)
	} else if c.lot != nil {
		c.lot.rows.Close()
	}
	err = cmp.Or(c.group.Wait(), err)
	slices.SortFunc(e.objects, func(a, b written) int { return cmp.Or(cmp.Compare(a.amp, b.amp), cmp.Compare(a.sequence, b.sequence)) })
	return err
}

func (c *cutter) add(ctx context.Context, b arrow.RecordBatch) error {
	var pace governor.Pace
	defer pace.Rest()
	size := batch.Size(b)
	if c.lot != nil && (len(c.lot.pieces) >= lotPieces || c.lot.rows.Size()+size > max(lotBytes, c.format.TargetSize)) {
		c.send(ctx)
	}
	if c.lot == nil {
		c.lot = &lot{number: c.lots, rows: c.Spools.New(slices.Concat(c.types, pieceType))}
		c.lots++
	}
	parted, named := c.readers(b, c.parted), c.readers(b, c.named)
	numbers, rowBytes := batch.NewBuilder(pieceType), size/b.NumRows()
	for row := range int(b.NumRows()) {
		var p *piece
		if n := len(c.lot.pieces); n > 0 {
			p = c.lot.pieces[n-1]
		}
		if p == nil || p.bytes+rowBytes > c.format.TargetSize || !c.belongs(p, parted, row) {
			if c.pieces++; c.pieces > maxWritten {
				return errTooManyWritten
			}
			p = &piece{first: valuesAt(parted, row), least: valuesAt(named, row), most: valuesAt(named, row)}
			c.lot.pieces = append(c.lot.pieces, p)
		}
		for i, read := range named {
			if v, t := read(row), c.types[c.named[i]]; compare(t, v, p.most[i]) > 0 {
				p.most[i] = owned(v)
			} else if compare(t, v, p.least[i]) < 0 {
				p.least[i] = owned(v)
			}
		}
		p.bytes += rowBytes
		numbers.Column(0).Append(types.NewInt(int64(len(c.lot.pieces) - 1)))
	}
	if err := pace.Step(ctx); err != nil {
		return err
	}
	return c.lot.rows.Append(batch.Join(b, numbers.Finish()))
}

type reader = func(row int) types.Value

func (c *cutter) readers(b arrow.RecordBatch, places []int) (readers []reader) {
	for _, at := range places {
		readers = append(readers, batch.Reader(c.types[at], b.Column(at)))
	}
	return readers
}

func valuesAt(readers []reader, row int) (values []types.Value) {
	for _, read := range readers {
		values = append(values, owned(read(row)))
	}
	return values
}

// owned returns a value that does not keep its batch in memory.
func owned(v types.Value) types.Value {
	if s := v.Str(); s != "" {
		return types.NewString(strings.Clone(s))
	}
	return v
}

// compare puts NULL last.
func compare(t types.Type, a, b types.Value) int {
	switch {
	case a.IsNull() && b.IsNull():
		return 0
	case a.IsNull():
		return 1
	case b.IsNull():
		return -1
	}
	return types.Compare(t, a, b)
}

func (c *cutter) belongs(p *piece, parted []reader, row int) bool {
	for i, read := range parted {
		if compare(c.types[c.parted[i]], read(row), p.first[i]) != 0 {
			return false
		}
	}
	return true
}

// send hands the lot to a node, once one has room.
func (c *cutter) send(ctx context.Context) {
	l := c.lot
	c.lot = nil
	l.rows.Finish(nil)
	s := &step.Step{Inputs: []step.Input{{Name: "lot", Spool: l.rows}}, Ordered: true, Env: types.Env{Zone: c.Env().Zone, Now: c.Env().Now}}
	var values []string
	for _, at := range append(slices.Clip(c.stored), len(c.types)) {
		values, s.Result = append(values, fmt.Sprintf("c%d", at)), append(s.Result, l.rows.Types()[at])
	}
	s.SQL = "SELECT " + strings.Join(values, ", ") + " FROM lot"
	slot := l.number % c.slots
	c.group.Go(func() error {
		defer l.rows.Close()
		return c.crew.At(ctx, slot, func(site external.Site) error {
			files, err := site.Write(ctx, s, &c.format)
			if err != nil {
				return err
			}
			return c.deliver(ctx, site, slot, l, files)
		})
	})
}

// deliver copies a lot's files to their keys. One that has begun is not canceled by another's failure, so that it is known to exist.
func (c *cutter) deliver(ctx context.Context, site external.Site, slot int, l *lot, files []step.File) error {
	group, failing := errgroup.WithContext(ctx)
	group.SetLimit(parallelDeliveries)
	for i := 0; i < len(files) && failing.Err() == nil; i++ {
		f := files[i]
		o := written{node: slot, amp: l.number, sequence: i + 1, size: f.Size, rows: f.Rows}
		o.key = fmt.Sprintf("%s%s%s%d_%d_%d%s", c.folder, c.folderOf(l.pieces[f.Partition]), objectPrefix, o.node, o.amp, o.sequence, c.suffix)
		o.url = c.bucket.URL(o.key)
		group.Go(func() error {
			err := site.Deliver(c.Ctx, f, c.bucket, o.key)
			if sqlerr.Is(err, sqlerr.DuplicateObject) {
				return sqlerr.New(sqlerr.DuplicateObject, "object %q already exists", o.url).WithHint("WRITE_NOS never replaces one. Write to another LOCATION.")
			} else if err == nil {
				c.mu.Lock()
				defer c.mu.Unlock()
				c.objects = append(c.objects, o)
			}
			return err
		})
	}
	return cmp.Or(group.Wait(), context.Cause(ctx))
}

// folderOf returns the segments that a piece's values add to the keys of its objects.
func (e *export) folderOf(p *piece) string {
	var folder strings.Builder
	for i, at := range e.named {
		t := e.Input.Columns[at].Of
		switch least := segmentOf(t, p.least[i]); e.naming {
		case "DISCRETE":
			folder.WriteString(cmp.Or(least, emptySegment) + "/")
		case "HIVE":
			folder.WriteString(escaped(e.Input.Names[at]) + "=" + least + "/")
		default:
			folder.WriteString(cmp.Or(least, emptySegment) + "/" + cmp.Or(segmentOf(t, p.most[i]), emptySegment) + "/")
		}
	}
	return folder.String()
}

func segmentOf(t types.Type, v types.Value) string {
	switch {
	case v.IsNull():
		return hiveNull
	case t.IsString():
		return escaped(v.Str())
	}
	return escaped(string(types.AppendText(nil, t, v, &types.Env{Zone: time.UTC})))
}

// escaped percent-encodes all that could make a text more than one segment, or one that readers pass over.
func escaped(text string) string {
	var out strings.Builder
	for i, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' || i > 0 && strings.ContainsRune("_. ", r) {
			out.WriteRune(r)
			continue
		}
		for _, b := range []byte(string(r)) {
			fmt.Fprintf(&out, "%%%02X", b)
		}
	}
	return out.String()
}

// remove deletes what a failed export has made, as far as it can in a short time.
func (e *export) remove(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removalTime)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(parallelObjects)
	for _, o := range e.objects {
		group.Go(func() error { return e.bucket.Delete(ctx, o.key) })
	}
	if err := group.Wait(); err != nil {
		e.Notice(sqlerr.New(sqlerr.Warning, "some of the objects that were written could not be removed: %v", err))
	}
}
