package bounds

import "github.com/tarn-db/tarn/internal/sql/types"

// OfKeys returns the range of a collated column's keys, given that of its bytes. It belongs under [schema.FieldID.Keys].
func OfKeys(column Range, keys *types.KeySummary) Range {
	r := Range{Type: types.Of(types.Text), Rows: column.Rows, Nulls: column.Nulls, Spelling: keys.Spelling}
	if keys.Count > 0 {
		r.Min, r.Max = types.NewString(keys.Min), types.NewString(keys.Max)
	}
	return r.Shortened()
}

// compare orders strings by their bytes whatever their collation, as Parquet and Iceberg do.
func (r *Range) compare(a, b types.Value) int {
	return types.Compare(r.Type.Collated(types.Bytewise), a, b)
}
