package pgformat

import (
	"bytes"
	"math"
	"slices"
	"strconv"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// AppendExact prints an integer or a numeric, given as digits with an optional minus sign and point.
func (f *NumberFormat) AppendExact(dst, number []byte) ([]byte, error) {
	number, negative := bytes.CutPrefix(number, []byte("-"))
	whole, fraction, _ := bytes.Cut(number, []byte("."))
	var space [64]byte
	digits := append(append(append(space[:0], '0'), whole...), fraction...) // The zero takes a carry.
	pointAt := 1 + len(whole) + f.shifted
	if f.has(exponent) {
		return f.appendScientific(dst, negative, digits, pointAt), nil
	}
	digits = roundDigits(digits, pointAt+f.places)
	negative = negative && len(bytes.Trim(digits, "0")) > 0
	for pointAt > 1 && digits[0] == '0' {
		digits, pointAt = digits[1:], pointAt-1
	}
	return f.appendDigits(dst, negative, digits[:pointAt], digits[pointAt:])
}

// roundDigits returns exactly count digits, rounding halves up. The first digit must be zero.
func roundDigits(digits []byte, count int) []byte {
	digits = appendRepeated(digits, '0', count+1-len(digits))
	for i, carry := count-1, digits[count] >= '5'; carry; i-- {
		if carry = digits[i] == '9'; carry {
			digits[i] = '0'
		} else {
			digits[i]++
		}
	}
	return digits[:count]
}

func (f *NumberFormat) appendScientific(dst []byte, negative bool, digits []byte, pointAt int) []byte {
	power := 0
	if at := slices.IndexFunc(digits, func(d byte) bool { return d != '0' }); at > 0 {
		digits, power = digits[at-1:], pointAt-at-1
	}
	digits = roundDigits(digits, 2+f.places)
	dst = append(dst, pick(negative, '-', ' '))
	dst = append(dst, bytes.TrimPrefix(digits[:2], []byte("0"))...)
	if f.places > 0 {
		dst = append(append(dst, '.'), digits[2:]...)
	}
	return appendNumber(append(dst, 'e', pick(power < 0, '-', '+')), int64(max(power, -power)), 2)
}

func pick(condition bool, yes, no byte) byte {
	if condition {
		return yes
	}
	return no
}

// AppendFloat prints a float, with no more digits after the point than its type can be trusted for.
func (f *NumberFormat) AppendFloat(dst []byte, x float64, trustedDigits int) ([]byte, error) {
	finite := !math.IsNaN(x) && !math.IsInf(x, 0)
	switch {
	case f.has(exponent) && finite:
		return strconv.AppendFloat(append(dst, pick(math.Signbit(x), '-', ' ')), math.Abs(x), 'e', f.places, 64), nil
	case f.has(exponent):
		dst = append(appendRepeated(append(dst, ' '), '#', f.whole), '.')
		return appendRepeated(dst, '#', f.places+len("e+00")), nil
	case !finite:
		word, places := "Infinity", 0
		if math.IsNaN(x) {
			word = "NaN"
		}
		if len(word) > f.whole+f.shifted { // It overflows, and its places show as #.
			places = min(f.places, max(trustedDigits-len(word), 0))
		}
		return f.appendDigits(dst, x < 0, []byte(word), make([]byte, places))
	}
	var space [64]byte
	size := math.Abs(x * math.Pow10(f.shifted))
	places := min(f.places, max(trustedDigits-len(strconv.AppendFloat(space[:0], size, 'f', 0, 64)), 0))
	whole, fraction, _ := bytes.Cut(strconv.AppendFloat(space[:0], size, 'f', places, 64), []byte("."))
	return f.appendDigits(dst, math.Signbit(x), whole, fraction)
}

// A number is laid out as cells, one for each digit pattern and the point. Beside
// digits and the point, a cell holds a blank, which FM drops, or nothing.
const emptyCell = 0

func (f *NumberFormat) layOut(cells, whole, fraction []byte) []byte {
	room := f.whole + f.shifted
	if len(whole) > room {
		return appendRepeated(append(appendRepeated(cells, '#', room), '.'), '#', len(fraction))
	}
	for i := range room - len(whole) {
		cells = append(cells, pick(f.padsZeros && i >= f.firstZero, '0', ' '))
	}
	if cells = append(cells, whole...); len(fraction) == 0 {
		return cells
	}
	shown := len(fraction)
	if f.has(fill) {
		shown = min(max(len(bytes.TrimRight(fraction, "0")), f.lastZero-room), shown)
	}
	if string(whole) == "0" && !f.padsZeros && shown > 0 {
		cells[room-1] = ' '
	}
	return appendRepeated(append(append(cells, '.'), fraction[:shown]...), emptyCell, len(fraction)-shown)
}

// signs returns what stands just before the first digit and just after the last, or 0 for nothing.
func (f *NumberFormat) signs(negative bool) (before, after byte) {
	sign, blank := pick(negative, '-', '+'), pick(f.has(fill), 0, ' ')
	switch {
	case f.has(anchoredSign) && f.signLeads:
		return sign, 0
	case f.has(anchoredSign):
		return 0, sign
	case f.has(brackets):
		return pick(negative, '<', blank), pick(negative, '>', blank)
	case f.has(minusSign | eitherSign):
		return 0, 0
	}
	return pick(negative, '-', blank), 0
}

func appendCell(dst []byte, cell byte) []byte {
	if cell == emptyCell {
		return dst
	}
	return append(dst, cell)
}

func (f *NumberFormat) appendDigits(dst []byte, negative bool, whole, fraction []byte) ([]byte, error) {
	var space [64]byte
	var cells []byte
	if !f.has(romanNumeral) {
		cells = f.layOut(space[:0], whole, fraction)
	}
	if !f.has(point) {
		cells = bytes.TrimSuffix(cells, []byte("."))
	}
	before, after := f.signs(negative)
	blank, afterDigit := pick(f.has(fill), emptyCell, ' '), false
	for _, item := range f.items {
		switch item.symbol {
		case 0:
			dst = append(dst, item.literal...)
		case nine, zero, point:
			if len(cells) == 0 {
				continue
			}
			cell := cells[0]
			if afterDigit = cell > ' ' && cell != '.'; cell == ' ' {
				cell = blank
			} else {
				dst, before = appendCell(dst, before), emptyCell
			}
			if dst, cells = appendCell(dst, cell), cells[1:]; len(cells) == 0 {
				dst = appendCell(dst, after)
			}
		case group:
			dst = appendCell(dst, pick(afterDigit, ',', blank))
		case currency:
			dst = append(dst, ' ') // The C locale has no currency symbol.
		case minusSign:
			dst = appendCell(dst, pick(negative, '-', blank))
		case plusSign:
			dst = appendCell(dst, pick(negative, blank, '+'))
		case eitherSign:
			dst = append(dst, pick(negative, '-', '+'))
		case romanNumeral:
			dst = f.appendRoman(dst, negative, whole, item.letters)
		case ordinal:
			if negative || f.has(romanNumeral|point) || len(whole) > f.whole+f.shifted {
				continue
			}
			if !isDigit(whole[0]) {
				return nil, sqlerr.New(sqlerr.InvalidTextRepresentation, "a value that is not finite has no ordinal suffix")
			}
			dst = item.letters.append(dst, ordinalSuffix(whole))
		}
	}
	return dst, nil
}

func (f *NumberFormat) appendRoman(dst []byte, negative bool, whole []byte, letters letterCase) []byte {
	const width = 15
	n, err := strconv.Atoi(string(whole))
	if err != nil || negative || n < 1 || n > maxRoman {
		return appendRepeated(dst, '#', width)
	}
	numeral := roman(n)
	if !f.has(fill) {
		dst = appendRepeated(dst, ' ', width-len(numeral))
	}
	return letters.append(dst, numeral)
}
