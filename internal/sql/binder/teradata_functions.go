package binder

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/function/phrase"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file has the scalar functions that only Teradata has, or that it means otherwise.

func init() {
	teradata.onSyntax(anyName, (*Binder).teradataSpelling)
	for names, entry := range map[string]string{
		"index": "strpos", "chars characters mcharacters": "length", "bytes": "octet_length", "oinstr": "instr",
		"dayofmonth": "td_day_of_month", "dayofweek": "td_day_of_week", "dayofyear": "td_day_of_year", "quarter": "td_quarter_of_year",
		"bitand": "&", "bitor": "|", "bitxor": "#", "bitnot": "~", "shiftleft": "<<", "shiftright": ">>",
	} {
		teradata.onCall(names, calling(entry))
	}
	teradata.onCall("locate", taking(2, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		return b.apply("strpos", at, args[1], args[0])
	}))
	teradata.onCall("getbit", taking(2, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		return b.apply("&", at, b.apply(">>", at, args...), integer(1))
	}))
	teradata.onCall("btrim", taking(1, 1, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		if !hasLayout(args[0].Type()) {
			return nil
		}
		return b.laidOutBy(args[0], b.formatOf(args[0]), true, at)
	}))
	teradata.onCall("concat", taking(1, math.MaxInt, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		joined := b.laidOut(args[0], at)
		for _, arg := range args[1:] {
			joined = b.apply("||", at, joined, arg)
		}
		return joined
	}))
	teradata.onSyntax("xmlagg", (*Binder).joinedByBlanks)
	teradata.onCall("greatest", strictExtreme("greatest"))
	teradata.onCall("least", strictExtreme("least"))
	teradata.onCall("translate_using", characterSetRule(false))
	teradata.onCall("translate_chk_using", characterSetRule(true))
	defineTeradataRegexps()
	defineTeradataClock()
	defineTeradataCalendar()
	defineTeradataInquiries()
}

// joinedByBlanks binds XMLAGG of strings, which is how Teradata's users make a list.
func (b *Binder) joinedByBlanks(e *ast.Call, s *scope) plan.Expr {
	if len(e.Args) != 1 {
		panic(errorAt(e, sqlerr.UndefinedFunction, "XMLAGG takes one argument"))
	}
	list := *e
	list.Name.Parts, list.Args = []string{"string_agg"}, []ast.Expr{e.Args[0], &ast.Literal{Pos: e.Pos, Kind: ast.StringLiteral, Text: " "}}
	return b.standardCall(&list, s)
}

// libraries are the databases in which Teradata keeps its functions.
var libraries = []string{"td_sysfnlib", "syslib", "sys_calendar"}

// teradataSpelling binds a function that is named with its library, and x (DATE), which looks like a call.
func (b *Binder) teradataSpelling(e *ast.Call, s *scope) plan.Expr {
	if parts := e.Name.Parts; len(parts) == 2 && slices.Contains(libraries, parts[0]) && b.functionsNamed(e) == nil {
		return b.call(renamedCall(e, parts[1]), s)
	}
	if len(e.Args) != 1 {
		return nil
	}
	word, ok := e.Args[0].(*ast.Call)
	if !ok || len(word.Args) > 0 || functionName(word) != "date" && functionName(word) != "time" {
		return nil
	}
	name := functionName(e)
	if _, known := function.Lookup(name); known || teradata.calls[name] != nil || everywhere.calls[name] != nil || name == "coalesce" || b.functionsNamed(e) != nil {
		return nil
	}
	operand := &ast.ColumnRef{Name: e.Name}
	return b.teradataCast(&ast.Cast{Pos: e.Pos, Operand: operand, Type: ast.TypeName{Pos: word.Pos, Name: functionName(word)}, Style: ast.PostfixCast}, s)
}

