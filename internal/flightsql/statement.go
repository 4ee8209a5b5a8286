package flightsql

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	protocol "github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarn-db/tarn/internal/session"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// statement is a text. It is prepared anew for each call, since its parameters take their types from the values given.
type statement struct {
	sql      string
	inferred []types.Type // The types of its parameters, as the text alone gives them.
	bound    atomic.Pointer[arguments]
	// fresh says that the call must name the session's transaction, and transaction is the one that it did.
	fresh       bool
	transaction []byte
}

func given(command protocol.StatementQuery) *statement {
	return &statement{sql: command.GetQuery(), fresh: true, transaction: command.GetTransactionId()}
}

// arguments is a row of parameters as texts, of which nil is NULL.
type arguments struct {
	oids  []uint32 // 0 leaves a type to the statement.
	texts [][]byte
}

var errNoStatement = sqlerr.New(sqlerr.InvalidStatementName, "the session has no such prepared statement")

// withStatement is request for a statement, within the client's transaction if it has one.
func (c *client) withStatement(call context.Context, st *statement, body func(context.Context) error) error {
	if st == nil {
		return errNoStatement
	}
	var refusal error // It leaves the transaction as it was.
	err := c.request(call, func(ctx context.Context) error {
		if refusal = c.checkTransaction(st); refusal != nil {
			return nil
		}
		if err := c.enterTransaction(ctx); err != nil {
			return err
		}
		return body(ctx)
	})
	return cmp.Or(refusal, err)
}

func (c *client) prepare(ctx context.Context, sql string, oids []uint32) (*session.Prepared, error) {
	if err := c.session.Prepare(ctx, "", sql, oids); err != nil {
		return nil, err
	}
	return c.session.Prepared("")
}

func (c *client) execute(ctx context.Context, p *session.Prepared, texts [][]byte) (*session.Result, error) {
	if len(texts) != len(p.Params) {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "%d values are given for %d parameters", len(texts), len(p.Params))
	} else if p.Empty() {
		return nil, sqlerr.New(sqlerr.SyntaxError, "the text has no statement")
	}
	args := make([]session.Argument, len(texts))
	for i, text := range texts {
		var err error
		if args[i], err = c.session.Argument(p, i, text, false); err != nil {
			placed := *sqlerr.From(err)
			placed.Where = fmt.Sprintf("parameter $%d", i+1)
			return nil, &placed
		}
	}
	return c.session.ExecutePrepared(ctx, p, args)
}

// count reads a result to its end and closes it. It returns the number in its tag, or -1.
func count(ctx context.Context, r *session.Result) (int64, error) {
	defer r.Close()
	rows := int64(len(r.Values()) / max(len(r.Columns), 1))
	err := eachBatch(ctx, r, func(b arrow.RecordBatch) error {
		rows += b.NumRows()
		return nil
	})
	tag := r.AppendTag(nil, rows)
	if n, missing := strconv.ParseInt(string(tag[bytes.LastIndexByte(tag, ' ')+1:]), 10, 64); missing == nil {
		return n, err
	}
	return -1, err
}

