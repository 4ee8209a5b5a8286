package ddl

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// refusesDuplicates reports whether a new table does. The source, which may be nil, is the table that it is like.
func refusesDuplicates(s *ast.CreateTable, source *schema.Relation) bool {
	if s.Duplicates == ast.DuplicatesUnstated && source != nil {
		return s.Like.Constraints && source.NoDuplicates
	}
	return s.Duplicates == ast.DuplicatesRefused
}

func setDuplicateRows(table *schema.Relation, o ast.Option) error {
	allowed, _ := o.Bool()
	table.NoDuplicates = !allowed
	return checkSwitch(o)
}

// arrangeDigests gives a table the digests of its rows if it needs them. Those of old, which may be
// nil, are kept if its columns have only been joined by later ones.
func arrangeDigests(table, old *schema.Relation) {
	alike := func(a, b schema.Column) bool { return a.ID == b.ID && a.Type == b.Type }
	switch {
	case !table.NoDuplicates || table.KeyedApart():
		table.RowDigests = nil
	case table.RowDigests == nil, old == nil, len(table.Columns) < len(old.Columns),
		!slices.EqualFunc(old.Columns, table.Columns[:len(old.Columns)], alike):
		table.RowDigests = schema.NewRowDigests()
	}
}
