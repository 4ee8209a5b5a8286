package querygrid

import (
	"context"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// An INSERT is sent once it is this large, which is well within MySQL's smallest default packet.
const insertRows, insertBytes = 1000, 1 << 20

// inserter gathers rows, and sends them when it is flushed.
type inserter interface {
	add(row []types.Value) (full bool, err error)
	flush(context.Context) error
}

// Apply implements [external.Sink]. It sends only the columns that the statement supplies, so that the others get their defaults.
func (r *relation) Apply(ctx context.Context, change *external.Change) error {
	if len(change.Supplied) == 0 {
		return sqlerr.Unsupported("inserting only defaults into a foreign server")
	}
	if change.Rows.Rows() == 0 {
		return nil
	}
	err := r.with(ctx, writing, func(conn connection) error {
		if err := r.insert(ctx, conn, change); err != nil {
			return err
		}
		// Once it is sent, a commit is waited for, so that a cancel does not leave its outcome unknown.
		patient, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
		defer cancel()
		err := conn.exec(patient, &statement{sql: "COMMIT"})
		if err != nil && (sqlerr.Is(err, sqlerr.ConnectionFailure) || patient.Err() != nil) {
			return sqlerr.New(sqlerr.TransactionResolutionUnknown, "no answer came to COMMIT, so the rows may or may not have been inserted")
		}
		return err
	})
	if err == nil && r.request.InTransactionBlock() {
		r.request.Notice(sqlerr.New(sqlerr.Warning, "the rows are committed at foreign server %q, and a rollback here will not remove them", r.link.Name))
	}
	return err
}

func (r *relation) insert(ctx context.Context, conn connection, change *external.Change) error {
	columns := make([]*column, len(change.Supplied))
	for i, place := range change.Supplied {
		columns[i] = r.columns[place]
	}
	into, err := conn.inserter(r.description, columns)
	if err != nil {
		return err
	}
	var pace governor.Pace
	defer pace.Rest()
	ts, rows := typesOf(columns), 0
	err = change.Each(ctx, func(b arrow.RecordBatch) error {
		for row := range batch.Rows(ts, batch.Select(b, change.Supplied)) {
			full, err := into.add(row)
			if rows++; err == nil && full {
				pace.Rest()
				err = into.flush(ctx)
			} else if err == nil && rows%rowsPerStep == 0 {
				err = pace.Step(ctx)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if pace.Rest(); err == nil {
		err = into.flush(ctx)
	}
	if err == nil {
		err = context.Cause(ctx)
	}
	return err
}

// valuesInserter inserts by statements of many rows.
type valuesInserter struct {
	product product
	conn    connection
	columns []*column
	start   string

	pending statement
	rows    []string
	bytes   int
}

func newValuesInserter(d product, conn connection, t *description, columns []*column) *valuesInserter {
	return &valuesInserter{product: d, conn: conn, columns: columns, start: "INSERT INTO " + t.name + " (" + listOf(columns) + ") VALUES "}
}

func (v *valuesInserter) add(row []types.Value) (full bool, err error) {
	markers := make([]string, len(row))
	for i, value := range row {
		if markers[i], err = v.product.bind(&v.pending, v.columns[i], value); err != nil {
			return false, err
		}
	}
	v.rows, v.bytes = append(v.rows, "("+strings.Join(markers, ", ")+")"), v.bytes+types.RowBytes(row)
	return len(v.rows) >= insertRows || v.bytes >= insertBytes || len(v.pending.args)+len(row) > maxArguments, nil
}

func (v *valuesInserter) flush(ctx context.Context) error {
	if len(v.rows) == 0 {
		return nil
	}
	s := &statement{v.start + strings.Join(v.rows, ", "), v.pending.args}
	v.pending, v.rows, v.bytes = statement{}, v.rows[:0], 0
	return v.conn.exec(ctx, s)
}
