package function

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/function/codec"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func init() {
	defineConcatenation()
	defineFormatting()
}

func defineConcatenation() {
	join := try2(func(a, b string) (string, error) {
		if err := checkStringSize(len(a) + len(b)); err != nil {
			return "", err
		}
		return a + b, nil
	})
	// A result too long to hold is a lack of resources, which any function can meet.
	define("||(text, text) text").sql("($1 || $2)").does(join).safe()
	define("||(bytea, bytea) bytea").sql("($1 || $2)").does(join).safe()
	for _, signature := range []string{"||(any, text) text", "||(text, any) text"} {
		define("%s", signature).stable().safe().
			emits(func(site *Site) string { return "(" + site.asText(0) + " || " + site.asText(1) + ")" }).
			prepares(func(call *Call) Body { return onTexts(call, join) })
	}

	define("concat(any, any...) text").stable().seesNulls().safe().
		emits(func(site *Site) string { return "concat(" + site.outputs() + ")" }).
		prepares(func(call *Call) Body {
			return func(env *types.Env, args []types.Value) (types.Value, error) {
				return joinOutputs(env, "", args, func(i int) types.Type { return call.Args[i] }, types.Null)
			}
		})
	define("concat_ws(text, any, any...) text").stable().seesNulls().safe().
		emits(func(site *Site) string { return "concat_ws(" + site.outputs() + ")" }).
		prepares(func(call *Call) Body {
			return func(env *types.Env, args []types.Value) (types.Value, error) {
				if args[0].IsNull() {
					return types.Null, nil
				}
				return joinOutputs(env, args[0].Str(), args[1:], func(i int) types.Type { return call.Args[i+1] }, types.Null)
			}
		})

	joinElements := func(call *Call) Body {
		elementType := func(int) types.Type { return call.Args[0].Element() }
		return func(env *types.Env, args []types.Value) (types.Value, error) {
			if args[0].IsNull() || args[1].IsNull() {
				return types.Null, nil
			}
			null := types.Null
			if len(args) > 2 {
				null = args[2]
			}
			return joinOutputs(env, args[1].Str(), args[0].Elements(), elementType, null)
		}
	}
	define("array_to_string(anyarray, text) text").stable().emits(joinElementsSQL).prepares(joinElements)
	define("array_to_string(anyarray, text, text) text").stable().seesNulls().prepares(joinElements)
}

// joinElementsSQL uses the engine for elements that it prints alike, unless separators could make the result much larger.
func joinElementsSQL(site *Site) string {
	const longestSeparator = 4
	separator, known := constantText(site.Args[1].Constant)
	if t := site.Call.Args[0].Element(); !known || len(separator) > longestSeparator || !t.IsInteger() && !t.Is(types.Text) {
		return site.callback()
	}
	return Once(site.Args[:1], func(array []string) string {
		return "CASE WHEN " + array[0] + " IS NOT NULL THEN coalesce(list_aggregate(" + castSQL(array[0], "VARCHAR[]") + ", 'string_agg', " + textLiteral(separator) + "), '') END"
	})
}

// textCast returns the explicit cast to text, which every type has.
func textCast(from types.Type) *Call {
	cast, err := Cast(from, types.Of(types.Text), Explicit)
	if err != nil {
		panic(err)
	}
	return cast
}

// asText returns an argument cast to text.
func (s *Site) asText(i int) string {
	return Emit(s.with(textCast(s.Call.Args[i]), s.Args[i])).SQL
}

// onTexts runs body on the call's arguments cast to text.
func onTexts(call *Call, body Body) Body {
	casts, texts := make([]Body, len(call.Args)), make([]types.Value, len(call.Args))
	for i, t := range call.Args {
		casts[i] = textCast(t).Body()
	}
	return func(env *types.Env, args []types.Value) (_ types.Value, err error) {
		for i, cast := range casts {
			if texts[i], err = cast(env, args[i:i+1]); err != nil {
				return types.Null, err
			}
		}
		return body(env, texts)
	}
}

