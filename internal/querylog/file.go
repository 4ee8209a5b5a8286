package querylog

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// A file is named after its class and the id of its first entry, as in keyed-0006481d5c0f3a21. It is a header and then frames:
//
//	header  version (1) | size of the file (8) | entries (8) | next id (8) | first written (8) | last written (8) | checksum (4)
//	frame   checksum (4) | length of the run (4) | user (8) | id of its first entry (8) | collected (8) | run
//
// Numbers are big-endian, and times are [Micros]. A checksum is the CRC-32C of the rest of its header or frame.
// The header is written again after the frames that it counts, and whatever lies beyond its size is not read.
const (
	formatVersion = 3
	headerSize    = 1 + 5*8 + 4
	frameHeadSize = 4 + 4 + 3*8
	// maxRun is beyond any that is written, and keeps a damaged length from taking much memory.
	maxRun = 4 << 20
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("it is damaged")
)

// file describes one that has been written.
type file struct {
	path                  string
	size, entries, nextID int64
	first, last           Micros
}

func (f *file) fields() []*int64 { return []*int64{&f.size, &f.entries, &f.nextID, &f.first, &f.last} }

func (f *file) header() []byte {
	header := []byte{formatVersion}
	for _, n := range f.fields() {
		header = binary.BigEndian.AppendUint64(header, uint64(*n))
	}
	return binary.BigEndian.AppendUint32(header, crc32.Checksum(header, castagnoli))
}

func readHeader(path string) (file, error) {
	f := file{path: path}
	in, err := os.Open(path)
	if err != nil {
		return f, err
	}
	defer in.Close()
	header := make([]byte, headerSize)
	_, err = io.ReadFull(in, header)
	switch {
	case header[0] > formatVersion:
		return f, sqlerr.Unsupported("the query log's file %s, in format %d,", path, header[0])
	case err != nil:
		return f, cutShort(err)
	case crc32.Checksum(header[:headerSize-4], castagnoli) != binary.BigEndian.Uint32(header[headerSize-4:]):
		return f, errDamaged
	}
	for i, n := range f.fields() {
		*n = int64(binary.BigEndian.Uint64(header[1+8*i:]))
	}
	return f, nil
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errDamaged
	}
	return err
}

// batch is frames that are written together.
type batch struct {
	frames                   []byte
	entries, firstID, nextID int64
}

func (b *batch) add(user schema.ID, firstID int64, now Micros, run *runWriter) {
	at := len(b.frames)
	frames := binary.BigEndian.AppendUint32(append(b.frames, 0, 0, 0, 0), uint32(len(run.data)))
	for _, n := range [...]int64{int64(user), firstID, now} {
		frames = binary.BigEndian.AppendUint64(frames, uint64(n))
	}
	frames = append(frames, run.data...)
	binary.BigEndian.PutUint32(frames[at:], crc32.Checksum(frames[at+4:], castagnoli))
	if b.entries == 0 {
		b.firstID = firstID
	}
	b.frames, b.entries, b.nextID = frames, b.entries+run.entries, firstID+run.entries
}

// extended adds a batch to the file, making that if need be, and returns what it then is.
func (f file) extended(b *batch, now Micros) (file, error) {
	out, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return f, err
	}
	if _, err = out.WriteAt(b.frames, f.size); err == nil {
		f.size, f.entries, f.nextID, f.last = f.size+int64(len(b.frames)), f.entries+b.entries, b.nextID, now
		_, err = out.WriteAt(f.header(), 0)
	}
	return f, errors.Join(err, out.Close())
}

func (f file) sync() error {
	out, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(out.Sync(), out.Close())
}

// scanner reads the entries of one user, or of [Everyone], from one file after another.
type scanner struct {
	runReader
	user  schema.ID
	visit func(*Entry) error
	in    *bufio.Reader
	frame []byte
}

func newScanner(of member.ID, class Class, user schema.ID, visit func(*Entry) error) *scanner {
	s := &scanner{user: user, visit: visit, in: bufio.NewReaderSize(nil, 4*fullRun)}
	s.entry.Member, s.entry.Class = of, class
	return s
}

// scan finds nothing in a file that has been trimmed meanwhile. At errDamaged it has visited all that precedes the damage.
func (s *scanner) scan(f file) error {
	in, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("reading the query log: %w", err)
	}
	defer in.Close()
	return s.scanFrames(io.NewSectionReader(in, headerSize, f.size-headerSize), f.size)
}

// scanFrames reads what follows the header of a file of some size.
func (s *scanner) scanFrames(in io.Reader, size int64) error {
	s.in.Reset(in)
	above := int64(s.entry.Member-1) << ownIDBits
	for at := int64(headerSize); at < size; at += int64(len(s.frame)) {
		if err := s.readFrame(); err != nil {
			return err
		}
		field := func(i int) int64 { return int64(binary.BigEndian.Uint64(s.frame[8+8*i:])) }
		if s.user != Everyone && s.user != schema.ID(field(0)) {
			continue
		}
		s.open(string(s.frame[frameHeadSize:]))
		for s.entry.ID, s.entry.Collected = above+field(1), field(2); s.next(); s.entry.ID++ {
			if err := s.visit(&s.entry); err != nil {
				return err
			}
		}
		if s.damaged {
			return errDamaged
		}
	}
	return nil
}

func (s *scanner) readFrame() error {
	head, err := s.in.Peek(frameHeadSize)
	if err != nil {
		return cutShort(err)
	}
	length := binary.BigEndian.Uint32(head[4:])
	if length > maxRun {
		return errDamaged
	}
	s.frame = append(s.frame[:0], make([]byte, frameHeadSize+length)...)
	if _, err := io.ReadFull(s.in, s.frame); err != nil {
		return cutShort(err)
	}
	if crc32.Checksum(s.frame[4:], castagnoli) != binary.BigEndian.Uint32(s.frame) {
		return errDamaged
	}
	return nil
}
