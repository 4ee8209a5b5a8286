package flightsql

import (
	"bytes"
	"context"
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	protocol "github.com/apache/arrow-go/v18/arrow/flight/flightsql"

	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// DoPutCommandStatementIngest loads a client's batches by COPY, in one transaction with the making of their table.
func (*service) DoPutCommandStatementIngest(call context.Context, command protocol.StatementIngest, batches flight.MessageReader) (rows int64, _ error) {
	c := clientOf(call)
	for name := range command.GetOptions() {
		return 0, sqlerr.Unsupported("the option %q of an ingestion", name)
	}
	var name []string
	for _, part := range []string{command.GetCatalog(), command.GetSchema(), command.GetTable()} {
		if part != "" {
			name = append(name, parser.QuoteIdent(part))
		}
	}
	if command.GetTable() == "" || command.GetCatalog() != "" && command.GetCatalog() != c.database {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "an ingestion must name a table of the session's database")
	} else if command.GetCatalog() != "" {
		name = name[1:]
	}
	if command.GetTemporary() && len(name) == 1 {
		name = []string{"pg_temp", name[0]}
	} else if command.GetTemporary() {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "a temporary table cannot be given a schema")
	}
	table := strings.Join(name, ".")
	// ADBC's driver names no transaction here, and means the one that it has.
	st := &statement{fresh: len(command.GetTransactionId()) > 0, transaction: command.GetTransactionId()}
	err := c.withStatement(call, st, func(ctx context.Context) (err error) {
		data := &csvReader{ctx: ctx, batches: batches}
		if data.batch, err = receive(ctx, batches); err != nil {
			return err
		}
		var names, columns []string
		for _, field := range batches.Schema().Fields() {
			t, err := typeFor(field.Type)
			if err != nil {
				return err
			}
			names, columns = append(names, parser.QuoteIdent(field.Name)), append(columns, parser.QuoteIdent(field.Name)+" "+t.String())
		}
		if err := c.makeTable(ctx, table, columns, command.GetTableDefinitionOptions()); err != nil {
			return err
		}
		c.copyData = data
		defer func() { c.copyData = nil }()
		r, err := c.executeOwn(ctx, "COPY "+table+" ("+strings.Join(names, ", ")+") FROM STDIN (FORMAT csv)", nil)
		if err == nil {
			rows, err = count(ctx, r)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return rows, nil
}

func (c *client) makeTable(ctx context.Context, table string, columns []string, how *protocol.TableDefinitionOptions) error {
	var exists bool
	err := c.ask(ctx, "SELECT 1 WHERE to_regclass($1) IS NOT NULL", []*string{&table}, func([]string) error {
		exists = true
		return nil
	})
	switch {
	case err != nil:
		return err
	case !exists && how.GetIfNotExist() != protocol.TableDefinitionOptionsTableNotExistOptionCreate:
		return nil // COPY says that it is missing.
	case exists && how.GetIfExists() == protocol.TableDefinitionOptionsTableExistsOptionAppend:
		return nil
	case exists && how.GetIfExists() != protocol.TableDefinitionOptionsTableExistsOptionReplace:
		return sqlerr.New(sqlerr.DuplicateTable, "relation %s already exists", table)
	case exists:
		if err := c.ask(ctx, "DROP TABLE "+table, nil, nil); err != nil {
			return err
		}
	}
	return c.ask(ctx, "CREATE TABLE "+table+" ("+strings.Join(columns, ", ")+")", nil, nil)
}

// csvReader reads batches as CSV, in which every value but NULL is quoted.
type csvReader struct {
	ctx     context.Context
	batches flight.MessageReader
	batch   arrow.RecordBatch // Nil at the end.
	row     int
	text    []byte
	pending bytes.Buffer
}

func (r *csvReader) Read(p []byte) (_ int, err error) {
	defer func() {
		if recover() != nil { // A batch's buffers may be shorter than it says.
			err = errMalformed
		}
	}()
	for r.batch != nil && r.pending.Len() < len(p) {
		if r.row >= int(r.batch.NumRows()) {
			if r.batch, err = receive(r.ctx, r.batches); err != nil {
				return 0, err
			}
			r.row = 0
			continue
		}
		line := r.pending.AvailableBuffer()
		for i, column := range r.batch.Columns() {
			if i > 0 {
				line = append(line, ',')
			}
			if text := textOf(r.text, column, r.row); text != nil {
				line, r.text = appendQuoted(line, text, '"'), text
			}
		}
		r.pending.Write(append(line, '\n'))
		r.row++
	}
	if r.pending.Len() == 0 {
		return 0, io.EOF
	}
	return r.pending.Read(p)
}
