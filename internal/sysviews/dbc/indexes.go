package dbc

import (
	"maps"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
	"github.com/tarn-db/tarn/internal/sysviews/pgcatalog"
)

func init() {
	relationView{
		name: "indicesv", covers: holdsRows, rows: indexRows,
		columns: "indexnumber int4, indextype text, uniqueflag text, indexname text, columnname text, columnposition int4",
	}.add()
}

// The primary index has number 1, and the others count by fours.
const primaryNumber, secondaryStep = 1, 4

// numberedIndex is an index with the columns and expressions that it orders by.
type numberedIndex struct {
	*schema.Index
	number int
	kind   string
	names  []string
}

// indexesOf returns a table's indexes that have keys, and that tell of no hidden column.
func indexesOf(d *dictionary.Dictionary, t *schema.Relation) (all []numberedIndex) {
	add := func(number int, index *schema.Index) {
		x, fields := numberedIndex{Index: index, number: number, kind: indexType(t, index, number)}, index.Columns()
		for _, key := range deparse.Keys(index) {
			if key.Expression == nil {
				x.names = append(x.names, columnName(t, key.Column))
			} else {
				x.names = append(x.names, pgcatalog.Printer(d, deparse.Plain).Expression(t, key.Expression))
				fields = slices.AppendSeq(fields, maps.Values(key.Expression.Columns))
			}
		}
		if x.names != nil && seesColumns(d, t, fields) {
			all = append(all, x)
		}
	}
	isUPI := func(index schema.Index) bool { return index.Kind == schema.UniquePrimaryIndex }
	if t.InBFS() {
		add(primaryNumber, t.Primary)
	} else if t.Distribution.PrimaryIndex && !slices.ContainsFunc(t.Indexes, isUPI) {
		stated := &schema.Index{Name: t.Distribution.Name} // In OFS it spreads the rows, and has no entries.
		for _, field := range t.Distribution.Columns {
			stated.Keys = append(stated.Keys, schema.IndexKey{Column: field})
		}
		add(primaryNumber, stated)
	}
	for i := range t.Indexes {
		if t.InOFS() && isUPI(t.Indexes[i]) {
			add(primaryNumber, &t.Indexes[i])
		} else {
			add(secondaryStep*(i+1), &t.Indexes[i])
		}
	}
	return all
}

func indexType(t *schema.Relation, index *schema.Index, number int) string {
	switch {
	case index.StatedKind() == schema.PrimaryKey:
		return "K"
	case index.Kind == schema.UniqueConstraint:
		return "U"
	case index.Kind == schema.SingleTableJoin:
		return "J"
	case number != primaryNumber:
		return "S"
	case t.Partitioning != nil:
		return "Q"
	}
	return "P"
}

func indexRows(d *dictionary.Dictionary, t *schema.Relation, emit emit) error {
	for _, index := range indexesOf(d, t) {
		for i, name := range index.names {
			emit(row{index.number, index.kind, flag(index.StatedUnique()), dictionary.OrNull(index.Name), name, i + 1})
		}
	}
	return nil
}
