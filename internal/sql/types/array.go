package types

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

var (
	errDimensions = sqlerr.Unsupported("an array of more than one dimension")
	errLowerBound = sqlerr.Unsupported("an array whose first index is not 1")
)

// arrayBounds is the prefix of [1:3]={a,b,c}, or the start of one with more dimensions.
var arrayBounds = regexp.MustCompile(`^\[(?:([+-]?\d+):)?([+-]?\d+)\]\s*([=\[])\s*`)

func parseVector(element Type, text string) (Value, error) {
	var elements []Value
	for item := range strings.FieldsSeq(text) {
		v, err := ParseText(element, item, nil)
		if err != nil {
			return Null, err
		}
		elements = append(elements, v)
	}
	return NewArray(elements), nil
}

func parseArray(t Type, text string, env *Env) (Value, error) {
	element := t.Element()
	malformed := func(detail string) (Value, error) {
		return Null, sqlerr.New(sqlerr.InvalidTextRepresentation, "%s is not a valid array", chrono.Quote(text)).
			WithDetail("%s", detail).WithHint(`Write an array like {1,2,NULL} or {"a b",c}.`)
	}
	rest, stated := strings.TrimLeft(text, blanks), ""
	if bounds := arrayBounds.FindStringSubmatch(rest); bounds != nil {
		if bounds[3] == "[" {
			return Null, errDimensions
		}
		if bounds[1] != "" && bounds[1] != strconv.Itoa(t.FirstIndex()) {
			return Null, errLowerBound
		}
		rest, stated = rest[len(bounds[0]):], bounds[2]
	}
	rest, ok := strings.CutPrefix(rest, "{")
	if !ok {
		return malformed("It does not start with a brace.")
	}
	if rest = strings.TrimLeft(rest, blanks); strings.HasPrefix(rest, "{") {
		return Null, errDimensions
	}
	var elements []Value
	rest, done := strings.CutPrefix(rest, "}")
	for !done {
		item, literal, after := cutElement(strings.TrimLeft(rest, blanks))
		if after == "" || after[0] != ',' && after[0] != '}' || item == "" && !literal {
			return malformed("Element " + strconv.Itoa(len(elements)+1) + " is missing, or no comma or closing brace follows it.")
		}
		v := Null
		if literal || !strings.EqualFold(item, "null") {
			var err error
			if v, err = ParseText(element, item, env); err != nil {
				return Null, err
			}
		}
		elements, rest, done = append(elements, v), after[1:], after[0] == '}'
	}
	if strings.Trim(rest, blanks) != "" {
		return malformed("Text follows the closing brace.")
	}
	if stated != "" && stated != strconv.Itoa(t.FirstIndex()+len(elements)-1) {
		return malformed("The bounds do not match the number of elements.")
	}
	return NewArray(elements), nil
}

// cutElement reads one element. It is literal, and so never NULL, if it has quotes or backslashes.
func cutElement(text string) (item string, literal bool, rest string) {
	text, quoted := strings.CutPrefix(text, `"`)
	stops := `\",{}`
	if quoted {
		stops = `\"`
	}
	var escaped []byte // The element up to its last escaped character.
	for {
		at := strings.IndexAny(text, stops)
		switch {
		case at < 0 || at == len(text)-1 && text[at] == '\\':
			return "", false, ""
		case text[at] == '\\':
			escaped, text = append(append(escaped, text[:at]...), text[at+1]), text[at+2:]
		case quoted:
			return string(escaped) + text[:at], true, strings.TrimLeft(text[at+1:], blanks)
		default:
			return string(escaped) + strings.TrimRight(text[:at], blanks), escaped != nil, text[at:]
		}
	}
}

func appendArray(dst []byte, t Type, elements []Value, env *Env) []byte {
	element := t.Element()
	switch {
	case t.ArrayForm == Vector:
		for i, v := range elements {
			if i > 0 {
				dst = append(dst, ' ')
			}
			dst = AppendText(dst, element, v, env)
		}
		return dst
	case t.ArrayForm == FromZero && len(elements) > 0:
		dst = append(strconv.AppendInt(append(dst, "[0:"...), int64(len(elements)-1), 10), "]="...)
	}
	dst = append(dst, '{')
	for i, v := range elements {
		if i > 0 {
			dst = append(dst, ',')
		}
		if v.IsNull() {
			dst = append(dst, "NULL"...)
			continue
		}
		start := len(dst)
		dst = AppendText(dst, element, v, env)
		if item := dst[start:]; len(item) == 0 || bytes.ContainsAny(item, `\",{}`+blanks) || bytes.EqualFold(item, []byte("null")) {
			dst = quoteTail(dst, start)
		}
	}
	return append(dst, '}')
}

// quoteTail puts dst[start:] in double quotes, using the space after it as scratch.
func quoteTail(dst []byte, start int) []byte {
	end := len(dst)
	dst = append(dst, '"')
	for _, c := range dst[start:end] {
		if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	dst = append(dst, '"')
	return append(dst[:start], dst[end:]...)
}
