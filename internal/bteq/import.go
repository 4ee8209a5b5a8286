package bteq

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tarn-db/tarn/internal/bteq/record"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
)

// A batch holds this many records, or about this many bytes.
const (
	batchRecords = 2000
	batchBytes   = 4 << 20
)

// importFile supplies the records of requests that start with USING.
type importFile struct {
	*record.Reader
	file *os.File
}

func (w *words) importFile() action {
	format := record.Format{Mode: recordModes[w.accept("DATA", "INDICDATA")]}
	if format.Mode == record.Text && w.expect("VARTEXT", "REPORT") == "VARTEXT" {
		if format.Delimiter = "|"; w.atQuote() {
			format.Delimiter = w.separator()
		}
		if format.Delimiter == "" {
			w.expected("a delimiter")
		}
	}
	path := w.file()
	for w.has(","); !w.atEnd(); w.has(",") {
		if w.expect("SKIP", "NOBOM") == "SKIP" {
			w.has("=")
			format.Skip = w.number()
		}
	}
	return func(_ context.Context, j *job) error {
		j.closeImport()
		file, err := os.Open(path)
		if err != nil {
			j.status.code = badRecordNumber // So that the script's usual test finds it.
			return err
		}
		format.Charset = j.charset
		j.imported = &importFile{record.NewReader(file, format), file}
		return nil
	}
}

func (j *job) closeImport() {
	if j.imported != nil {
		j.imported.file.Close()
		j.imported = nil
	}
}

// load is one request, sent for each of some records.
type load struct {
	*job
	statements []*pgconn.StatementDescription
	// batches says that the statements only change rows, so that many records can share a transaction.
	batches bool
	tags    []pgconn.CommandTag
	counts  []int64
}

func (j *job) submitRecords(ctx context.Context, fields []parser.UsingField, request string, times int64) error {
	if j.imported == nil {
		j.status.code = badRecordNumber
		return errors.New("USING needs a file: .IMPORT one first")
	}
	if err := j.imported.Expect(fields); err != nil {
		j.status.code = badRecordNumber
		return err
	}
	l := &load{job: j, batches: times > 1}
	defer l.finish(ctx)
	if goOn, err := l.prepare(ctx, request, len(fields)); !goOn {
		return err
	}
	var batch []record.Record
	for size := 0; ; times-- {
		next, err := record.Record{}, io.EOF
		if times > 0 {
			next, err = j.imported.Next()
		}
		if err == nil {
			batch, size = append(batch, next), size+next.Size
			if l.batches && len(batch) < batchRecords && size < batchBytes {
				continue
			}
		}
		if goOn, err := l.send(ctx, batch); !goOn {
			return err
		}
		switch batch, size = batch[:0], 0; {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, record.ErrMalformed):
			if !j.failed(badRecordNumber, fmt.Sprintf("%s: %v", j.imported.file.Name(), err)) {
				return nil
			}
		case err != nil:
			j.status.code = badRecordNumber
			return err
		}
	}
}

func (l *load) prepare(ctx context.Context, request string, fields int) (goOn bool, _ error) {
	texts, _ := parser.SplitIn(l.dialect, request+"\n;")
	for i, text := range texts {
		prepared, err := l.conn.Prepare(ctx, "bteq"+strconv.Itoa(i), text, slices.Repeat([]uint32{pgtype.VarcharOID}, fields))
		if err != nil {
			_, err = l.settle(err, text)
			return false, err
		}
		trees, _ := parser.ParseIn(l.dialect, text) // The server has parsed it.
		l.statements = append(l.statements, prepared)
		l.batches = l.batches && prepared.Fields == nil && len(trees) == 1 && changesRows(trees[0])
	}
	l.tags, l.counts = make([]pgconn.CommandTag, len(texts)), make([]int64, len(texts))
	return true, nil
}

func changesRows(tree ast.Statement) bool {
	switch tree.(type) {
	case *ast.Insert, *ast.Update, *ast.Delete, *ast.Merge:
		return true
	}
	return false
}

// send gives each record the outcome that it would have alone. A batch that fails has been undone, and is halved.
func (l *load) send(ctx context.Context, batch []record.Record) (goOn bool, _ error) {
	if len(batch) == 0 || ctx.Err() != nil {
		return ctx.Err() == nil, nil
	}
	// In Teradata's mode an error undoes all of the script's own transaction, so a batch could not be sent again.
	if len(batch) == 1 || l.conn.TxStatus() == 'I' || l.dialect == dialect.TeradataANSI {
		err := l.exchange(ctx, batch)
		failure, refused := errors.AsType[*pgconn.PgError](err)
		if !refused || l.conn.IsClosed() {
			return l.settle(err, "")
		}
		if len(batch) == 1 {
			failure.Where = fmt.Sprintf("%s, record %d", l.imported.file.Name(), batch[0].Number)
			return l.settle(err, "")
		}
	}
	if goOn, err := l.send(ctx, batch[:len(batch)/2]); !goOn {
		return false, err
	}
	return l.send(ctx, batch[len(batch)/2:])
}

// exchange sends records as one request.
func (l *load) exchange(ctx context.Context, batch []record.Record) error {
	var request pgconn.Batch
	for _, r := range batch {
		for _, st := range l.statements {
			request.ExecPrepared(st.Name, r.Fields, nil, nil)
		}
	}
	results := l.conn.ExecBatch(ctx, &request)
	if !l.batches {
		return l.print(results)
	}
	counts := slices.Clone(l.counts)
	for i := 0; results.NextResult(); i = (i + 1) % len(counts) {
		if tag, err := results.ResultReader().Close(); err == nil {
			l.tags[i], counts[i] = tag, counts[i]+tag.RowsAffected()
		}
	}
	err := results.Close()
	if err == nil {
		l.counts = counts
	}
	return err
}

func (l *load) finish(ctx context.Context) {
	for i, tag := range l.tags {
		if tag.String() != "" {
			l.count(tag, l.counts[i])
		}
	}
	for _, st := range l.statements {
		if l.conn != nil {
			_ = l.conn.Deallocate(ctx, st.Name) // It fails only with the session.
		}
	}
}
