package pgformat

import (
	"bytes"
	"math/big"
	"regexp"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// NumberModel is a compiled format model for numbers.
type NumberModel struct {
	fill, blankZero bool
	sign            string // Where it stands beside the digits: S, 0S, 0MI or 0PR; or empty.
	currency        string
	suffix          string // A currency after the digits.
	whole           string // Of 9, 0 and commas.
	fraction        string // Of 9 and 0.
	pointed         bool
	shift           int // The digits after V.

	hex   string        // The zeros and Xs of a hexadecimal model.
	plain *NumberFormat // Serves EEEE and RN.
}

var (
	decimalModel = regexp.MustCompile(`^(FM)?(S?)(B?)([$LCU]?)(B?)([90][90,G]*)?(?:([.DV])([90]*))?([$LCU]?)(S|MI|PR)?$`)
	hexModel     = regexp.MustCompile(`^(FM)?(0*X+)$`)
	otherModel   = regexp.MustCompile(`^(FM)?(RN|[90]+([.D][90]*)?EEEE)$`)
	currencies   = map[string]string{"$": "$", "L": "$", "U": "$", "C": "USD"}
)

// CompileNumberModel compiles a format model. TM, the shortest text, is not one.
func CompileNumberModel(model string) (*NumberModel, error) {
	capitals := strings.ToUpper(model)
	if parts := hexModel.FindStringSubmatch(capitals); parts != nil {
		return &NumberModel{fill: parts[1] != "", hex: model[len(parts[1]):]}, nil
	}
	if parts := otherModel.FindStringSubmatch(capitals); parts != nil {
		plain, err := CompileNumber(model[len(parts[1]):])
		return &NumberModel{fill: parts[1] != "", plain: plain}, err
	}
	parts := decimalModel.FindStringSubmatch(capitals)
	if parts == nil || parts[6]+parts[8] == "" || parts[2] != "" && parts[10] != "" {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "%s is not a format model for numbers", chrono.Quote(model))
	}
	m := &NumberModel{
		fill: parts[1] != "", blankZero: parts[3]+parts[5] != "", sign: parts[2], currency: currencies[parts[4]], suffix: currencies[parts[9]],
		whole: strings.ReplaceAll(parts[6], "G", ","), fraction: parts[8], pointed: parts[7] != "",
	}
	if parts[7] == "V" {
		m.whole, m.shift, m.fraction, m.pointed = m.whole+m.fraction, len(m.fraction), "", false
	}
	if parts[9] == "$" {
		m.currency, m.suffix = "$", ""
	}
	if parts[10] != "" {
		m.sign = "0" + parts[10]
	}
	return m, nil
}

// modelSigns gives what stands before and after a positive number, and then a negative one.
var modelSigns = map[string][2][2]string{
	"": {{" ", ""}, {"-", ""}}, "S": {{"+", ""}, {"-", ""}}, "0S": {{"", "+"}, {"", "-"}}, "0MI": {{"", " "}, {"", "-"}}, "0PR": {{" ", " "}, {"<", ">"}},
}

// Append prints a number that is given as digits with an optional minus sign and point. One that does not fit is all #.
func (m *NumberModel) Append(dst, number []byte) ([]byte, error) {
	var text string
	var width int
	switch {
	case m.plain != nil:
		printed, err := m.plain.AppendExact(nil, number)
		if err != nil {
			return dst, err
		}
		if text = string(printed); m.plain.has(exponent) {
			text = " " + strings.ToUpper(text)
		}
	case m.hex != "":
		text, width = m.hexadecimal(number), len(m.hex)+1
	default:
		signs := modelSigns[m.sign][0]
		text, width = m.decimal(number), len(signs[0]+m.currency+m.whole+m.fraction+m.suffix+signs[1])
		if m.pointed {
			width++
		}
	}
	switch {
	case text == "":
		return appendRepeated(dst, '#', width), nil
	case m.fill:
		return append(dst, strings.Trim(text, " ")...), nil
	}
	return append(appendRepeated(dst, ' ', width-len(text)), text...), nil
}

