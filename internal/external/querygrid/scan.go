package querygrid

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/external/source"
	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

const (
	batchRows, batchBytes = 8192, 1 << 20
	rowsPerStep           = 128
	// unknownRows is the estimate for a table of which the server has no statistics.
	unknownRows = 10_000
	// shownArguments is how many of a query's arguments EXPLAIN lists.
	shownArguments = 20
)

// errEnough ends a read that has all the rows that are wanted.
var errEnough = sqlerr.New(sqlerr.SuccessfulCompletion, "enough rows have been read")

// relation is a remote table, or a query whose text is fixed.
type relation struct {
	*server
	*description
	fixed   *statement
	purpose purpose
}

func (r *relation) wanted(ctx context.Context, scan *source.Scan) ([]*column, error) {
	if err := r.needImport(); err != nil && r.fixed == nil {
		return nil, err
	}
	columns := make([]*column, len(scan.Fields))
	for i, field := range scan.Fields {
		if columns[i] = r.columns[field-1]; columns[i].refused {
			return nil, r.link.Blame(ctx, sqlerr.Unsupported("reading column %s, of type %s,", columns[i].quoted, columns[i].remoteType).
				WithHint("Leave it out, or convert it there with FOREIGN TABLE (SELECT ...)@server."))
		}
	}
	return columns, nil
}

// Estimate implements [source.Rows].
func (r *relation) Estimate(ctx context.Context, scan *source.Scan) (rows int64, notes []string, err error) {
	columns, err := r.wanted(ctx, scan)
	if err != nil {
		return 0, nil, err
	}
	s := r.fixed
	if s == nil {
		s = remoteQuery(r.product, r.description, scan, columns)
	}
	notes = []string{"by the remote SQL " + strings.Join(strings.FieldsFunc(s.sql, func(r rune) bool { return r == '\n' }), " ")}
	var args []string
	for _, arg := range s.args[:min(len(s.args), shownArguments)] {
		args = append(args, deparse.String(fmt.Sprint(arg)))
	}
	if len(s.args) > shownArguments {
		args = append(args, fmt.Sprintf("and %d more", len(s.args)-shownArguments))
	}
	if args != nil {
		notes = append(notes, "with the arguments "+strings.Join(args, ", "))
	}
	if rows = r.rows; rows <= 0 {
		rows = unknownRows
	}
	if scan.Limit >= 0 {
		rows = min(rows, scan.Limit)
	}
	return rows, notes, nil
}

// Read implements [source.Rows].
func (r *relation) Read(ctx context.Context, scan *source.Scan, emit func(arrow.RecordBatch) error) error {
	wanted, err := r.wanted(ctx, scan)
	if err != nil {
		return err
	}
	s, sent, limit := r.fixed, wanted, int64(-1)
	switch {
	case s != nil:
		if sent = r.among(wanted); len(scan.Conditions) == 0 {
			limit = scan.Limit
		}
	case len(wanted) == 0:
		s, sent = remoteQuery(r.product, r.description, scan, nil), []*column{nil}
	default:
		s = remoteQuery(r.product, r.description, scan, wanted)
	}
	arriving := slices.DeleteFunc(slices.Clone(sent), func(c *column) bool { return c == nil })
	order := make([]int, len(wanted))
	for i, c := range wanted {
		order[i] = slices.Index(arriving, c)
	}

	var pace governor.Pace
	defer pace.Rest()
	var read int64
	var local error // It is not the remote server's fault.
	rows := batch.NewBuilder(typesOf(arriving))
	flush := func() error {
		pace.Moved(rows.Size())
		local = emit(batch.Select(rows.Finish(), order))
		pace.Rest()
		return local
	}
	err = r.with(ctx, r.purpose, func(conn connection) error {
		return conn.read(ctx, s, sent, func(row []types.Value) error {
			rows.AppendRow(row)
			switch read++; {
			case limit >= 0 && read >= limit:
				return errEnough
			case rows.Len() >= batchRows || rows.Size() >= batchBytes:
				return flush()
			case read%rowsPerStep == 0:
				return pace.Step(ctx)
			}
			return nil
		})
	})
	switch {
	case local != nil:
		return local
	case err != nil && !sqlerr.Is(err, errEnough.Code):
		return err
	case rows.Len() > 0:
		return flush()
	}
	return nil
}

// among returns all the relation's columns, with nil for each that is not wanted.
func (r *relation) among(wanted []*column) []*column {
	columns := make([]*column, len(r.columns))
	for _, c := range wanted {
		columns[c.ID-1] = c
	}
	return columns
}

func localColumns(columns []*column) []schema.Column {
	local := make([]schema.Column, len(columns))
	for i, c := range columns {
		local[i] = c.Column
	}
	return local
}

func typesOf(columns []*column) []types.Type {
	return (&schema.Relation{Columns: localColumns(columns)}).Types()
}
