package function_test

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// samples are the texts of values of each kind, edges included. Numbers are also drawn at random.
var samples = map[types.Kind][]string{
	types.Bool:   {"t", "f"},
	types.Int2:   words("0|1|-1|2|3|5|-2|7|12|31|100|32767|-32768"),
	types.Int4:   words("0|1|-1|2|3|4|5|-2|-3|7|12|31|64|2020|100000|2147483647|-2147483648"),
	types.Int8:   words("0|1|-1|2|3|-5|10|20|4294967296|9007199254740993|9223372036854775807|-9223372036854775808"),
	types.Float4: words("0|-0|1|-1|0.5|2.5|-3.5|0.1|32767.5|2147483648|1e-40|3e38|NaN|Infinity|-Infinity"),
	types.Float8: words("0|-0|1|-1|0.5|-0.5|2|2.5|-3.5|0.1|30|45|90|180|270|1000|1e15|-2147483648.4|2147483647.5|1e-300|1e300|1.7e308|NaN|Infinity|-Infinity"),
	types.Text: words(`|a|A|b|ab|abc|abc  | a b |a,b,,c|,|Hello, World|é|żółć 🙂|it's|a\b|%|a_c|1|-12| 42 |1.5|12.345|1e3|99999999999|t|no|` +
		`2021-02-28|2021-02-30|2020-01-01 10:20:30.5|10:20|1 day|{1,2}|[1, "a"]|{"a": 1}`),
	types.Bytea: words(`\x|\x00|\x61|\x616263|\x00ff27|\xc3a9|\x5c61`),
	types.Date:  words("1970-01-01|1969-12-31|2000-02-29|2021-01-31|2021-03-14|2021-11-07|2024-12-30|1582-10-10|0001-01-01|0044-03-15 BC|12345-06-07|infinity|-infinity"),
	types.Time:  words("00:00:00|00:00:00.000001|01:30:00|12:00:00|13:14:15.5|23:59:59.999999|24:00:00"),
	types.Timestamp: words("1970-01-01|1969-12-31 23:59:59.5|2000-02-29 12:00|2021-01-31 08:09:10.123456|2021-03-14|2021-03-14 02:30|2021-11-07 01:30|" +
		"2024-12-30 23:59:59.999999|1883-01-01 00:00:01|0044-03-15 11:00 BC|12345-06-07 08:00|infinity|-infinity"),
	types.Interval:     words("0|1 day|-1 day|24:00|1 mon|30 days|1 mon -1 day|29 days|-1 year -2 mons|1 year 2 mons 3 days 04:05:06.789|00:00:00.000001|-01:30|1 day -01:00|23:00|1000:00"),
	types.UUID:         words("00000000-0000-0000-0000-000000000000|7fffffff-ffff-4fff-bfff-ffffffffffff|80000000-0000-7000-8000-000000000001|ffffffff-ffff-ffff-ffff-ffffffffffff"),
	types.OID:          words("0|1|23|25|1007|2147483648|4294967295"),
	types.XID:          words("0|1|3|4294967295"),
	types.Name:         words("|a|A|ab|a |é|1|UTF8|utf-8|latin1|" + strings.Repeat("é", 31)),
	types.InternalChar: words(`|a|r|A|1| |\|\101`),
	types.ACLItem:      words("=r/postgres|postgres=a*r/postgres"),
	types.Inet:         words("10.0.0.1|10.0.0.1/8|10.0.0.0/24|9.255.0.3/16|::1|2001:db8::5/64"),
	types.JSON:         words(`null|true|1|1.0|-2.50|1e2|"a"|"é\n"|[]|{}|[1, "a", null]|[[1,2],{"a":null}]|{"a": 1}|{"a": 1.0}|{"b":{"a":[1,2]}, "a":"x"}|{"a":1,"a":2}`),
}

