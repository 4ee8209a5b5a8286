// Package treetest keeps real trees in memory, and draws values that are hard to order, for tests.
package treetest

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/txn"
)

// System is a store of trees, whose background work comes often.
type System struct {
	Txns  *txn.Manager
	Trees *tree.Store
}

// Open starts a system on files, until the test ends.
func Open(t testing.TB, files vfs.FS) *System {
	store, err := bfs.Open("bfs", bfs.Options{FS: files, Log: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	s := &System{Txns: txn.NewManager(store)}
	s.OpenTrees(t)
	t.Cleanup(func() {
		require.NoError(t, s.Trees.Close())
		require.NoError(t, s.Txns.Close())
		require.NoError(t, store.Close())
	})
	return s
}

// OpenTrees replaces Trees, which must have been closed.
func (s *System) OpenTrees(t testing.TB) {
	var err error
	s.Trees, err = tree.Open(tree.Config{Txns: s.Txns, Interval: 5 * time.Millisecond})
	require.NoError(t, err)
}

// Begin starts a transaction that keeps its snapshot until the test ends.
func (s *System) Begin(t testing.TB) *txn.Txn {
	tx := s.Txns.Begin(txn.RepeatableRead)
	t.Cleanup(tx.Rollback)
	tx.StartStatement()
	return tx
}

// Table returns a BFS table of such columns, whose primary key is the first.
func Table(id schema.ID, ts ...types.Type) *schema.Relation {
	t := &schema.Relation{ID: id, Name: "t"}
	for _, typ := range ts {
		t.AddColumn(schema.Column{Type: typ})
	}
	t.Primary = &schema.Index{Tree: id, Keys: []schema.IndexKey{{Column: t.Columns[0].ID, Type: ts[0]}}, Hashed: []int{0}, Unique: true}
	return t
}

// Fields returns the ids of a table's columns.
func Fields(t *schema.Relation) (fields []schema.FieldID) {
	for _, c := range t.Columns {
		fields = append(fields, c.ID)
	}
	return fields
}

// Keys returns a row's values for an index of plain columns.
func Keys(t *schema.Relation, index *schema.Index, row []types.Value) (values []types.Value) {
	for _, key := range index.Keys {
		values = append(values, row[t.IndexOfField(key.Column)])
	}
	return values
}

// Insert writes a row to every tree of a BFS table, and returns its id.
func (s *System) Insert(tx *txn.Txn, t *schema.Relation, row []types.Value) (types.Value, error) {
	id, err := s.Trees.Tree(t, t.Primary).NewID(Keys(t, t.Primary, row))
	for _, index := range t.AllIndexes() {
		if err == nil {
			err = s.Trees.Tree(t, index).Put(tx, Keys(t, index, row), row, id)
		}
	}
	if err == nil {
		s.Trees.Count(tx, t.Primary.Tree, 1)
	}
	return id, err
}

// Fill commits the rows that row makes of the numbers from first up to end.
func (s *System) Fill(t testing.TB, table *schema.Relation, first, end int64, row func(n int64) []types.Value) {
	require.NoError(t, s.Txns.Update(context.Background(), func(tx *txn.Txn) (err error) {
		for n := first; n < end && err == nil; n++ {
			_, err = s.Insert(tx, table, row(n))
		}
		return err
	}))
}
