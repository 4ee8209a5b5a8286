package fetch

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/tarn-db/tarn/internal/node/cache"
	"github.com/tarn-db/tarn/internal/storage/parquetfile"
)

const (
	// maxExcerpts of one object may hold different row groups. Past that, they become one.
	maxExcerpts = 8
	// The tail that is read in the hope that it holds the footer is this share of an object, within bounds.
	tailShare, minTail, maxTail = 512, 32 << 10, 1 << 20
	// An excerpt that would be more than this share of its object is not worth telling from the whole.
	wholeShare = 0.8
	// chunkMemory is about what a decoded footer takes for each column of each row group.
	chunkMemory = 600
)

// header starts an excerpt. What follows the magic number is no page, and stands for each column that is left out.
var header = append([]byte(parquetfile.Magic), bytes.Repeat([]byte{0xFF}, 60)...)

// parquetObject is what the node knows of one version of an object.
type parquetObject struct {
	turn   chan struct{}                         // Held while the footer or an excerpt is fetched, so that nothing is fetched twice.
	footer atomic.Pointer[metadata.FileMetaData] // Set once, in a turn.

	mu       sync.Mutex
	excerpts []*excerpt // Some may have left the cache.
}

// selection is some leaf columns of the row groups from first up to, but not including, end.
type selection struct {
	first, end int
	leaves     []bool
}

func (s selection) covers(other selection) bool {
	for leaf, wanted := range other.leaves {
		if wanted && !s.leaves[leaf] {
			return false
		}
	}
	return other.first == other.end || s.first <= other.first && other.end <= s.end
}

func (s selection) withColumnsOf(other selection) selection {
	s.leaves = slices.Clone(s.leaves)
	for leaf, wanted := range other.leaves {
		s.leaves[leaf] = s.leaves[leaf] || wanted
	}
	return s
}

type excerpt struct {
	selection
	key     string
	extents []extent
}

func (p *parquetObject) takeTurn(ctx context.Context) (done func(), err error) {
	select {
	case p.turn <- struct{}{}:
		return func() { <-p.turn }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// describe returns an object with its footer.
func (f *Fetcher) describe(ctx context.Context, r *Request) (*parquetObject, error) {
	f.meeting.Lock()
	p, known := f.known.Get(r.key())
	if !known {
		p = &parquetObject{turn: make(chan struct{}, 1)}
		f.known.Put(r.key(), p, chunkMemory)
	}
	f.meeting.Unlock()
	if p.footer.Load() != nil {
		return p, nil
	}
	done, err := p.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	if p.footer.Load() != nil {
		return p, nil
	}
	size := r.Object.Size
	end := &tail{read: func(w io.Writer, offset, length int64) error { return f.request(ctx, r, w, offset, length) }, start: size}
	if err := end.reach(size - min(max(size/tailShare, minTail), maxTail)); err != nil {
		return nil, err
	}
	footer, err := parquetfile.ReadMetadata(end, size, r.Object.Key)
	if err != nil {
		return nil, err
	}
	p.footer.Store(footer)
	f.known.Put(r.key(), p, int64(footer.Size()+chunkMemory*(len(footer.RowGroups)+1)*footer.NumColumns()))
	return p, nil
}

// tail is the end of an object, which grows backwards as it is read.
type tail struct {
	read  func(w io.Writer, offset, length int64) error
	start int64
	data  []byte
}

func (t *tail) reach(offset int64) error {
	if offset >= t.start {
		return nil
	}
	var more bytes.Buffer
	if err := t.read(&more, offset, t.start-offset); err != nil {
		return err
	}
	t.start, t.data = offset, append(more.Bytes(), t.data...)
	return nil
}

func (t *tail) ReadAt(p []byte, offset int64) (int, error) {
	if err := t.reach(offset); err != nil {
		return 0, err
	}
	return bytes.NewReader(t.data).ReadAt(p, offset-t.start)
}

func selectFor(need Need, footer *metadata.FileMetaData) selection {
	s := selection{end: len(footer.RowGroups), leaves: make([]bool, footer.NumColumns())}
	ids, names := map[int32]bool{}, map[string]bool{}
	for _, id := range need.Fields {
		ids[id] = true
	}
	for _, name := range need.Names {
		names[fold(name)] = true
	}
	for leaf := range s.leaves {
		column := footer.Schema.ColumnRoot(leaf)
		s.leaves[leaf] = ids[column.FieldID()] || names[fold(column.Name())]
	}
	if need.Groups != nil {
		for s.first < s.end && !need.Groups(footer, s.first) {
			s.first++
		}
		for s.first < s.end && !need.Groups(footer, s.end-1) {
			s.end--
		}
	}
	return s
}

func fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }

func (f *Fetcher) excerpt(ctx context.Context, r *Request, p *parquetObject) (*File, error) {
	footer := p.footer.Load()
	wanted := selectFor(r.Need, footer)
	needed := lengthOf(layOut(footer, wanted))
	open := func(e *excerpt, file *cache.File) *File {
		local := &File{Path: file.Path, Needed: needed, Held: file}
		for _, group := range footer.RowGroups[:e.first] {
			local.FirstRow += group.NumRows
		}
		return local
	}
	if e, file := p.find(f.cache, wanted); file != nil {
		return open(e, file), nil
	}
	done, err := p.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	if e, file := p.find(f.cache, wanted); file != nil {
		return open(e, file), nil
	}
	e := &excerpt{selection: p.widen(wanted, len(footer.RowGroups))}
	e.key, e.extents = fmt.Sprint("\x00", e.selection, r.key()), layOut(footer, e.selection)
	length := lengthOf(e.extents)
	trailer, err := trailerOf(footer, e)
	// What cannot be cut, or described again, is left for the reader to judge.
	if err != nil || !within(e.extents, r.Object.Size) || float64(length) > wholeShare*float64(r.Object.Size) || f.cache.Has(r.key()) {
		return f.whole(ctx, r)
	}
	end := int64(len(header)) + length
	file, err := f.cache.Object(ctx, cache.Copy{Key: e.key, Size: end + int64(len(trailer)), Transient: true}, func(out *os.File) error {
		_, first := out.Write(header)
		_, last := out.WriteAt(trailer, end)
		if err := errors.Join(first, last); err != nil {
			return err
		}
		return f.fill(ctx, r, p, out, e.extents)
	})
	if err != nil {
		return nil, err
	}
	p.replace(f.cache, func(old *excerpt) bool { return e.covers(old.selection) }, e)
	return open(e, file), nil
}

func (p *parquetObject) list() []*excerpt {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.excerpts)
}

