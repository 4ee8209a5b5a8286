package pgformat

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// symbol is a pattern of a number's template, or a set of them.
type symbol uint16

const (
	nine symbol = 1 << iota
	zero
	point
	group
	currency
	anchoredSign
	minusSign
	plusSign
	eitherSign
	brackets
	romanNumeral
	ordinal
	shift
	exponent
	fill
	ignored

	digit      = nine | zero
	placedSign = minusSign | plusSign | eitherSign
)

type numberPattern struct {
	name     string
	symbol   symbol
	excludes symbol // What may not stand in the same template.
}

// numberPatterns has each name before any that is a prefix of it.
var numberPatterns = []numberPattern{
	{"9", nine, 0},
	{"0", zero, 0},
	{".", point, point | shift},
	{"D", point, point | shift},
	{",", group, 0},
	{"G", group, 0},
	{"L", currency, 0},
	{"MI", minusSign, anchoredSign},
	{"PL", plusSign, anchoredSign},
	{"SG", eitherSign, anchoredSign},
	{"SP", ignored, 0},
	{"S", anchoredSign, anchoredSign | placedSign | brackets},
	{"PR", brackets, anchoredSign | placedSign},
	{"RN", romanNumeral, romanNumeral},
	{"TH", ordinal, 0},
	{"V", shift, point},
	{"EEEE", exponent, fill | anchoredSign | placedSign | brackets | romanNumeral | shift},
	{"FM", fill, 0},
	{"B", ignored, 0},
	{"C", ignored, 0},
}

// numberItem is a symbol, or else literal text.
type numberItem struct {
	symbol  symbol
	letters letterCase
	literal string
}

// NumberFormat is a compiled template for numbers.
type NumberFormat struct {
	items []numberItem
	used  symbol

	whole, places, shifted int  // Digits before the point, after it, and after V.
	firstZero, lastZero    int  // Places among the digits: the first 0 before the point, and just past the last 0.
	padsZeros              bool // There is a 0 before the point.
	signLeads              bool // S stands before the digits.
}

func (f *NumberFormat) has(s symbol) bool { return f.used&s != 0 }

// Digits returns how many digits the template has before and after the point, or V.
func (f *NumberFormat) Digits() (whole, places int) {
	if f.has(romanNumeral) {
		return len("3999"), 0
	}
	return f.whole, f.places + f.shifted
}

// CompileNumber compiles a template; one whose patterns contradict each other gives 42601.
func CompileNumber(template string) (*NumberFormat, error) {
	f := &NumberFormat{}
	for rest := template; rest != ""; {
		p := numberPatternAt(rest)
		if p == nil {
			var item numberItem
			item.literal, _, rest = cutLiteral(rest)
			f.items = append(f.items, item)
			continue
		}
		if f.has(p.excludes|exponent) || p.symbol&digit != 0 && f.has(brackets) {
			return nil, sqlerr.New(sqlerr.SyntaxError, "in the number format %q, %s conflicts with a pattern before it", template, p.name)
		}
		f.count(p.symbol)
		f.items = append(f.items, numberItem{symbol: p.symbol, letters: caseOf(rest)})
		f.used, rest = f.used|p.symbol, rest[len(p.name):]
	}
	if f.has(romanNumeral) && (f.padsZeros || f.has(point|anchoredSign|placedSign|brackets|shift)) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "in the number format %q, RN can be combined only with FM", template)
	}
	return f, nil
}

func (f *NumberFormat) count(s symbol) {
	switch {
	case s == nine && f.has(shift):
		f.shifted++
	case s&digit != 0 && f.has(point):
		f.places++
	case s&digit != 0:
		if s == zero && !f.padsZeros {
			f.padsZeros, f.firstZero = true, f.whole
		}
		f.whole++
		f.signLeads = f.has(anchoredSign)
	}
	if s == zero {
		f.lastZero = f.whole + f.places
	}
}

func numberPatternAt(template string) *numberPattern {
	for i := range numberPatterns {
		if startsWithPattern(template, numberPatterns[i].name) {
			return &numberPatterns[i]
		}
	}
	return nil
}

