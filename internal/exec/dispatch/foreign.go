package dispatch

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/feed"
	"github.com/tarn-db/tarn/internal/external/source"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlgen"
)

// found is the [plan.Scan.Listing] of a foreign scan.
type found struct {
	files *source.Listing // Nil if its rows are fed.
	notes []string
	limit int64
	// rows are set if they were read ahead, and have these fields.
	rows   *feed.Rows
	fields []schema.FieldID
}

// findForeign asks the source of each foreign scan of an optimized query what it has for that scan.
func (j *Job) findForeign(ctx context.Context, q *plan.Query) (err error) {
	var limits map[*plan.Scan]int64
	plan.EachScan(q.Input, func(scan *plan.Scan) {
		if err != nil || scan.Table.Foreign == nil {
			return
		}
		if limits == nil {
			limits = limitsOf(q.Input)
		}
		f := &found{limit: -1}
		if limit, limited := limits[scan]; limited {
			f.limit = limit
		}
		scan.Listing, scan.Statistics = f, &schema.Statistics{}
		switch from := scan.Table.Opened().Source.(type) {
		case source.Files:
			err = f.list(ctx, from, j.wanted(scan))
		case source.Rows:
			scan.Statistics.Rows, f.notes, err = from.Estimate(ctx, j.wanted(scan))
		}
	})
	return err
}

func (j *Job) wanted(scan *plan.Scan) *source.Scan {
	return &source.Scan{Scan: scan, Env: j.env, Limit: scan.Listing.(*found).limit}
}

func (f *found) list(ctx context.Context, from source.Files, scan *source.Scan) (err error) {
	if f.files, err = from.List(ctx, scan); err != nil {
		return err
	}
	f.files.Objects, f.notes = cmp.Or(f.files.Objects, len(f.files.Files)), f.files.Notes
	if f.files.Files, err = scan.Prune(ctx, f.files.Files); err == nil {
		scan.Statistics = f.files.Statistics(scan.Table, scan.Fields)
	}
	return err
}

// limitsOf finds the scans of which a LIMIT needs only so many rows that meet their conditions.
func limitsOf(root plan.Node) map[*plan.Scan]int64 {
	limits := map[*plan.Scan]int64{}
	plan.Walk(root, func(n plan.Node) {
		sort, ok := n.(*plan.Sort)
		if !ok || len(sort.Keys) > 0 || sort.Limit == nil {
			return
		}
		var rows int64
		for _, e := range []plan.Expr{sort.Limit, sort.Offset} {
			if c, ok := e.(*plan.Const); ok && !c.Value.IsNull() && c.Value.Int() >= 0 && c.Value.Int() < math.MaxInt64/2 {
				rows += c.Value.Int()
			} else if e != nil {
				return
			}
		}
		if scan := onlyFiltered(sort.Input, nil); scan != nil {
			limits[scan] = rows
		}
	})
	return limits
}

// onlyFiltered returns the scan that gives n a row for each of its own that meets its conditions, or nil.
func onlyFiltered(n plan.Node, tests []plan.Expr) *plan.Scan {
	switch n := n.(type) {
	case *plan.Project:
		return onlyFiltered(n.Input, tests)
	case *plan.Filter:
		return onlyFiltered(n.Input, append(tests, plan.Conjuncts(n.Condition)...))
	case *plan.Scan:
		for _, test := range tests {
			if !slices.ContainsFunc(n.Conditions, func(c plan.Expr) bool { return plan.Equal(c, test) }) {
				return nil
			}
		}
		return n
	}
	return nil
}

// rowsOf reads a scan whose rows pass through the primary.
func (j *Job) rowsOf(ctx context.Context, scan *plan.Scan) (*feed.Rows, error) {
	if scan.Table.Foreign == nil {
		return j.dispatcher.Feeder.Scan(j.rowRun(ctx), scan)
	}
	read := scan.Table.Opened().Source.(source.Rows).Read
	if f := scan.Listing.(*found); f.rows != nil && slices.Equal(f.fields, scan.Fields) {
		return f.rows, nil
	} else if f.rows != nil {
		read = f.narrow
	}
	out := j.dispatcher.Spools.New(plan.TypesOf(scan.Columns))
	if err := read(ctx, j.wanted(scan), out.Append); err != nil {
		out.Close()
		return nil, err
	}
	out.Finish(nil)
	return &feed.Rows{Spool: out, Statistics: &schema.Statistics{Rows: out.Rows()}}, nil
}

// readAhead reads the foreign scans whose rows pass through the primary. A request does that before it takes
// its place in a cluster, since a source may need one of its own, or may be slow.
func (j *Job) readAhead(ctx context.Context, q *plan.Query) (err error) {
	plan.EachScan(q.Input, func(scan *plan.Scan) {
		if f, foreign := scan.Listing.(*found); foreign && err == nil && f.files == nil && f.rows == nil {
			if f.rows, err = j.rowsOf(ctx, scan); err == nil {
				f.fields, j.closers = slices.Clone(scan.Fields), append(j.closers, f.rows.Close)
			}
		}
	})
	return err
}

// narrow gives the rows that were read ahead to a scan that has since lost some of its columns.
func (f *found) narrow(ctx context.Context, scan *source.Scan, emit func(arrow.RecordBatch) error) error {
	var places []int
	for _, field := range scan.Fields {
		places = append(places, slices.Index(f.fields, field))
	}
	return f.rows.Spool.Each(ctx, func(b arrow.RecordBatch) error { return emit(batch.Select(b, places)) })
}

// splitForeign is [Job.resolve] for the files of a foreign relation.
func splitForeign(generated sqlgen.Scan, where []schema.Predicate, slots int, barrier bool) (lake lakeScan, err error) {
	files := generated.Listing.(*found).files
	lake.node, lake.pruning.Objects = generated.Scan, files.Objects
	lake.shares, err = files.Split(generated.Table, generated.Fields, where, slots)
	for i := range lake.shares {
		scan := &lake.shares[i]
		if scan.Name, scan.Barrier = generated.Name, barrier; barrier {
			scan.Filter = generated.Filter
		}
		lake.pruning.ObjectsRead += len(scan.Outside.Files)
	}
	return lake, err
}

// foreignNotes returns what the sources of a query's foreign scans have to say in EXPLAIN.
func foreignNotes(q *plan.Query) map[*plan.Scan][]string {
	notes := map[*plan.Scan][]string{}
	plan.EachScan(q.Input, func(scan *plan.Scan) {
		if f, ok := scan.Listing.(*found); ok {
			notes[scan] = f.notes
		}
	})
	return notes
}
