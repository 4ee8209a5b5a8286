package function

import (
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// maxStringSize bounds, in bytes, what a function that multiplies its input may return.
const maxStringSize = 256 << 20

func init() {
	defineLengths()
	defineSubstrings()
	defineRewrites()
	defineBytes()
}

func defineLengths() {
	bytes := func(s string) int { return len(s) }
	define("length, char_length, character_length(text) int4").sql("length($1)::INTEGER").does(fn1(utf8.RuneCountInString)).safe()
	define("octet_length(text) int4").sql("strlen($1)::INTEGER").does(fn1(bytes)).safe()
	define("octet_length, length(bytea) int4").sql("octet_length($1)::INTEGER").does(fn1(bytes)).safe()
	define("octet_length(bpchar) int4").sql("strlen($1)::INTEGER").does(fn1(bytes)).safe().seesPadding()
	bits := fn1(func(s string) int { return 8 * len(s) })
	define("bit_length(text) int4").sql("(8 * strlen($1))::INTEGER").does(bits)
	define("bit_length(bytea) int4").sql("(8 * octet_length($1))::INTEGER").does(bits)
}

func defineSubstrings() {
	forwards := func(start, count *types.Value) bool {
		return start != nil && start.Int() >= 1 && count != nil && count.Int() >= 0
	}
	define("substring, substr(text, int4, int4) text").
		emits(func(site *Site) string {
			if forwards(site.Args[1].Constant, site.Args[2].Constant) {
				return site.expand("substring($*)")
			}
			return site.expand(unless("$2 < 1 OR $3 < 0", "substring($*)"))
		}).
		does(try3(characterUnits.substring)).
		safeForConstants(func(args []Arg) bool {
			return args[2].Type.IsInteger() && args[2].Constant != nil && args[2].Constant.Int() >= 0
		})
	define("substring, substr(text, int4) text").sql("substring($1, CASE WHEN $2 < 1 THEN 1 ELSE $2 END)").
		does(fn2(characterUnits.from)).safe()
	define("substring, substr(bytea, int4, int4) bytea").does(try3(byteUnits.substring))
	define("substring, substr(bytea, int4) bytea").does(fn2(byteUnits.from)).safe()
	for kind, u := range map[string]units{"text": characterUnits, "bytea": byteUnits} {
		overlay := func(_ *types.Env, args []types.Value) (types.Value, error) {
			s, err := u.overlay(args[0].Str(), args[1].Str(), int(args[2].Int()), intOr(args, 3, u.count(args[1].Str())))
			return types.NewString(s), err
		}
		define("overlay(%[1]s, %[1]s, int4) %[1]s", kind).does(overlay)
		define("overlay(%[1]s, %[1]s, int4, int4) %[1]s", kind).does(overlay)
	}
	define("left(text, int4) text").sql("left($*)").safe().does(fn2(func(s string, n int) string {
		if n < 0 {
			n += utf8.RuneCountInString(s)
		}
		return s[:characterOffset(s, n)]
	}))
	define("right(text, int4) text").sql("right($*)").safe().does(fn2(func(s string, n int) string {
		if n >= 0 {
			n -= utf8.RuneCountInString(s)
		}
		return s[characterOffset(s, -n):]
	}))
	define("strpos, position(text, text) int4").sql("strpos($*)::INTEGER").does(fn2(characterUnits.position)).safe().foldsCase()
	define("position(bytea, bytea) int4").does(fn2(byteUnits.position)).safe()
	define("starts_with, ^@(text, text) bool").sql("prefix($*)").does(fn2(strings.HasPrefix)).safe().foldsCase()
	define("split_part(text, text, int4) text").sql(unless("$2 = '' OR $3 = 0", "split_part($*)")).does(try3(splitPart))

	for _, trim := range []struct {
		name, engine string
		body         func(s, cutset string) string
	}{{"btrim", "trim", strings.Trim}, {"ltrim", "ltrim", strings.TrimLeft}, {"rtrim", "rtrim", strings.TrimRight}} {
		// Left to itself the engine trims every Unicode space.
		define("%s(text) text", trim.name).sql(trim.engine + "($1, ' ')").safe().
			does(fn1(func(s string) string { return trim.body(s, " ") }))
		define("%s(text, text) text", trim.name).sql(trim.engine + "($*)").does(fn2(trim.body)).safe()
		define("%s(bytea, bytea) bytea", trim.name).safe().does(fn2(func(s, cutset string) string {
			return trimBytes(s, cutset, trim.name != "rtrim", trim.name != "ltrim")
		}))
	}
}

func defineRewrites() {
	// The engine alone gives ß a capital.
	define("upper(text) text").sql(unless("contains($1, 'ß')", "upper($1)")).does(fn1(strings.ToUpper)).safe()
	define("lower(text) text").sql("lower($1)").does(fn1(strings.ToLower)).safe()
	define("initcap(text) text").does(fn1(capitalizeWords)).safe()
	// The engine's own reverses whole graphemes.
	define("reverse(text) text").does(fn1(characterUnits.reverse)).safe()
	define("reverse(bytea) bytea").does(fn1(byteUnits.reverse)).safe()
	define("translate(text, text, text) text").does(fn3(translateCharacters)).safe()

	// The engine does not bound these results, and computes even a branch not taken if it is constant.
	bounded := func(size, name, rest string) string {
		tooLarge := fmt.Sprintf("%s > %d", size, maxStringSize)
		return unless(tooLarge, name+"(CASE WHEN "+tooLarge+" THEN NULL ELSE $1 END, "+rest+")")
	}
	define("replace(text, text, text) text").sql(bounded("strlen($1) * strlen($3)", "replace", "$2, $3")).
		does(try3(func(s, from, to string) (string, error) {
			if from == "" {
				return s, nil
			}
			if err := checkStringSize(len(s) + strings.Count(s, from)*(len(to)-len(from))); err != nil {
				return "", err
			}
			return strings.ReplaceAll(s, from, to), nil
		}))
	define("repeat(text, int4) text").sql(bounded("strlen($1) * $2", "repeat", "$2")).
		does(try2(func(s string, n int) (string, error) {
			if err := checkStringSize(len(s) * n); err != nil {
				return "", err
			}
			return strings.Repeat(s, max(n, 0)), nil
		}))
	for _, name := range []string{"lpad", "rpad"} {
		pad := func(_ *types.Env, args []types.Value) (types.Value, error) {
			s, err := padText(args[0].Str(), int(args[1].Int()), stringOr(args, 2, " "), name == "lpad")
			return types.NewString(s), err
		}
		define("%s(text, int4) text", name).sql(bounded("4.0 * $2", name, "$2, ' '")).does(pad)
		define("%s(text, int4, text) text", name).sql(unless("$3 = ''", bounded("4.0 * $2", name, "$2, $3"))).does(pad)
	}

	define("ascii(text) int4").sql("ascii($1)").safe().does(fn1(func(s string) int {
		for _, r := range s {
			return int(r)
		}
		return 0
	}))
	define("chr(int4) text").sql(unless("$1 NOT BETWEEN 1 AND 55295", "chr($1)")).does(try1(func(n int) (string, error) {
		switch {
		case n < 0:
			return "", sqlerr.New(sqlerr.InvalidParameterValue, "a character's code cannot be negative")
		case n == 0 || !utf8.ValidRune(rune(n)):
			return "", sqlerr.New(sqlerr.ProgramLimitExceeded, "text cannot hold a character with the code %d", n)
		}
		return string(rune(n)), nil
	}))
}

func defineBytes() {
	md5Hex := fn1(func(s string) string {
		sum := md5.Sum([]byte(s))
		return hex.EncodeToString(sum[:])
	})
	define("md5(text) text").sql("md5($1)").does(md5Hex).safe()
	define("md5(bytea) text").sql("md5($1)").does(md5Hex).safe()
	for bits, newHash := range map[int]func() hash.Hash{224: sha256.New224, 256: sha256.New, 384: sha512.New384, 512: sha512.New} {
		e := define("sha%d(bytea) bytea", bits).safe().prepares(func(*Call) Body {
			h := newHash()
			return fn1(func(s string) string {
				h.Reset()
				h.Write([]byte(s))
				return string(h.Sum(nil))
			})
		})
		if bits == 256 {
			e.sql("unhex(sha256($1))")
		}
	}
	checkIndex := func(s string, at int) error {
		if at < 0 || at >= len(s) {
			return sqlerr.New(sqlerr.ArraySubscriptError, "there is no byte %d in a value of %d bytes", at, len(s))
		}
		return nil
	}
	define("get_byte(bytea, int4) int4").does(try2(func(s string, at int) (int, error) {
		if err := checkIndex(s, at); err != nil {
			return 0, err
		}
		return int(s[at]), nil
	}))
	define("set_byte(bytea, int4, int4) bytea").does(try3(func(s string, at, b int) (string, error) {
		if err := checkIndex(s, at); err != nil {
			return "", err
		}
		return s[:at] + string([]byte{byte(b)}) + s[at+1:], nil
	}))
}

// safeForConstants marks as never failing the calls whose arguments, by their constants, prove it.
func (e entry) safeForConstants(proven func(args []Arg) bool) entry {
	result := e.Result
	return e.derives(func(call *Call, args []Arg) (types.Type, error) {
		if proven(args) {
			f := *call.Func
			f.NeverFails = true
			call.Func = &f
		}
		return result(call, args)
	})
}

// seesPadding gives the entry's forms, which must be set, their first argument with a char's trailing blanks.
func (e entry) seesPadding() entry {
	sql, prepare := e.SQL, e.Go
	return e.emits(func(site *Site) string {
		t := site.Call.Args[0]
		if t.Length == 0 {
			return sql(site)
		}
		args := slices.Clone(site.Args)
		args[0].SQL, args[0].Constant = paddedSQL(args[0].SQL, t), nil
		return sql(site.with(site.Call, args...))
	}).prepares(func(call *Call) Body {
		body, length := prepare(call), int(call.Args[0].Length)
		padded := make([]types.Value, len(call.Args))
		return func(env *types.Env, args []types.Value) (types.Value, error) {
			copy(padded, args)
			if s := args[0].Str(); utf8.RuneCountInString(s) < length {
				padded[0] = types.NewString(s + strings.Repeat(" ", length-utf8.RuneCountInString(s)))
			}
			return body(env, padded)
		}
	})
}

func paddedSQL(sql string, t types.Type) string {
	return fmt.Sprintf("rpad(%s, %d, ' ')", sql, t.Length)
}

// intOr and stringOr read an optional argument.
func intOr(args []types.Value, i, absent int) int {
	if i < len(args) {
		return int(args[i].Int())
	}
	return absent
}

func stringOr(args []types.Value, i int, absent string) string {
	if i < len(args) {
		return args[i].Str()
	}
	return absent
}

func checkStringSize(size int) error {
	if size > maxStringSize {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the result would be longer than %d bytes", maxStringSize)
	}
	return nil
}

// units is how positions in a string are counted.
type units struct {
	count  func(s string) int
	offset func(s string, n int) int // Of the byte after the first n units, kept within s.
}

var (
	characterUnits = units{utf8.RuneCountInString, characterOffset}
	byteUnits      = units{
		count:  func(s string) int { return len(s) },
		offset: func(s string, n int) int { return min(max(n, 0), len(s)) },
	}
)

func characterOffset(s string, n int) int {
	for at := range s {
		if n--; n < 0 {
			return at
		}
	}
	return len(s)
}

func (u units) from(s string, start int) string { return s[u.offset(s, start-1):] }

func (u units) substring(s string, start, count int) (string, error) {
	if count < 0 {
		return "", sqlerr.New(sqlerr.SubstringError, "a substring's length cannot be negative")
	}
	s = u.from(s, start)
	return s[:u.offset(s, count+min(start-1, 0))], nil
}

func (u units) overlay(s, inserted string, start, count int) (string, error) {
	if start < 1 {
		return "", sqlerr.New(sqlerr.SubstringError, "overlay's position must be at least 1")
	}
	if start+count > math.MaxInt32 {
		return "", sqlerr.New(sqlerr.NumericValueOutOfRange, "overlay's end is out of range for integer")
	}
	return s[:u.offset(s, start-1)] + inserted + u.from(s, start+count), nil
}

func (u units) position(s, wanted string) int {
	if at := strings.Index(s, wanted); at >= 0 {
		return u.count(s[:at]) + 1
	}
	return 0
}

func (u units) reverse(s string) string {
	out := make([]byte, len(s))
	for s != "" {
		if s[0] < utf8.RuneSelf {
			out[len(s)-1], s = s[0], s[1:]
			continue
		}
		size := u.offset(s, 1)
		copy(out[len(s)-size:], s[:size])
		s = s[size:]
	}
	return string(out)
}

func splitPart(s, separator string, n int) (string, error) {
	switch {
	case n == 0:
		return "", sqlerr.New(sqlerr.InvalidParameterValue, "split_part counts fields from 1, or back from -1")
	case separator == "":
		return when(n == 1 || n == -1, s), nil
	case n < 0:
		n += strings.Count(s, separator) + 2
	}
	for field := range strings.SplitSeq(s, separator) {
		if n--; n == 0 {
			return field, nil
		}
	}
	return "", nil
}

func trimBytes(s, cutset string, left, right bool) string {
	for left && s != "" && strings.IndexByte(cutset, s[0]) >= 0 {
		s = s[1:]
	}
	for right && s != "" && strings.IndexByte(cutset, s[len(s)-1]) >= 0 {
		s = s[:len(s)-1]
	}
	return s
}

func capitalizeWords(s string) string {
	inWord := false
	return strings.Map(func(r rune) rune {
		continues := inWord
		inWord = unicode.IsLetter(r) || unicode.IsDigit(r)
		if continues {
			return unicode.ToLower(r)
		}
		return unicode.ToUpper(r)
	}, s)
}

func translateCharacters(s, from, to string) string {
	return strings.Map(func(r rune) rune {
		at := strings.IndexRune(from, r)
		if at < 0 {
			return r
		}
		for _, replacement := range characterUnits.from(to, utf8.RuneCountInString(from[:at])+1) {
			return replacement
		}
		return -1
	}, s)
}

func padText(s string, length int, fill string, left bool) (string, error) {
	missing := length - utf8.RuneCountInString(s)
	if missing <= 0 || fill == "" {
		return s[:characterOffset(s, length)], nil
	}
	period := utf8.RuneCountInString(fill)
	if err := checkStringSize(len(s) + missing/period*len(fill)); err != nil {
		return "", err
	}
	padding := strings.Repeat(fill, missing/period) + fill[:characterOffset(fill, missing%period)]
	if left {
		return padding + s, nil
	}
	return s + padding, nil
}
