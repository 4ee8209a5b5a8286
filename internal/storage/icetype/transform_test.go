package icetype

import (
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
)

func meets(t types.Type, v types.Value, p schema.Predicate) bool {
	r := bounds.Range{Type: t}
	r.Add(v)
	return r.Admits(p.Comparison, p.Values)
}

func TestProjectionKeepsEveryWantedPartition(t *testing.T) {
	const hour = 3_600_000_000
	nearHours := rapid.Custom(func(t *rapid.T) int64 {
		return rapid.Int64Range(-50, 800).Draw(t, "hours")*hour + rapid.Int64Range(-1, 1).Draw(t, "micros")
	})
	sources := []struct {
		of         types.Type
		transforms []string
		values     *rapid.Generator[types.Value]
	}{
		{types.Of(types.Timestamp), []string{"hour", "day", "month", "year", "bucket[3]"}, rapid.Map(nearHours, types.NewInt)},
		{types.Of(types.Date), []string{"day", "month", "year"}, rapid.Map(rapid.Int64Range(-40, 400), types.NewInt)},
		{types.Of(types.Int8), []string{"identity", "truncate[10]", "bucket[3]", "void"}, rapid.Map(rapid.Int64(), types.NewInt)},
		{types.Decimal(9, 2, types.Declared), []string{"truncate[10]"}, rapid.Map(rapid.Int64Range(-30, 30), types.NewInt)},
		{types.Of(types.Text), []string{"truncate[2]", "bucket[3]"}, rapid.Map(rapid.StringOfN(rapid.SampledFrom([]rune("aé語")), 0, 3, -1), types.NewString)},
	}
	rapid.Check(t, func(t *rapid.T) {
		for _, s := range sources {
			transform, err := iceberg.ParseTransform(rapid.SampledFrom(s.transforms).Draw(t, "transform"))
			require.NoError(t, err)
			row, constant := s.values.Draw(t, "row"), s.values.Draw(t, "constant")
			for comparison := schema.In; comparison <= schema.IsNotNull; comparison++ {
				for _, v := range []types.Value{row, constant} {
					p := schema.Predicate{Comparison: comparison, Values: []types.Value{v}}
					if implied, ok := Project(transform, s.of, p); ok && meets(s.of, row, p) {
						require.True(t, meets(SQL(transform.ResultType(Stored(0, s.of))), Apply(transform, s.of, row), implied))
					}
				}
			}
		}
	})
}
