package textfile

import (
	"strconv"
	"strings"
)

// number is a value as people write numbers.
type number struct {
	negative        bool
	whole, fraction string // Digits only.
	exponent        string // With its sign, if any.
	marked          bool   // It has a decimal mark.
	grouper         string // What separates its thousands, if anything does.
	// code says that it is more likely a code, whose spelling matters: 007, +441234, 12E3 or 123 456.
	code bool
}

// sureDigits always survive in a double precision.
const sureDigits = 15

var groupers = []string{",", ".", "\u00a0", "\u202f", "\u2009", " ", "'", "’"}

func isDigit(c byte) bool { return c-'0' <= 9 }

func cutDigits(text string) (digits, rest string) {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

// cutSign takes a sign from either end, or the brackets of an accountant.
func cutSign(text string) (rest string, sign byte) {
	switch last := len(text) - 1; {
	case text[0] == '-' || text[0] == '+':
		return text[1:], text[0]
	case strings.HasPrefix(text, "−"):
		return text[len("−"):], '-'
	case text[last] == '-':
		return text[:last], '-'
	case text[0] == '(' && text[last] == ')':
		return text[1:last], '-'
	}
	return text, 0
}

// readNumber reads text, which is not empty, with mark as the decimal mark.
func readNumber(text string, mark byte) (n number, ok bool) {
	text, sign := cutSign(text)
	n.negative = sign == '-'
	if n.whole, text = cutDigits(text); text != "" && text[0] != mark && len(n.whole) <= 3 && n.whole != "" && n.whole[0] != '0' {
		if text, ok = n.readGroups(text); !ok {
			return n, false
		}
	}
	if n.marked = text != "" && text[0] == mark; n.marked {
		if n.fraction, text = cutDigits(text[1:]); n.fraction == "" {
			n.code = true
		}
	}
	if len(text) > 1 && text[0]|0x20 == 'e' {
		n.exponent, text = text[1:], ""
		if _, err := strconv.ParseInt(n.exponent, 10, 16); err != nil {
			return n, false
		}
		n.code = n.code || !n.marked && isDigit(n.exponent[0])
	}
	n.code = n.code || len(n.whole) > 1 && n.whole[0] == '0' || !n.marked && (sign == '+' || n.grouper == " ")
	return n, text == "" && len(n.whole)+len(n.fraction) > 0
}

// readGroups adds the groups of thousands at the start of text. All but the last may have two digits, as in India.
func (n *number) readGroups(text string) (rest string, ok bool) {
	for _, grouper := range groupers {
		if !strings.HasPrefix(text, grouper) {
			continue
		}
		whole, group := []byte(n.whole), ""
		for strings.HasPrefix(text, grouper) {
			if group, text = cutDigits(text[len(grouper):]); len(group) != 3 && (len(group) != 2 || grouper != "," || len(n.whole) > 2) {
				return "", false
			}
			whole = append(whole, group...)
		}
		n.whole, n.grouper = string(whole), grouper
		return text, len(group) == 3
	}
	return text, true
}

// digits returns how many digits the number needs before its point, and how many it is written with after it.
func (n *number) digits() (whole, places int) {
	all := len(n.whole) + len(n.fraction)
	shift, _ := strconv.Atoi(n.exponent + "0")
	zeros := len(n.whole) - len(strings.TrimLeft(n.whole, "0"))
	return max(len(n.whole)+shift/10-zeros, 0), max(all-len(n.whole)-shift/10, 0)
}

// String spells the number as SQL does.
func (n *number) String() string {
	text := n.whole
	if n.negative {
		text = "-" + text
	}
	if n.fraction != "" {
		text += "." + n.fraction
	}
	if n.exponent != "" {
		text += "e" + n.exponent
	}
	return text
}

// significant returns the digits without the zeros around them.
func (n *number) significant() string { return strings.Trim(n.whole+n.fraction, "0") }

// fitsFloat reports whether a double precision would print the same digits.
func (n *number) fitsFloat() bool {
	if n.exponent == "" && len(n.whole)+len(n.fraction) <= sureDigits {
		return true
	}
	f, err := strconv.ParseFloat(n.String(), 64)
	digits := n.significant()
	printed, _ := readNumber(strconv.FormatFloat(f, 'e', max(len(digits)-1, 0), 64), '.')
	return err == nil && len(digits) <= sureDigits+2 && printed.significant() == digits
}

// integer spells a number such as 12.0 or 1.2e3 without a point, if it is whole.
func (n *number) integer() (string, bool) {
	shift, _ := strconv.Atoi(n.exponent + "0")
	digits, point := "0"+n.whole+n.fraction, max(1+len(n.whole)+shift/10, 1)
	if point > len(digits)+20 || strings.Trim(digits[min(point, len(digits)):], "0") != "" {
		return "", false
	}
	if digits = (digits + strings.Repeat("0", max(point-len(digits), 0)))[:point]; n.negative {
		return "-" + digits, true
	}
	return digits, true
}

// isPlainNumber reports whether text is digits with at most a minus sign and a point, as programs write them, and counts them.
func isPlainNumber(text string) (whole, places int, ok bool) {
	if text != "" && text[0] == '-' {
		text = text[1:]
	}
	for whole < len(text) && isDigit(text[whole]) {
		whole++
	}
	if whole == 0 || whole > 1 && text[0] == '0' {
		return 0, 0, false
	}
	if whole == len(text) {
		return whole, 0, true
	}
	fraction, rest := cutDigits(text[whole+1:])
	return whole, len(fraction), text[whole] == '.' && fraction != "" && rest == ""
}

func isNotFinite(text string) bool {
	text = strings.TrimLeft(text, "+-")
	return strings.EqualFold(text, "nan") || strings.EqualFold(text, "inf") || strings.EqualFold(text, "infinity")
}

// isMissing reports whether text stands for no value in a column that is not of text.
func isMissing(text string) bool {
	if text == "" || text[0] <= '9' && text[0] != '#' || len(text) > 4 {
		return text == ""
	}
	for _, word := range [...]string{"null", `\N`, "na", "n/a", "#n/a", "none"} {
		if strings.EqualFold(text, word) {
			return true
		}
	}
	return false
}

// trim removes spaces, no-break ones too.
func trim(text string) string {
	if text == "" || text[0]-'!' < 0x5e && text[len(text)-1]-'!' < 0x5e {
		return text
	}
	return strings.TrimSpace(text)
}
