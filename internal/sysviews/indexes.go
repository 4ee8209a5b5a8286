package sysviews

import (
	"context"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func flag(on bool) types.Value {
	if on {
		return types.NewString("Y")
	}
	return types.NewString("N")
}

func textOrNull(text string) types.Value {
	if text == "" {
		return types.Null
	}
	return types.NewString(text)
}

// keyNames returns the columns and expressions of an index, without the partition.
func keyNames(t *schema.Relation, index *schema.Index) (names []string) {
	for _, key := range index.Keys {
		if key.Expression != nil {
			names = append(names, key.Expression.SQL)
		} else if !key.Partition {
			names = append(names, t.Columns[t.IndexOfField(key.Column)].Name)
		}
	}
	return names
}

func rowTableRows(_ context.Context, s Source, t *schema.Relation) ([][]types.Value, error) {
	distribution := t.Distribution.Kind
	if len(t.Primary.Hashed) > 0 && distribution != "replication" {
		distribution = "hash"
	}
	return [][]types.Value{{
		types.NewInt(s.Trees.Statistics(t).Rows), types.NewInt(s.Trees.Bytes(t)), types.NewString(distribution),
		textOrNull(strings.Join(keyNames(t, t.Primary), ", ")), flag(t.Primary.Unique), types.NewBool(t.Partitioning != nil),
	}}, nil
}

// indexRows numbers the primary index 1 and the others by fours, as Teradata does.
func indexRows(_ context.Context, _ Source, t *schema.Relation) (rows [][]types.Value, err error) {
	add := func(number int, index *schema.Index) {
		for i, name := range keyNames(t, index) {
			rows = append(rows, []types.Value{
				types.NewInt(int64(number)), types.NewString(indexType(t, index)), flag(index.Unique),
				textOrNull(index.Name), types.NewString(name), types.NewInt(int64(i + 1)),
			})
		}
	}
	if t.InBFS() {
		add(1, t.Primary)
	}
	for i := range t.Indexes {
		add(4*(i+1), &t.Indexes[i])
	}
	return rows, nil
}

func indexType(t *schema.Relation, index *schema.Index) string {
	switch {
	case index.Kind == schema.PrimaryKey:
		return "K"
	case index.Kind == schema.UniqueConstraint:
		return "U"
	case index.Kind == schema.SingleTableJoin:
		return "J"
	case index != t.Primary && (t.InBFS() || index.Kind != schema.UniquePrimaryIndex):
		return "S"
	case t.Partitioning != nil:
		return "Q"
	}
	return "P"
}

// classRows describes a partitioned table as an ordinary one, since its partitions are not relations.
func classRows(ctx context.Context, s Source, r *schema.Relation) ([][]types.Value, error) {
	kind, persistence, rows := "r", "p", int64(-1)
	switch {
	case r.View != nil:
		kind = "v"
	case r.Sequence != nil:
		kind, rows = "S", 1
	case !r.IsTable():
		kind = "i"
	case r.InBFS():
		rows = s.Trees.Statistics(r).Rows
	default:
		d, err := s.Tables.Describe(ctx, s.Scope.Txn, r)
		if err != nil {
			return nil, err
		}
		rows = d.Rows
	}
	if r.Temporary {
		persistence = "t"
	}
	indexed := r.IsTable() && slices.ContainsFunc(r.AllIndexes(), func(index *schema.Index) bool { return len(keyNames(r, index)) > 0 })
	return [][]types.Value{{
		types.NewInt(int64(r.ID)), types.NewString(r.Name), types.NewInt(int64(r.Schema)), types.NewString(kind),
		types.NewString(persistence), types.NewBool(indexed), types.NewFloat(float64(float32(rows))),
	}}, nil
}
