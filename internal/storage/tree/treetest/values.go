package treetest

import (
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/exec/batch/batchtest"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const (
	floats = "0|-0|NaN|Infinity|-Infinity|1|-1|1e-40|-1e-40"
	texts  = "|a|a\x01|a\x01\x01|a\x02|ab|A|é"
	json   = `[]|{}|null|true|false|0|1|1.0|1.00|-1|-1.5|10|""|"a"|"a\u0001"|[1]|[1.0]|[[]]|[1,2]|{"a":1}|{"a":1.0}|{"b":0}`
)

var edges = map[types.Kind]string{
	types.Int2:      "0|1|-1|127|128|255|256|-128|-129|-256|-257",
	types.Int8:      "0|-1|9223372036854775807|-9223372036854775808|72057594037927935|72057594037927936",
	types.Numeric:   "0|1|-1|0.01|-0.01|2.55|2.56|99.99|-99.99",
	types.Float4:    floats,
	types.Float8:    floats,
	types.Varchar:   texts,
	types.Text:      texts + "|a ",
	types.Bytea:     `\x|\x00|\x0000|\x0001|\x01|\xff|\xffff|\xff00`,
	types.Date:      "infinity|-infinity|1970-01-01|1969-12-31",
	types.Timestamp: "infinity|-infinity|1970-01-01",
	types.Interval:  "0|1 mon|30 days|720 hours|1 day|24 hours|-1 day 48 hours|-1 second|1 mon -30 days",
	types.UUID:      "00000000-0000-0000-0000-000000000000|ffffffff-ffff-ffff-ffff-ffffffffffff|80000000-0000-0000-0000-000000000000",
	types.JSONB:     json,
}

// DrawType draws any type.
func DrawType(r *rapid.T) types.Type { return rapid.SampledFrom(batchtest.Types()).Draw(r, "type") }

// DrawValue draws a value, which is often NULL, extreme, or another spelling of one that it draws at other times.
func DrawValue(r *rapid.T, t types.Type) types.Value {
	switch choice := rapid.IntRange(0, 7).Draw(r, "choice"); {
	case choice == 7:
		return types.Null
	case t.Array:
		elements := make([]types.Value, choice%4)
		for i := range elements {
			elements[i] = DrawValue(r, t.Element())
		}
		return batchtest.Array(elements...)
	case edges[t.Kind] != "" && (choice < 4 || t.Kind == types.JSONB):
		v, err := types.ParseText(t, rapid.SampledFrom(strings.Split(edges[t.Kind], "|")).Draw(r, "edge"), &types.Env{Zone: time.UTC})
		require.NoError(r, err)
		return v
	}
	return batchtest.DrawValue(r, t)
}

// Compare orders values as a key does.
func Compare(t types.Type, a, b types.Value, descending, nullsFirst bool) int {
	switch {
	case a.IsNull() && b.IsNull():
		return 0
	case a.IsNull() || b.IsNull():
		if a.IsNull() == nullsFirst {
			return -1
		}
		return 1
	case descending:
		return types.Compare(t, b, a)
	}
	return types.Compare(t, a, b)
}