// outputs lists the arguments as a client would see them, which for bool and char is not their cast to text.
func (s *Site) outputs() string {
	list := make([]string, len(s.Args))
	for i, t := range s.Call.Args {
		switch {
		case t.Is(types.Bool):
			list[i] = "left(" + s.asText(i) + ", 1)"
		case t.Is(types.Char) && t.Length > 0:
			list[i] = paddedSQL(s.Args[i].SQL, t)
		default:
			list[i] = s.asText(i)
		}
	}
	return strings.Join(list, ", ")
}

// joinOutputs joins values as a client would see them. It writes null for a NULL, unless that is NULL too.
func joinOutputs(env *types.Env, separator string, values []types.Value, typeOf func(int) types.Type, null types.Value) (types.Value, error) {
	var out []byte
	before := ""
	for i, v := range values {
		switch {
		case !v.IsNull():
			out = types.AppendText(append(out, before...), typeOf(i), v, env)
		case !null.IsNull():
			out = append(append(out, before...), null.Str()...)
		default:
			continue
		}
		if err := checkStringSize(len(out)); err != nil {
			return types.Null, err
		}
		before = separator
	}
	return types.NewString(string(out)), nil
}

func defineFormatting() {
	define("format(text, any...) text").stable().seesNulls().prepares(func(call *Call) Body {
		return func(env *types.Env, args []types.Value) (types.Value, error) {
			if args[0].IsNull() {
				return types.Null, nil
			}
			f := templateFiller{env: env, types: call.Args, args: args, rest: args[0].Str()}
			s, err := f.fill()
			return types.NewString(s), err
		}
	})
	define("quote_ident(text) text").does(fn1(parser.QuoteIdent)).safe()
	define("quote_literal(any) text").stable().safe().prepares(func(call *Call) Body { return onTexts(call, fn1(quoteValue)) })
	define("quote_nullable(any) text").stable().safe().seesNulls().prepares(func(call *Call) Body { return onTexts(call, fn1(quoteValue)) })

	for name, base := range map[string]int{"to_bin": 2, "to_oct": 8, "to_hex": 16} {
		define("%s(int4) text", name).safe().does(fn1(func(n int) string { return strconv.FormatUint(uint64(uint32(n)), base) }))
		define("%s(int8) text", name).safe().does(fn1(func(n int) string { return strconv.FormatUint(uint64(n), base) }))
	}
	for _, kind := range []string{"int8", "numeric"} {
		define("pg_size_pretty(%s) text", kind).safe().prepares(func(call *Call) Body { return onTexts(call, fn1(prettySize)) })
	}

	define("encode(bytea, text) text").does(try2(func(data, format string) (string, error) {
		if err := checkStringSize(2 * len(data)); err != nil {
			return "", err
		}
		return codec.Encode(data, format)
	}))
	define("decode(text, text) bytea").does(try2(codec.Decode))
	define("convert_to(text, text) bytea").does(try2(codec.ToCharset))
	define("convert_from(bytea, text) text").does(try2(codec.FromCharset))
}