// Parse reads a number and returns it in plain notation, with a point and an exponent if it needs them.
func (f *NumberFormat) Parse(text string) (string, error) {
	if f.has(exponent) {
		return "", sqlerr.Unsupported("EEEE in to_number")
	}
	r := numberReader{NumberFormat: f, rest: text}
	for _, item := range f.items {
		if r.rest != "" {
			r.read(item)
		}
	}
	return r.result(text)
}

// numberReader lets each pattern take about one character, and keeps those that are digits or signs.
type numberReader struct {
	*NumberFormat
	rest string

	sign            byte
	whole, fraction []byte
	inFraction      bool
}

func (r *numberReader) take(among string) bool {
	found := strings.IndexByte(among, first(r.rest)) >= 0
	if found {
		r.rest = r.rest[1:]
	}
	return found
}

func (r *numberReader) takeSign(among string) bool {
	c := first(r.rest)
	found := r.take(among)
	if found {
		r.sign = c
	}
	return found
}

// skipNoise passes up to count characters that cannot be part of a number.
func (r *numberReader) skipNoise(count int) {
	for ; count > 0 && strings.IndexByte("0123456789.,+-", first(r.rest)) < 0; count-- {
		r.rest = skipCharacter(r.rest)
	}
}

var signsOf = map[symbol]string{minusSign: "-", plusSign: "+", eitherSign: "+-"}

func (r *numberReader) read(item numberItem) {
	switch item.symbol {
	case 0:
		for range item.literal {
			r.rest = skipCharacter(r.rest)
		}
	case nine, zero, point:
		r.readDigit(item.symbol)
	case group:
		if !r.has(fill) {
			r.take(",")
		}
	case currency:
		r.skipNoise(1)
	case ordinal:
		if !r.has(romanNumeral | point) {
			r.skipNoise(2)
		}
	case minusSign, plusSign, eitherSign:
		if !r.takeSign(signsOf[item.symbol]) {
			r.skipNoise(1)
		}
	case romanNumeral:
		r.readRoman()
	}
}

func (r *numberReader) readDigit(s symbol) {
	r.take(" ")
	if r.sign == 0 && s != point && len(r.whole)+len(r.fraction) == 0 && !r.takeSign("+-") && r.has(brackets) && r.take("<") {
		r.sign = '-'
	}
	c, taken := first(r.rest), true
	switch {
	case isDigit(c) && !r.inFraction:
		r.whole = append(r.whole, c)
	case isDigit(c) && len(r.fraction) < r.places:
		r.fraction = append(r.fraction, c)
	case c == '.' && r.has(point) && !r.inFraction:
		r.inFraction = true
	default:
		taken = false
	}
	if r.sign == 0 && len(r.whole)+len(r.fraction) > 0 && !taken && r.has(placedSign) && r.takeSign("+-") {
		return
	}
	r.rest = r.rest[min(1, len(r.rest)):]
	if r.sign == 0 && len(r.whole)+len(r.fraction) > 0 && taken && r.has(anchoredSign) {
		r.takeSign("+-")
	}
}

func (r *numberReader) readRoman() {
	r.rest = strings.TrimLeft(r.rest, " \t\n\v\f\r")
	n := 0
	for _, place := range romanPlaces {
		digit := longestPrefix(r.rest, place)
		n, r.rest = n*10+digit, r.rest[len(place[digit]):]
	}
	if n > 0 && !r.take("IVXLCDMivxlcdm") {
		r.whole = appendNumber(r.whole, int64(n), 0)
	}
}

func (r *numberReader) result(text string) (string, error) {
	if len(r.whole)+len(r.fraction) == 0 {
		return "", sqlerr.New(sqlerr.InvalidTextRepresentation, "%s has no number where the format expects one", chrono.Quote(text))
	}
	if room, _ := r.Digits(); len(strings.TrimLeft(string(r.whole), "0")) > room+r.shifted {
		return "", sqlerr.New(sqlerr.NumericValueOutOfRange, "%s has more digits before the point than the format", chrono.Quote(text))
	}
	number := append(append(r.whole, '.'), r.fraction...)
	if r.shifted > 0 {
		number = appendNumber(append(number, 'e'), -int64(r.shifted), 0)
	}
	if r.sign == '-' {
		return "-" + string(number), nil
	}
	return string(number), nil
}
