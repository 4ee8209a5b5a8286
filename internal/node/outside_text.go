package node

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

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

// decoders are the formats that the node reads for its workers, by [step.Outside.Format].
var decoders = map[string]func(context.Context, *decoding) error{step.TextFormat: decodeText}

const (
	// filesAtOnce are fetched together, and so are the most that decoding holds in the cache.
	filesAtOnce = 32
	// decodedMemory is how much of their rows stays in memory.
	decodedMemory = 32 << 20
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
		for i := 0; err == nil && i < len(files); i++ {
			err = decodeFile(ctx, decoder, o, o.Files[some[i]].OutsideObject, files[i].Path, o.adder(some[i]))
			err = inObject(err, o.url(o.Files[some[i]].OutsideObject))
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

func decodeFile(ctx context.Context, decoder func(context.Context, *decoding) error, o *outsideScan, object step.OutsideObject, path string, emit func(arrow.RecordBatch) error) error {
	file, err := os.Open(path)
	if err != nil {
		return localError(err)
	}
	defer file.Close()
	url := o.url(object)
	return decoder(ctx, &decoding{layout: o.Layout, columns: o.stored, url: url, content: io.NewSectionReader(file, 0, object.Size), emit: emit, reject: o.rejects.of(url)})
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
