//go:build interop

package ofs

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/exec/batch/batchtest"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/txn"
)

// plain returns a value as testdata/read_iceberg.py prints it.
func plain(t types.Type, v types.Value) any {
	high, low := v.Int128()
	switch {
	case v.IsNull() && t.Array && t.Kind == types.Interval:
		return []any{} // PyIceberg rebuilds a list of structs without its nulls.
	case v.IsNull():
		return nil
	case t.Array:
		elements := []any{}
		for _, element := range v.Elements() {
			elements = append(elements, plain(t.Element(), element))
		}
		return elements
	case t.IsFloat() && math.IsNaN(v.Float()):
		return "NaN"
	case t.IsFloat():
		return fmt.Sprintf("%016x", low)
	case t.Kind == types.UUID:
		return fmt.Sprintf("%016x%016x", uint64(high), low)
	case t.Kind == types.Interval:
		s := v.Interval()
		return []any{fmt.Sprint(s.Months), fmt.Sprint(s.Days), fmt.Sprint(s.Micros)}
	case t.IsString(), t.Kind == types.Bytea, t.Kind == types.JSON, t.Kind == types.JSONB:
		return fmt.Sprintf("%x", v.Str())
	}
	return decimal128.New(high, low).BigInt().String()
}

// pyIceberg returns the rows that PyIceberg reads, by the Python that TARN_TEST_PYTHON names.
func (f *fixture) pyIceberg(t *schema.Relation, filter string) []any {
	f.Helper()
	var location string
	f.commit(func(tx *txn.Txn) { location = must(f.MetadataLocation(f.Context(), tx, t)) })
	cmd := exec.CommandContext(f.Context(), cmp.Or(os.Getenv("TARN_TEST_PYTHON"), "python3"), "testdata/read_iceberg.py", location, filter)
	cmd.Stderr = f.Output()
	out, err := cmd.Output()
	require.NoError(f, err)
	var lines []any
	for line := range bytes.Lines(out) {
		lines = append(lines, nil)
		require.NoError(f, json.Unmarshal(line, &lines[len(lines)-1]))
	}
	for i, c := range t.Columns {
		require.Equal(f, c.Name, lines[0].([]any)[i])
	}
	return lines[1:]
}

// expectSameRows checks that PyIceberg reads what Tarn does once the delta is merged.
func (f *fixture) expectSameRows(t *schema.Relation) {
	f.Helper()
	require.NoError(f, f.merge(f.Context(), t.ID, waiting))
	rows, _ := f.latestRows(t)
	got := f.pyIceberg(t, "true")
	var want []any
	for _, row := range rows {
		values := make([]any, len(row))
		for i, v := range row {
			values[i] = plain(t.Columns[i].Type, v)
		}
		want = append(want, values)
	}
	byText := func(a, b any) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) }
	require.Equal(f, slices.SortedFunc(slices.Values(want), byText), slices.SortedFunc(slices.Values(got), byText))
}

func TestPyIcebergReadsEveryType(t *testing.T) {
	f := newFixture(t)
	table, rows := everyType("t", 30)
	f.create(table)
	f.insertRows(table, rows[:3]...)
	f.insertRows(table, rows[3:]...)
	f.commit(func(tx *txn.Txn) {
		stored, _ := f.rows(tx, table)
		id := func(i int) int64 { return stored[i][len(table.Columns)].Int() }
		w := must(f.NewWriter(t.Context(), tx, table))
		require.NoError(t, w.Update(t.Context(), idArray(id(10)), batchtest.Build(table.Types(), rows[0])))
		require.NoError(t, w.Delete(t.Context(), idArray(id(11), id(12))))
		require.NoError(t, w.Finish(t.Context()))
	})
	f.expectSameRows(table)

	table = f.alter(table, func(t *schema.Relation) {
		for i := range t.Columns {
			switch typ := &t.Columns[i].Type; typ.Kind {
			case types.Int2, types.Int4:
				typ.Kind = types.Int8
			case types.Float4:
				typ.Kind = types.Float8
			case types.Numeric:
				typ.Precision = types.MaxPrecision
			}
		}
	})
	f.expectSameRows(table)
	for _, keys := range partitionings(table) {
		table = f.alter(table, func(t *schema.Relation) { t.PartitionBy = keys })
		f.expectSameRows(table)
	}
}

func TestPyIcebergFollowsATablesLife(t *testing.T) {
	f := newFixture(t)
	original := accounts("t")
	original.PartitionBy = []schema.PartitionKey{{Column: 2, Transform: "identity"}}
	original.Distribution = schema.Distribution{Kind: "hash", Columns: []schema.FieldID{1}}
	f.create(original)
	f.expectSameRows(original)
	f.put(original, keys(0, 100, 1), keys(0, 20, 2), balances{5: 3, 30: gone, 31: 4, 200: 5})
	f.expectSameRows(original)

	table := f.alter(original, func(t *schema.Relation) {
		t.Columns[1].Name, t.Columns[1].Type, t.Columns[1].NotNull = "amount", bigint, true
		t.AddColumn(schema.Column{Name: "note", Type: types.Of(types.Text)})
	})
	f.put(table, keys(40, 60, gone), balances{1: 1 << 40})
	f.expectSameRows(table)
	require.Equal(t, []any{[]any{"31", "4", nil}}, f.pyIceberg(table, "key = 31 and amount >= 4"))

	table = f.alter(table, func(t *schema.Relation) {
		t.Columns, t.Columns[0].NotNull = t.Columns[:2], false
		t.AddColumn(schema.Column{Name: "note", Type: bigint})
	})
	f.expectSameRows(table)

	original.LastFieldID = table.LastFieldID
	f.commit(func(tx *txn.Txn) {
		require.NoError(t, f.catalog.UpdateRelation(t.Context(), tx, original))
		require.NoError(t, f.Restore(t.Context(), tx, original, must(f.VersionTime(f.Context(), tx, table, 3))))
	})
	f.expectSameRows(original)
	f.put(original, keys(70, 75, gone))
	require.NoError(t, f.Vacuum(t.Context(), original, true))
	f.expectSameRows(original)
	f.commit(func(tx *txn.Txn) { require.NoError(t, f.Truncate(t.Context(), tx, original)) })
	f.expectSameRows(original)
}
