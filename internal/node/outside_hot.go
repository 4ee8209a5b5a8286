package node

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/lru"
	"github.com/tarn-db/tarn/internal/node/cache"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/parquetfile"
)

const (
	// A file or a column is hot once it has been read this often.
	hotReads = 2
	// The bounds of what a node remembers of outside files.
	maxHotSets, maxHotFiles, maxHotColumns = 256, 200_000, 2000
	footerMemory                           = 32 << 20
	// outsideTables marks the ids under which the builder and the cache know outside files. The catalog gives out none so high.
	outsideTables schema.ID = 1 << 63
)

// hotFiles decides which columns of which outside files deserve segments, and presents them to the builder as tables.
//
// A segment's files are named by version and credentials, and its columns by their whole mappings. So whatever
// a source changes, a segment is either right or unused. Nothing of it outlasts the process.
type hotFiles struct {
	builder *builder
	footers *lru.Cache[string, *parquetfile.Footer]

	mu   sync.Mutex
	sets map[hotKey]*hotSet
}

type hotKey struct {
	identity, credentials, format, layout string
	share                                 step.Share
}

// hotSet is what has been read of one relation, or of one slot's share of it.
type hotSet struct {
	usedAt  time.Time
	files   map[string]*hotFile   // By version.
	columns map[string]*hotColumn // By mapping.
	seen    int64                 // Counts the files that it has had.
	// Each edition has the columns of the one before, and more. The older serves until the newer can.
	editions []*edition
}

// heat counts the attempts that have read something.
type heat struct {
	reads int
	last  uint64
}

func (h *heat) count(by uint64) (counted bool) {
	if counted = h.last != by; counted {
		h.reads, h.last = h.reads+1, by
	}
	return counted
}

type hotFile struct {
	object step.Object // As the builder knows it.
	source step.OutsideObject
	pass   *reach.Pass
	heat
	usedAt time.Time
}

type hotColumn struct {
	step.Mapping // Under the id that segments give it.
	heat
}

// edition is the segments that hold one list of columns.
type edition struct {
	table   schema.ID
	columns []step.Mapping
}

func newHotFiles(b *builder) *hotFiles {
	return &hotFiles{builder: b, footers: lru.New[string, *parquetfile.Footer](footerMemory), sets: map[hotKey]*hotSet{}}
}

func hotKeyOf(o *step.Outside, identities []string, share step.Share) hotKey {
	return hotKey{o.Identity, identities[0], o.Format, string(o.Layout), share}
}

func columnKey(m step.Mapping) string {
	m.Field = 0
	return fmt.Sprintf("%#v", m)
}

// fieldsFor returns the edition's id for each of some columns, or nil unless it has them all.
func (s *hotSet) fieldsFor(e *edition, columns []step.Mapping) map[schema.FieldID]schema.FieldID {
	fields := map[schema.FieldID]schema.FieldID{}
	for _, m := range columns {
		c := s.columns[columnKey(m)]
		if c == nil || !slices.ContainsFunc(e.columns, func(held step.Mapping) bool { return held.Field == c.Field }) {
			return nil
		}
		fields[m.Field] = c.Field
	}
	return fields
}

// offer is what an edition can do for a scan.
type offer struct {
	table  schema.ID
	fields map[schema.FieldID]schema.FieldID
}

// offers returns the editions that have some columns, newest first, and the scan's files as their segments would name them.
func (h *hotFiles) offers(o *step.Outside, columns []step.Mapping, share step.Share) (offers []offer, numbers map[step.Object]int) {
	identities := identitiesOf(o)
	h.mu.Lock()
	defer h.mu.Unlock()
	set := h.sets[hotKeyOf(o, identities, share)]
	if set == nil {
		return nil, nil
	}
	for _, e := range slices.Backward(set.editions) {
		if fields := set.fieldsFor(e, columns); fields != nil {
			offers = append(offers, offer{e.table, fields})
		}
	}
	numbers = map[step.Object]int{}
	for number, f := range o.Files {
		if known := set.files[versionOf(identities, f.OutsideObject)]; known != nil {
			numbers[known.object] = number // A file that is listed twice is read from a segment once.
		}
	}
	return offers, numbers
}

