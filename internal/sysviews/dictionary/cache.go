package dictionary

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

const (
	maxShelves     = 256 // The combinations of database, role and search path for which rows are kept.
	maxDirectories = 32  // The databases whose definitions are kept.
)

// Cache keeps the rows of system tables between statements. It is safe for concurrent use.
type Cache struct {
	limit       int64
	directories *lru.Cache[schema.ID, *directory]

	mu      sync.Mutex
	shelves []*shelf // The last was used last.
}

// NewCache returns a cache whose rows take about limit bytes at most. It panics if two system relations have one id.
func NewCache(limit int64) *Cache {
	byID()
	directories, _ := lru.New[schema.ID, *directory](maxDirectories) // It fails only for a size below 1.
	return &Cache{limit: limit, directories: directories}
}

func (c *Cache) directoryOf(stored *catalog.Catalog, database schema.ID) *directory {
	c.mu.Lock()
	defer c.mu.Unlock()
	dir, found := c.directories.Get(database)
	if !found {
		dir = &directory{catalog: stored, database: database}
		c.directories.Add(database, dir)
	}
	return dir
}

// shelf is all that is kept for the statements that see the same of any catalog.
type shelf struct {
	cache    *Cache
	database schema.ID
	viewer   string
	latest   atomic.Pointer[outlook] // Of a committed catalog.
	drawers  []drawer                // By slot.
	bytes    atomic.Int64
}

// drawer holds the rows of one table, by the relation that gave them.
type drawer struct {
	mu     sync.RWMutex
	sheets map[schema.ID]filed
	bytes  int64
	offers int // Since it was last swept.
}

// filed is the rows of one definition, or the table's own if that is nil.
type filed struct {
	of   *schema.Relation
	rows *sheet
}

func (f filed) bytes() int64 {
	const mapBytes = 48
	if f.rows == nil {
		return 0
	}
	return f.rows.bytes + mapBytes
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
		c.dropDatabasesGone(scope)
		s = &shelf{cache: c, database: scope.Database.ID, viewer: viewer, drawers: make([]drawer, tableSlots)}
	}
	if c.shelves = append(c.shelves, s); len(c.shelves) > maxShelves {
		c.shelves = slices.Delete(c.shelves, 0, 1)
	}
	return s
}

// dropDatabasesGone needs the mutex. It takes a database that is newer than the scope's snapshot for gone, which costs only time.
func (c *Cache) dropDatabasesGone(scope *catalog.Scope) {
	for _, id := range c.directories.Keys() {
		if database, err := scope.Catalog.DatabaseByID(scope.Txn, id); database == nil && err == nil {
			c.directories.Remove(id)
			c.shelves = slices.DeleteFunc(c.shelves, func(s *shelf) bool { return s.database == id })
		}
	}
}

// find returns nil if no rows are kept for that very definition.
func (s *shelf) find(slot int, of *schema.Relation) *sheet {
	in := &s.drawers[slot]
	in.mu.RLock()
	defer in.mu.RUnlock()
	if f := in.sheets[idOf(of)]; f.of == of {
		return f.rows
	}
	return nil
}

func idOf(r *schema.Relation) schema.ID {
	if r == nil {
		return ownRows
	}
	return r.ID
}

// keep files rows in place of their relation's, and reports whether they fit. No table takes more than half
// of the cache, so that a large one leaves room for the rest. Now and then it drops the rows of what current lacks.
func (s *shelf) keep(slot int, f filed, current *edition) (fits bool) {
	const fewOffers = 64
	in, limit := &s.drawers[slot], s.cache.limit
	in.mu.Lock()
	defer in.mu.Unlock()
	s.remove(in, idOf(f.of))
	if in.offers++; current != nil && in.offers > len(in.sheets)/2+fewOffers {
		in.offers = 0
		for id, old := range in.sheets {
			if id >= firstUserID && current.find(id) != old.of {
				s.remove(in, id)
			}
		}
	}
	if s.bytes.Load()+f.bytes() > limit || in.bytes+f.bytes() > limit/2 {
		return false
	}
	if in.sheets == nil {
		in.sheets = map[schema.ID]filed{}
	}
	in.sheets[idOf(f.of)], in.bytes = f, in.bytes+f.bytes()
	// Adding up all the shelves is too slow to do for each sheet.
	if now, step := s.bytes.Add(f.bytes()), limit/(16*maxShelves)+1; now/step != (now-f.bytes())/step {
		s.cache.makeRoomFor(s)
	}
	return true
}

func (s *shelf) remove(in *drawer, id schema.ID) {
	freed := in.sheets[id].bytes()
	delete(in.sheets, id)
	in.bytes -= freed
	s.bytes.Add(-freed)
}

// makeRoomFor drops the other shelves that have gone unused the longest, until the rest fit.
func (c *Cache) makeRoomFor(s *shelf) {
	c.mu.Lock()
	defer c.mu.Unlock()
	total := s.bytes.Load()
	for i, other := range slices.Backward(c.shelves) {
		if other == s {
			continue
		}
		if total += other.bytes.Load(); total > c.limit {
			c.shelves = slices.Delete(c.shelves, i, i+1)
		}
	}
}
