package ddl

import (
	"math"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// MaxKeyColumns is how many columns may distribute, partition, sort or index a table.
const MaxKeyColumns = 64

// defineLayout sets how an OFS table's objects are partitioned and sorted.
func defineLayout(table *schema.Relation, s *ast.CreateTable) error {
	if len(s.OrderBy)+len(s.PartitionBy) > 0 {
		if table.InBFS() {
			return sqlerr.Unsupported("ORDER BY, or PARTITION BY a column or a transform, in a row table").
				WithHint("Use a primary index, and RANGE_N, CASE_N or PARTITION BY RANGE.").At(s.Name.Position())
		}
		table.StorageStated = true // These arrange objects.
	}
	var sorted, partitioned []schema.FieldID
	for _, key := range s.OrderBy {
		column, err := keyColumn(table, key.Column, "sort", sorted)
		if err != nil {
			return err
		}
		sorted = append(sorted, column.ID)
		table.OrderBy = append(table.OrderBy, schema.SortKey{Column: column.ID, Descending: key.Descending})
	}
	for _, key := range s.PartitionBy {
		column, err := keyColumn(table, key.Column, "partition", partitioned)
		if err != nil {
			return err
		}
		if err := checkTransform(key, column.Type); err != nil {
			return at(key.Column, err)
		}
		partitioned = append(partitioned, column.ID)
		table.PartitionBy = append(table.PartitionBy, schema.PartitionKey{Column: column.ID, Transform: key.Transform, Width: key.Width})
	}
	return nil
}

// keyColumns finds the columns of a key, which a message calls by its kind.
func keyColumns(table *schema.Relation, names []ast.Ident, kind string) (fields []schema.FieldID, err error) {
	for _, name := range names {
		column, err := keyColumn(table, name, kind, fields)
		if err != nil {
			return nil, err
		}
		fields = append(fields, column.ID)
	}
	return fields, nil
}

// keyColumn finds the column that joins the others of a key.
func keyColumn(table *schema.Relation, name ast.Ident, key string, others []schema.FieldID) (column schema.Column, err error) {
	i, missing := findColumn(table, name)
	if missing != nil {
		return column, missing
	}
	switch column = table.Columns[i]; {
	case slices.Contains(others, column.ID):
		err = sqlerr.New(sqlerr.DuplicateColumn, "column %q is in the %s key more than once", column.Name, key)
	case len(others) >= MaxKeyColumns:
		err = sqlerr.New(sqlerr.TooManyColumns, "a %s key can have at most %d columns", key, MaxKeyColumns)
	default:
		err = checkKeyType(column.Name, column.Type, key)
	}
	return column, at(name, err)
}

func checkKeyType(column string, t types.Type, key string) error {
	if !function.Comparable(t) {
		return sqlerr.New(sqlerr.UndefinedObject, "column %q cannot be in the %s key, because type %s has no order", column, key, t)
	}
	return nil
}

// checkTransform allows the pairs of transform and type that Iceberg defines.
func checkTransform(key ast.PartitionKey, t types.Type) error {
	timestamp := t.Is(types.Timestamp) || t.Is(types.Timestamptz)
	truncatable := t.IsInteger() || t.Is(types.Numeric) || t.IsString() || t.Is(types.Bytea)
	hashable := truncatable || timestamp || t.Is(types.Date) || t.Is(types.Time) || t.Is(types.UUID)
	applies := map[string]bool{
		"identity": hashable || t.Is(types.Bool),
		"bucket":   hashable,
		"truncate": truncatable,
		"year":     timestamp || t.Is(types.Date),
		"month":    timestamp || t.Is(types.Date),
		"day":      timestamp || t.Is(types.Date),
		"hour":     timestamp,
	}
	if !applies[key.Transform] {
		return sqlerr.New(sqlerr.DatatypeMismatch, "column %q of type %s cannot be partitioned by %s", key.Column.Name, t, key.Transform)
	}
	if (key.Transform == "bucket" || key.Transform == "truncate") && (key.Width < 1 || key.Width > math.MaxInt32) {
		return sqlerr.New(sqlerr.InvalidParameterValue, "the size given to %s must be from 1 to %d", key.Transform, math.MaxInt32)
	}
	return nil
}

func partitions(table *schema.Relation, field schema.FieldID) bool {
	return slices.Contains(table.Partitioning.Columns(), field) ||
		slices.ContainsFunc(table.PartitionBy, func(key schema.PartitionKey) bool { return key.Column == field })
}
