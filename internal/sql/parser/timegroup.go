package parser

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

const microsPerDay = 86_400_000_000

// bucketUnits are one of each unit of GROUP BY TIME.
var bucketUnits = map[string]ast.TimeGrouping{
	"microseconds": {Micros: 1}, "milliseconds": {Micros: 1e3}, "seconds": {Micros: 1e6}, "minutes": {Micros: 60e6}, "hours": {Micros: 3600e6},
	"days": {Micros: microsPerDay}, "weeks": {Micros: 7 * microsPerDay},
	"cal_days": {Micros: microsPerDay, Calendar: "day"}, "cal_months": {Months: 1, Calendar: "month"}, "cal_years": {Months: 12, Calendar: "year"},
}

// shortUnits are the spellings that can follow a number, as in 15m.
var shortUnits = map[string]string{
	"microseconds": "us usec usecs microsecond microseconds", "milliseconds": "ms msec msecs millisecond milliseconds",
	"seconds": "s sec secs second seconds", "minutes": "m min mins minute minutes", "hours": "h hr hrs hour hours",
	"days": "d day days", "weeks": "w week weeks",
	"cal_days": "cd cday cdays", "cal_months": "cm cmonth cmonths", "cal_years": "cy cyear cyears",
}

// shortBucket reads a length such as 15m at an offset. That is no token, so it is taken from the text. The unit is "" if there is none.
func (p *parser) shortBucket(start int) (unit string, count int64, end int) {
	for end = start; isNamePart(p.byteAt(end)); {
		end++
	}
	word := p.text[start:end]
	suffix := strings.TrimLeft(word, "0123456789")
	count, err := strconv.ParseInt(strings.TrimSuffix(word, suffix), 10, 64)
	for unit, spellings := range shortUnits {
		if err == nil && slices.Contains(strings.Fields(spellings), strings.ToLower(suffix)) {
			return unit, count, end
		}
	}
	return "", 0, start
}

// groupByTime parses what follows GROUP BY, if that is TIME and not a call of a function of that name.
func (p *parser) groupByTime(s *ast.Select) bool {
	if !p.atPair("time", "(") {
		return false
	}
	first := p.third()
	short, count, end := p.shortBucket(first.start)
	g, isUnit := bucketUnits[cmp.Or(short, first.key)]
	if first.key == "*" {
		p.refuse("GROUP BY TIME (*)")
	} else if !isUnit || short == "" && p.peek(2).key != "(" {
		return false
	}
	g.Pos = p.next()
	pos := first.pos
	if short != "" {
		p.offset = end
		p.scan(&p.ahead)
		p.next()
	} else {
		p.expect("(", first.key, "(")
		pos, count = p.tok.pos, int64(p.integer())
		p.expect(")")
	}
	const longest = math.MaxInt64 / 32 // About 9,000 years.
	if count < 1 || count > longest/(g.Micros+g.Months*31*microsPerDay) {
		p.invalid(pos, "a time bucket must have a positive length of at most 9,000 years")
	}
	g.Micros, g.Months = g.Micros*count, g.Months*count
	keys := []ast.Expr{&ast.ColumnRef{Name: ast.Name{Pos: g.Pos, Parts: []string{ast.BucketStart}}}}
	for p.accept("and") || len(keys) > 1 && p.accept(",") {
		keys = append(keys, p.expr())
	}
	for _, key := range keys {
		s.GroupBy = append(s.GroupBy, ast.GroupItem{Pos: ast.Pos(key.Position()), Exprs: []ast.Expr{key}})
	}
	if p.expect(")"); !p.acceptPhrase("using", "timecode") {
		p.refuseAt(g.Pos, "GROUP BY TIME without USING TIMECODE")
	}
	p.expect("(")
	if g.Timecode = p.expr(); p.at(",") {
		p.refuse("a sequence number in USING TIMECODE")
	}
	if p.expect(")"); p.acceptPhrase("fill", "(") {
		if g.Fill = p.acceptOne("nulls", "previous", "prev", "next"); g.Fill == "prev" {
			g.Fill = "previous"
		} else if g.Fill == "" {
			g.Fill, g.Constant = "constant", p.expr()
		}
		p.expect(")")
	}
	s.GroupByTime = &g
	return true
}
