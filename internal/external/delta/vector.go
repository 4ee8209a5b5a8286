package delta

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	// A vector starts with one of these: little-endian for the portable form, or big-endian for the one that came before it.
	portableMagic = 1681511377
	nativeMagic   = 1681511376

	vectorFileVersion = 1
	maxVectorBytes    = 256 << 20
	encodedUUID       = 20
	z85Digits         = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
)

// vector says where a file's deleted positions are.
type vector struct {
	Storage     string `json:"storageType"`
	Text        string `json:"pathOrInlineDv"`
	Offset      int64  `json:"offset"`
	Size        int64  `json:"sizeInBytes"`
	Cardinality int64  `json:"cardinality"`
}

// vectorPlace returns the file of a vector that is not inline.
func (t *table) vectorPlace(ctx context.Context, v *vector) (lake.Place, error) {
	switch v.Storage {
	case "p":
		return t.resolve(ctx, t.folder, v.Text)
	case "u":
		split := max(len(v.Text)-encodedUUID, 0)
		raw, _ := decodeZ85(v.Text[split:]) // No bytes are no UUID.
		id, err := uuid.FromBytes(raw)
		if err != nil {
			return lake.Place{}, t.damaged("%.100q is not the name of a deletion vector", v.Text)
		}
		return t.folder.In(strings.TrimPrefix(v.Text[:split]+"/", "/") + "deletion_vector_" + id.String() + ".bin"), nil
	}
	return lake.Place{}, sqlerr.Unsupported("the storage type %.20q of a deletion vector, which table %q has,", v.Storage, t.name.String())
}

func (t *table) readVector(ctx context.Context, f *file) (*roaring64.Bitmap, error) {
	v, name := f.Vector, "the deletion vector of "+f.Path
	if v.Size < 0 || v.Size > maxVectorBytes || v.Offset < 0 || v.Offset > math.MaxInt32 {
		return nil, damaged(name, errors.New("its size or offset is out of range"))
	}
	data, err := t.vectorBytes(ctx, v)
	if err != nil {
		return nil, damaged(name, err)
	}
	deleted, err := decodeVector(data)
	if err == nil && int64(deleted.GetCardinality()) != v.Cardinality {
		err = fmt.Errorf("it has %d rows in place of %d", deleted.GetCardinality(), v.Cardinality)
	}
	if err != nil {
		return nil, damaged(name, err)
	}
	return deleted, nil
}

func (t *table) vectorBytes(ctx context.Context, v *vector) ([]byte, error) {
	if v.Storage == "i" {
		data, err := decodeZ85(v.Text)
		return data[:min(v.Size, int64(len(data)))], err
	}
	place, err := t.vectorPlace(ctx, v)
	if err != nil {
		return nil, err
	}
	o, err := place.Bucket.Stat(ctx, place.Key)
	if err != nil {
		return nil, err
	}
	// A file is its version and then, for each vector, its size, its bytes and their CRC-32.
	offset, length := max(v.Offset, 1), 4+v.Size+4
	if offset+length > o.Size {
		return nil, errors.New("its file is too short")
	}
	var record bytes.Buffer
	if offset == 1 {
		offset, length = 0, length+1
	}
	if err := place.Bucket.CopyRange(ctx, &record, o, offset, length); err != nil {
		return nil, err
	}
	if offset == 0 {
		if version := record.Next(1)[0]; version != vectorFileVersion {
			return nil, sqlerr.Unsupported("version %d of a deletion vector's file, which table %q has,", version, t.name.String())
		}
	}
	size, data := binary.BigEndian.Uint32(record.Next(4)), record.Next(int(v.Size))
	if int64(size) != v.Size || crc32.ChecksumIEEE(data) != binary.BigEndian.Uint32(record.Next(4)) {
		return nil, errors.New("its size or checksum is wrong")
	}
	return data, nil
}

// decodeVector reads the 32-bit bitmaps that make up a vector. No file has rows past the first of them.
func decodeVector(data []byte) (_ *roaring64.Bitmap, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	var count uint64
	switch {
	case len(data) >= 12 && binary.LittleEndian.Uint32(data) == portableMagic:
		if count, data = binary.LittleEndian.Uint64(data[4:]), data[12:]; count > 0 && !bytes.HasPrefix(data, make([]byte, 4)) {
			count = math.MaxUint64
		}
	case len(data) >= 8 && binary.BigEndian.Uint32(data) == nativeMagic:
		count, data = uint64(binary.BigEndian.Uint32(data[4:])), data[8:]
	default:
		return nil, errors.New("it is in no known format")
	}
	if count == 0 {
		return roaring64.New(), nil
	} else if count > 1 || len(data) < 4 {
		return nil, errors.New("it names rows past the first 2^32 of a file")
	}
	low := roaring.New()
	if _, err := low.ReadFrom(bytes.NewReader(data[4:])); err != nil { // The four are its key, or its length.
		return nil, err
	}
	if err := checkOrder(low); err != nil {
		return nil, err
	}
	return roaring64.Roaring32AsRoaring64(low), nil
}

// checkOrder refuses a malformed bitmap. The library also objects to runs that are merely wasteful, which other writers make.
func checkOrder(b *roaring.Bitmap) error {
	b.RunOptimize()
	return b.Validate()
}

func decodeZ85(text string) ([]byte, error) {
	const group = 5
	if len(text)%group != 0 {
		return nil, errors.New("its text is cut short")
	}
	data := make([]byte, 0, len(text)/group*4)
	for ; text != ""; text = text[group:] {
		var n uint64
		for _, c := range []byte(text[:group]) {
			digit := strings.IndexByte(z85Digits, c)
			if n = n*uint64(len(z85Digits)) + uint64(digit); digit < 0 || n > math.MaxUint32 {
				return nil, errors.New("its text is not Z85")
			}
		}
		data = binary.BigEndian.AppendUint32(data, uint32(n))
	}
	return data, nil
}
