package binder

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const mysqlDateFormulas = `
curdate, current_date()      statement_timestamp()::date
curtime, current_time()      date_trunc('second', statement_timestamp())::time(0)
utc_timestamp()              date_trunc('second', statement_timestamp() AT TIME ZONE 'UTC')::timestamp(0)
utc_date()                   (statement_timestamp() AT TIME ZONE 'UTC')::date
utc_time()                   date_trunc('second', statement_timestamp() AT TIME ZONE 'UTC')::time(0)
date(d)                      a::date
time(t)                      a
timestamp(d)                 a::timestamp
timestamp(dt)                a::timestamp + b::interval
year(d)                      date_part('year', a)::int4
quarter(d)                   date_part('quarter', a)::int4
month(d)                     date_part('month', a)::int4
day, dayofmonth(d)           date_part('day', a)::int4
dayofyear(d)                 date_part('doy', a)::int4
dayofweek(d)                 date_part('dow', a)::int4 + 1
weekday(d)                   date_part('isodow', a)::int4 - 1
weekofyear(d)                date_part('week', a)::int4
week(d)                      week_in_mode(a::date, 0)
week(di)                     week_in_mode(a::date, b)
yearweek(d)                  year_and_week(a::date, 0)
yearweek(di)                 year_and_week(a::date, b)
year_month(d)                (date_part('year', a) * 100 + date_part('month', a))::int4
dayname(d)                   format_moment(a::timestamp, '%W')
monthname(d)                 format_moment(a::timestamp, '%M')
hour(t)                      abs(date_part('hour', a))::int4
minute(t)                    abs(date_part('minute', a))::int4
second(t)                    floor(abs(date_part('second', a)))::int4
microsecond(t)               abs(date_part('microseconds', a))::int4 % 1000000
last_day(d)                  last_day(a::date)
datediff(dd)                 a::date - b::date
to_days(d)                   a::date - date '1970-01-01' + 719528
from_days(i)                 date '1970-01-01' + (a - 719528)
makedate(ii)                 CASE WHEN b > 0 THEN make_date(CASE WHEN a < 70 THEN a + 2000 WHEN a < 100 THEN a + 1900 ELSE a END, 1, 1) + (b - 1) END
maketime(iii)                CASE WHEN b BETWEEN 0 AND 59 AND c BETWEEN 0 AND 59 THEN make_interval(0, 0, 0, 0, abs(a), b, c) * CASE WHEN a < 0 THEN -1 ELSE 1 END END
sec_to_time(n)               a::float8 * interval '1 second'
time_to_sec(t)               trunc(date_part('epoch', a))::int8
period_diff(ii)              (a / 100 - b / 100) * 12 + a % 100 - b % 100
unix_timestamp()             floor(date_part('epoch', statement_timestamp()))::int8
unix_timestamp(d)            floor(date_part('epoch', a::timestamptz))::int8
from_unixtime(n)             CASE WHEN a >= 0 THEN to_timestamp(a::float8)::timestamp END
from_unixtime(ns)            CASE WHEN a >= 0 THEN format_moment(to_timestamp(a::float8)::timestamp, b) END
date_format(ds)              format_moment(a::timestamp, b)
period_add(ii)               to_char(make_date(a / 100 + CASE WHEN a < 7000 THEN 2000 WHEN a < 10000 THEN 1900 ELSE 0 END, a % 100, 1) + make_interval(0, b), 'YYYYMM')::int4
to_seconds(d)                floor(date_part('epoch', a::timestamp))::int8 + 62167219200
day_hour(d)                  to_char(a::timestamp, 'DDHH24')::int4
day_minute(d)                to_char(a::timestamp, 'DDHH24MI')::int4
day_second(d)                to_char(a::timestamp, 'DDHH24MISS')::int4
hour_minute(t)               to_char(a::interval, 'HH24MI')::int4
hour_second(t)               to_char(a::interval, 'HH24MISS')::int4
minute_second(t)             to_char(a::interval, 'MISS')::int4
timestampdiff:year(dd)       date_part('year', age(b::timestamp, a::timestamp))::int8
timestampdiff:quarter(dd)    (date_part('year', age(b::timestamp, a::timestamp)) * 12 + date_part('month', age(b::timestamp, a::timestamp)))::int8 / 3
timestampdiff:month(dd)      (date_part('year', age(b::timestamp, a::timestamp)) * 12 + date_part('month', age(b::timestamp, a::timestamp)))::int8
`