// coverOutside takes hold of the segments that supply a scan, and returns the numbers of the files left over.
func (a *attempt) coverOutside(o *step.Outside, columns []step.Mapping, share step.Share) (shares []outsideShare, rest []int) {
	if len(o.Files) == 0 || len(o.Buckets) == 0 { // What tarn gds serves is never cached.
		return nil, numbersOf(o.Files)
	}
	offers, numbers := a.node.hot.offers(o, columns, share)
	objects, covered := slices.Collect(maps.Keys(numbers)), make([]bool, len(o.Files))
	for _, offer := range offers {
		var held []cache.Share
		held, objects = a.cover(&step.Scan{Table: offer.table, Objects: objects})
		for _, s := range held {
			share := outsideShare{segment: s.Segment, fields: offer.fields, numbers: slices.Repeat([]int{-1}, len(s.Segment.Objects))}
			for i, object := range s.Segment.Objects {
				if len(s.Objects) > 0 && s.Objects[0] == object {
					share.numbers[i], covered[numbers[object]], s.Objects = numbers[object], true, s.Objects[1:]
				}
			}
			shares = append(shares, share)
		}
	}
	return shares, slices.DeleteFunc(numbersOf(o.Files), func(number int) bool { return covered[number] })
}

// scanned notes a scan of the attempt with some number. However often an attempt reads something, that counts once.
func (h *hotFiles) scanned(o *outsideScan, by uint64) {
	if len(o.Files) == 0 || len(o.Files) > maxHotFiles {
		return
	}
	identities := identitiesOf(o.Outside)
	h.mu.Lock()
	defer h.mu.Unlock()
	set := h.set(hotKeyOf(o.Outside, identities, o.scan.Share))
	changed := set.learnFiles(o.Outside, identities, by)
	if hot := set.learnColumns(o.stored, by); len(hot) > len(set.newest().columns) {
		h.renew(set, hot)
		changed = true
	}
	newest := set.newest()
	if newest.table == 0 {
		return
	}
	if len(o.rest) == 0 && !slices.ContainsFunc(o.segments, func(s outsideShare) bool { return s.segment.Table != newest.table }) {
		h.retire(set, len(set.editions)-1)
	}
	if changed || len(o.rest) > 0 || len(o.segments) > 1 {
		var objects []step.Object
		for _, f := range set.files {
			if f.reads >= hotReads {
				objects = append(objects, f.object)
			}
		}
		h.builder.warm(&step.Scan{Table: newest.table, Objects: objects, Stored: columnsOf(newest.columns)})
	}
}

func columnsOf(mappings []step.Mapping) []step.Column {
	columns := make([]step.Column, len(mappings))
	for i, m := range mappings {
		columns[i] = m.Column
	}
	return columns
}

// set returns a key's set, for which the one that was used least lately may have to go.
func (h *hotFiles) set(key hotKey) *hotSet {
	if h.sets[key] == nil {
		h.sets[key] = &hotSet{files: map[string]*hotFile{}, columns: map[string]*hotColumn{}}
	}
	set := h.sets[key]
	set.usedAt = time.Now()
	for {
		files, oldest := 0, key
		for other, s := range h.sets {
			if files += len(s.files); s.usedAt.Before(h.sets[oldest].usedAt) {
				oldest = other
			}
		}
		if oldest == key || len(h.sets) <= maxHotSets && files <= maxHotFiles {
			return set
		}
		h.retire(h.sets[oldest], len(h.sets[oldest].editions))
		delete(h.sets, oldest)
	}
}

func (s *hotSet) newest() *edition {
	if len(s.editions) == 0 {
		return &edition{}
	}
	return s.editions[len(s.editions)-1]
}

