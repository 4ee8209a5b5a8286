package binder

import (
	"math"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const mysqlFormulas = `
substr, substring, mid(si)   substring_signed(a, b, 2147483647)
substr, substring, mid(sii)  substring_signed(a, b, c)
left(si)                     left(a, CASE WHEN b < 0 THEN 0 ELSE b END)
right(si)                    right(a, CASE WHEN b < 0 THEN 0 ELSE b END)
lpad(sis)                    CASE WHEN b >= 0 AND (c NOT LIKE '' OR b <= length(a)) THEN lpad(a, b, c) END
rpad(sis)                    CASE WHEN b >= 0 AND (c NOT LIKE '' OR b <= length(a)) THEN rpad(a, b, c) END
btrim(ss)                    trim_suffixes(trim_prefixes(a, b), b)
ltrim(ss)                    trim_prefixes(a, b)
rtrim(ss)                    trim_suffixes(a, b)
substring_index(ssi)         substring_index(a, b, c)
length(s)                    octet_length(a)
lcase(s)                     lower(a)
ucase(s)                     upper(a)
instr(ss)                    strpos(a, b)
locate(ss)                   strpos(b, a)
locate(ssi)                  CASE WHEN c BETWEEN 1 AND length(b) + 1 THEN coalesce(nullif(strpos(substr(b, c), a), 0) + c - 1, 0 * length(a)) ELSE 0 * c * length(a || b) END
space(i)                     repeat(' ', a)
strcmp(ss)                   (a > b)::int4 - (a < b)::int4
insert(siis)                 CASE WHEN b BETWEEN 1 AND length(a) THEN left(a, b - 1) || d || CASE WHEN c < 0 THEN '' ELSE substr(substr(a, b), c + 1) END ELSE a || left(d, 0 * b * c) END
find_in_set(ss)              coalesce(array_position(string_to_array(b, ','), a), 0 * length(a || b))
ascii(s)                     CASE WHEN a LIKE '' THEN 0 ELSE get_byte(convert_to(a, 'UTF8'), 0) END
format(ni)                   to_char(round(a::numeric, greatest(b, 0 * b)), 'FM999,999,999,999,999,999,990' || CASE WHEN b > 0 THEN '.' || repeat('0', least(b, 16)) ELSE '' END)
unhex(s)                     CASE WHEN a ~ '^[0-9A-Fa-f]*$' THEN decode(repeat('0', length(a) % 2) || a, 'hex') END
sha2(si)                     encode(CASE b WHEN 224 THEN sha224(convert_to(a, 'UTF8')) WHEN 384 THEN sha384(convert_to(a, 'UTF8')) WHEN 512 THEN sha512(convert_to(a, 'UTF8')) ELSE CASE WHEN b IN (0, 256) THEN sha256(convert_to(a, 'UTF8')) END END, 'hex')
bin(b)                       to_bin(a)
oct(b)                       to_oct(a)
bit_count(b)                 length(replace(to_bin(a), '0', ''))
to_base64(s)                 encode(convert_to(a, 'UTF8'), 'base64')
from_base64(s)               decode(a, 'base64')
inet_aton(s)                 CASE WHEN a ~ '^((25[0-5]|2[0-4][0-9]|[01]?[0-9]?[0-9])\.){3}(25[0-5]|2[0-4][0-9]|[01]?[0-9]?[0-9])$' THEN ((split_part(a, '.', 1)::int8 * 256 + split_part(a, '.', 2)::int8) * 256 + split_part(a, '.', 3)::int8) * 256 + split_part(a, '.', 4)::int8 END
inet_ntoa(b)                 CASE WHEN a BETWEEN 0 AND 4294967295 THEN concat_ws('.', a >> 24, (a >> 16) & 255, (a >> 8) & 255, a & 255) END
quote(s)                     coalesce(chr(39) || replace(replace(a, '\', '\\'), chr(39), '\' || chr(39)) || chr(39), 'NULL')
acos(n)                      CASE WHEN a BETWEEN -1 AND 1 THEN acos(a::float8) END
asin(n)                      CASE WHEN a BETWEEN -1 AND 1 THEN asin(a::float8) END
connection_id()              pg_backend_pid()
json_quote(s)                to_jsonb(a)::text
json_valid(s)                pg_input_is_valid(a, 'jsonb')
json_length(.)               CASE jsonb_typeof(a::jsonb) WHEN 'array' THEN jsonb_array_length(a::jsonb) WHEN 'object' THEN jsonb_array_length(jsonb_path_query_array(a::jsonb, '$.*')) ELSE CASE WHEN a IS NOT NULL THEN 1 END END
json_contains(..)            a::jsonb @> b::jsonb OR jsonb_typeof(a::jsonb) = 'array' AND a::jsonb @> jsonb_build_array(b::jsonb)
uuid()                       gen_random_uuid()::text
isnull(.)                    a IS NULL
database, schema()           current_schema::text
log, ln(n)                   CASE WHEN a > 0 THEN ln(a::float8) END
log(nn)                      CASE WHEN a > 0 AND a <> 1 AND b > 0 THEN ln(b::float8) / ln(a::float8) END
log2(n)                      CASE WHEN a > 0 THEN ln(a::float8) / ln(2::float8) END
log10(n)                     CASE WHEN a > 0 THEN log10(a::float8) END
sqrt(n)                      CASE WHEN a >= 0 THEN sqrt(a::float8) END
pow, power(nn)               power(a::float8, b::float8)
exp(n)                       exp(a::float8)
sign(n)                      sign(a)::int4
atan(nn)                     atan2(a::float8, b::float8)
rand()                       random()
&(bb)                        a & b
|(bb)                        a | b
^(bb)                        a # b
<<(bi)                       CASE WHEN b NOT BETWEEN 0 AND 63 THEN 0 * a ELSE a << b END
>>(bi)                       CASE WHEN b NOT BETWEEN 0 AND 63 THEN 0 * a WHEN b = 0 THEN a ELSE ((a >> 1) & 9223372036854775807) >> (b - 1) END
~(b)                         CASE WHEN a >= 0 THEN 18446744073709551615 - a ELSE ~a END
`

var (
	jsonText        = formula("a::jsonb #>> '{}'")
	unquotedText    = formula(`CASE WHEN a LIKE '"%"' THEN a::jsonb #>> '{}' ELSE a END`)
	jsonAtPath      = formula("jsonb_path_query_first(a::jsonb, 'strict ' || b, '{}', true)")
	hexOfNumber     = formula("upper(to_hex(a))")
	hexOfBytes      = formula("upper(encode(a, 'hex'))")
	unsignedBits    = formula("CASE WHEN a < 0 THEN a + 18446744073709551616 ELSE a END")
	leadingWhole    = formula("trunc(a::numeric)")
	groupReferences = formula(`regexp_replace(a, '\$([0-9])', '\\\1', 'g')`)
)

func init() {
	c := mysqlConversions
	c.define(mysql, mysqlFormulas)
	for letters, names := range map[string]string{
		"s": "char_length character_length octet_length upper lower reverse btrim ltrim rtrim replace position concat_ws md5 ~~ !~~", "si": "repeat", "n": "abs",
	} {
		c.convertFor(mysql, names, letters)
	}
	c.defineRegexps(mysql, func(b *Binder, args []plan.Expr, replacement, flags *plan.Expr, at ast.Node) {
		if b.sharedCollation(args[:2]) == types.CaseBlind { // Of two options that disagree, the later counts.
			*flags = b.apply("||", at, text("i"), *flags)
		}
		if replacement != nil {
			*replacement = groupReferences(b, []plan.Expr{*replacement}, at)
		}
	})
	for name, standard := range map[string]string{
		"std": "stddev_pop", "stddev": "stddev_pop", "variance": "var_pop",
		"json_object": "jsonb_build_object", "json_array": "jsonb_build_array", "json_arrayagg": "jsonb_agg", "json_objectagg": "jsonb_object_agg",
	} {
		mysql.onSyntax(name, func(b *Binder, e *ast.Call, s *scope) plan.Expr { return b.standardCall(renamedCall(e, standard), s) })
	}
	mysql.onOperands("min max bit_and bit_or bit_xor", func(b *Binder, args []plan.Expr, at ast.Node) {
		if hasType(args, isBool) {
			c.apply(b, "n", args, at)
		}
	})
	for names, ofNoRows := range map[string]callRule{"bit_or bit_xor": formula("coalesce(a, 0)"), "bit_and": formula("coalesce(a, 18446744073709551615)")} {
		mysql.onSyntax(names, func(b *Binder, e *ast.Call, s *scope) plan.Expr {
			return ofNoRows(b, []plan.Expr{b.standardCall(e, s)}, e)
		})
	}
	defineMySQLChoices()
	defineMySQLStrings()
	defineMySQLNumbers()
}

func defineMySQLChoices() {
	condition := func(b *Binder, e plan.Expr, at ast.Node) plan.Expr {
		return b.assignable(b.truth(e, at), boolType, "a condition", at)
	}
	mysql.onCall("if", taking(3, 3, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		b.unify(args[1:], "IF", at)
		return choose([]plan.Expr{condition(b, args[0], at)}, args[1:2], args[2])
	}))
	mysql.onCall("ifnull", taking(2, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		return b.firstNotNull("IFNULL", at, args...)
	}))
	mysql.onCall("xor", taking(2, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		return b.apply("<>", at, condition(b, args[0], at), condition(b, args[1], at))
	}))
	mysql.onCall("elt", taking(2, math.MaxInt, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		mysqlConversions.apply(b, "is", args, at)
		return b.apply("array_subscript", at, b.arrayOf(args[1:], at), args[0])
	}))
	mysql.onCall("field", taking(2, math.MaxInt, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		return b.let(b.typed(args[0], textType), func(value plan.Expr) plan.Expr {
			var matches, places []plan.Expr
			for i, item := range args[1:] {
				matches, places = append(matches, b.apply("=", at, value, item)), append(places, integer(int64(i+1)))
			}
			return choose(matches, places, integer(0))
		})
	}))
}

