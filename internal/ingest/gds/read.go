package gds

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/textfile"
)

// Format names the decoder by which a node reads chunks.
const Format = "gsfs"

// read converts the rows of a chunk. A file that is one chunk may be compressed.
func (c *Client) read(ctx context.Context, chunk Chunk, o *copyio.Options, to *copyio.Target, emit copyio.Emit) (err error) {
	fetched := &download{ctx: ctx, client: c, rest: chunk}
	defer fetched.close()
	var data io.Reader = fetched
	if chunk.From > 0 {
		o = o.WithoutHeader()
	} else if data, err = textfile.Decompress(data); err != nil {
		return err
	}
	return copyio.Decode(ctx, copyio.NewInput(data, to.Source, chunk.Line), o, to, emit)
}

// Reading is what a node needs to read a scan's chunks. As JSON it holds the secret: send it over the fabric, and never store it.
type Reading struct {
	// Admitted are the addresses that the primary's gate has let through.
	Admitted []string
	Secret   string
	Options  []ast.Option
	Columns  []schema.Column // All that the files have.
	Zone     string
	Now      time.Time
}

// String keeps the secret out of logs.
func (Reading) String() string { return "(a reading of gsfs files)" }

// Piece is a chunk, and where it is.
type Piece struct {
	Address string
	Chunk
}

// Key names the piece as an object of a scan.
func (p Piece) Key() string {
	key, _ := json.Marshal(p) // It has no part that could fail.
	return string(key)
}

// Pull hands emit some columns of the piece that key names. The layout is a [Reading].
// Rejects gives the [copyio.Target.Reject] of a file.
func Pull(ctx context.Context, layout []byte, key string, columns []string, emit func(arrow.RecordBatch) error, rejects func(file string) func(copyio.Reject) error) error {
	var r Reading
	var p Piece
	if json.Unmarshal(layout, &r) != nil || json.Unmarshal([]byte(key), &p) != nil {
		return fmt.Errorf("the description of a gsfs scan is malformed")
	}
	options, err := copyio.ParseForeignOptions(r.Options, true, r.Columns)
	if err != nil {
		return err
	}
	zone, err := types.LoadZone(r.Zone)
	if err != nil {
		return err
	}
	dial, err := new(reach.Gate).Dial(reach.Service{Addresses: r.Admitted, ByAdmin: true})
	if err != nil {
		return err
	}
	client, err := NewClient(p.Address, r.Secret, dial)
	if err != nil {
		return err
	}
	defer client.Close()
	var places []int
	for _, name := range columns {
		at := slices.IndexFunc(r.Columns, func(c schema.Column) bool { return c.Name == name })
		if places = append(places, at); at < 0 {
			return sqlerr.New(sqlerr.UndefinedColumn, "the files have no column %q", name)
		}
	}
	to := &copyio.Target{Source: client.URL(p.Name), Columns: r.Columns, Env: &types.Env{Zone: zone, Now: r.Now}, Reject: rejects(client.URL(p.Name))}
	return client.read(ctx, p.Chunk, options, to, func(rows arrow.RecordBatch, _ func(int) int64) error { return emit(batch.Select(rows, places)) })
}
