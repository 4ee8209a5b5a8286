package fabric

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"io"
	"math"
	"math/bits"
	"sync"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
)

// The settings of gRPC that both ends share.
const (
	maxMessage = math.MaxInt32
	// The windows are fixed, since estimating them costs a ping for each burst of data.
	lineWindow       = 4 << 20
	connectionWindow = 16 << 20
	writeBuffer      = 256 << 10
	readBuffer       = 64 << 10
)

// The fields of FlightData that a packet can be.
const (
	heartbeatField protowire.Number = 0
	messageField   protowire.Number = 3    // app_metadata
	frameField     protowire.Number = 1000 // data_body
)

var errBadPacket = errors.New("a packet is not what the protocol calls for")

// packet is a FlightData with at most one field. Its data is in memory from [buffers].
type packet struct {
	field protowire.Number
	data  []byte
}

// codec moves packets with one copy in all, where the generated code would make three and allocate for each.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(proto.Name)} }

// Marshal gives a packet's data to gRPC, which frees it once it is written.
func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	p, ok := v.(packet)
	switch {
	case !ok:
		return c.CodecV2.Marshal(v)
	case p.field == heartbeatField:
		return nil, nil
	}
	header := protowire.AppendVarint(protowire.AppendTag(nil, p.field, protowire.BytesType), uint64(len(p.data)))
	return mem.BufferSlice{mem.SliceBuffer(header), mem.NewBuffer(&p.data, buffers)}, nil
}

// Unmarshal leaves it to the receiver to free a packet's data.
func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	p, ok := v.(*packet)
	if !ok {
		return c.CodecV2.Unmarshal(data, v)
	}
	if *p = (packet{}); data.Len() == 0 {
		return nil
	}
	r := data.Reader()
	defer r.Close()
	tag, tagErr := binary.ReadUvarint(r)
	size, sizeErr := binary.ReadUvarint(r)
	field, kind := protowire.DecodeTag(tag)
	if tagErr != nil || sizeErr != nil || kind != protowire.BytesType || size != uint64(r.Remaining()) {
		return errBadPacket
	}
	*p = packet{field, allocate(int(size))}
	_, err := io.ReadFull(r, p.data)
	return err
}

// bufferPool is a [mem.BufferPool] that, unlike gRPC's own, does not clear what is about to be overwritten.
// The pool at i holds buffers with room for at least 1<<i bytes.
type bufferPool [24]sync.Pool

var buffers = new(bufferPool)

func (p *bufferPool) Get(size int) *[]byte {
	class := bits.Len(uint(max(size, 1) - 1))
	if class >= len(p) {
		return new(make([]byte, size))
	}
	buffer, ok := p[class].Get().(*[]byte)
	if !ok {
		buffer = new(make([]byte, 1<<class))
	}
	*buffer = (*buffer)[:size]
	return buffer
}

func (p *bufferPool) Put(buffer *[]byte) {
	if class := bits.Len(uint(cap(*buffer))) - 1; class >= 0 && class < len(p) {
		p[class].Put(buffer)
	}
}

func allocate(size int) []byte { return *buffers.Get(size) }

func free(data []byte) { buffers.Put(&data) }

func pooledCopy(data []byte) []byte { return append(allocate(len(data))[:0], data...) }

// wire is one end of a line.
type wire struct {
	stream interface {
		SendMsg(any) error
		RecvMsg(any) error
	}
	sending sync.Mutex // Heartbeats come from a goroutine of their own.

	written, unread bytes.Buffer
	encoder         *gob.Encoder
	decoder         *gob.Decoder
}

func (w *wire) start() {
	w.encoder, w.decoder = gob.NewEncoder(&w.written), gob.NewDecoder(&w.unread)
}

func (w *wire) send(p packet) error {
	w.sending.Lock()
	defer w.sending.Unlock()
	return w.stream.SendMsg(p)
}

// sendFrame takes over a frame, which should be in memory from [allocate].
func (w *wire) sendFrame(frame []byte) error { return w.send(packet{frameField, frame}) }

func (w *wire) sendMessage(message any) error {
	w.written.Reset()
	if err := w.encoder.Encode(message); err != nil {
		return err
	}
	return w.send(packet{messageField, pooledCopy(w.written.Bytes())})
}

// receive waits for a message, and meanwhile hands each frame to onFrame, which must not keep it.
func (w *wire) receive(message any, onFrame func(frame []byte) error) error {
	for {
		var p packet
		err := w.stream.RecvMsg(&p)
		switch {
		case err != nil || p.field == heartbeatField:
		case p.field == messageField:
			w.unread = *bytes.NewBuffer(p.data)
			err = w.decoder.Decode(message)
			w.unread = bytes.Buffer{}
		case p.field == frameField && onFrame != nil:
			err = onFrame(p.data)
		default:
			err = errBadPacket
		}
		if free(p.data); err != nil || p.field == messageField {
			return err
		}
	}
}