func defineMySQLStrings() {
	mysql.onCall("concat", taking(1, math.MaxInt, func(b *Binder, args []plan.Expr, at ast.Node) (joined plan.Expr) {
		for _, arg := range args {
			if arg = b.mysqlText(arg, at); arg.Type().Is(types.Bytea) {
				arg = b.convert(arg, textType, at)
			}
			if joined != nil {
				arg = b.apply("||", at, joined, arg)
			}
			joined = arg
		}
		return joined
	}))
	mysql.onCall("char", taking(1, math.MaxInt, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		mysqlConversions.apply(b, "i", args, at)
		for i, code := range args {
			args[i] = b.apply("chr", at, code)
		}
		return b.apply("concat", at, args...)
	}))
	mysql.onCall("hex", taking(1, 1, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		if isNumber(args[0].Type()) {
			return hexOfNumber(b, []plan.Expr{b.mysqlBits(args[0], at)}, at)
		}
		return hexOfBytes(b, []plan.Expr{b.convert(b.mysqlText(args[0], at), types.Of(types.Bytea), at)}, at)
	}))
	mysql.onCall("json_extract", taking(2, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		b.pin(args[1])
		if path, written := b.writtenString(args[1]); !written || strings.Contains(path, "*") || strings.Contains(path, " to ") {
			panic(unsupported(at, "a JSON path that is not constant, or that can match several values,"))
		}
		return jsonAtPath(b, args, at)
	}))
	mysql.onCall("json_unquote", taking(1, 1, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		if b.isText(args[0]) {
			return unquotedText(b, args, at)
		}
		return jsonText(b, args, at)
	}))
}

