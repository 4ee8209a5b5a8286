package external

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/external/source"
	"github.com/tarn-db/tarn/internal/ingest/reject"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Tolerant is the [source.Rows] of files of text that have a reject limit. The nodes of the statement's cluster
// read and convert the files at once. Their rows then pass through the primary, which logs the bad ones in the statement's transaction.
type Tolerant struct {
	*Statement
	Files source.Files
	// Checked are fields that are converted even if a scan does not want them, so that every scan rejects the same rows.
	Checked []schema.FieldID
	OpenLog func() (*reject.Log, error)

	logged map[string]bool // The files whose rejects an earlier scan of the statement has logged.
}

func (t *Tolerant) list(ctx context.Context, scan *source.Scan) (*source.Listing, error) {
	listing, err := t.Files.List(ctx, scan)
	if err == nil && len(listing.Files) > 0 && listing.Format == "" {
		return nil, sqlerr.Unsupported("a reject limit for Parquet")
	}
	return listing, err
}

// Estimate implements [source.Rows].
func (t *Tolerant) Estimate(ctx context.Context, scan *source.Scan) (rows int64, notes []string, _ error) {
	listing, err := t.list(ctx, scan)
	if err != nil {
		return 0, nil, err
	}
	for _, f := range listing.Files {
		rows += f.Rows
	}
	return rows, append(listing.Notes, "with a reject limit: the rows pass through the primary"), nil
}

// Read implements [source.Rows].
func (t *Tolerant) Read(ctx context.Context, scan *source.Scan, emit func(arrow.RecordBatch) error) (err error) {
	listing, err := t.list(ctx, scan)
	if err != nil || len(listing.Files) == 0 {
		return err
	}
	s := &sorter{earlier: t.logged, logged: map[string]bool{}, emit: emit}
	if s.log, err = t.OpenLog(); err != nil {
		return err
	}
	defer s.log.Close()
	crew := t.NewCrew()
	defer func() { crew.Close(err) }()
	slots, err := crew.Slots(int64(len(listing.Files)) * slotBytes)
	if err != nil {
		return err
	}
	fields := slices.Concat(scan.Fields, slices.DeleteFunc(slices.Clone(t.Checked), func(f schema.FieldID) bool { return slices.Contains(scan.Fields, f) }))
	shares, err := listing.Split(scan.Table, fields, nil, slots)
	if err != nil {
		return err
	}
	group, stopping := errgroup.WithContext(ctx)
	for slot, share := range shares {
		if share.Outside.RejectLimit = s.log.Limit; len(share.Outside.Files) > 0 {
			group.Go(func() error { return s.read(stopping, crew, slot, stepWithRejects(share, scan)) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for file := range t.logged {
		s.logged[file] = true
	}
	t.logged = s.logged
	return s.log.Finish(ctx)
}

// stepWithRejects gives the good rows of a share and then the bad, which alone have a value in one more column.
func stepWithRejects(share step.Scan, scan *source.Scan) *step.Step {
	share.Name = "files"
	s := &step.Step{Scans: []step.Scan{share}, Ordered: true, Env: types.Env{Zone: scan.Env.Zone, Now: scan.Env.Now}}
	var values strings.Builder
	for _, c := range share.Columns[:len(scan.Fields)] {
		s.Result = append(s.Result, c.Type)
		values.WriteString(step.ColumnName(c.Field) + ", ")
	}
	s.Result = append(s.Result, types.Of(types.Text))
	s.SQL = fmt.Sprintf("SELECT %sNULL::VARCHAR FROM %s UNION ALL SELECT %sc0 FROM %s",
		&values, share.Name, strings.Repeat("NULL, ", len(scan.Fields)), step.RejectsOf(share.Name))
	return s
}

// sorter parts the good rows of all the nodes from the bad.
type sorter struct {
	mu              sync.Mutex
	log             *reject.Log
	earlier, logged map[string]bool // Files with rejects: in earlier scans, and in this one.
	emit            func(arrow.RecordBatch) error
}

// read runs a step at a slot. If its node is lost, another gives the same rows in the same order, so those already taken are passed over.
func (s *sorter) read(ctx context.Context, crew *Crew, slot int, st *step.Step) error {
	var taken int64
	return crew.At(ctx, slot, func(site Site) error {
		node, repeated := int32(slot+1), taken
		if _, isPrimary := site.(*primarySite); isPrimary {
			node = 0
		}
		return site.Run(ctx, st, func(b arrow.RecordBatch) error {
			skip := min(repeated, b.NumRows())
			repeated, taken = repeated-skip, taken+b.NumRows()-skip
			return s.take(node, st.Result, b, int(skip))
		})
	})
}

func (s *sorter) take(node int32, ts []types.Type, b arrow.RecordBatch, skip int) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := len(ts) - 1
	rejectOf := batch.Reader(ts[last], b.Column(last))
	b = batch.Filter(ts, b, func(row int) bool {
		bad := rejectOf(row)
		if row >= skip && !bad.IsNull() && err == nil {
			err = s.reject(node, bad.Str())
		}
		return row >= skip && bad.IsNull()
	})
	if err != nil {
		return err
	}
	wanted := make([]int, last)
	for i := range wanted {
		wanted[i] = i
	}
	return s.emit(batch.Select(b, wanted))
}

func (s *sorter) reject(node int32, text string) error {
	var bad step.Reject
	if err := json.Unmarshal([]byte(text), &bad); err != nil {
		return err
	}
	s.log.Repeats, s.logged[bad.File] = s.earlier[bad.File], true
	return s.log.Add(node, bad.File, copyio.Reject{Line: bad.Line, Raw: string(bad.Raw), Cause: bad.Cause})
}
