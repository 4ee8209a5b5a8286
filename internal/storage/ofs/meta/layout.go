package meta

import (
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/icetype"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
)

const (
	hashBuckets      = 16
	measuredColumns  = 64
	firstPartitionID = 1000
)

// Layout is how a table's definition arranges its rows in objects.
type Layout struct {
	Table *schema.Relation
	Keys  []schema.PartitionKey // PARTITION BY, and the bucket of a hash distribution.
	Order []schema.SortKey      // ORDER BY, or else the columns of a hash distribution.

	fields []partitionField // One for each of Keys.
}

type partitionField struct {
	place          int // Among the table's columns.
	source, result types.Type
	transform      iceberg.Transform
}

// NewLayout derives a table's layout. It gives 42P16 if Iceberg cannot partition the table so.
func NewLayout(t *schema.Relation) (*Layout, error) {
	l := &Layout{Table: t, Order: slices.Clone(t.OrderBy)}
	for _, key := range t.PartitionBy {
		if err := l.addKey(key); err != nil {
			return nil, err
		}
	}
	if t.Distribution.Kind == "hash" {
		bucketed := false
		for _, column := range t.Distribution.Columns {
			key := schema.PartitionKey{Column: column, Transform: "bucket", Width: hashBuckets}
			bucketed = bucketed || slices.Contains(l.Keys, key) || l.addKey(key) == nil
			if len(t.OrderBy) == 0 {
				l.Order = append(l.Order, schema.SortKey{Column: column})
			}
		}
	}
	for _, key := range l.Order {
		if t.IndexOfField(key.Column) < 0 {
			return nil, sqlerr.New(sqlerr.InvalidTableDefinition, "table %q is ordered by a column that it lacks", t.Name)
		}
	}
	return l, nil
}

func (l *Layout) addKey(key schema.PartitionKey) error {
	place := l.Table.IndexOfField(key.Column)
	if place < 0 {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "table %q is partitioned by a column that it lacks", l.Table.Name)
	}
	column := l.Table.Columns[place]
	refuse := func(reason string, args ...any) error {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "cannot partition by %s of column %q: %s",
			key.Transform, column.Name, fmt.Sprintf(reason, args...))
	}
	var transform iceberg.Transform
	switch key.Transform {
	case "identity", "year", "month", "day", "hour":
		transform, _ = iceberg.ParseTransform(key.Transform)
		key.Width = 0
	case "bucket", "truncate":
		var err error
		if transform, err = iceberg.ParseTransform(fmt.Sprintf("%s[%d]", key.Transform, key.Width)); err != nil {
			return refuse("the width must be between 1 and %d", math.MaxInt32)
		}
	default:
		return refuse("there is no such transform")
	}
	stored := icetype.Stored(column.ID, column.Type)
	if !bounds.Ordered(column.Type) || !transform.CanTransform(stored) {
		return refuse("the transform does not apply to type %s", column.Type)
	}
	if key.Transform == "truncate" && column.Type.Kind == types.Numeric && !truncationFits(column.Type, key.Width) {
		return refuse("a width of %d is too large for type %s", key.Width, column.Type)
	}
	result := icetype.SQL(transform.ResultType(stored))
	for i, other := range l.Keys {
		// iceberg-go gives every decimal in a manifest the same Avro name, so two would clash.
		if result.Kind == types.Numeric && l.fields[i].result.Kind == types.Numeric {
			return sqlerr.Unsupported("partitioning by the value or the truncation of more than one numeric column")
		}
		if other == key || other.Column == key.Column && isTimeTransform(transform) && isTimeTransform(l.fields[i].transform) {
			return refuse("the table is already partitioned by its %s", other.Transform)
		}
	}
	l.Keys = append(l.Keys, key)
	l.fields = append(l.fields, partitionField{place, column.Type, result, transform})
	return nil
}

func isTimeTransform(t iceberg.Transform) bool {
	_, ok := t.(iceberg.TimeTransform)
	return ok
}

// truncationFits reports whether the least value of a numeric, once rounded
// down, still fits the whole bytes that a manifest gives to that precision.
func truncationFits(t types.Type, width int) bool {
	limit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Precision)), nil)
	bits := (limit.BitLen()+8)/8*8 - 1
	return limit.Add(limit, big.NewInt(int64(width))).BitLen() <= bits
}

