package sysviews

import (
	"context"

	"github.com/tarn-db/tarn/internal/sql/partition"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// tableKind returns Teradata's letter, or "" for what it does not list. A single-table join index is in IndicesV.
func tableKind(r *schema.Relation) string {
	switch {
	case r.View != nil:
		return "V"
	case r.Macro != nil:
		return "M"
	case r.JoinIndex != nil:
		return "I"
	case !r.IsTable():
		return ""
	case len(r.Distribution.Columns) > 0 || r.InBFS() && len(r.Primary.Hashed) > 0:
		return "T"
	}
	return "O"
}

func tableRows(_ context.Context, _ Source, r *schema.Relation) ([][]types.Value, error) {
	var storage string
	if r.InBFS() {
		storage = "BFS"
	} else if r.InOFS() {
		storage = "OFS"
	}
	return [][]types.Value{{types.NewString(tableKind(r)), textOrNull(storage)}}, nil
}

func partitionRows(_ context.Context, _ Source, t *schema.Relation) (rows [][]types.Value, err error) {
	for i, level := range t.Partitioning.Levels {
		var operand string
		if level.Operand != nil {
			operand = level.Operand.SQL
			if field, isColumn := level.Operand.Columns[operand]; isColumn {
				operand = t.Columns[t.IndexOfField(field)].Name // It may have been renamed.
			}
		}
		for number := 1; number <= partition.Count(level); number++ {
			name, condition := partition.Describe(level, operand, number)
			rows = append(rows, []types.Value{types.NewInt(int64(i + 1)), types.NewInt(int64(number)), textOrNull(name), types.NewString(condition)})
		}
	}
	return rows, nil
}