// learnFiles counts a read of each file, forgets those that are gone or cold, and reports whether the hot ones have changed.
func (s *hotSet) learnFiles(o *step.Outside, identities []string, by uint64) (changed bool) {
	keys := make(map[string]bool, len(o.Files))
	for _, f := range o.Files {
		version := versionOf(identities, f.OutsideObject)
		known := s.files[version]
		if known == nil {
			s.seen++
			known = &hotFile{object: step.Object{Key: version, Size: f.Size, Rows: max(f.Rows, 1), FirstAddress: s.seen}}
			s.files[version] = known
		}
		known.source, known.pass, known.usedAt = f.OutsideObject, o.Buckets[f.Bucket], s.usedAt
		keys[f.Key], changed = true, known.count(by) && known.reads == hotReads || changed
	}
	for version, f := range s.files {
		if idle := s.usedAt.Sub(f.usedAt); idle > 0 && (o.Whole || keys[f.source.Key] || idle > hotPeriod || len(s.files) > maxHotFiles) {
			delete(s.files, version)
			changed = changed || f.reads >= hotReads
		}
	}
	return changed
}

// learnColumns counts a read of each column, and returns all that are hot.
func (s *hotSet) learnColumns(columns []step.Mapping, by uint64) (hot []step.Mapping) {
	for _, m := range columns {
		key := columnKey(m)
		if s.columns[key] == nil && len(s.columns) < maxHotColumns {
			m.Field = schema.FieldID(len(s.columns) + 1)
			s.columns[key] = &hotColumn{Mapping: m}
		}
		if c := s.columns[key]; c != nil {
			c.count(by)
		}
	}
	for _, c := range s.columns {
		if c.reads >= hotReads {
			hot = append(hot, c.Mapping)
		}
	}
	slices.SortFunc(hot, func(a, b step.Mapping) int { return cmp.Compare(a.Field, b.Field) })
	return hot
}

// renew starts an edition. Of the others it keeps the newest that has segments, and builds no more for it.
func (h *hotFiles) renew(s *hotSet, columns []step.Mapping) {
	var kept []*edition
	for _, e := range slices.Backward(s.editions) {
		if kept == nil && len(h.builder.cache.Segments(e.table)) > 0 {
			kept = append(kept, e)
			h.builder.abandon(e.table)
		} else {
			h.builder.forget(e.table)
		}
	}
	s.editions = kept
	s.editions = append(s.editions, &edition{table: outsideTables | schema.ID(rand.Uint64()), columns: columns})
}

// retire drops a set's first editions.
func (h *hotFiles) retire(s *hotSet, n int) {
	for _, e := range s.editions[:n] {
		h.builder.forget(e.table)
	}
	s.editions = s.editions[n:]
}

// source returns the files and columns behind what the builder has chosen, or nil if they have been forgotten since.
func (h *hotFiles) source(chosen step.Scan) *step.Outside {
	h.mu.Lock()
	defer h.mu.Unlock()
	for key, s := range h.sets {
		if s.newest().table != chosen.Table {
			continue
		}
		o, buckets := &step.Outside{Format: key.format, Layout: []byte(key.layout), Mappings: s.newest().columns}, map[*reach.Pass]int{}
		for _, object := range chosen.Objects {
			f := s.files[object.Key]
			if f == nil {
				return nil
			}
			if _, known := buckets[f.pass]; !known {
				buckets[f.pass], o.Buckets = len(o.Buckets), append(o.Buckets, f.pass)
			}
			file := step.OutsideFile{OutsideObject: f.source}
			file.Bucket = buckets[f.pass]
			o.Files = append(o.Files, file)
		}
		return o
	}
	return nil
}

// buildOutsideSegment is [Node.buildSegment] for outside files.
func (n *Node) buildOutsideSegment(ctx context.Context, chosen step.Scan) error {
	files := n.hot.source(chosen)
	if files == nil {
		n.builder.abandon(chosen.Table)
		return nil
	}
	a := &attempt{node: n}
	defer a.release()
	if err := a.resolve(ctx, []step.Scan{{Outside: files}}, false); err != nil {
		return err
	}
	o := a.sources[0].outside
	segment := &cache.Segment{Table: chosen.Table, Objects: chosen.Objects, Columns: chosen.Stored, Transient: true}
	return a.fillSegment(ctx, segment, o.storedSQL(), o.inputs())
}