// mysqlUnits gives the length of each simple unit of INTERVAL.
var mysqlUnits = map[string]types.Span{
	"microsecond": {Micros: 1}, "second": {Micros: 1e6}, "minute": {Micros: 60e6}, "hour": {Micros: 3600e6},
	"day": {Days: 1}, "week": {Days: 7}, "month": {Months: 1}, "quarter": {Months: 3}, "year": {Months: 12},
}

var (
	microsBetween = formula("(extract(epoch FROM b::timestamp - a::timestamp) * 1000000)::int8")
	spanBetween   = formula("date_part('epoch', a - b) * interval '1 second'")
	timeOfText    = formula(`CASE WHEN a ~ '^-?[0-9]{1,3}:[0-5]?[0-9](:[0-5]?[0-9](\.[0-9]+)?)?$' THEN a::interval ELSE read_moment(a)::time::interval END`)
	secondsOfTime = formula("date_part('epoch', a::interval)")
	// The hours of a time can pass 23.
	formattedSeconds = formula(`CASE WHEN a < 0 THEN '-' ELSE '' END || format_moment(timestamp '1970-01-01' + abs(a) * interval '1 second',
		replace(replace(replace(b, '%T', '%H:%i:%s'), '%H', to_char(floor(abs(a) / 3600), 'FM9999900')), '%k', floor(abs(a) / 3600)::int8::text))`)
	beforeAllDates = formula("date '-infinity'")
	inOtherZone    = formula("(a::timestamp AT TIME ZONE translate(b, CASE WHEN b ~ '^[-+]' THEN '+-' ELSE '' END, '-+')) AT TIME ZONE translate(c, CASE WHEN c ~ '^[-+]' THEN '+-' ELSE '' END, '-+')")
)

func init() {
	c := mysqlConversions
	c.define(mysql, mysqlDateFormulas)
	mysql.onCall("now sysdate current_timestamp localtimestamp localtime", taking(0, 1, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		if len(args) == 0 {
			return statementClock(b, nil, at)
		}
		return b.convert(b.roundedClock("statement_timestamp", args[0], at), timestampType, at)
	}))
	for unit, size := range mysqlUnits {
		mysql.onCall("interval:"+unit, taking(1, 1, spanOfUnits(size)))
		if micros := size.Micros + int64(size.Days)*24*3600e6; size.Months == 0 {
			mysql.onCall("timestampdiff:"+unit, taking(2, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
				c.apply(b, "d", args, at)
				return b.apply("/", at, microsBetween(b, args, at), integer(micros))
			}))
		}
	}
	for unit := range strings.FieldsSeq("year_month day_hour day_minute day_second hour_minute hour_second minute_second") {
		mysql.onCall("interval:"+unit, taking(1, 1, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
			span := b.apply(function.SpanOfFields, at, b.mysqlText(args[0], at), text(unit))
			if unit == "year_month" {
				return b.resolve(function.WholeDays, []plan.Expr{span}, nil, at)
			}
			return span
		}))
	}
	for names, op := range map[string]string{"date_add adddate": "+", "date_sub subdate": "-"} {
		mysql.onCall(names, taking(2, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
			if !args[1].Type().Is(types.Interval) {
				args[1] = spanOfUnits(mysqlUnits["day"])(b, args[1:], at)
			}
			return b.mysqlDateSum(op, args, at)
		}))
	}
	for name, op := range map[string]string{"addtime": "+", "subtime": "-"} {
		mysql.onCall(name, taking(2, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
			return b.apply(op, at, b.dateOrTime(args[0], at), b.convert(b.mysqlTime(args[1], at), types.Of(types.Interval), at))
		}))
	}
	mysql.onCall("timediff", taking(2, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		return spanBetween(b, []plan.Expr{b.dateOrTime(args[0], at), b.dateOrTime(args[1], at)}, at)
	}))
	mysql.onCall("time_format", taking(2, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		c.apply(b, "ts", args, at)
		return formattedSeconds(b, []plan.Expr{secondsOfTime(b, args[:1], at), args[1]}, at)
	}))
	mysql.onCall("convert_tz", taking(3, 3, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		c.apply(b, "ds", args, at)
		return inOtherZone(b, args, at)
	}))
	mysql.onCall("str_to_date", taking(2, 2, (*Binder).parsedMoment))
}