func defineMySQLNumbers() {
	for name, standard := range map[string]string{"round": "round", "truncate": "trunc", "floor": "floor", "ceil": "ceil", "ceiling": "ceil"} {
		mysql.onCall(name, taking(1, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
			mysqlConversions.apply(b, "ni", args, at)
			t := args[0].Type()
			if len(args) == 1 && t.IsFloat() {
				return nil
			}
			args[0] = b.asExact(b.unlessFloat(unrounded(args[0]), at), types.Derived, at)
			rounded := b.apply(standard, at, args...)
			if t.Is(types.Numeric) {
				return rounded
			}
			return b.widened(b.convert(rounded, t, at), at)
		}))
	}
	exact := func(b *Binder, e plan.Expr, at ast.Node) plan.Expr {
		if e = b.placeOfChoice(e); b.isText(e) || e.Type().Is(types.JSONB) {
			return b.standardCast(b.numberText(e, at), bareType, function.Explicit, at)
		}
		return b.mysqlNumber(e, at)
	}
	signed := func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		if b.isText(args[0]) { // A string's fraction is dropped, and a number's is rounded.
			args[0] = leadingWhole(b, []plan.Expr{exact(b, args[0], at)}, at)
		}
		return b.mysqlBits(args[0], at)
	}
	mysql.onCall("as:number", taking(1, 1, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr { return exact(b, args[0], at) }))
	mysql.onCall("as:signed", taking(1, 1, signed))
	mysql.onCall("as:unsigned", taking(1, 1, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		return unsignedBits(b, []plan.Expr{signed(b, args, at)}, at)
	}))
}
