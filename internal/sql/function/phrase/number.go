package phrase

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// shortest is the phrase that prints only the digits that count.
const shortest = "FN9"

// cell is one character of a laid out number.
type cell struct {
	kind cellKind
	char rune // Of a literal or a sign.
}

type cellKind uint8

const (
	literal cellKind = iota
	digit
	suppressed // A digit that is blank while it is a leading zero.
	comma      // Blank until a digit has been printed.
	point
	sign
)

// Number is a phrase for numbers.
type Number struct {
	of            types.Type
	cells         []cell
	whole, places int
	implied       bool   // V marks the point.
	floating      []cell // The signs and currency that stand just before the first digit.
	floatsFrom    int    // The first cell that they may take.
	exponent      *Number
}

const currencies = "$£¥€¤"

// spelledOut gives the symbols that stand for other text.
var spelledOut = map[rune]string{'B': " ", 'C': "USD", 'N': "US Dollars", '/': "/", ':': ":", '%': "%", ' ': " "}

func compileNumber(text string, t types.Type) (*Number, string) {
	if strings.EqualFold(text, shortest) {
		return &Number{of: t}, ""
	}
	expanded, problem := expand(text, t)
	if problem != "" {
		return nil, problem
	}
	symbols, grouped := strings.CutPrefix(strings.NewReplacer("L", "$", "D", ".").Replace(string(expanded)), "G")
	mantissa, exponent, scientific := strings.Cut(symbols, "E")
	n := &Number{of: t}
	if problem = n.addCells([]rune(mantissa)); problem == "" && scientific {
		n.exponent = &Number{}
		problem = n.exponent.addCells([]rune(exponent))
	}
	if grouped {
		n.addGroups()
	}
	return n, problem
}

func isSign(r rune) bool     { return r == '+' || r == '-' }
func isCurrency(r rune) bool { return strings.ContainsRune(currencies, r) }

func markCell(r rune) cell {
	if isSign(r) {
		return cell{sign, r}
	}
	return cell{literal, r}
}

func (n *Number) addCells(symbols []rune) (problem string) {
	head := slices.IndexFunc(symbols, func(r rune) bool { return strings.ContainsRune("9Z.V", r) })
	if head < 0 {
		head = len(symbols)
	}
	afterPoint := false
	addDigit := func(kind cellKind) {
		if n.cells = append(n.cells, cell{kind: kind}); afterPoint {
			n.places++
		} else {
			n.whole++
		}
	}
	for i, r := range symbols {
		switch mark := isSign(r) || isCurrency(r); {
		case r == '9':
			addDigit(digit)
		case r == 'Z', mark && slices.Contains(n.floating, markCell(r)) && (i < head || isCurrency(r)):
			addDigit(suppressed)
		case mark && i < head && (n.floating != nil || slices.Contains(symbols[i+1:head], r)):
			if n.floating == nil {
				n.floatsFrom = len(n.cells)
			}
			n.floating, n.cells = append(n.floating, markCell(r)), append(n.cells, cell{literal, ' '})
		case r == '-' && i > head && slices.ContainsFunc(symbols[i:], func(r rune) bool { return r == '9' || r == 'Z' }):
			n.cells = append(n.cells, cell{literal, r})
		case mark:
			n.cells = append(n.cells, markCell(r))
		case r == ',':
			n.cells = append(n.cells, cell{kind: comma})
		case (r == '.' || r == 'V') && afterPoint:
			return "It has two decimal points."
		case r == 'V':
			afterPoint, n.implied = true, true
		case r == '.':
			afterPoint, n.cells = true, append(n.cells, cell{kind: point})
		case spelledOut[r] == "":
			return fmt.Sprintf("Tarn has no meaning for %q in a number's format.", r)
		default:
			for _, c := range spelledOut[r] {
				n.cells = append(n.cells, cell{literal, c})
			}
		}
	}
	if n.whole+n.places == 0 {
		return "It has no place for a digit."
	}
	return ""
}

// addGroups puts a comma between each three whole digits.
func (n *Number) addGroups() {
	var cells []cell
	left := n.whole
	for _, c := range n.cells {
		if cells = append(cells, c); c.kind == digit || c.kind == suppressed {
			if left--; left > 0 && left%3 == 0 {
				cells = append(cells, cell{kind: comma})
			}
		}
	}
	n.cells = cells
}

// Width returns the characters of every result, or 0 if they vary.
func (n *Number) Width() int {
	if n.exponent != nil {
		return len(n.cells) + 1 + len(n.exponent.cells)
	}
	return len(n.cells)
}

// OnlyDigits reports whether the phrase is nothing but 9s.
func (n *Number) OnlyDigits() bool {
	return n.whole > 0 && n.whole == n.Width() && !slices.Contains(n.cells, cell{kind: suppressed})
}

