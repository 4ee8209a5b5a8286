package archive

import (
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Chunk names some content.
type Chunk struct {
	In     string `json:"in"` // The backup whose folder holds it.
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
	Stored int64  `json:"stored"` // The size of its object.
}

func (c *Chunk) key() string { return c.In + "/" + c.SHA256 }

// The codecs. Their numbers are stored.
const (
	plain byte = iota
	zstandard
)

// maxChunkSize is more than the largest row, and than the manifest of several terabytes.
const maxChunkSize = 2 << 30

// These options are valid, so neither fails.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
		return d
	})
)

// Read returns a chunk's content.
func (a *Archive) Read(ctx context.Context, c *Chunk) ([]byte, error) {
	data, err := a.objects.Read(ctx, c.key())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, a.damaged(c.key(), "missing")
	case err != nil:
		return nil, err
	case len(data) == 0 || int64(len(data)) != c.Stored || data[0] > zstandard || c.Size < 0 || c.Size > maxChunkSize:
		return nil, a.damaged(c.key(), "damaged")
	}
	content := data[1:]
	if data[0] == zstandard {
		const slack = 64 // The fast decoder writes a little past the end.
		content, err = decoder().DecodeAll(content, make([]byte, 0, c.Size+slack))
	}
	if err != nil || hashOf(content) != c.SHA256 {
		return nil, a.damaged(c.key(), "damaged")
	}
	return content, nil
}

// Entries visits the keys and values in a chunk that [Entries] filled.
func (a *Archive) Entries(ctx context.Context, c *Chunk, visit func(key, value []byte) error) error {
	rest, err := a.Read(ctx, c)
	var key []byte
	for err == nil && len(rest) > 0 {
		var lengths [3]uint64
		for i := range lengths {
			n, size := binary.Uvarint(rest)
			if size <= 0 || n > maxChunkSize {
				return errMalformed
			}
			lengths[i], rest = n, rest[size:]
		}
		shared, own, end := lengths[0], lengths[1], lengths[1]+lengths[2]
		if shared > uint64(len(key)) || end > uint64(len(rest)) {
			return errMalformed
		}
		key = append(key[:shared], rest[:own]...)
		err, rest = visit(key, rest[own:end]), rest[end:]
	}
	return err
}

var errMalformed = sqlerr.New(sqlerr.DataCorrupted, "the backup holds a malformed entry")