// quoteValue returns a string constant in PostgreSQL's syntax, or the word NULL.
func quoteValue(v types.Value) string {
	if v.IsNull() {
		return "NULL"
	}
	quoted := "'" + strings.ReplaceAll(v.Str(), "'", "''") + "'"
	if strings.Contains(quoted, `\`) {
		return "E" + strings.ReplaceAll(quoted, `\`, `\\`)
	}
	return quoted
}

// prettySize gives a decimal count of bytes in the first unit of which there are fewer than 10240, once rounded.
func prettySize(number string) string {
	whole, _, _ := strings.Cut(strings.TrimPrefix(number, "-"), ".")
	size, _ := new(big.Int).SetString(whole, 10)
	limit := big.NewInt(10240)
	if size.Cmp(limit) < 0 {
		return number + " bytes"
	}
	rounded, unit := new(big.Int), ""
	for i, name := range []string{"kB", "MB", "GB", "TB", "PB"} {
		halves := rounded.Rsh(size, uint(10*i+9))
		if unit = name; halves.Rsh(halves.Add(halves, big.NewInt(1)), 1).Cmp(limit) < 0 {
			break
		}
	}
	return when(number[0] == '-', "-") + rounded.String() + " " + unit
}

// templateFiller runs format, whose specifiers are %[position$][-][width]type.
type templateFiller struct {
	env   *types.Env
	types []types.Type
	args  []types.Value // The template is the first.
	rest  string
	last  int // The argument used last.
}

func (f *templateFiller) fill() (string, error) {
	var out strings.Builder
	for {
		literal, rest, found := strings.Cut(f.rest, "%")
		out.WriteString(literal)
		if f.rest = rest; !found {
			return out.String(), nil
		}
		text, width, err := f.specifier()
		if err == nil {
			err = checkStringSize(out.Len() + max(len(text), width, -width))
		}
		if err != nil {
			return "", err
		}
		blanks := strings.Repeat(" ", max(max(width, -width)-utf8.RuneCountInString(text), 0))
		out.WriteString(when(width > 0, blanks))
		out.WriteString(text)
		out.WriteString(when(width < 0, blanks))
	}
}

// specifier returns a specifier's text and its width, which is negative to align left.
func (f *templateFiller) specifier() (text string, width int, err error) {
	if f.take("%") {
		return "%", 0, nil
	}
	position, left := f.position(), false
	for f.take("-") {
		left = true
	}
	if width, err = f.width(); err != nil {
		return "", 0, err
	}
	if left {
		width = min(width, -width)
	}
	verb := slices.IndexFunc([]string{"s", "I", "L"}, f.take)
	if verb < 0 {
		return "", 0, sqlerr.New(sqlerr.InvalidParameterValue, "a specifier of format must end in s, I or L").
			WithHint("Write %%%% for a percent sign.")
	}
	v, err := f.argument(position)
	switch {
	case err != nil || verb == 0:
		return v.Str(), width, err
	case verb == 2:
		return quoteValue(v), width, nil
	case v.IsNull():
		return "", 0, sqlerr.New(sqlerr.NullValueNotAllowed, "NULL cannot be formatted as an identifier")
	}
	return parser.QuoteIdent(v.Str()), width, nil
}

func (f *templateFiller) width() (int, error) {
	digits := f.digits()
	if f.take("*") {
		v, err := f.argument(f.position())
		if err != nil {
			return 0, err
		}
		digits = v.Str()
	} else {
		f.rest = f.rest[len(digits):]
	}
	if digits == "" {
		return 0, nil
	}
	v, err := types.ParseText(types.Of(types.Int4), digits, f.env)
	return int(v.Int()), err
}

// position reads "n$", and returns -1 if it is absent.
func (f *templateFiller) position() int {
	digits := f.digits()
	if digits == "" || !f.take(digits+"$") {
		return -1
	}
	n, _ := strconv.Atoi(digits) // Too many digits saturate, and name no argument.
	return n
}

// argument returns, as text, the argument at a position, or else the next one.
func (f *templateFiller) argument(position int) (types.Value, error) {
	if position < 0 {
		position = f.last + 1
	}
	if position == 0 || position >= len(f.args) {
		return types.Null, sqlerr.New(sqlerr.InvalidParameterValue, "format has no argument %d", position)
	}
	if f.last = position; f.args[position].IsNull() {
		return types.Null, nil
	}
	return types.NewString(string(types.AppendText(nil, f.types[position], f.args[position], f.env))), nil
}

func (f *templateFiller) digits() string {
	return f.rest[:len(f.rest)-len(strings.TrimLeft(f.rest, "0123456789"))]
}

func (f *templateFiller) take(prefix string) (found bool) {
	f.rest, found = strings.CutPrefix(f.rest, prefix)
	return found
}