// Append implements [Phrase]. It rounds halves to even, and prints asterisks for a value that does not fit.
func (n *Number) Append(dst []byte, v types.Value, _ *time.Location) ([]byte, error) {
	var space [96]byte
	text := append(space[:0], '0') // The zero takes a carry.
	switch f := v.Float(); {
	case !n.of.IsFloat():
		text = types.AppendText(text, n.of, v, nil)
	case math.IsNaN(f) || math.IsInf(f, 0):
		return n.appendOverflow(dst), nil
	default:
		text = strconv.AppendFloat(text, f, 'f', -1, 64)
	}
	negative := text[1] == '-'
	if negative {
		text = text[1:]
		text[0] = '0'
	}
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	if n.cells == nil {
		return appendShortest(dst, negative, whole, fraction), nil
	}
	digits, pointAt := whole, len(whole)
	digits = append(digits, fraction...)
	if n.exponent != nil {
		return n.appendScientific(dst, negative, digits, pointAt), nil
	}
	if laidOut, fits := n.layOut(dst, negative, roundEven(digits, pointAt+n.places)); fits {
		return laidOut, nil
	}
	return n.appendOverflow(dst), nil
}

func (n *Number) appendOverflow(dst []byte) []byte {
	return append(dst, strings.Repeat("*", max(n.Width(), 1))...)
}

func appendShortest(dst []byte, negative bool, whole, fraction []byte) []byte {
	whole, fraction = bytes.TrimLeft(whole, "0"), bytes.TrimRight(fraction, "0")
	if len(whole)+len(fraction) == 0 {
		return append(dst, '0')
	}
	if negative {
		dst = append(dst, '-')
	}
	if dst = append(dst, whole...); len(fraction) > 0 {
		dst = append(append(dst, '.'), fraction...)
	}
	return dst
}

// roundEven returns exactly count digits. The first must be zero.
func roundEven(digits []byte, count int) []byte {
	for len(digits) <= count {
		digits = append(digits, '0')
	}
	tie := digits[count] == '5' && len(bytes.TrimRight(digits[count+1:], "0")) == 0
	for i, carry := count-1, digits[count] >= '5' && (!tie || digits[count-1]%2 == 1); carry; i-- {
		if carry = digits[i] == '9'; carry {
			digits[i] = '0'
		} else {
			digits[i]++
		}
	}
	return digits[:count]
}

func (n *Number) appendScientific(dst []byte, negative bool, digits []byte, pointAt int) []byte {
	power, count := 0, n.whole+n.places
	if at := slices.IndexFunc(digits, func(d byte) bool { return d != '0' }); at > 0 {
		digits, power = digits[at-1:], pointAt-at-n.whole
	}
	if digits = roundEven(digits, 1+count); digits[0] != '0' {
		digits, power = digits[:count], power+1
	}
	laidOut, _ := n.layOut(dst, negative, digits)
	laidOut, fits := n.exponent.layOut(append(laidOut, 'E'), power < 0, strconv.AppendInt(nil, int64(max(power, -power)), 10))
	if !fits {
		return n.appendOverflow(dst)
	}
	return laidOut
}

func (c cell) printed(negative bool) rune {
	switch {
	case c.kind == sign && negative:
		return '-'
	case c.kind == sign && c.char == '-':
		return ' '
	}
	return c.char
}

// layOut prints digits whose last ones are the phrase's places.
func (n *Number) layOut(dst []byte, negative bool, digits []byte) (_ []byte, fits bool) {
	digits = bytes.TrimLeft(digits, "0")
	zero, next := len(digits) == 0, len(digits)-n.whole-n.places
	if next > 0 {
		return dst, false
	}
	if zero && n.floating == nil && !slices.Contains(n.cells, cell{kind: digit}) {
		return append(dst, strings.Repeat(" ", len(n.cells))...), true
	}
	negative = negative && !zero
	var space [48]rune
	line, first := space[:0], -1 // First is where the number starts.
	for i, c := range n.cells {
		r, starts := c.printed(negative), false
		switch c.kind {
		case digit, suppressed:
			if r = '0'; next >= 0 {
				r = rune(digits[next])
			}
			starts = c.kind == digit || next >= 0 || next == -1 && zero || next >= len(digits)-n.places
			next++
		case comma:
			r = ','
		case point:
			r, starts = '.', true
		}
		if starts && first < 0 {
			first = i
		}
		if first < 0 && c.kind != literal && c.kind != sign {
			r = ' '
		}
		line = append(line, r)
	}
	for _, c := range slices.Backward(n.floating) {
		if r := c.printed(negative); r != ' ' && first > n.floatsFrom {
			first--
			line[first] = r
		}
	}
	for _, r := range line {
		dst = utf8.AppendRune(dst, r)
	}
	return dst, true
}