// mysqlDate reads a string or a number as a date, with a time unless it is a literal without one. What is no date is NULL.
func (b *Binder) mysqlDate(e plan.Expr, at ast.Node) plan.Expr {
	written, isLiteral := b.writtenString(e)
	switch t := e.Type(); {
	case isLiteral:
		b.pin(e)
		moment := b.apply("read_moment", at, e)
		if len(strings.TrimSpace(written)) <= len("2000-01-01") {
			return b.standardCast(moment, dateType, function.Explicit, at)
		}
		return moment
	case t.IsString(), t.IsInteger():
		return b.apply("read_moment", at, b.mysqlText(e, at))
	}
	return b.typed(e, timestampType)
}

// mysqlComparedDate is [Binder.mysqlDate] in a comparison, where the zero date is the earliest and a literal must be a date.
func (b *Binder) mysqlComparedDate(e plan.Expr, at ast.Node) plan.Expr {
	if written, isLiteral := b.writtenString(e); isLiteral {
		if b.pin(e); strings.Trim(written, "0-:. ") == "" {
			return b.constantOf(beforeAllDates(b, nil, at))
		}
		_, err := function.ReadMoment(written)
		check(err, at)
	}
	return b.mysqlDate(e, at)
}

// mysqlTime gives a time of day, or an interval, since a TIME can pass 24 hours.
func (b *Binder) mysqlTime(e plan.Expr, at ast.Node) plan.Expr {
	switch t := e.Type(); {
	case b.isText(e):
		return timeOfText(b, []plan.Expr{e}, at)
	case isDated(t):
		return b.convert(b.convert(e, timestampType, at), types.Of(types.Time), at)
	}
	return b.typed(e, types.Of(types.Time))
}

func (b *Binder) dateOrTime(e plan.Expr, at ast.Node) plan.Expr {
	b.pin(e)
	if written, _ := b.writtenString(e); isDated(e.Type()) || e.Type().IsString() || strings.LastIndexByte(written, '-') > 0 {
		return b.convert(b.mysqlDate(e, at), timestampType, at)
	}
	return b.convert(b.mysqlTime(e, at), types.Of(types.Interval), at)
}

// spanOfUnits binds INTERVAL n of a unit. One of days or months is marked, because a date that it is added to stays a date.
func spanOfUnits(size types.Span) callRule {
	return func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		count := b.mysqlNumber(args[0], at)
		if size != mysqlUnits["second"] {
			count = b.convert(count, bigintType, at)
		}
		span := b.apply("*", at, &plan.Const{Of: types.Of(types.Interval), Value: types.NewInterval(size)}, b.convert(count, floatType, at))
		if size.Micros != 0 {
			return span
		}
		return b.resolve(function.WholeDays, []plan.Expr{span}, nil, at)
	}
}

// plainSpan takes off the mark of [spanOfUnits], and reports whether there was one.
func plainSpan(e plan.Expr) (_ plan.Expr, wholeDays bool) {
	if call, ok := e.(*plan.Call); ok && call.Func.Name == function.WholeDays {
		return call.Args[0], true
	}
	return e, false
}

func (b *Binder) mysqlDateSum(op string, args []plan.Expr, at ast.Node) plan.Expr {
	if len(args) != 2 || op != "+" && op != "-" {
		return nil
	}
	date, span := args[0], args[1]
	if op == "+" && date.Type().Is(types.Interval) {
		date, span = span, date
	}
	if !span.Type().Is(types.Interval) {
		return nil
	}
	if date = b.mysqlDate(date, at); date.Type().Is(types.Time) { // The sum can pass 24 hours.
		date = b.convert(date, types.Of(types.Interval), at)
	}
	span, wholeDays := plainSpan(span)
	sum := b.apply(op, at, date, span)
	if wholeDays && date.Type().Is(types.Date) {
		return b.convert(sum, dateType, at)
	}
	return sum
}

// parsedMoment binds STR_TO_DATE, whose format says whether it gives a date, a time or both.
func (b *Binder) parsedMoment(args []plan.Expr, at ast.Node) plan.Expr {
	b.pin(args[1])
	format, written := b.writtenString(args[1])
	hasDate, hasTime := function.MomentParts(format)
	mysqlConversions.apply(b, "s", args, at)
	switch moment := b.apply("parse_moment", at, args...); {
	case written && !hasTime:
		return b.convert(moment, dateType, at)
	case written && !hasDate:
		return b.convert(moment, types.Of(types.Time), at)
	default:
		return moment
	}
}
