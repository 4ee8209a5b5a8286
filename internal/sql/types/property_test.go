package types_test

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// allTypes has each kind, some modifiers, and an array of each of those.
var allTypes = func() []types.Type {
	all := []types.Type{
		types.Decimal(15, 2, types.Declared), types.Decimal(38, 0, types.Declared), types.Decimal(38, 38, types.Declared),
		{Kind: types.Char, Length: 40},
	}
	for _, t := range all {
		all = append(all, t.ArrayOf())
	}
	return append(all, slices.DeleteFunc(types.All(), func(t types.Type) bool { return t.Kind == types.Unknown })...)
}()

func drawValue(r *rapid.T, t types.Type) types.Value {
	if t.Array {
		elements := make([]types.Value, rapid.IntRange(0, 3).Draw(r, "length"))
		for i := range elements {
			if rapid.IntRange(0, 4).Draw(r, "present") < 4 || t.ArrayForm == types.Vector {
				elements[i] = drawValue(r, t.Element())
			}
		}
		return types.NewArray(elements)
	}
	integer := func(least, greatest int64, special ...int64) types.Value {
		return types.NewInt(rapid.OneOf(rapid.Int64Range(least, greatest), rapid.SampledFrom(append(special, least, greatest))).Draw(r, "n"))
	}
	parsed := func(text string) types.Value {
		v, err := types.ParseText(t, text, nil)
		require.NoError(r, err)
		return v
	}
	oddFloats := rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1)})
	switch t.Kind {
	case types.Bool:
		return integer(0, 1)
	case types.Int2, types.Int4, types.Int8:
		greatest := int64(math.MaxInt64) >> (64 - 8*t.Size())
		return integer(-greatest-1, greatest)
	case types.Numeric:
		return parsed(rapid.StringMatching(fmt.Sprintf(`-?0[0-9]{0,%d}\.[0-9]{0,%d}`, t.Precision-t.Scale, t.Scale)).Draw(r, "digits"))
	case types.Float4:
		return types.NewFloat(rapid.OneOf(rapid.Map(rapid.Float32(), func(f float32) float64 { return float64(f) }), oddFloats).Draw(r, "f"))
	case types.Float8:
		return types.NewFloat(rapid.OneOf(rapid.Float64(), oddFloats).Draw(r, "f"))
	case types.Bytea:
		return types.NewString(string(rapid.SliceOf(rapid.Byte()).Draw(r, "bytes")))
	case types.Date:
		return integer(chrono.JulianEpoch, chrono.MaxDate, types.InfiniteDate, -types.InfiniteDate)
	case types.Time:
		return integer(0, chrono.Day)
	case types.Timestamp, types.Timestamptz:
		return integer(chrono.MinTimestamp, chrono.MaxTimestamp, types.InfiniteTimestamp, -types.InfiniteTimestamp)
	case types.Interval:
		micros := rapid.Int64Range(math.MinInt64+1, math.MaxInt64-1).Draw(r, "micros")
		return types.NewInterval(types.Span{Months: rapid.Int32().Draw(r, "months"), Days: rapid.Int32().Draw(r, "days"), Micros: micros})
	case types.UUID:
		return types.NewInt128(rapid.Int64().Draw(r, "high"), rapid.Uint64().Draw(r, "low"))
	case types.OID, types.XID:
		return integer(0, math.MaxUint32)
	case types.InternalChar:
		return parsed(rapid.StringMatching(`[\x01-\x7f]?`).Draw(r, "character"))
	case types.ACLItem:
		return parsed(rapid.SampledFrom([]string{`=r/tarn`, `"a ""b"=a*rw/é`}).Draw(r, "privileges"))
	case types.Inet:
		size := rapid.SampledFrom([]int{4, 16}).Draw(r, "size")
		address, _ := netip.AddrFromSlice(rapid.SliceOfN(rapid.Byte(), size, size).Draw(r, "address"))
		return types.NewInet(netip.PrefixFrom(address, rapid.IntRange(0, 8*size).Draw(r, "bits")))
	case types.JSON, types.JSONB:
		return parsed(rapid.SampledFrom([]string{`null`, `"it's \\ \""`, `{"a": [1.50, {}]}`}).Draw(r, "json"))
	}
	if t.IsPeriod() {
		begin := integer(t.FirstBound(), t.LastBound()-1).Int()
		v, err := types.NewPeriod(t, begin, integer(begin+1, t.LastBound()).Int())
		require.NoError(r, err)
		return v
	}
	if t.Kind.IsReg() {
		return parsed(fmt.Sprint(rapid.Uint32().Draw(r, "oid")))
	}
	pieces := []string{"'", `"`, `\`, "{", "}", ",", " ", "\n", "\u00a0", "é", "😀", "NULL", "--", "/*", "$$", "$1", "?", ";", " BC"}
	return parsed(strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6).Draw(r, "pieces"), ""))
}

func requireRoundTrips(t require.TestingT, typ types.Type, v types.Value, env *types.Env) {
	text, data := types.AppendText(nil, typ, v, env), types.AppendBinary(nil, typ, v)
	fromText, err := types.ParseText(typ, string(text), env)
	require.NoError(t, err)
	fromBinary, err := types.ParseBinary(typ, data)
	require.NoError(t, err)
	if typ.Kind.IsReg() { // Its binary form has no name.
		require.Equal(t, data, types.AppendBinary(nil, typ, fromBinary))
		fromBinary = v
	}
	for _, again := range []types.Value{fromText, fromBinary} {
		require.Zero(t, types.Compare(typ, v, again), "%s %s", typ, text)
		require.Equal(t, string(text), string(types.AppendText(nil, typ, again, env)))
	}
}

func TestValuesSurviveTextAndBinary(t *testing.T) {
	env := testEnv(t)
	rapid.Check(t, func(r *rapid.T) {
		for _, typ := range allTypes {
			requireRoundTrips(r, typ, drawValue(r, typ), env)
		}
	})
}

// mustBeRefusal fails for an error that is not the user's.
func mustBeRefusal(t *testing.T, err error) {
	require.Contains(t, []string{"22", "0A", "42", "54"}, string(sqlerr.From(err).Code[:2]), "%v", err)
}

func FuzzParseText(f *testing.F) {
	for _, seed := range []string{
		"-1_2.50e-3", "0x1F", `{"a\"",NULL}`, `\x0a`, `a\001`, "31-Jan-2024 1:02:03.5 pm Europe/Paris", "J2451187.5",
		"20240131T134506-0800", "2024-01-31 13:45:06.5+05:30", "@ 1-2 3.5 days -4:05 ago", "P1Y2.5MT3H", "P00010203T04:05",
		"1 -2", "(2025-03-01, UNTIL_CHANGED)", "08:00/17:30", "::1/64", "a=r*/b", "\xff\x00",
	} {
		f.Add(seed)
	}
	env := testEnv(f)
	f.Fuzz(func(t *testing.T, text string) {
		for _, typ := range allTypes {
			v, err := types.ParseText(typ, text, env)
			if err != nil {
				mustBeRefusal(t, err)
				continue
			}
			requireRoundTrips(t, typ, v, env)
		}
		if v, typ, err := types.ParseNumber(text); err == nil {
			requireRoundTrips(t, typ, v, env)
		}
		if _, err := types.LoadZone(text); err != nil {
			mustBeRefusal(t, err)
		}
	})
}

func FuzzParseBinary(f *testing.F) {
	for _, typ := range allTypes {
		f.Add(types.AppendBinary(nil, typ, rapid.Custom(func(r *rapid.T) types.Value { return drawValue(r, typ) }).Example(1)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, typ := range allTypes {
			v, err := types.ParseBinary(typ, data)
			if err != nil {
				mustBeRefusal(t, err)
				continue
			}
			again, err := types.ParseBinary(typ, types.AppendBinary(nil, typ, v))
			require.NoError(t, err)
			require.Zero(t, types.Compare(typ, v, again))
		}
	})
}

func TestParseNumberTakesTheDigitsItNeeds(t *testing.T) {
	for text, want := range map[string]string{
		"1.50": "1.50 (3,2)", "0.001": "0.001 (3,3)", "0": "0 (1,0)", "-0.00": "0.00 (2,2)", "1e3": "1000 (4,0)", "1.5e-2": "0.015 (3,3)",
		"0012": "12 (2,0)", "1." + strings.Repeat("0", 50): "1." + strings.Repeat("0", 37) + " (38,37)",
	} {
		v, typ, err := types.ParseNumber(text)
		require.NoError(t, err)
		assert.Equal(t, want, fmt.Sprintf("%s (%d,%d)", types.AppendText(nil, typ, v, nil), typ.Precision, typ.Scale))
	}
	for _, text := range []string{"1e38", "1e-39", "1e99999999999999999999"} {
		_, _, err := types.ParseNumber(text)
		assert.True(t, sqlerr.Is(err, sqlerr.NumericValueOutOfRange), text)
	}
}

func TestTextMustBeUTF8WithoutZeroBytes(t *testing.T) {
	for length := 1; length < 20; length++ {
		for at := range length {
			for _, bad := range []byte{0, 0x80, 0xff} {
				text := []byte(strings.Repeat("a", length))
				text[at] = bad
				_, err := types.ParseText(types.Of(types.Text), string(text), nil)
				require.True(t, sqlerr.Is(err, sqlerr.CharacterNotInRepertoire), "%q", text)
			}
		}
	}
	require.NoError(t, types.CheckEncoding("\ufffd é"))
}

func TestNamedRefusals(t *testing.T) {
	for _, c := range []struct {
		name      string
		modifiers []int
		want      sqlerr.Code
	}{
		{"nothing", nil, sqlerr.UndefinedObject},
		{"money", nil, sqlerr.FeatureNotSupported},
		{"numeric", []int{39}, sqlerr.FeatureNotSupported},
		{"numeric", []int{5, -1}, sqlerr.FeatureNotSupported},
		{"numeric", []int{0}, sqlerr.InvalidParameterValue},
		{"varchar", []int{0}, sqlerr.InvalidParameterValue},
		{"int4", []int{1}, sqlerr.SyntaxError},
	} {
		_, err := types.Named(c.name, c.modifiers)
		assert.True(t, sqlerr.Is(err, c.want), "%v: %v", c, err)
	}
}

// commonSpellings are what COPY and result streaming spend their time on.
var commonSpellings = []struct {
	typ  types.Type
	text string
}{
	{types.Of(types.Int8), "-1234567"},
	{types.Decimal(15, 2, types.Declared), "21168.23"},
	{types.Of(types.Numeric), "21168.23"},
	{types.Of(types.Float8), "21168.23"},
	{types.Of(types.Date), "1996-03-13"},
	{types.Of(types.Timestamp), "2024-01-31 13:45:06.789"},
	{types.Of(types.Timestamptz), "2024-01-31 13:45:06-05"},
	{types.Type{Kind: types.Varchar, Length: 44}, "egular courts above the"},
	{types.Type{Kind: types.Char, Length: 10}, "TRUCK"},
	{types.Of(types.UUID), "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
}

func TestCommonSpellingsDoNotAllocate(t *testing.T) {
	env, buffer := testEnv(t), make([]byte, 0, 100)
	for _, c := range commonSpellings {
		assert.Zero(t, testing.AllocsPerRun(10, func() {
			v, _ := types.ParseText(c.typ, c.text, env)
			types.AppendText(buffer, c.typ, v, env)
			types.AppendBinary(buffer, c.typ, v)
		}), c.typ.String())
	}
}

func BenchmarkCommonSpellings(b *testing.B) {
	env, buffer := testEnv(b), make([]byte, 0, 100)
	for _, c := range commonSpellings {
		var v types.Value
		b.Run("parse/"+c.typ.String(), func(b *testing.B) {
			for b.Loop() {
				v, _ = types.ParseText(c.typ, c.text, env)
			}
		})
		b.Run("print/"+c.typ.String(), func(b *testing.B) {
			for b.Loop() {
				types.AppendText(buffer, c.typ, v, env)
			}
		})
	}
}