// vocabularies replace the samples for one argument (counted from 1) of the functions
// whose signatures match. They steer to texts that mean something, and away from huge results.
var vocabularies = []struct {
	signature string
	argument  int
	texts     []string
}{
	{`^(jsonb_path_|@[?@])`, 2, words(`$|$.a|strict $.a|$[*]|strict $[*].a|$.*|$.**|$[last]|strict $[0 to 1]|$.size()|$[*].type()|-$[*]|$.a + 1|$[0] / 3|` +
		`$ > 1|strict $[*] == 1|$.a == $a|$.** ? (@ != null)|$[*] ? (@ starts with "a")|exists($.b.a)|!($.a < 2)|($[*] > 0) is unknown`)},
	{`^jsonb_path_`, 3, words(`{"a": 1}|{"a": [2, "x"]}`)},
	{`^(repeat|[lr]pad)\(`, 2, words("0|1|-1|2|5|9")},
	{`^array_fill\(`, 2, words("{0}|{1}|{3}")},
	{`^percentile_\w+\(float8,`, 1, words("0|0.1|0.25|0.5|0.9|1|1.5")},
	{`^percentile_\w+\(float8\[`, 1, words("{}|{0.5}|{1,NULL,0.3}|{-1}")},
	{`^(sum|avg|var_|stddev|covar|corr|regr)\w*\(float`, 1, moderateFloats}, // The order of additions decides the rest.
	{`^(covar|corr|regr|percentile_cont)\w*\(.*, float`, 2, moderateFloats},
	{`^(lag|lead|nth_value)\(`, 2, words("0|1|2|-1|100")},
	{`^ntile\(`, 1, words("3")},
	{`^cotd\(`, 1, words("0|1|45|90|135|180|-30|400|NaN|Infinity")},
	{`^(round|trunc)\(numeric`, 2, words("0|1|2|3|-1|-2|17|40|-40")},
	{`^(extract|date_part|date_trunc)\(`, 1, words("year|quarter|month|week|day|hour|minute|second|milliseconds|microseconds|decade|century|millennium|epoch|dow|doy|isodow|isoyear|none")},
	{`^timezone\(text`, 1, zones},
	{`^date_(add|subtract|trunc)\(.*, text\)`, 3, zones},
	{`^make_timestamptz\(`, 7, zones[:3]},
	{`^to_char\((date|time)`, 2, words(`YYYY-MM|IYYY-IW-ID|FMDay, FMDD FMMonth YY 'at' HH:MI:SS.MS AM %|Dy Mon DDD HH24 US|MONTH DDth Y,YYY BC Q CC J RM TZ OF|`)},
	{`^(sum|avg)\(interval`, 1, words("0|1 mon|-1 day|25:00|-01:30|00:00:00.000001|1 year 2 mons 3 days 04:05:06.789")}, // DISTINCT may keep either of 1 mon and 30 days.
	{`^make_interval\(`, 7, words("0|1.5|-0.0000015|1e15|NaN")},
	{`^to_char\(interval`, 2, words("HH24:MI:SS.US|YYYY MM DD DDD HH AM|Month")},
	{`^to_char\((int|numeric|float)`, 2, words("999|FM9,999,990.00|S0999.9|999.99PR|99999MI|9.99EEEE|FMRN|9999th|9.9.9")},
	{`^to_(date|timestamp)\(text`, 2, words("YYYY-MM-DD|YYYY-MM-DD HH24:MI:SS.MS|HH:MI|DD Mon|YYYYMM")},
	{`^to_number\(`, 2, words("999|S99D999|99999999999")},
	{`^(encode|decode)\(`, 2, words("hex|base64|escape|none")},
	{`^parse_ident\(`, 1, words(`a|A.b| a . "B""c" |a.|.a|a b|a.b(c)|""|1a|é$1|`)},
	{`^pg_size_bytes\(`, 1, words("0|1 kB|-1.5MB| 2e3 bytes |.5b|7 PB|9000 PB|1 KiB|kB|")},
	{`^convert_(to|from)\(`, 2, words("UTF8")},
}

var (
	moderateFloats = words("1|1|-1|0.5|2.25|-3.5|30|1000")
	zones          = words("UTC|America/New_York|Asia/Kolkata|PST|nowhere")
)

func words(list string) []string { return strings.Split(list, "|") }

// numericTypes are of every engine width, and of scales that meet each rule for results.
var numericTypes = []types.Type{
	types.Decimal(3, 1, types.Declared), types.Decimal(4, 4, types.Declared), types.Decimal(9, 0, types.Derived),
	types.Decimal(15, 2, types.Declared), types.Decimal(15, 2, types.Declared), types.Decimal(18, 6, types.Declared),
	types.Decimal(29, 16, types.Derived), types.Decimal(38, 0, types.Declared), types.Decimal(38, 4, types.Derived),
	types.Decimal(38, 30, types.Declared), types.Of(types.Numeric), types.Of(types.Numeric),
}

// generator draws types and values. Its seed is all that they depend on.
type generator struct {
	*rand.Rand
	env types.Env
}

func newGenerator(seed uint64, name string) *generator {
	var key [32]byte
	for i, c := range []byte(strconv.FormatUint(seed, 10) + name) {
		key[i%len(key)] = key[i%len(key)]*31 + c
	}
	g := &generator{Rand: rand.New(rand.NewChaCha8(key))}
	g.env.Now = time.Date(2024, 5, 6, 7, 8, 9, 0, time.UTC)
	g.env.Zone, _ = types.LoadZone(pick(g, words("UTC|America/New_York")))
	return g
}

