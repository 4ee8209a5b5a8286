package textfile

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Past its first freeBytes, a file may expand to MaxExpansion times its size.
const (
	MaxExpansion  = 1000
	freeBytes     = 256 << 20
	maxZstdWindow = 128 << 20
)

var compressions = []struct {
	name, signature string
	open            func(io.Reader) (io.Reader, error)
}{
	{"gzip", "\x1f\x8b", func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }},
	{"zstd", "\x28\xb5\x2f\xfd", func(r io.Reader) (io.Reader, error) {
		// Without concurrency the decoder starts no goroutine, and so needs no closing.
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	}},
	{"bzip2", "BZh?1AY&SY", func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }},
	{"lz4", "\x04\x22\x4d\x18", func(r io.Reader) (io.Reader, error) { return lz4.NewReader(r), nil }},
	{"snappy", "\xff\x06\x00\x00sNaPpY", func(r io.Reader) (io.Reader, error) { return s2.NewReader(r), nil }},
}

// Decompress returns what r holds, whether or not it is compressed with gzip, zstd, bzip2, lz4 or framed snappy.
func Decompress(r io.Reader) (io.Reader, error) {
	source := &countingReader{Reader: r}
	buffered := bufio.NewReaderSize(source, 64<<10)
	start, err := buffered.Peek(16)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	at := compressionOf(string(start))
	if at < 0 {
		return buffered, nil
	}
	e := &expander{name: compressions[at].name, source: source}
	e.plain, err = compressions[at].open(buffered)
	return e, e.explain(err)
}

// IsCompressed reports whether [Decompress] would change a file that starts so.
func IsCompressed(start string) bool { return compressionOf(start) >= 0 }

// compressionOf returns a place in compressions, or -1. In a signature, a question mark stands for any byte.
func compressionOf(start string) int {
	for i, c := range compressions {
		before, after, _ := strings.Cut(c.signature, "?")
		if strings.HasPrefix(start, before) && strings.HasPrefix(start[min(len(before)+1, len(start)):], after) {
			return i
		}
	}
	return -1
}

type countingReader struct {
	io.Reader
	bytes int64
	err   error
}

func (c *countingReader) Read(p []byte) (n int, err error) {
	n, c.err = c.Reader.Read(p)
	c.bytes += int64(n)
	return n, c.err
}

type expander struct {
	name   string
	source *countingReader
	plain  io.Reader
	bytes  int64
}

func (e *expander) Read(p []byte) (int, error) {
	n, err := e.plain.Read(p)
	if e.bytes += int64(n); e.bytes > freeBytes+MaxExpansion*e.source.bytes {
		return 0, sqlerr.New(sqlerr.ProgramLimitExceeded, "the %s data expands to more than %d times its size", e.name, MaxExpansion).
			WithHint("If that is intended, decompress the file first.")
	}
	return n, e.explain(err)
}

// explain tells damaged data from a failure to fetch it.
func (e *expander) explain(err error) error {
	switch {
	case e.source.err != nil && !errors.Is(e.source.err, io.EOF):
		return e.source.err
	case err == nil || err == io.EOF: //nolint:errorlint // A wrapped EOF is a stream that stops short.
		return err
	}
	return sqlerr.New(sqlerr.DataCorrupted, "the %s data is damaged or cut short: %v", e.name, err)
}

// checkIsText refuses the start of a file of another kind.
func checkIsText(start string) error {
	for _, kind := range []struct{ signature, name, hint string }{
		{"PK\x03\x04", "a ZIP archive or an Excel workbook", "Unpack it, or save the sheet as CSV."},
		{"\xd0\xcf\x11\xe0", "an Excel workbook", "Save the sheet as CSV."},
		{"\xfd7zXZ\x00", "compressed with xz", "Decompress it, or use gzip, zstd, bzip2, lz4 or snappy."},
		{"PAR1\x15", "Parquet", "Read it as Parquet, and do not compress it as a whole."},
		{"Obj\x01", "Avro", "Convert it to Parquet, CSV or JSON."},
		{"PGCOPY\n", "in COPY's binary format", "Use COPY."},
		{"<?xml", "XML", "Convert it to CSV or JSON."},
		{"<!DOCTYPE", "a web page", "Its download may have failed."},
	} {
		if strings.HasPrefix(start, kind.signature) {
			return sqlerr.New(sqlerr.FeatureNotSupported, "the file is %s, not CSV or JSON", kind.name).WithHint("%s", kind.hint)
		}
	}
	const tarMarkAt = 257
	if len(start) > tarMarkAt && strings.HasPrefix(start[tarMarkAt:], "ustar") && strings.Contains(start[:tarMarkAt], "\x00") {
		return sqlerr.New(sqlerr.FeatureNotSupported, "the file is a tar archive, not CSV or JSON").WithHint("Unpack it.")
	}
	if start = start[:min(len(start), 16)]; strings.Count(start, "\x00") > len(start)/3 {
		return ambiguous("the file is not text, or is UTF-16 without a byte order mark").
			WithHint("For UTF-16, set the option encoding to utf16le or utf16be.")
	}
	return nil
}
