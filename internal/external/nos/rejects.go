package nos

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
	"github.com/tarn-db/tarn/internal/external/source"
	"github.com/tarn-db/tarn/internal/ingest/reject"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/textfile"
)

// tolerant reads a table that has a reject limit. It runs on the primary, since rejects are written in the
// statement's transaction, and converts every column, so that the same rows are rejected whichever are wanted.
type tolerant struct {
	table  *table
	logged map[string]bool // The objects whose rejects an earlier scan of the statement has logged.
}

func (t tolerant) list(ctx context.Context, scan *source.Scan) (*source.Listing, error) {
	listing, err := t.table.List(ctx, scan)
	if err == nil && len(listing.Files) > 0 && listing.Format != step.TextFormat {
		return nil, sqlerr.Unsupported("a reject limit for Parquet")
	}
	return listing, err
}

// Estimate implements [source.Rows].
func (t tolerant) Estimate(ctx context.Context, scan *source.Scan) (rows int64, notes []string, _ error) {
	listing, err := t.list(ctx, scan)
	if err != nil {
		return 0, nil, err
	}
	for _, f := range listing.Files {
		rows += f.Rows
	}
	return rows, []string{fmt.Sprintf("objects that the primary reads, for their reject limit: %d", len(listing.Files))}, nil
}

// Read implements [source.Rows].
func (t tolerant) Read(ctx context.Context, scan *source.Scan, emit func(arrow.RecordBatch) error) error {
	listing, err := t.list(ctx, scan)
	if err != nil || len(listing.Files) == 0 {
		return err
	}
	var reading textfile.Reading
	if err := json.Unmarshal(listing.Layout, &reading); err != nil {
		return err
	}
	log, err := t.table.Rejects.Open(t.table.Statement, t.table.Spools)
	if err != nil {
		return err
	}
	defer log.Close()
	for _, f := range listing.Files {
		if err := t.readFile(ctx, scan, f, &reading, log, emit); err != nil {
			return err
		}
	}
	return log.Finish(ctx)
}

func (t tolerant) readFile(ctx context.Context, scan *source.Scan, f source.File, reading *textfile.Reading, log *reject.Log, emit func(arrow.RecordBatch) error) error {
	object, err := f.Bucket.Open(ctx, reach.Object{Key: f.Key, Size: f.Size, ETag: f.ETag})
	if err != nil {
		return err
	}
	defer object.Close()
	url := f.Bucket.URL(f.Key)
	to := copyio.Target{Source: url, Env: &types.Env{Zone: time.UTC}, Reject: log.For(0, url)}
	log.Repeats, t.logged[url] = t.logged[url], true
	for _, c := range t.table.columns.Columns {
		if c.ID != t.table.LocationField {
			to.Columns = append(to.Columns, c)
		}
	}
	var places []int
	var constants []types.Value
	var constantTypes []types.Type
	for i, field := range scan.Fields {
		if value, constant := f.Constants[field]; constant {
			places = append(places, len(to.Columns)+len(constants))
			constants, constantTypes = append(constants, value), append(constantTypes, scan.Columns[i].Of)
		} else {
			places = append(places, slices.IndexFunc(to.Columns, func(c schema.Column) bool { return c.ID == field }))
		}
	}
	repeated := batch.NewBuilder(constantTypes)
	return reading.Read(ctx, io.NewSectionReader(object, 0, f.Size), to, func(rows arrow.RecordBatch, _ func(int) int64) error {
		for range rows.NumRows() {
			repeated.AppendRow(constants)
		}
		return emit(batch.Select(batch.Join(rows, repeated.Finish()), places))
	})
}
