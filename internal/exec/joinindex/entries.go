package joinindex

import (
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/tree"
)

// entries is the tree of an index's relation.
type entries struct {
	*editor
	tree      *tree.Tree
	keyPlaces []int
	grown     int64
}

func newEntries(e *editor) entries {
	relation := e.index.Relation
	s := entries{editor: e, tree: e.Trees.Tree(relation, relation.Primary)}
	for _, key := range relation.Primary.Keys {
		s.keyPlaces = append(s.keyPlaces, relation.IndexOfField(key.Column))
	}
	return s
}

func (s *entries) keysOf(row []types.Value) []types.Value {
	keys := make([]types.Value, len(s.keyPlaces))
	for i, at := range s.keyPlaces {
		keys[i] = row[at]
	}
	return keys
}

func (s *entries) insert(row []types.Value) error {
	keys := s.keysOf(row)
	id, err := s.tree.NewID(keys)
	if err != nil {
		return err
	}
	s.grown++
	return s.tree.Put(s.run.Txn, keys, row, id)
}

func (s *entries) delete(keys []types.Value, id types.Value) {
	s.grown--
	s.tree.Delete(s.run.Txn, keys, id)
}

func (s *entries) count() error {
	s.Trees.Count(s.run.Txn, s.index.Relation.Primary.Tree, s.grown)
	return s.run.Txn.Err()
}

func missingRow(index *schema.Relation) error {
	return sqlerr.New(sqlerr.DataCorrupted, "join index %q lacks a row that its tables have", index.Name).
		WithHint("Drop the join index and create it again.")
}