func pick[T any](g *generator, list []T) T { return list[g.IntN(len(list))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// lastKind ends the kinds that go wherever any type does.
const lastKind = types.OID

func (g *generator) kind() types.Kind { return types.Bool + types.Kind(g.IntN(int(lastKind))) }

// castKinds are those that convert without a catalog.
func castKinds() []types.Kind {
	kinds := []types.Kind{types.Name, types.InternalChar, types.Inet}
	for k := types.Bool; k <= lastKind; k++ {
		kinds = append(kinds, k)
	}
	return kinds
}

// typeOf draws the modifiers of a type.
func (g *generator) typeOf(k types.Kind) types.Type {
	t := types.Of(k)
	switch k {
	case types.Numeric:
		t = pick(g, numericTypes)
	case types.Char, types.Varchar:
		t.Length = pick(g, []int32{3, 12})
	case types.Time, types.Timestamp, types.Timestamptz, types.Interval:
		t.SecondDigits = pick(g, []uint8{0, 0, 0, 0, 1, 3})
	}
	return t
}

// argumentTypes draws types that f takes without a cast.
func (g *generator) argumentTypes(f *function.Func) []types.Type {
	count := len(f.Params)
	if f.Variadic {
		count += g.IntN(3) - 1
	}
	ts, element := make([]types.Type, count), g.typeOf(g.kind())
	for i := range ts {
		switch p := f.Param(i); p.Pattern {
		case function.Exact:
			ts[i] = g.typeOf(p.Kind)
			ts[i].Array, ts[i].ArrayForm = p.Array, p.ArrayForm
		case function.Any:
			ts[i] = g.typeOf(g.kind())
		case function.Element:
			ts[i] = element
		case function.Array:
			if ts[i] = element.ArrayOf(); g.oneIn(3) {
				ts[i].ArrayForm = types.FromZero
			}
		}
	}
	return ts
}

// column draws the values of one argument. Its numerics share a size, as real ones do.
func (g *generator) column(signature string, argument int, t types.Type, rows int) []types.Value {
	var texts []string
	for _, v := range vocabularies {
		if v.argument == argument+1 && regexp.MustCompile(v.signature).MatchString(signature) {
			texts = v.texts
		}
	}
	whole := min(int(t.Precision-t.Scale), pick(g, []int{1, 3, 6, types.MaxPrecision}))
	values := make([]types.Value, rows)
	for i := range values {
		for tries := 0; tries < 20 && !g.oneIn(12); tries++ {
			text := g.text(t, whole)
			if texts != nil {
				text = pick(g, texts)
			}
			if v, err := types.ParseText(t, text, &g.env); err == nil {
				values[i] = v
				break
			}
		}
	}
	return values
}

func (g *generator) text(t types.Type, wholeDigits int) string {
	switch {
	case t.ArrayForm == types.Vector:
		return pick(g, words("0 0|1 2|23 25|25 23"))
	case t.Array:
		elements := make([]string, g.IntN(4))
		for i := range elements {
			if elements[i] = "NULL"; !g.oneIn(6) {
				quoted, _ := json.Marshal(g.text(t.Element(), wholeDigits))
				elements[i] = string(quoted)
			}
		}
		return "{" + strings.Join(elements, ",") + "}"
	case t.Is(types.Numeric) && g.oneIn(4):
		return pick(g, words("0|1|-1|2|0.5|-0.5|2.5|10|0.05|100|3"))
	case t.Is(types.Numeric):
		return pick(g, words("|||-")) + "0" + g.digits(wholeDigits) + "." + g.digits(int(t.Scale)) + "0"
	case t.IsFloat() && g.oneIn(3):
		return strconv.FormatFloat(g.NormFloat64()*100, 'g', -1, 64)
	case t.IsString() && !t.Kind.Truncates():
		return pick(g, samples[types.Text])
	case t.Is(types.Timestamptz):
		return pick(g, samples[types.Timestamp])
	case t.Is(types.JSONB):
		return pick(g, samples[types.JSON])
	}
	return pick(g, samples[t.Kind])
}

// digits draws up to most digits. Runs of 9, 0 and 5 reach the limits, carries and ties.
func (g *generator) digits(most int) string {
	alphabet := pick(g, words("0123456789|0123456789|9|05"))
	digits := make([]byte, pick(g, []int{most, g.IntN(most + 1)}))
	for i := range digits {
		digits[i] = alphabet[g.IntN(len(alphabet))]
	}
	return string(digits)
}
