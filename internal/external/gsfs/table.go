package gsfs

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/external/source"
	"github.com/tarn-db/tarn/internal/ingest/gds"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// table is a foreign table as one statement finds it.
type table struct {
	*external.Statement
	definition
	relation    *schema.Relation
	format      *copyio.Options
	dial        reach.DialFunc
	credentials *reach.Credentials

	pieces []gds.Piece // Nil until they are listed.
}

// withClient runs work with a client of one server.
func (t *table) withClient(address string, work func(*gds.Client) error) error {
	secret, err := t.secret()
	if err != nil {
		return err
	}
	client, err := gds.NewClient(address, secret, t.dial)
	if err != nil {
		return err
	}
	defer client.Close()
	return work(client)
}

// list asks all the locations at once, and only once. A file that two patterns match is read once.
func (t *table) list(ctx context.Context) ([]gds.Piece, error) {
	if t.WriteOnly {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "foreign table %q is WRITE ONLY", t.relation.Name)
	} else if t.pieces != nil {
		return t.pieces, nil
	}
	found := make([][]gds.Chunk, len(t.Locations))
	group, ctx := errgroup.WithContext(ctx)
	for i, l := range t.Locations {
		q := gds.Query{Pattern: l.Pattern, FindNewline: !t.format.StatesLineEnd()}
		if t.format.Splittable() {
			q.Punctuation = &t.format.Punctuation
		}
		group.Go(func() error {
			return t.withClient(l.Address, func(c *gds.Client) (err error) {
				found[i], err = c.Chunks(ctx, q)
				return err
			})
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	listedBy := map[location]int{}
	for i, l := range t.Locations {
		for _, chunk := range found[i] {
			file := location{l.Address, chunk.Name}
			if listedBy[file] = cmp.Or(listedBy[file], i+1); listedBy[file] == i+1 {
				t.pieces = append(t.pieces, gds.Piece{Address: l.Address, Chunk: chunk})
			}
		}
	}
	return t.pieces, nil
}

// List implements [source.Files].
func (t *table) List(ctx context.Context, scan *source.Scan) (*source.Listing, error) {
	pieces, err := t.list(ctx)
	if err != nil {
		return nil, err
	}
	reading := gds.Reading{Admitted: t.addresses(), Options: t.options(), Columns: t.relation.Columns, Zone: scan.Env.Zone.String(), Now: scan.Env.Now}
	if reading.Secret, err = t.secret(); err != nil {
		return nil, err
	}
	listing := &source.Listing{Format: gds.Format, Notes: []string{fmt.Sprintf("chunks that nodes pull: %d", len(pieces))}}
	for _, p := range pieces {
		listing.Files = append(listing.Files, source.File{Object: source.Object{Key: p.Key(), Size: p.To - p.From}, Rows: p.Rows})
	}
	listing.Layout, err = json.Marshal(reading)
	return listing, err
}

// Apply implements [external.Sink]: it makes one new file.
func (t *table) Apply(ctx context.Context, change *external.Change) error {
	l := t.Locations[0]
	prefix := cmp.Or(t.Prefix, strings.TrimLeft(strings.ReplaceAll(t.relation.Name, "/", "_"), "."), "export")
	return t.withClient(l.Address, func(c *gds.Client) error {
		data, out := io.Pipe()
		encoded := make(chan error, 1)
		go func() {
			err := t.encode(ctx, change, out)
			encoded <- err
			out.CloseWithError(err)
		}()
		name, err := c.Export(ctx, path.Join(l.Pattern, prefix+".dat"), data)
		data.Close()
		if failure := <-encoded; failure != nil && failure != io.ErrClosedPipe { //nolint:errorlint // The pipe's own.
			return failure
		} else if err == nil {
			t.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "the rows are in %s", c.URL(name)))
		}
		return err
	})
}

func (t *table) encode(ctx context.Context, change *external.Change, out io.Writer) error {
	const writeBytes = 256 << 10
	var pace governor.Pace
	defer pace.Rest()
	encoder, ts := copyio.NewEncoder(t.format, t.relation.Columns, t.Env()), t.relation.Types()
	text, rows := encoder.AppendHeader(nil), 0
	write := func() (err error) {
		if pace.Rest(); encoder.Err() == nil {
			_, err = out.Write(text)
		}
		text = text[:0]
		return cmp.Or(encoder.Err(), err)
	}
	err := change.Each(ctx, func(b arrow.RecordBatch) (err error) {
		for row := range batch.Rows(ts, b) {
			if text, rows = encoder.AppendRow(text, row), rows+1; len(text) >= writeBytes {
				err = write()
			} else if rows%copyio.PacedRows == 0 {
				err = pace.Step(ctx)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return write()
}