// query runs a statement, and says how to fetch its rows. A change has been committed by then, unless it is in a transaction.
func (c *client) query(call context.Context, st *statement, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	var held *result
	info := &flight.FlightInfo{FlightDescriptor: descriptor, TotalRecords: -1, TotalBytes: -1, Ordered: true}
	err := c.withStatement(call, st, func(ctx context.Context) error {
		if err := c.results.checkRoom("results that have not been fetched"); err != nil {
			return err
		}
		args := st.bound.Load()
		if args == nil {
			args = &arguments{}
		}
		p, err := c.prepare(ctx, st.sql, args.oids)
		if err != nil {
			return err
		}
		r, err := c.execute(ctx, p, args.texts)
		if err != nil {
			return err
		} else if r.Columns == nil {
			info.TotalRecords, err = count(ctx, r)
			return err
		}
		held = c.hold(ctx, r)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if held == nil {
		info.Schema = serialize(arrow.NewSchema(nil, nil))
		return info, nil
	} else if err := held.settle(); err != nil {
		return nil, err
	}
	ticket, err := protocol.CreateStatementQueryTicket([]byte(held.handle))
	info.Schema, info.Endpoint = serialize(held.schema), []*flight.FlightEndpoint{{Ticket: &flight.Ticket{Ticket: ticket}}}
	return info, err
}

// settle ends the request at once if it is not a query, or its rows are at hand, and then returns its failure.
func (r *result) settle() (err error) {
	r.whileOpen(func() {
		if len(r.source.Values()) > 0 || !bytes.HasPrefix(r.source.AppendTag(nil, 0), []byte("SELECT")) {
			r.detach()
		}
	})
	select {
	case <-r.ended:
		if err = r.failure; err != nil {
			r.expire()
		}
	default:
	}
	return err
}

func serialize(schema *arrow.Schema) []byte {
	return flight.SerializeSchema(schema, memory.DefaultAllocator)
}

// update runs a statement once for each row of parameters, or just once if there are none, all in one transaction.
func (c *client) update(call context.Context, st *statement, parameters flight.MessageReader) (total int64, _ error) {
	err := c.withStatement(call, st, func(ctx context.Context) error {
		var p *session.Prepared
		run := func(args *arguments) (err error) {
			if p == nil {
				if p, err = c.prepare(ctx, st.sql, args.oids); err != nil {
					return err
				}
			}
			r, err := c.execute(ctx, p, args.texts)
			if err != nil {
				return err
			}
			n, err := count(ctx, r)
			total = max(total+n, -1)
			return err
		}
		if parameters != nil {
			if given, err := st.eachRow(ctx, parameters, run); given || err != nil {
				return err
			}
		}
		return run(&arguments{})
	})
	return total, err
}

// eachRow visits the rows that a client sends, and reports whether they have columns.
func (st *statement) eachRow(ctx context.Context, parameters flight.MessageReader, visit func(*arguments) error) (given bool, err error) {
	for {
		b, err := receive(ctx, parameters)
		switch {
		case err != nil:
			return given, err
		case b == nil:
			return given || parameters.Schema() != nil && parameters.Schema().NumFields() > 0, nil
		case b.NumCols() == 0:
			continue
		}
		args := arguments{oids: make([]uint32, b.NumCols()), texts: make([][]byte, b.NumCols())}
		for i, column := range b.Columns() {
			t, err := typeFor(column.DataType())
			if err != nil {
				return true, err
			}
			if i >= len(st.inferred) || !leavesType(t, st.inferred[i]) {
				args.oids[i] = t.OID()
			}
		}
		given = true
		for row := range int(b.NumRows()) {
			for i, column := range b.Columns() {
				args.texts[i] = textOf(args.texts[i], column, row)
			}
			if ctx.Err() != nil {
				return true, context.Cause(ctx)
			} else if err := visit(&args); err != nil {
				return true, err
			}
		}
	}
}

// receive returns a client's next batch, or nil. It gives up when ctx ends, though the client is silent.
func receive(ctx context.Context, from flight.MessageReader) (arrow.RecordBatch, error) {
	type message struct {
		batch arrow.RecordBatch
		err   error
	}
	arrived := make(chan message, 1)
	from.Retain()
	go func() { // It ends with the call at the latest.
		m := message{err: errMalformed}
		defer func() {
			_ = recover() // The decoder trusts what a message says of its own lengths.
			from.Release()
			arrived <- m
		}()
		if from.Next() {
			m = message{batch: from.RecordBatch()}
		} else if err := from.Err(); err == nil || errors.Is(err, io.EOF) {
			m.err = nil
		} else {
			m.err = sqlerr.New(sqlerr.ProtocolViolation, "the rows cannot be read: %v", err)
		}
	}()
	select {
	case m := <-arrived:
		return m.batch, m.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// leavesType reports whether a value is read as the type that the statement infers, as a literal would be.
func leavesType(given, inferred types.Type) bool {
	if given.Array != inferred.Array {
		return given.Is(types.Text)
	}
	number := inferred.Element()
	return given.Kind == types.Text || given.Element().IsInteger() && (number.IsInteger() || number.IsFloat() || number.Is(types.Numeric))
}

func (c *client) describe(call context.Context, st *statement) (result *arrow.Schema, parameters []types.Type, err error) {
	err = c.withStatement(call, st, func(ctx context.Context) error {
		var oids []uint32
		if args := st.bound.Load(); args != nil {
			oids = args.oids
		}
		p, err := c.prepare(ctx, st.sql, oids)
		if err == nil {
			result, parameters = newEncoder(p.Columns).schema, slices.Clone(p.Params)
		}
		return err
	})
	return result, parameters, err
}

func (c *client) schemaOf(call context.Context, st *statement) (*flight.SchemaResult, error) {
	schema, _, err := c.describe(call, st)
	if err != nil {
		return nil, err
	}
	return &flight.SchemaResult{Schema: serialize(schema)}, nil
}
