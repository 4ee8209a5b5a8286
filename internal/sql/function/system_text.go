package function

import (
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// This file has the functions that tools apply to what they read in the catalogs, but that need no catalog.
func init() {
	define("pg_encoding_to_char(int4) name").safe().does(fn1(func(number int) string {
		if number < 0 || number >= len(encodings) {
			return ""
		}
		return encodings[number]
	}))
	define("pg_char_to_encoding(name) int4").safe().does(fn1(encodingNumber))
	define("getdatabaseencoding, pg_client_encoding() name").safe().
		does(func(*types.Env, []types.Value) (types.Value, error) { return types.NewString("UTF8"), nil })

	text := types.Of(types.Text)
	define("pg_options_to_table(text[]) text").columns(Column{"option_name", text}, Column{"option_value", text}).does(try1(optionRows)).returnsRows()
	define("parse_ident(str text, strict bool = true) text[]").does(try2(parseIdent))
	define("pg_size_bytes(text) int8").does(try1(sizeInBytes))
	define("pg_column_size(any) int4").safe().prepares(columnSize)
	define("nameconcatoid(name, oid) name").does(try2(func(name string, oid int64) (string, error) {
		suffix := "_" + strconv.FormatInt(oid, 10)
		return strings.ToValidUTF8(name[:min(len(name), types.MaxNameBytes-len(suffix))], "") + suffix, nil
	})).safe()
	define("oidvectortypes(oidvector) text").safe().does(fn1(func(oids []types.Value) string {
		names := make([]string, len(oids))
		for i, oid := range oids {
			names[i] = when(oid.Int() == 0, "-") + when(oid.Int() != 0, "???")
			if t, ok := types.FromOID(uint32(oid.Int())); ok {
				names[i] = t.Name()
			}
		}
		return strings.Join(names, ", ")
	}))
	define("host(inet) text").safe().does(fn1(func(v types.Value) string { return v.Inet().Addr().String() }))
	define("masklen(inet) int4").safe().does(fn1(func(v types.Value) int { return v.Inet().Bits() }))
}

// encodings are in the order of PostgreSQL's numbers for them.
var encodings = strings.Fields(`SQL_ASCII EUC_JP EUC_CN EUC_KR EUC_TW EUC_JIS_2004 UTF8 MULE_INTERNAL LATIN1 LATIN2 LATIN3 LATIN4 LATIN5
	LATIN6 LATIN7 LATIN8 LATIN9 LATIN10 WIN1256 WIN1258 WIN866 WIN874 KOI8R WIN1251 WIN1252 ISO_8859_5 ISO_8859_6 ISO_8859_7 ISO_8859_8
	WIN1250 WIN1253 WIN1254 WIN1255 WIN1257 KOI8U SJIS BIG5 GBK UHC GB18030 JOHAB SHIFT_JIS_2004`)

func encodingNumber(name string) int {
	plain := strings.NewReplacer("_", "", "-", "", " ", "", "UNICODE", "UTF8").Replace
	name = plain(strings.ToUpper(name))
	return slices.IndexFunc(encodings, func(known string) bool { return plain(known) == name })
}

func optionRows(options []types.Value) (types.Value, error) {
	var rows packedRows
	for _, option := range options {
		if option.IsNull() {
			return types.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "a list of options cannot hold NULL")
		}
		value := types.Null
		name, rest, found := strings.Cut(option.Str(), "=")
		if found {
			value = types.NewString(rest)
		}
		if err := rows.add(types.NewString(name), value); err != nil {
			return types.Null, err
		}
	}
	return rows.value(), nil
}

var leadingIdent = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")+)"|((?:[A-Za-z_]|[^[:ascii:]])(?:[\w$]|[^[:ascii:]])*))\s*`)

// parseIdent splits a dotted name. Unless strict, anything may follow it.
func parseIdent(text string, strict bool) (parts []types.Value, _ error) {
	for rest, more := text, true; ; rest, more = strings.CutPrefix(rest, ".") {
		if !more && (rest == "" || !strict) {
			return parts, nil
		}
		match := leadingIdent.FindStringSubmatch(rest)
		if !more || match == nil {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "%s is not a valid name", chrono.Quote(text))
		}
		folded := strings.Map(func(r rune) rune {
			if r >= 'A' && r <= 'Z' {
				return r + 'a' - 'A'
			}
			return r
		}, match[2])
		parts, rest = append(parts, types.NewString(strings.ReplaceAll(match[1], `""`, `"`)+folded)), rest[len(match[0]):]
	}
}

var writtenSize = regexp.MustCompile(`(?i)^\s*([+-]?(?:\d{1,100}\.?\d{0,100}|\.\d{1,100})(?:e[+-]?\d{1,3})?)\s*(?:bytes|([kmgtp]?)b)?\s*$`)

func sizeInBytes(text string) (int64, error) {
	match := writtenSize.FindStringSubmatch(text)
	if match == nil {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "%s is not a size", chrono.Quote(text)).
			WithHint("Write a number, and then perhaps bytes, B, kB, MB, GB, TB or PB.")
	}
	size, _ := new(big.Rat).SetString(match[1])
	if unit := strings.ToLower(match[2]); unit != "" {
		size.Mul(size, big.NewRat(1024<<(10*strings.Index("kmgtp", unit)), 1))
	}
	n, err := strconv.ParseInt(size.FloatString(0), 10, 64)
	if err != nil {
		return 0, sqlerr.New(sqlerr.NumericValueOutOfRange, "%s is more than %d bytes", chrono.Quote(text), int64(math.MaxInt64))
	}
	return n, nil
}

// columnSize is the size of a type of fixed size, or else that of the value's binary form and its length.
func columnSize(call *Call) Body {
	const lengthSize = 4
	t := call.Args[0]
	var buffer []byte
	return fn1(func(v types.Value) int {
		if t.Size() > 0 {
			return int(t.Size())
		}
		buffer = types.AppendBinary(buffer[:0], t, v)
		return lengthSize + len(buffer)
	})
}
