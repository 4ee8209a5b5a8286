package flightsql

import (
	"github.com/apache/arrow-go/v18/arrow/flight"
	protocol "github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// DoGet sends a statement's result from the memory of its batches, which the library's own would copy twice.
func (f front) DoGet(ticket *flight.Ticket, stream flight.FlightService_DoGetServer) error {
	ofStatement, other := protocol.GetStatementQueryTicket(ticket)
	if other != nil {
		return f.FlightServer.DoGet(ticket, stream)
	}
	r := clientOf(stream.Context()).results.find(ofStatement.GetStatementHandle())
	if r == nil || r.claimed.Swap(true) {
		return sqlerr.New(sqlerr.InvalidCursorName, "the session has no result for that ticket").
			WithDetail("A result can be fetched once, within %s.", ticketLife)
	}
	w := ipc.NewWriterWithPayloadWriter(sender{stream}, ipc.WithSchema(r.schema))
	if err := r.send(stream.Context(), w.Write); err != nil {
		return sqlerr.From(err)
	}
	return w.Close()
}

// The numbers of FlightData's fields.
const headerField, bodyField = 2, 1000

// pieces is an encoded message. Writing to it keeps the bytes, so they must never change.
type pieces mem.BufferSlice

func (p *pieces) Write(piece []byte) (int, error) {
	*p = append(*p, mem.SliceBuffer(piece))
	return len(piece), nil
}

// sender is an [ipc.PayloadWriter] of FlightData.
type sender struct{ stream grpc.ServerStream }

func (sender) Start() error { return nil }
func (sender) Close() error { return nil }

func (s sender) WritePayload(payload ipc.Payload) error {
	message := pieces{mem.SliceBuffer(nil)}
	if err := payload.SerializeBody(&message); err != nil {
		return err
	}
	header := payload.Meta()
	defer header.Release()
	start := protowire.AppendBytes(protowire.AppendTag(nil, headerField, protowire.BytesType), header.Bytes())
	start = protowire.AppendVarint(protowire.AppendTag(start, bodyField, protowire.BytesType), uint64(mem.BufferSlice(message).Len()))
	message[0] = mem.SliceBuffer(start)
	if err := s.stream.SendMsg(message); err != nil {
		return errHungUp
	}
	return nil
}

// codec passes on what is encoded already.
type codec struct{ encoding.CodecV2 }

func (c codec) Marshal(message any) (mem.BufferSlice, error) {
	if encoded, ok := message.(pieces); ok {
		return mem.BufferSlice(encoded), nil
	}
	return c.CodecV2.Marshal(message)
}
