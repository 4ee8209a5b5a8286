package querylog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// filesWhenFull is about how many files a class has at any of its limits. The oldest goes whole.
	filesWhenFull = 16
	// maxFiles matters only to a server that is started very often, since each start begins new files.
	maxFiles = 1000
)

// Limits bound one class. Its oldest entries go when any of them is passed.
type Limits struct {
	Entries, Bytes int64
	Age            time.Duration
}

// shelf is the files of one class. Only one goroutine at a time changes it, and any may list it.
type shelf struct {
	Limits
	prefix  string // Of its files' paths.
	growing bool   // The last file may be extended.

	mu    sync.Mutex
	files []file // Oldest first.
}

// load finds the files that an earlier server has left. One whose header never reached the disk is removed.
func (s *shelf) load() error {
	dir, start := filepath.Split(s.prefix)
	names, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if !strings.HasPrefix(name.Name(), start) {
			continue
		}
		f, err := readHeader(dir + name.Name())
		if err == nil {
			s.files = append(s.files, f)
		} else if errors.Is(err, errDamaged) {
			err = os.Remove(f.path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *shelf) list() []file {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.files)
}

func (s *shelf) hasRoom(f file, now Micros) bool {
	return f.entries < s.Entries/filesWhenFull && f.size < s.Bytes/filesWhenFull && now-f.first < s.Age.Microseconds()/filesWhenFull
}

func (s *shelf) write(b *batch, now Micros) error {
	f, at := file{path: fmt.Sprintf("%s%016x", s.prefix, b.firstID), size: headerSize, first: now}, len(s.files)
	if s.growing && at > 0 && s.hasRoom(s.files[at-1], now) {
		at--
		f = s.files[at]
	}
	f, err := f.extended(b, now)
	if err != nil {
		if at == len(s.files) {
			_ = os.Remove(f.path) // If it stays, the next start removes it.
		}
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files, s.growing = append(s.files[:at], f), true
	return nil
}

func (s *shelf) trim(now Micros) error {
	for entries, bytes := totals(s.files); len(s.files) > 0; {
		oldest := s.files[0]
		if entries <= s.Entries && bytes <= s.Bytes && len(s.files) <= maxFiles && now-oldest.last <= s.Age.Microseconds() {
			break
		}
		if err := os.Remove(oldest.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		entries, bytes = entries-oldest.entries, bytes-oldest.size
		s.mu.Lock()
		s.files = s.files[1:]
		s.mu.Unlock()
	}
	return nil
}

func totals(files []file) (entries, bytes int64) {
	for _, f := range files {
		entries, bytes = entries+f.entries, bytes+f.size
	}
	return entries, bytes
}