// find takes hold of an excerpt that covers a selection, and forgets those that it finds gone.
func (p *parquetObject) find(c *cache.Cache, wanted selection) (*excerpt, *cache.File) {
	for _, e := range p.list() {
		if !c.Has(e.key) {
			p.replace(c, func(gone *excerpt) bool { return gone == e }, nil)
		} else if e.covers(wanted) {
			if file := c.Find(e.key); file != nil {
				return e, file
			}
		}
	}
	return nil, nil
}

// widen lets a new excerpt take the place of others, so that an object's bytes are here only a few times.
func (p *parquetObject) widen(s selection, groups int) selection {
	others := p.list()
	if len(others) >= maxExcerpts {
		s.first, s.end = 0, groups
	}
	for _, e := range others {
		if e.first == s.first && e.end == s.end || len(others) >= maxExcerpts {
			s = s.withColumnsOf(e.selection)
		}
	}
	return s
}

// replace drops some excerpts, and adds one unless it is nil.
func (p *parquetObject) replace(c *cache.Cache, goes func(*excerpt) bool, added *excerpt) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.excerpts = slices.DeleteFunc(p.excerpts, func(e *excerpt) bool {
		if goes(e) && (added == nil || added.key != e.key) {
			c.Forget(e.key)
		}
		return goes(e)
	})
	if added != nil {
		p.excerpts = append(p.excerpts, added)
	}
}

// layOut returns an extent for each selected chunk, by group and then by column, one after another behind the header.
func layOut(footer *metadata.FileMetaData, s selection) (extents []extent) {
	to := int64(len(header))
	for _, group := range footer.RowGroups[s.first:s.end] {
		for leaf, chunk := range group.Columns {
			if !s.leaves[leaf] {
				continue
			}
			m := chunk.MetaData
			from := m.DataPageOffset
			// Some writers give 0 for a page that a chunk lacks.
			if dictionary := m.GetDictionaryPageOffset(); dictionary > 0 && (dictionary < from || from == 0) {
				from = dictionary
			}
			extents = append(extents, extent{from: from, to: to, length: m.TotalCompressedSize})
			to += m.TotalCompressedSize
		}
	}
	return extents
}

// trailerOf returns all that follows an excerpt's chunks. It has no indexes of pages, and no Bloom filters.
func trailerOf(footer *metadata.FileMetaData, e *excerpt) ([]byte, error) {
	// The oldest Java writer left the header of a dictionary out of a chunk's size.
	if footer.WriterVersion().LessThan(metadata.Parquet816FixedVersion) {
		return nil, errors.New("the sizes of the chunks are wrong")
	}
	own, extents := *footer.FileMetaData, e.extents
	own.RowGroups, own.NumRows = slices.Clone(own.RowGroups[e.first:e.end]), 0
	for i, original := range own.RowGroups {
		group := *original
		group.Columns, group.FileOffset, group.TotalCompressedSize, group.Ordinal = slices.Clone(group.Columns), nil, nil, nil
		for leaf := range group.Columns {
			chunk, m := *group.Columns[leaf], *group.Columns[leaf].MetaData
			chunk.OffsetIndexOffset, chunk.OffsetIndexLength, chunk.ColumnIndexOffset, chunk.ColumnIndexLength = nil, nil, nil, nil
			m.IndexPageOffset, m.BloomFilterOffset, m.BloomFilterLength, m.DictionaryPageOffset = nil, nil, nil, nil
			if e.leaves[leaf] {
				if extents[0].from != m.DataPageOffset {
					m.DictionaryPageOffset = &extents[0].to
				}
				m.DataPageOffset, extents = extents[0].to+max(m.DataPageOffset-extents[0].from, 0), extents[1:]
			} else {
				m.DataPageOffset, m.TotalCompressedSize = int64(len(parquetfile.Magic)), int64(len(header)-len(parquetfile.Magic))
			}
			chunk.FileOffset, chunk.MetaData, group.Columns[leaf] = 0, &m, &chunk
		}
		own.RowGroups[i], own.NumRows = &group, own.NumRows+group.NumRows
	}
	var out bytes.Buffer
	if _, err := (&metadata.FileMetaData{FileMetaData: &own}).WriteTo(&out, nil); err != nil {
		return nil, err
	}
	return append(binary.LittleEndian.AppendUint32(out.Bytes(), uint32(out.Len())), parquetfile.Magic...), nil
}