// strictExtreme is GREATEST or LEAST that is NULL if any argument is.
func strictExtreme(name string) callRule {
	return taking(1, math.MaxInt, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		b.unify(args, strings.ToUpper(name), at)
		return b.letAll(args, func(values []plan.Expr) plan.Expr {
			missing := make([]plan.Expr, len(values))
			for i, value := range values {
				missing[i] = logic(plan.IsNull, value)
			}
			extreme := b.apply(name, at, values...)
			return choose([]plan.Expr{logic(plan.Or, missing...)}, []plan.Expr{&plan.Const{Of: extreme.Type()}}, extreme)
		})
	})
}

// characterSetRule binds TRANSLATE or TRANSLATE_CHK. Every string is Unicode, so only a translation to LATIN does anything.
func characterSetRule(checks bool) callRule {
	return taking(2, 3, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		name, _ := b.writtenString(args[1])
		value := b.typed(args[0], textType)
		switch toLatin := name == "unicode_to_latin"; {
		case !toLatin && name != "latin_to_unicode":
			panic(unsupported(at, "the translation %s", strings.ToUpper(name)))
		case checks && toLatin:
			return b.apply(function.FirstNotLatin, at, value)
		case checks:
			return b.apply("*", at, b.apply("length", at, value), integer(0))
		case toLatin:
			return b.apply(function.ToLatin, at, value, boolean(len(args) == 3))
		}
		return value
	})
}

func defineTeradataRegexps() {
	for _, name := range []string{"regexp_substr", "regexp_instr", "regexp_count", "regexp_like"} {
		teradata.onCall(name, calling(function.Perl+name))
	}
	teradata.onCall("regexp_similar", func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		return b.standardCast(b.apply(function.Perl+"regexp_similar", at, args...), intType, function.Explicit, at)
	})
	teradata.onCall("regexp_replace", taking(2, 6, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		if len(args) == 2 {
			args = append(args, text(""))
		}
		args[2] = b.orEmpty(args[2], at)
		return b.apply(function.Perl+"regexp_replace", at, args...)
	}))
}

func defineTeradataClock() {
	teradata.onCall("date curdate", taking(0, 0, calling("current_date")))
	teradata.onCall("time current_time curtime", taking(0, 1, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		return b.roundedClock("localtime", append(args, integer(0))[0], at)
	}))
	for name, meant := range map[string]string{"session": "pg_backend_pid", "database": "current_schema"} {
		teradata.onCall(name, taking(0, 0, func(b *Binder, _ []plan.Expr, at ast.Node) plan.Expr { return b.identityCall(meant, at) }))
	}
	teradata.onCall("extract", taking(2, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		b.pin(args[0])
		if name, ok := b.writtenString(args[0]); ok {
			return b.extracted(name, args[1], at)
		}
		return nil
	}))
	for unit := types.Year; unit <= types.Second; unit++ {
		teradata.onCall(unit.String(), taking(1, 1, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
			return b.extracted(unit.String(), args[0], at)
		}))
	}
	// TRUNC and ROUND of a timestamp give a date.
	for name, entry := range map[string]string{"trunc": function.TruncTime, "round": function.RoundTime} {
		teradata.onCall(name, taking(1, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
			rounded := timeRounder(entry)(b, args, at)
			unit, _ := b.writtenString(args[len(args)-1])
			if len(args) == 2 && rounded != nil {
				b.pin(args[1])
			}
			if rounded == nil || function.KeepsTimeOfDay(unit) {
				return rounded
			}
			return b.convert(rounded, dateType, at)
		}))
	}
}

