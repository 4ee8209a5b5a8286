package joinindex

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/tree"
)

const (
	digestBytes = 16
	// maxDoomed bounds the distinct rows whose removal is put off.
	maxDoomed = 4096
	// maxRemovedAtOnce bounds the ids that one search gathers.
	maxRemovedAtOnce = 1 << 18
)

var digestEnv = &types.Env{Zone: time.UTC}

// bag stores a multi-table index. Identical rows have an entry each, and any of them can stand for another.
type bag struct {
	entries
	text, scratch []byte
	row           []types.Value
	// doomed gathers the removals of one row, since each search passes the entries already removed.
	doomed map[string]*removal
}

type removal struct {
	keys   []types.Value
	copies int
}

func newBag(e *editor) *bag { return &bag{entries: newEntries(e), doomed: map[string]*removal{}} }

// identity returns the digest, which is stored: the start of the SHA-256 of, for each
// value, a uvarint that is 0 for NULL and otherwise 1 + the length of its text, and that text.
func (b *bag) identity(row []types.Value) string {
	b.text = b.text[:0]
	for i, v := range row {
		if v.IsNull() {
			b.text = append(b.text, 0)
			continue
		}
		b.scratch = types.AppendText(b.scratch[:0], b.index.Relation.Columns[i].Type, v, digestEnv)
		b.text = append(binary.AppendUvarint(b.text, uint64(len(b.scratch))+1), b.scratch...)
	}
	sum := sha256.Sum256(b.text)
	return string(sum[:digestBytes])
}

func (b *bag) add(row []types.Value) error {
	b.row = append(append(b.row[:0], row...), types.NewString(b.identity(row)))
	return b.insert(b.row)
}

func (b *bag) remove(row []types.Value) error {
	digest := b.identity(row)
	if b.doomed[digest] == nil {
		b.doomed[digest] = &removal{keys: b.keysOf(append(slices.Clip(row), types.NewString(digest)))}
	}
	if b.doomed[digest].copies++; len(b.doomed) < maxDoomed {
		return nil
	}
	return b.removeDoomed()
}

func (b *bag) removeDoomed() error {
	reader := b.tree.Reader([]schema.FieldID{schema.RowIDField})
	var ids []types.Value
	for _, r := range b.doomed {
		for r.copies > 0 {
			ids = ids[:0]
			err := reader.Read(b.run.Txn.Latest(), tree.Span{Prefix: r.keys}, func(row []types.Value) (bool, error) {
				ids = append(ids, row[0])
				return len(ids) < min(r.copies, maxRemovedAtOnce), nil
			})
			if err != nil {
				return err
			}
			if len(ids) == 0 {
				return missingRow(b.index.Relation)
			}
			for _, id := range ids {
				b.delete(r.keys, id)
			}
			r.copies -= len(ids)
		}
	}
	clear(b.doomed)
	return nil
}

func (b *bag) finish() error {
	if err := b.removeDoomed(); err != nil {
		return err
	}
	return b.count()
}
