package provision

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/sql/schema"
)

const seatName = "%d-%d-%d" // Profile, cluster and slot.

// folders keeps a folder for each seat, which outlives its node so that the next finds the cache warm.
//
// In the background it removes those of dropped profiles, and then the longest vacant, until
// what the vacant ones hold and what the occupied ones may hold are together within the limit.
type folders struct {
	root    string
	limit   int64
	changed chan struct{}
	tidying sync.WaitGroup

	mu       sync.Mutex
	occupied map[seat]int64 // With the bytes that each may hold.
	vacated  map[seat]time.Time
	profiles []schema.ID // Nil until it is known which exist.
}

func openFolders(root string, limit int64, log *slog.Logger) *folders {
	f := &folders{root: root, limit: limit, changed: make(chan struct{}, 1), occupied: map[seat]int64{}, vacated: map[seat]time.Time{}}
	f.tidying.Go(func() {
		for range f.changed {
			if err := f.tidy(); err != nil {
				log.Warn("the cache folder of a stopped node remains", "error", err)
			}
		}
	})
	return f
}

func (f *folders) close() {
	close(f.changed)
	f.tidying.Wait()
}

func (f *folders) path(s seat) string {
	return filepath.Join(f.root, fmt.Sprintf(seatName, s.profile, s.number, s.slot))
}

func (f *folders) occupy(s seat, bytes int64) { f.change(func() { f.occupied[s] = bytes }) }

func (f *folders) vacate(s seat) {
	f.change(func() {
		delete(f.occupied, s)
		f.vacated[s] = time.Now()
	})
}

func (f *folders) keep(profiles []schema.ID) {
	f.change(func() { f.profiles = append([]schema.ID{}, profiles...) })
}

func (f *folders) change(edit func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit()
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

// vacancy is a folder that no node uses.
type vacancy struct {
	seat    seat
	since   time.Time // Zero if it was before this process started.
	dropped bool
}

func (f *folders) tidy() error {
	entries, err := os.ReadDir(f.root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var seats []seat
	for _, entry := range entries {
		var s seat
		if _, misnamed := fmt.Sscanf(entry.Name(), seatName, &s.profile, &s.number, &s.slot); misnamed == nil {
			seats = append(seats, s)
		}
	}
	vacancies, room := f.vacancies(seats)
	slices.SortStableFunc(vacancies, func(a, b vacancy) int { return b.since.Compare(a.since) })
	for _, v := range vacancies {
		if !v.dropped {
			if bytes := folderSize(f.path(v.seat)); bytes <= room {
				room -= bytes
				continue
			}
		}
		err = errors.Join(err, f.discard(v.seat))
	}
	return errors.Join(err, os.RemoveAll(f.trash()))
}

func (f *folders) vacancies(seats []seat) (vacancies []vacancy, room int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	room = f.limit
	for _, bytes := range f.occupied {
		room -= bytes
	}
	for _, s := range seats {
		if _, occupied := f.occupied[s]; !occupied {
			vacancies = append(vacancies, vacancy{s, f.vacated[s], f.profiles != nil && !slices.Contains(f.profiles, s.profile)})
		}
	}
	return vacancies, room
}

func (f *folders) trash() string { return filepath.Join(f.root, "trash") }

// discard moves a folder away in one step, unless it has been occupied meanwhile, so that no node starts in half of one.
func (f *folders) discard(s seat) error {
	if err := os.MkdirAll(f.trash(), 0o700); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, occupied := f.occupied[s]; occupied {
		return nil
	}
	delete(f.vacated, s)
	return os.Rename(f.path(s), filepath.Join(f.trash(), rand.Text()))
}

// folderSize counts what it can read, and follows no link.
func folderSize(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}