// Buckets returns the places in Keys of the bucket keys, that of the distribution first.
func (l *Layout) Buckets() []int {
	var places []int
	for i, key := range l.Keys {
		switch {
		case key.Transform != "bucket":
		case key.Width == hashBuckets && slices.Contains(l.Table.Distribution.Columns, key.Column):
			places = slices.Insert(places, 0, i)
		default:
			places = append(places, i)
		}
	}
	return places
}

// Source returns the place among the table's columns of the one that key i transforms.
func (l *Layout) Source(i int) int { return l.fields[i].place }

// PartitionTypes returns the type of the values of each of Keys.
func (l *Layout) PartitionTypes() []types.Type {
	ts := make([]types.Type, len(l.fields))
	for i, f := range l.fields {
		ts[i] = f.result
	}
	return ts
}

// Transform returns the partition value that key i gives to a value of its column.
func (l *Layout) Transform(i int, v types.Value) types.Value {
	return icetype.Apply(l.fields[i].transform, l.fields[i].source, v)
}

// ComparePartitions orders partitions by their values, NULL first.
func (l *Layout) ComparePartitions(a, b []types.Value) int {
	for i, f := range l.fields {
		switch {
		case a[i] == b[i]:
		case a[i].IsNull():
			return -1
		case b[i].IsNull():
			return +1
		default:
			if order := types.Compare(f.result, a[i], b[i]); order != 0 {
				return order
			}
		}
	}
	return 0
}

// Measured returns the columns whose bounds are kept, those that arrange the table first.
func (l *Layout) Measured() []schema.Column {
	var places []int
	add := func(place int) {
		t := l.Table.Columns[place].Type
		if len(places) < measuredColumns && !t.Array && t.Kind != types.Interval && !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	for _, f := range l.fields {
		add(f.place)
	}
	for _, key := range l.Order {
		add(l.Table.IndexOfField(key.Column))
	}
	for place := range l.Table.Columns {
		add(place)
	}
	columns := make([]schema.Column, len(places))
	for i, place := range places {
		columns[i] = l.Table.Columns[place]
	}
	return columns
}

// project turns predicates on columns into predicates on partition values, each named by its place in Keys.
func (l *Layout) project(where []schema.Predicate) (projected []schema.Predicate) {
	for i, f := range l.fields {
		for _, p := range where {
			if p.Column != l.Keys[i].Column {
				continue
			}
			if implied, ok := icetype.Project(f.transform, f.source, p); ok {
				implied.Column = schema.FieldID(i)
				projected = append(projected, implied)
			}
		}
	}
	return projected
}

func (l *Layout) spec() iceberg.PartitionSpec {
	fields := make([]iceberg.PartitionField, len(l.Keys))
	for i, key := range l.Keys {
		// The name must be one that Avro accepts and that no column has.
		name := fmt.Sprintf("%s_%d", key.Transform, firstPartitionID+i)
		for l.Table.IndexOf(name) >= 0 {
			name += "_"
		}
		fields[i] = iceberg.PartitionField{
			SourceIDs: []int{int(key.Column)}, FieldID: firstPartitionID + i, Name: name, Transform: l.fields[i].transform,
		}
	}
	return iceberg.NewPartitionSpec(fields...)
}

// keysOf is the inverse of spec.
func keysOf(spec *iceberg.PartitionSpec) []schema.PartitionKey {
	var keys []schema.PartitionKey
	for _, f := range spec.Fields() {
		keys = append(keys, icetype.Key(f))
	}
	return keys
}

// schema returns the Iceberg schema. A NOT NULL column is required only if the
// objects show that they hold no NULL: rows that are deleted or superseded may,
// and readers refuse an object that lacks a required column.
func (l *Layout) schema(id int, objects *Summary) *iceberg.Schema {
	fields := make([]iceberg.NestedField, len(l.Table.Columns))
	for i, c := range l.Table.Columns {
		r, measured := objects.Bounds[c.ID]
		fields[i] = iceberg.NestedField{
			ID: int(c.ID), Name: c.Name, Type: icetype.Stored(c.ID, c.Type),
			Required: c.NotNull && (objects.Objects == 0 || measured && r.Nulls == 0),
		}
	}
	return iceberg.NewSchema(id, fields...)
}
