package dictionary

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tarn-db/tarn/internal/catalog"
)

// maxShelves bounds the databases, roles and search paths for which anything is kept.
const maxShelves = 32

// Cache keeps the rows of system tables between statements. It is safe for concurrent use.
type Cache struct {
	limit int64

	mu      sync.Mutex
	shelves []*shelf // The last was used last.
}

// NewCache returns a cache whose rows take about limit bytes at most.
func NewCache(limit int64) *Cache { return &Cache{limit: limit} }

// shelf is all that is kept for the statements that see the same of any catalog.
type shelf struct {
	cache   *Cache
	viewer  string
	general entry                   // The rows that belong to no relation.
	latest  atomic.Pointer[edition] // Of a committed catalog.
	bytes   atomic.Int64
	byTable []atomic.Int64 // The same bytes, by slot.
}

func (c *Cache) shelfFor(scope *catalog.Scope) *shelf {
	viewer := fmt.Sprintf("%d %v %q", scope.Database.ID, *scope.Rights, scope.SearchPath)
	if temporary, err := scope.Schema(catalog.TempSchemaAlias); temporary != nil || err != nil {
		viewer += scope.TempSchema // Its names hide others.
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var s *shelf
	if at := slices.IndexFunc(c.shelves, func(s *shelf) bool { return s.viewer == viewer }); at >= 0 {
		s = c.shelves[at]
		c.shelves = slices.Delete(c.shelves, at, at+1)
	} else {
		s = &shelf{cache: c, viewer: viewer, general: *newEntry(nil), byTable: make([]atomic.Int64, tableSlots)}
	}
	if c.shelves = append(c.shelves, s); len(c.shelves) > maxShelves {
		c.shelves = slices.Delete(c.shelves, 0, 1)
	}
	return s
}

// admit makes room for a table's rows by dropping other shelves, and reports whether
// there is any. No table takes more than half, so that a large one leaves room for the rest.
func (s *shelf) admit(slot int, bytes int64) bool {
	c := s.cache
	fits := func() bool { return s.bytes.Load()+bytes <= c.limit && s.byTable[slot].Load()+bytes <= c.limit/2 }
	if !fits() && (!s.recount() || !fits()) {
		return false
	}
	s.count(slot, bytes)
	c.mu.Lock()
	defer c.mu.Unlock()
	var total int64
	for i, other := range slices.Backward(c.shelves) {
		if total += other.bytes.Load(); total > c.limit && other != s {
			c.shelves = slices.Delete(c.shelves, i, i+1)
		}
	}
	return true
}

// recount stops counting the rows of editions that were never committed, or were read after
// they had been replaced. It does so once for each edition, and reports whether it did.
func (s *shelf) recount() bool {
	latest := s.latest.Load()
	if latest == nil || latest.counted.Swap(true) {
		return false
	}
	for slot := range s.byTable {
		held := s.general.bytesIn(slot)
		for _, e := range latest.all {
			held += e.bytesIn(slot)
		}
		s.count(slot, held-s.byTable[slot].Load())
	}
	return true
}

func (e *entry) bytesIn(slot int) int64 {
	if rows := e.sheets[slot].Load(); rows != nil {
		return rows.bytes
	}
	return 0
}

func (s *shelf) count(slot int, bytes int64) {
	s.bytes.Add(bytes)
	s.byTable[slot].Add(bytes)
}

// keep puts rows in an entry, in place of any that it has, and reports whether they fit.
func (s *shelf) keep(e *entry, slot int, rows *sheet) bool {
	fits := s.admit(slot, rows.bytes)
	if !fits {
		rows = nil
	}
	if old := e.sheets[slot].Swap(rows); old != nil {
		s.count(slot, -old.bytes)
	}
	return fits
}

// forget drops the rows of a definition that has been replaced.
func (s *shelf) forget(e *entry) {
	for slot := range e.sheets {
		if old := e.sheets[slot].Swap(nil); old != nil {
			s.count(slot, -old.bytes)
		}
	}
}