// defineTeradataCalendar has the functions that can name a calendar. The second entry of each serves ISO's.
func defineTeradataCalendar() {
	for name, entries := range map[string][2]string{
		"daynumber_of_week": {"day_of_week", "iso_day_of_week"}, "daynumber_of_month": {"day_of_month"}, "daynumber_of_year": {"day_of_year"},
		"daynumber_of_calendar": {"day_of_calendar"}, "dayoccurrence_of_month": {"weekday_of_month"},
		"weeknumber_of_month": {"week_of_month"}, "weeknumber_of_quarter": {"week_of_quarter"},
		"weeknumber_of_year": {"week_of_year", "iso_week_of_year"}, "weeknumber_of_calendar": {"week_of_calendar"},
		"monthnumber_of_quarter": {"month_of_quarter"}, "monthnumber_of_year": {"month_of_year"}, "monthnumber_of_calendar": {"month_of_calendar"},
		"quarternumber_of_year": {"quarter_of_year"}, "quarternumber_of_calendar": {"quarter_of_calendar"},
		"yearnumber_of_calendar": {"year_of_calendar", "iso_year_of_calendar"},
		"td_week_begin":          {"week_begin", "iso_week_begin"}, "td_week_end": {"week_end", "iso_week_end"},
		"td_month_begin": {"month_begin"}, "td_month_end": {"month_end"}, "td_quarter_begin": {"quarter_begin"}, "td_quarter_end": {"quarter_end"},
		"td_year_begin": {"year_begin"}, "td_year_end": {"year_end"}, "week": {"week_of_year"},
	} {
		teradata.onCall(name, taking(1, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
			calendar := "TERADATA"
			if len(args) == 2 {
				b.pin(args[1])
				if constant := b.example(args[1]); constant == nil || !constant.Value.IsNull() {
					written, _ := b.writtenString(args[1])
					calendar = strings.ToUpper(written)
				}
			}
			entry := map[string]string{"TERADATA": entries[0], "ISO": entries[1]}[calendar]
			if entry == "" {
				panic(unsupported(at, "%s in the calendar %q", strings.ToUpper(name), calendar))
			}
			return b.apply("td_"+entry, at, args[0])
		}))
	}
}

func defineTeradataInquiries() {
	teradata.onCall("type", taking(1, 1, func(b *Binder, args []plan.Expr, _ ast.Node) plan.Expr {
		return text(typeInTeradata(b.inquiredType(args[0])))
	}))
	teradata.onCall("format", taking(1, 1, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		format := cmp.Or(b.formatOf(args[0]), phrase.Default(b.inquiredType(args[0])))
		if format == "" {
			panic(errorAt(at, sqlerr.DatatypeMismatch, "type %s has no FORMAT", args[0].Type().Name()))
		}
		return text(format)
	}))
	teradata.onCall("title", taking(1, 1, func(b *Binder, args []plan.Expr, _ ast.Node) plan.Expr {
		return text(*cmp.Or(b.titleOf(args[0]), new(nameOf(args[0]))))
	}))
}

func (b *Binder) inquiredType(e plan.Expr) types.Type {
	if isUntyped(e) || e.Type().Is(types.Numeric) {
		b.pin(e)
	}
	if written, ok := b.writtenString(e); ok {
		return types.Type{Kind: types.Varchar, Length: int32(utf8.RuneCountInString(written))}
	}
	return b.statedType(b.typed(e, intType))
}

func typeInTeradata(t types.Type) string {
	switch {
	case t.OneByte:
		return "BYTEINT"
	case t.IsFloat():
		return "FLOAT"
	case isDecimal(t):
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case t.Is(types.Numeric):
		return "NUMBER"
	case t.Is(types.Char):
		return fmt.Sprintf("CHAR(%d)", t.Length)
	case isCharacters(t):
		return fmt.Sprintf("VARCHAR(%d)", cmp.Or(t.Length, 64000))
	case t.Is(types.Bytea):
		return "VARBYTE(64000)"
	case t.Is(types.Time), t.Is(types.Timestamp):
		return fmt.Sprintf("%s(%d)", strings.ToUpper(t.Kind.InternalName()), t.SecondPlaces())
	case t.Is(types.Timestamptz):
		return fmt.Sprintf("TIMESTAMP(%d) WITH TIME ZONE", t.SecondPlaces())
	case hasFields(t):
		return "INTERVAL " + t.Qualifier()
	}
	return strings.ToUpper(t.String())
}
