package peer

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// ErrMalformed says that a message cannot be decoded.
var ErrMalformed = sqlerr.New(sqlerr.ProtocolViolation, "another member sent a malformed message")

// Numbers appends what [Fields.Number] reads.
func Numbers(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = protowire.AppendVarint(dst, n)
	}
	return dst
}

// Bytes appends what [Fields.Bytes] reads.
func Bytes(dst, field []byte) []byte { return protowire.AppendBytes(dst, field) }

// Fields reads a payload. After an error it reads zeros.
type Fields struct {
	Rest []byte
	Err  error
}

func (f *Fields) skip(size int) {
	if size < 0 {
		f.Rest, f.Err = nil, ErrMalformed
	} else {
		f.Rest = f.Rest[size:]
	}
}

// Number reads a number.
func (f *Fields) Number() uint64 {
	n, size := protowire.ConsumeVarint(f.Rest)
	f.skip(size)
	return n
}

// Bytes reads part of the payload, without a copy.
func (f *Fields) Bytes() []byte {
	field, size := protowire.ConsumeBytes(f.Rest)
	f.skip(size)
	return field[:len(field):len(field)]
}
