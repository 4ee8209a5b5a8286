package pgwire

import (
	"io"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// flushSize is how much output gathers before it is written in the middle of a request.
const flushSize = 128 << 10

// output buffers messages. After a failed write it drops them, and keeps the error.
type output struct {
	writer io.Writer
	buffer []byte
	err    error
}

func (o *output) send(message pgproto3.BackendMessage) {
	encoded, err := message.Encode(o.buffer)
	if err != nil {
		o.err = err
		return
	}
	o.buffer = encoded
	_ = o.flushIfFull()
}

func (o *output) flushIfFull() error {
	if len(o.buffer) >= flushSize {
		o.write()
	}
	return o.err
}

// flush writes everything, and gives up a large buffer, since the connection may now be idle.
func (o *output) flush() error {
	if o.write(); cap(o.buffer) > flushSize/8 {
		o.buffer = nil
	}
	return o.err
}

func (o *output) write() {
	if o.err == nil && len(o.buffer) > 0 {
		_, o.err = o.writer.Write(o.buffer)
	}
	o.buffer = o.buffer[:0]
}

// printable keeps a message that quotes bad input from breaking its frame or its encoding.
func printable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", `\0`), "\uFFFD")
}

func report(severity string, e *sqlerr.Error) *pgproto3.ErrorResponse {
	return &pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: string(e.Code), Position: int32(e.Position),
		Message: printable(e.Message), Detail: printable(e.Detail), Hint: printable(e.Hint), Where: printable(e.Where),
	}
}

func (o *output) sendError(severity string, e *sqlerr.Error) { o.send(report(severity, e)) }

// Notice implements session.Client.
func (o *output) Notice(severity string, e *sqlerr.Error) {
	o.send((*pgproto3.NoticeResponse)(report(severity, e)))
}

// ParameterStatus implements session.Client.
func (o *output) ParameterStatus(name, value string) {
	o.send(&pgproto3.ParameterStatus{Name: name, Value: value})
}
