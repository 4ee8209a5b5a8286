package keys_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/storage/tree/treetest"
)

func TestBytesCompareAsValuesDo(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		for range 50 {
			typ, order := treetest.DrawType(r), rapid.Make[keys.Order]().Draw(r, "order")
			a, b := treetest.DrawValue(r, typ), treetest.DrawValue(r, typ)
			x, y := keys.Append(nil, typ, a, order), keys.Append(nil, typ, b, order)
			want := treetest.Compare(typ, a, b, order.Descending, order.NullsFirst)
			require.Equal(r, want, bytes.Compare(x, y), "%x %x", x, y)
			require.Equal(r, want == 0, bytes.HasPrefix(x, y))
			require.Equal(r, a.IsNull(), keys.IsNull(x))
			require.Len(r, x, keys.Size(append(bytes.Clone(x), y...), typ, order))
			require.Zero(r, keys.Size(x[:len(x)-1], typ, order))
			if want == 0 {
				require.Equal(r, keys.AppendHashed(nil, typ, a), keys.AppendHashed(nil, typ, b))
			}
			if keys.Readable(typ) {
				got, ok := keys.Read(x, typ, order)
				require.True(r, ok && got == a, "%x", x)
			}
		}
	})
}

func parse(t *testing.T, typ types.Type, text string) types.Value {
	if text == "NULL" {
		return types.Null
	}
	v, err := types.ParseText(typ, text, &types.Env{Zone: time.UTC})
	require.NoError(t, err)
	return v
}

// TestTheFormatIsFrozen must never be updated: stored rows depend on every figure in it.
func TestTheFormatIsFrozen(t *testing.T) {
	for _, c := range []struct {
		t          types.Type
		text, want string // The key, and the hash.
	}{
		{types.Of(types.Int4), "NULL", "ff 95634172"},
		{types.Of(types.Bool), "true", "8101 58d06c50"},
		{types.Of(types.Int2), "0", "80 84122628"},
		{types.Of(types.Int4), "-1", "7f 49d1c4f1"},
		{types.Of(types.Int4), "1000", "8203e8 6e53faea"},
		{types.Of(types.Int8), "-9223372036854775808", "778000000000000000 232fdfd5"},
		{types.Decimal(10, 2, types.Declared), "-1.50", "7e6a a0d101a4"},
		{types.Decimal(38, 0, types.Declared), "18446744073709551616", "89010000000000000000 77048867"},
		{types.Of(types.Float4), "-1.5", "804007ffffffffffff f1963b32"},
		{types.Of(types.Float8), "NaN", "80fff8000000000000 526433a9"},
		{types.Of(types.Text), "Tarn é", "805461726e20c3a900 f5bf6b75"},
		{types.Of(types.Bytea), `\x0001ff`, "8001010102ff00 c8e18c10"},
		{types.Of(types.Date), "1970-01-03", "8102 2b74df63"},
		{types.Of(types.Time), "00:00:01", "830f4240 d83d0d5a"},
		{types.Of(types.Timestamptz), "1970-01-01 00:00:02+00", "831e8480 943d7925"},
		{types.Of(types.Interval), "1 mon 1 second", "811e830f4240 3e3f8dd0"},
		{types.Of(types.UUID), "00112233-4455-6677-8899-aabbccddeeff", "8000112233445566778899aabbccddeeff 93b6e44e"},
		{types.Of(types.JSONB), `{"a": [1.50, null, true, "b", -2]}`, "80060101010101010202610101050101010101010503ff01010101010101023135010101026e756c6c047472756502620101030101fffffffecdff00 8045aa4e"},
		{types.Of(types.Int4).ArrayOf(), "{1,NULL}", "808101ff00 43c7cc84"},
	} {
		v := parse(t, c.t, c.text)
		assert.Equal(t, c.want, fmt.Sprintf("%x %08x", keys.Append(nil, c.t, v, keys.Order{}), keys.HashOf(keys.AppendHashed(nil, c.t, v))), c.text)
	}
}

func TestTheHashIgnoresWidthScaleAndPadding(t *testing.T) {
	wide, narrow := types.Of(types.Numeric), types.Decimal(12, 3, types.Declared)
	for texts, ts := range map[string][]types.Type{
		"0|-1|10|-32000":  {types.Of(types.Int2), types.Of(types.Int4), types.Of(types.Int8), wide, narrow},
		"1.5|-1234567.25": {wide, narrow, types.Of(types.Numeric)},
		"0.5|-0|NaN":      {types.Of(types.Float4), types.Of(types.Float8)},
		"|ab  c |ab":      {types.Of(types.Text), types.Of(types.Varchar), {Kind: types.Char, Length: 10}},
	} {
		seen := map[string]bool{}
		for text := range strings.SplitSeq(texts, "|") {
			want := keys.AppendHashed(nil, ts[0], parse(t, ts[0], text))
			require.False(t, seen[string(want)], text)
			seen[string(want)] = true
			for _, typ := range ts[1:] {
				require.Equal(t, want, keys.AppendHashed(nil, typ, parse(t, typ, text)), "%s as %s", text, typ)
			}
		}
	}
}

func TestConsecutiveNumbersSpreadOverTheAMPsOfTheirKeys(t *testing.T) {
	const each = 2000
	var counts [keys.AMPs]int
	for n := range int64(each * keys.AMPs) {
		hash := keys.HashOf(keys.AppendInt(nil, n))
		key := append(bfs.NewKey(bfs.SpreadSpace, 1), byte(hash.Stored()>>8), byte(hash.Stored()))
		require.Equal(t, key.AMP(keys.AMPs), keys.AMPOf(hash.Bucket()))
		counts[key.AMP(keys.AMPs)]++
	}
	for _, count := range counts {
		require.InEpsilon(t, each, count, 0.1)
	}
}
