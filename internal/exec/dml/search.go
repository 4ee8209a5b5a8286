package dml

import (
	"context"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
	"github.com/tarn-db/tarn/internal/storage/ofs"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/txn"
)

// scanBytes is the size of the values that one scan of a table looks for.
const scanBytes = 32 << 20

// search finds the latest children of some keys: through an index if there is one, and otherwise by a scan for them all.
type search struct {
	*link
	// visit is given what was added, which starts with the key, and values of a child that end with its id.
	// If whole is set, they start with its row.
	visit func(cause, row []types.Value) error
	whole bool

	index      *schema.Index
	order      []int
	entries    *tree.Reader
	rows       *tree.Reader // Of a BFS table, unless entries are its rows.
	partitions [][]types.Value
	prefix     []types.Value
	started    bool

	causes  map[string][]types.Value // By their keys, for the next scan.
	bytes   int
	encoded []byte
}

func (l *link) newSearch(whole bool, visit func(cause, row []types.Value) error) *search {
	return &search{link: l, whole: whole, visit: visit}
}

// over searches for every row of a queue.
func (s *search) over(causes *queue) error {
	if err := causes.drain(s.run.Ctx, s.add); err != nil {
		return err
	}
	return s.flush()
}

// fields returns those that a scan of the child reads, and the places of the key among them.
func (s *search) fields() ([]schema.FieldID, []int) {
	if !s.whole {
		return append(slices.Clone(s.Columns), schema.RowIDField), span(0, len(s.Columns))
	}
	return allFields(s.ChildTable), s.childPlaces
}

// allFields returns a table's columns and then its row id.
func allFields(t *schema.Relation) []schema.FieldID {
	fields := make([]schema.FieldID, 0, len(t.Columns)+1)
	for _, c := range t.Columns {
		fields = append(fields, c.ID)
	}
	return append(fields, schema.RowIDField)
}

func (s *search) start() error {
	s.started = true
	if err := s.openChild(); err != nil {
		return err
	}
	t := s.ChildTable
	fields, _ := s.fields()
	if t.InBFS() {
		s.rows = s.Trees.Tree(t, t.Primary).Reader(fields)
	}
	switch s.index, s.order = indexOn(t, s.Columns, false); s.index {
	case nil:
		return nil
	case t.Primary:
		s.entries, s.rows = s.rows, nil
	default:
		s.entries = s.Trees.Tree(t, s.index).Reader([]schema.FieldID{schema.RowIDField})
	}
	if !s.index.Keys[0].Partition {
		s.partitions = [][]types.Value{nil}
		return nil
	}
	for after := (*types.Value)(nil); ; {
		partition, found, err := s.entries.NextPrefix(s.run.Txn.Latest(), nil, after, false)
		if !found {
			return err
		}
		s.partitions, after = append(s.partitions, []types.Value{partition}), &partition
	}
}

func (s *search) add(cause []types.Value) error {
	if !s.started {
		if err := s.start(); err != nil {
			return err
		}
	}
	if s.index != nil {
		if needsScan, err := s.probe(s.run.Txn.Latest(), cause); !needsScan {
			return err
		}
	}
	if s.causes == nil {
		s.causes = map[string][]types.Value{}
	}
	const entryBytes = 64
	s.causes[string(s.encode(cause[:len(s.types)]))] = slices.Clone(cause)
	if s.bytes += types.RowBytes(cause) + entryBytes; s.bytes < scanBytes {
		return nil
	}
	return s.flush()
}

// probe reads the index. It reports whether there are children whose rows only a scan can give.
func (s *search) probe(latest txn.Reader, cause []types.Value) (needsScan bool, err error) {
	for _, partition := range s.partitions {
		s.prefix = pick(append(s.prefix[:0], partition...), cause, s.order)
		err := s.entries.Read(latest, tree.Span{Prefix: s.prefix}, func(row []types.Value) (more bool, err error) {
			switch {
			case !s.whole:
				return false, s.visit(cause, row)
			case s.ChildTable.InOFS():
				needsScan = true
				return false, nil
			case s.rows != nil:
				if row, more, err = s.rows.Fetch(latest, row[0]); !more {
					return false, err
				}
			}
			return true, s.visit(cause, row)
		})
		if err != nil {
			return false, err
		}
	}
	return needsScan, context.Cause(s.run.Ctx)
}

// encode returns bytes that are the same for equal keys. They are good until the next call.
func (s *search) encode(key []types.Value) []byte {
	s.encoded = s.encoded[:0]
	for i, v := range key {
		s.encoded = keys.Append(s.encoded, s.types[i], v, keys.Order{})
	}
	return s.encoded
}

// flush scans for the keys that no index has settled.
func (s *search) flush() error {
	causes := s.causes
	if s.causes, s.bytes = nil, 0; len(causes) == 0 {
		return nil
	}
	fields, places := s.fields()
	var key []types.Value
	match := func(row []types.Value) error {
		key = pick(key[:0], row, places)
		if cause, found := causes[string(s.encode(key))]; found {
			return s.visit(cause, row)
		}
		return nil
	}
	if s.ChildTable.InBFS() {
		const rowsBetweenChecks = 4096
		seen := 0
		return s.rows.Read(s.run.Txn.Latest(), tree.Span{}, func(row []types.Value) (bool, error) {
			if seen++; seen%rowsBetweenChecks == 0 && s.run.Ctx.Err() != nil {
				return false, context.Cause(s.run.Ctx)
			}
			return true, match(row)
		})
	}
	wanted := make([]ofs.Wanted, len(s.Columns))
	for i, field := range s.Columns {
		wanted[i].Field = field
		for _, cause := range causes {
			wanted[i].Values = append(wanted[i].Values, cause[i])
		}
	}
	return s.Tables.Find(s.run.Ctx, s.run.Txn, s.ChildTable, fields, wanted, match)
}
