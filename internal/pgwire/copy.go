package pgwire

import (
	"context"
	"io"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarn-db/tarn/internal/session"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

func copyFormats(binary bool, columns int) (overall byte, each []uint16) {
	if binary {
		overall = pgproto3.BinaryFormat
	}
	return overall, slices.Repeat([]uint16{uint16(overall)}, columns)
}

// CopyIn implements [session.Client].
func (c *connection) CopyIn(ctx context.Context, binary bool, columns int) (io.Reader, error) {
	overall, each := copyFormats(binary, columns)
	c.send(&pgproto3.CopyInResponse{OverallFormat: overall, ColumnFormatCodes: each})
	return &copyReader{connection: c, ctx: ctx}, c.flush()
}

type copyReader struct {
	connection *connection
	ctx        context.Context
	unread     []byte
	err        error
}

func (r *copyReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.unread, r.err = r.next()
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *copyReader) next() ([]byte, error) {
	message, err := r.connection.receiveWithin(r.ctx)
	if r.ctx.Err() != nil {
		return nil, context.Cause(r.ctx)
	}
	if err != nil {
		// Never io.EOF, which would pass a broken load off as a whole one.
		return nil, sqlerr.New(sqlerr.ConnectionFailure, "the connection failed during COPY")
	}
	switch m := message.(type) {
	case *pgproto3.CopyData:
		return m.Data, nil
	case *pgproto3.CopyDone:
		return nil, io.EOF
	case *pgproto3.CopyFail:
		return nil, sqlerr.New(sqlerr.QueryCanceled, "the client abandoned COPY: %s", m.Message)
	case *pgproto3.Flush, *pgproto3.Sync: // Sent by a client that did not know its statement was COPY.
		return nil, nil
	}
	r.connection.broken = violation("only COPY data is expected during COPY")
	return nil, r.connection.broken
}

// CopyOut implements [session.Client].
func (c *connection) CopyOut(binary bool, columns int) (session.CopyWriter, error) {
	overall, each := copyFormats(binary, columns)
	c.send(&pgproto3.CopyOutResponse{OverallFormat: overall, ColumnFormatCodes: each})
	return &copyWriter{output: &c.output}, c.err
}

type copyWriter struct {
	*output
	message pgproto3.CopyData
}

func (w *copyWriter) WriteRow(row []byte) error {
	w.message.Data = row
	w.send(&w.message)
	return w.err
}

func (w *copyWriter) Close() error {
	w.send(&pgproto3.CopyDone{})
	return w.err
}