// rounded returns the digits of a number before and after its point, without leading zeros.
func rounded(number []byte, shift, places int) (whole, fraction []byte, negative bool) {
	number, negative = bytes.CutPrefix(number, []byte("-"))
	whole, fraction, _ = bytes.Cut(number, []byte("."))
	pointAt := 1 + len(whole) + shift
	digits := roundDigits(append(append([]byte{'0'}, whole...), fraction...), pointAt+places)
	return bytes.TrimLeft(digits[:pointAt], "0"), digits[pointAt:], negative
}

func (m *NumberModel) hexadecimal(number []byte) string {
	whole, _, negative := rounded(number, 0, 0)
	n, _ := new(big.Int).SetString("0"+string(whole), 10)
	text := n.Text(16)
	if negative || len(text) > len(m.hex) {
		return ""
	}
	if m.hex[0] == '0' {
		text = strings.Repeat("0", len(m.hex)-len(text)) + text
	}
	if strings.Contains(m.hex, "X") {
		return strings.ToUpper(text)
	}
	return text
}

func (m *NumberModel) decimal(number []byte) string {
	whole, fraction, negative := rounded(number, m.shift, len(m.fraction))
	zero := len(whole) == 0 && len(bytes.Trim(fraction, "0")) == 0
	if zero && m.blankZero {
		return " "
	}
	for m.fill && len(fraction) > 0 && fraction[len(fraction)-1] == '0' && !strings.Contains(m.fraction[len(fraction)-1:], "0") {
		fraction = fraction[:len(fraction)-1]
	}
	if len(whole)+len(fraction) == 0 && m.whole != "" {
		whole = []byte{'0'}
	}
	laidOut, at := []byte(m.whole), len(m.whole)
	for firstZero := strings.IndexByte(m.whole, '0'); at > 0 && (len(whole) > 0 || firstZero >= 0 && at > firstZero); {
		switch at--; {
		case laidOut[at] == ',':
		case len(whole) == 0:
			laidOut[at] = '0'
		default:
			laidOut[at], whole = whole[len(whole)-1], whole[:len(whole)-1]
		}
	}
	if len(whole) > 0 {
		return ""
	}
	if m.pointed {
		laidOut = append(append(laidOut, '.'), fraction...)
	}
	signs := modelSigns[m.sign][0]
	if negative {
		signs = modelSigns[m.sign][1]
	}
	return signs[0] + m.currency + string(laidOut[at:]) + m.suffix + signs[1]
}

// Parse reads a number that the model could have printed, and returns it in plain notation. It is empty if the text is no such number.
func (m *NumberModel) Parse(text string) string {
	text = strings.Trim(text, " ")
	switch {
	case m.hex != "":
		if n, ok := new(big.Int).SetString(text, 16); ok && n.Sign() >= 0 && len(text) <= len(m.hex) {
			return n.String()
		}
		return ""
	case m.plain != nil && m.plain.has(exponent):
		return text
	case m.plain != nil:
		number, _ := m.plain.Parse(text)
		return number
	}
	sign := ""
	for i, signs := range modelSigns[m.sign] {
		rest, before := strings.CutPrefix(text, strings.Trim(signs[0], " "))
		if rest, after := strings.CutSuffix(rest, strings.Trim(signs[1], " ")); before && after && rest != text {
			text, sign = rest, [...]string{"", "-"}[i]
			break
		}
	}
	text, before := strings.CutPrefix(text, m.currency)
	text, after := strings.CutSuffix(text, m.suffix)
	whole, fraction, pointed := strings.Cut(text, ".")
	if !before || !after || m.shift > 0 || pointed && !m.pointed || len(fraction) > len(m.fraction) || len(whole) > len(m.whole) || whole+fraction == "" {
		return ""
	}
	for i, c := range []byte(whole) {
		if wanted := m.whole[len(m.whole)-len(whole)+i]; wanted == ',' && c != ',' || wanted != ',' && !isDigit(c) {
			return ""
		}
	}
	return sign + "0" + strings.ReplaceAll(whole, ",", "") + "." + fraction
}
