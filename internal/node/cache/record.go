package cache

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// An entry is two files:
//
//	ID          the content
//	ID.record   CRC-32C of the rest (4 bytes, big-endian), then a record as JSON
//
// The record is written last, so an entry exists once its record is whole.
const (
	recordSuffix = ".record"
	// formatVersion covers the record and the layout of a segment. Entries of any other version are discarded.
	formatVersion = 2
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type record struct {
	Version  int      `json:"version"`
	ID       string   `json:"id"`
	Checksum uint32   `json:"checksum"`
	Stamp    stamp    `json:"stamp"`
	Key      string   `json:"key,omitempty"` // Of a fetched object.
	Segment  *Segment `json:"segment,omitempty"`

	transient bool // It is never written, so the next start deletes the content.
}

// stamp changes with any write to a file, and cannot be set back.
type stamp struct {
	Inode   uint64 `json:"inode"`
	Size    int64  `json:"size"`
	Changed int64  `json:"changed"`
}

func stampOf(path string) (stamp, error) {
	var s unix.Stat_t
	err := unix.Stat(path, &s)
	return stamp{Inode: s.Ino, Size: s.Size, Changed: s.Ctim.Nano()}, err
}

func checksumOf(path string) (uint32, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	sum := crc32.New(castagnoli)
	_, err = io.Copy(sum, file)
	return sum.Sum32(), err
}

// publish moves staged content to its path, and completes and writes its record.
func publish(r *record, staged, path string) (err error) {
	r.Version = formatVersion
	if !r.transient { // Its stamp stands for it while the process lives.
		if r.Checksum, err = checksumOf(staged); err != nil {
			return err
		}
	}
	if err = os.Rename(staged, path); err != nil {
		return err
	}
	if r.Stamp, err = stampOf(path); err != nil || r.transient {
		return err
	}
	return writeRecord(r, path)
}

func writeRecord(r *record, path string) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	sum := binary.BigEndian.AppendUint32(nil, crc32.Checksum(text, castagnoli))
	return os.WriteFile(path+recordSuffix, append(sum, text...), 0o600)
}

func readRecord(path string) (r record, ok bool) {
	data, err := os.ReadFile(path + recordSuffix)
	if err != nil || len(data) < crc32.Size {
		return r, false
	}
	text := data[crc32.Size:]
	if binary.BigEndian.Uint32(data) != crc32.Checksum(text, castagnoli) || json.Unmarshal(text, &r) != nil {
		return r, false
	}
	now, err := stampOf(path)
	return r, err == nil && now.Size == r.Stamp.Size && r.Version == formatVersion && r.ID == filepath.Base(path)
}

// recoverRecords returns the sound records in dir, oldest first, and removes all other files.
func recoverRecords(dir string) ([]record, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var records []record
	sound := map[string]bool{}
	for _, file := range files { // In name order, so content comes before its record.
		path := filepath.Join(dir, file.Name())
		if r, ok := readRecord(path); ok {
			records = append(records, r)
			sound[r.ID] = true
		} else if !sound[strings.TrimSuffix(file.Name(), recordSuffix)] {
			os.RemoveAll(path)
		}
	}
	slices.SortFunc(records, func(a, b record) int { return cmp.Compare(a.Stamp.Changed, b.Stamp.Changed) })
	return records, nil
}
