package tuning

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// The columns of a table that was loaded in order of id.
const (
	id schema.FieldID = iota + 1
	day
	dayAfter // Within a week of day.
	customer
)

const calendar schema.ID = 2

var (
	bigint  = types.Of(types.Int8)
	columns = []step.Column{{Field: id, Type: bigint}, {Field: day, Type: bigint}, {Field: dayAfter, Type: bigint}, {Field: customer, Type: bigint}}
)

func sampleOf(tableRows int64, rows int, row func(i int64) []int64) *Sample {
	values := make([][]types.Value, len(columns))
	for i := range int64(rows) {
		for c, v := range row(i) {
			values[c] = append(values[c], types.NewInt(v))
		}
	}
	return NewSample(tableRows, columns, values)
}

func between(field schema.FieldID, low, high int64) []step.Condition {
	return step.Conditions([]schema.Predicate{
		{Column: field, Comparison: schema.GreaterOrEqual, Values: []types.Value{types.NewInt(low)}},
		{Column: field, Comparison: schema.Less, Values: []types.Value{types.NewInt(high)}},
	}, columns)
}

func choose(t *testing.T, present Choice, uses ...[]Use) Choice {
	random := rand.New(rand.NewPCG(1, 2))
	choice, err := Choose(Problem{
		Uses: slices.Concat(uses...), Present: present,
		Sample: sampleOf(20_000_000, SampleRows, func(i int64) []int64 {
			d := random.Int64N(2000)
			return []int64{i * 1000, d, d + random.Int64N(7), random.Int64N(1_000_000)}
		}),
		Partners: map[schema.ID]*Sample{calendar: sampleOf(2000, 2000, func(i int64) []int64 { return []int64{i, i / 30, 0, 0} })},
	}, func() error { return nil })
	require.NoError(t, err)
	return choice
}

func times(n int, u Use) []Use {
	u.Columns = 4
	return slices.Repeat([]Use{u}, n)
}

var (
	byMonth   = Use{Where: between(day, 300, 330)}
	byID      = Use{Where: between(id, 5000, 6000)}
	groupByID = Use{Keys: []Key{{Field: id, Grouped: true}}}
)

func TestTheFilteredColumnLeads(t *testing.T) {
	choice := choose(t, Choice{}, times(3, byMonth))
	require.Equal(t, day, choice.Order[0].Field)
	require.Greater(t, choice.Gain, 5.0)
	require.Equal(t, choice, choose(t, choice, times(3, byMonth)), "the choice stands")
	require.Equal(t, choice, choose(t, choice, times(3, Use{Where: between(dayAfter, 0, 400)})), "it serves a column that rises with it")
}

func TestAJoinCountsAsAFilter(t *testing.T) {
	choice := choose(t, Choice{}, times(3, Use{Keys: []Key{{Field: day, Partner: &Partner{calendar, id, between(day, 10, 11)}}}}))
	require.Equal(t, day, choice.Order[0].Field)
}

func TestWhatAnOrderBreaksIsWeighed(t *testing.T) {
	require.Zero(t, choose(t, Choice{}, times(2, byMonth)).Version, "too few scans")
	require.Zero(t, choose(t, Choice{}, times(1, byMonth), times(30, byID)).Version, "the order of loading serves most scans")
	require.Zero(t, choose(t, Choice{}, times(1, byMonth), times(30, groupByID)).Version)

	mixed := choose(t, Choice{}, times(100, byMonth), times(1, groupByID))
	require.Equal(t, day, mixed.Order[0].Field)
	require.NotEmpty(t, mixed.Order[0].Starts, "ranges keep runs of id")

	require.Equal(t, customer, choose(t, Choice{}, times(3, Use{Keys: []Key{{Field: customer, Grouped: true}}})).Order[0].Field)

	undone := choose(t, choose(t, Choice{}, times(3, byMonth)), times(3, byID))
	require.Empty(t, undone.Order)
	require.EqualValues(t, 2, undone.Version)
}

func TestBudget(t *testing.T) {
	var b Budget
	now := time.Unix(1e9, 0)
	b.Spend(now, 4*time.Minute)
	require.True(t, b.Allows(now))
	b.Spend(now, 4*time.Minute)
	require.False(t, b.Allows(now.Add(29*time.Minute)))
	require.True(t, b.Allows(now.Add(31*time.Minute)))
}
