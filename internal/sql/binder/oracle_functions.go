package binder

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const oracleFormulas = `
substr(si)                substring_signed(a, CASE b WHEN 0 THEN 1 ELSE b END, 2147483647)
substr(sii)               substring_signed(a, CASE b WHEN 0 THEN 1 ELSE b END, c)
replace(ss)               replace(a, coalesce(b, ''), '')
replace(sss)              replace(a, coalesce(b, ''), coalesce(c, ''))
lengthb(s)                octet_length(a)
mod(nn)                   CASE WHEN b = 0 THEN a ELSE a % nullif(b, 0) END
remainder(nn)             a - b * round(a::float8 / b)::numeric
bitand(nn)                trunc(a)::int8 & trunc(b)::int8
log(nn)                   trim_scale(log(a::numeric, b::numeric))
nanvl(nn)                 CASE WHEN a::float8 = 'NaN' THEN b ELSE a END
lnnvl(.)                  a IS NOT TRUE
sys_guid()                upper(replace(gen_random_uuid()::text, '-', ''))
rawtohex(.)               upper(encode(a, 'hex'))
hextoraw(s)               decode(a, 'hex')
dbms_random.value()       random()::numeric
dbms_random.value(nn)     a + (b - a) * random()::numeric
from_tz(ds)               a::timestamp AT TIME ZONE translate(b, CASE WHEN b ~ '^[-+]' THEN '+-' ELSE '' END, '-+')
timezone(s.)              (b::timestamptz AT TIME ZONE translate(a, CASE WHEN a ~ '^[-+]' THEN '+-' ELSE '' END, '-+'))::timestamp(6)
to_dsinterval(s)          (CASE WHEN a LIKE '-%' THEN -1 ELSE 1 END) * ltrim(a, '-+')::interval
to_yminterval(s)          a::interval
to_clob, to_nchar(s)      a
systimestamp()            statement_timestamp()
localtimestamp()          statement_timestamp()::timestamp(6)
sys_extract_utc(.)        (a::timestamptz AT TIME ZONE 'UTC')::timestamp(6)
`

// emptiable are the functions that can make an empty string of one that is not.
const emptiable = `substr substring replace translate btrim ltrim rtrim lpad rpad left right repeat split_part overlay
	array_to_string concat_ws regexp_substr regexp_replace oreplace otranslate`

func init() {
	c := oracleConversions
	c.define(oracle, oracleFormulas)
	for letters, names := range map[string]string{
		"s":   "length upper lower initcap reverse ascii btrim ltrim rtrim translate like_escape ~~ !~~",
		"sis": "lpad rpad", "ssi": "instr", "i": "chr", "d": "months_between", "ds": "next_day last_day", "ns": "numtodsinterval numtoyminterval",
		"n": "abs sign ceil floor sqrt exp ln power", "sd": "extract",
	} {
		c.convertFor(oracle, names, letters)
	}
	oracle.onCall("sysdate current_date", taking(0, 0, statementClock))
	oracle.onCall("add_months", taking(2, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		c.apply(b, "di", args, at)
		return b.apply("oadd_months", at, b.asDated(args[0], at), args[1])
	}))
	oracle.onCall("round trunc", taking(1, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		if isDated(args[0].Type()) { // Even that of a TIMESTAMP is a DATE.
			return b.convert(b.firstCallRule(everywhere.calls[functionName(at.(*ast.Call))], args, at), wholeSecondsType, at)
		}
		if c.apply(b, "ni", args, at); args[0].Type().IsFloat() {
			args[0] = b.convert(args[0], bareType, at)
		}
		return b.apply(functionName(at.(*ast.Call)), at, append([]plan.Expr{b.asExact(args[0], types.Trimmed, at)}, args[1:]...)...)
	}))
	oracle.onCall("power", taking(2, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		return b.asExact(b.apply("power", at, b.asExact(args[0], types.Trimmed, at), args[1]), types.Trimmed, at)
	}))
	c.defineRegexps(oracle, func(b *Binder, _ []plan.Expr, replacement, _ *plan.Expr, at ast.Node) {
		if replacement != nil {
			*replacement = b.orEmpty(*replacement, at)
		}
	})
	oracle.onSyntax("avg", func(b *Binder, e *ast.Call, s *scope) plan.Expr {
		return b.asExact(b.standardCall(e, s), types.Trimmed, e)
	})
	oracle.onSyntax("grouping_id", func(b *Binder, e *ast.Call, s *scope) plan.Expr { return b.standardCall(renamedCall(e, "grouping"), s) })
	oracle.onSyntax("stddev variance", spreadOfOneIsZero)
	oracle.onSyntax(emptiable, func(b *Binder, e *ast.Call, s *scope) plan.Expr { return b.emptyAsNull(b.standardCall(e, s), e) })
}

func renamedCall(e *ast.Call, name string) *ast.Call {
	other := *e
	other.Name.Parts = []string{name}
	return &other
}

func spreadOfOneIsZero(b *Binder, e *ast.Call, s *scope) plan.Expr {
	name := strings.TrimSuffix(functionName(e), "iance")
	return b.asExact(b.firstNotNull(name, e, b.standardCall(renamedCall(e, name+"_samp"), s), b.standardCall(renamedCall(e, name+"_pop"), s)), types.Trimmed, e)
}

// defineRegexps registers the searches that Oracle and MySQL share. They replace every match unless told which.
// own adjusts, in place, a pattern's replacement and options; it is given nil for one that the function lacks.
func (c conversions) defineRegexps(r *rules, own func(b *Binder, args []plan.Expr, replacement, flags *plan.Expr, at ast.Node)) {
	for name, search := range map[string]struct {
		letters  string // Up to the options.
		defaults []plan.Expr
	}{
		"regexp_like":    {"sss", nil},
		"regexp_count":   {"ssis", []plan.Expr{integer(1)}},
		"regexp_substr":  {"ssiis", []plan.Expr{integer(1), integer(1)}},
		"regexp_instr":   {"ssiiis", []plan.Expr{integer(1), integer(1), integer(0)}},
		"regexp_replace": {"sssiis", []plan.Expr{text(""), integer(1), integer(0)}},
	} {
		flags := len(search.letters) - 1
		r.onCall(name, taking(2, flags+2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
			c.apply(b, search.letters+"i", args, at)
			if len(args) <= flags {
				args = slices.Concat(args, search.defaults[len(args)-2:], []plan.Expr{text("")})
			}
			var replacement *plan.Expr
			if name == "regexp_replace" {
				replacement = &args[2]
			}
			args[flags] = b.constantOf(b.orEmpty(args[flags], at))
			own(b, args, replacement, &args[flags], at)
			return b.apply(function.Perl+name, at, args...)
		}))
	}
}

// constantOf computes what it can of e, such as a COALESCE of constants and the calls that read it.
func (b *Binder) constantOf(e plan.Expr) plan.Expr {
	switch e := e.(type) {
	case *plan.Call:
		args := make([]plan.Expr, len(e.Args))
		for i, arg := range e.Args {
			args[i] = b.constantOf(arg)
		}
		return b.fold(&plan.Call{Call: e.Call, Args: args})
	case *plan.Form:
		if values, constant := plan.Constants(e.Args); constant && e.Op == plan.Coalesce {
			return e.Args[max(slices.IndexFunc(values, func(v types.Value) bool { return !v.IsNull() }), 0)]
		}
	}
	return e
}
