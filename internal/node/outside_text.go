package node

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/node/fetch"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/textfile"
)

// decoding is one file that is not Parquet, and the columns that are wanted of it.
type decoding struct {
	layout  []byte
	columns []step.Mapping
	url     string
	content *io.SectionReader
	emit    func(arrow.RecordBatch) error // Never called concurrently.
	reject  func(copyio.Reject) error
}

type decoder func(context.Context, *decoding) error

// decoders are the formats that the node reads for its workers, by [step.Outside.Format].
var decoders = map[string]decoder{step.TextFormat: decodeText}

const (
	// filesAtOnce are fetched together, and so are the most that decoding holds in the cache.
	filesAtOnce = 32
	// decodedMemory is how much of their rows stays in memory.
	decodedMemory = 32 << 20
	// A file of up to smallText is too small to be shared among cores, so it is begun before its turn, with up to maxTextsAhead others.
	smallText, maxTextsAhead = 1 << 20, 8
)

// decode reads some of a scan's files into a spool: the stored columns, and then each row's file and position.
func (a *attempt) decode(ctx context.Context, o *outsideScan, numbers []int) error {
	decoder := decoders[o.Format]
	if decoder == nil {
		return sqlerr.Unsupported("the file format %q", o.Format)
	}
	a.startDecoded(o)
	defer o.decoded.Finish(nil)
	for some := range slices.Chunk(numbers, filesAtOnce) {
		requests := make([]fetch.Request, len(some))
		for i, number := range some {
			requests[i] = o.request(o.Files[number].OutsideObject, fetch.Need{})
		}
		own := &attempt{node: a.node}
		files, err := own.fetchAll(ctx, requests)
		if err == nil {
			err = o.decodeFiles(ctx, decoder, some, files)
		}
		if err == nil {
			err = own.checkFetched()
		}
		if own.release(); err != nil {
			return err
		}
	}
	return nil
}

// decodeFiles gives the rows, the rejects and the error that reading the files one after another would.
func (o *outsideScan) decodeFiles(ctx context.Context, decoder decoder, numbers []int, files []*fetch.File) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), maxTextsAhead) + 1)
	next := make(chan struct{})
	close(next)
	for i, number := range numbers {
		come, done := next, make(chan struct{})
		next = done
		turn := func() error {
			select {
			case <-come:
			case <-ctx.Done():
			}
			return context.Cause(ctx)
		}
		group.Go(func() error {
			err := copyio.Guard(func() error { return o.decodeFile(ctx, decoder, number, files[i].Path, turn) })
			if err = cmp.Or(turn(), inObject(err, o.url(o.Files[number].OutsideObject))); err == nil {
				close(done)
			}
			return err
		})
	}
	return group.Wait()
}

// decodeFile hands nothing on until turn has returned nil.
func (o *outsideScan) decodeFile(ctx context.Context, decoder decoder, number int, path string, turn func() error) error {
	object := o.Files[number].OutsideObject
	if object.Size > smallText {
		if err := turn(); err != nil {
			return err
		}
	}
	file, err := os.Open(path)
	if err != nil {
		return localError(err)
	}
	defer file.Close()
	url := o.url(object)
	return decoder(ctx, &decoding{
		layout: o.Layout, columns: o.stored, url: url, content: io.NewSectionReader(file, 0, object.Size),
		emit: inTurn(turn, o.adder(number)), reject: inTurn(turn, o.rejects.of(url)),
	})
}

// inTurn returns take, if there is one, made to wait.
func inTurn[T any](turn func() error, take func(T) error) func(T) error {
	if take == nil {
		return nil
	}
	return func(item T) error {
		if err := turn(); err != nil {
			return err
		}
		return take(item)
	}
}

var placeTypes = []types.Type{types.Of(types.Int4), types.Of(types.Int8)}

func (a *attempt) startDecoded(o *outsideScan) {
	var ts []types.Type
	for _, m := range o.stored {
		ts = append(ts, m.Type)
	}
	o.decoded = a.node.spools.New(append(ts, placeTypes...))
}

// adder returns what adds the rows of a file to those decoded.
func (o *outsideScan) adder(number int) func(arrow.RecordBatch) error {
	var position int64
	places := batch.NewBuilder(placeTypes)
	return func(b arrow.RecordBatch) error {
		for range b.NumRows() {
			places.Column(0).Append(types.NewInt(int64(number)))
			places.Column(1).Append(types.NewInt(position))
			position++
		}
		return o.decoded.Append(batch.Join(b, places.Finish()))
	}
}

// decodeText reads CSV or JSON. A time that states no zone is in UTC.
func decodeText(ctx context.Context, d *decoding) error {
	var layout textfile.Reading
	if err := json.Unmarshal(d.layout, &layout); err != nil {
		return err
	}
	to := copyio.Target{Source: d.url, Env: &types.Env{Zone: time.UTC}, Reject: d.reject}
	for _, m := range d.columns {
		to.Columns = append(to.Columns, schema.Column{Name: m.Names[0], Type: m.Type})
	}
	return layout.Read(ctx, d.content, to, func(b arrow.RecordBatch, _ func(int) int64) error { return d.emit(b) })
}
