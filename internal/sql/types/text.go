package types

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
)

// ParseText reads a value as PostgreSQL's input function does, and applies t's modifiers as an
// assignment does. The value may share memory with text.
func ParseText(t Type, text string, env *Env) (Value, error) {
	var n int64
	var err error
	switch k := t.Kind; {
	case t.ArrayForm == Vector:
		return parseVector(t.Element(), text)
	case t.Array:
		return parseArray(t, text, env)
	case k == Int4 || k == Int8 || k == Int2:
		if n, err = parseInteger(k, text); t.OneByte && err == nil {
			err = t.CheckByte(n)
		}
	case k == Numeric:
		if high, low, ok := parsePlainNumeric(text, int(t.Precision), int(t.Scale)); ok {
			return NewInt128(int64(high), low), nil
		}
		return parseNumeric(t, text)
	case k == Text || k == Varchar || k == Char || k == Unknown:
		text, err = parseString(k, t.Length, text)
		if t.Uppercase {
			text = CaseBlind.FoldCase(text)
		}
		return NewString(text), err
	case k == Date:
		n, err = chrono.ParseDate(text, env.setting())
	case k == Timestamp || k == Timestamptz:
		n, err = chrono.ParseTimestamp(text, k == Timestamptz, env.setting())
	case k == Time:
		n, err = chrono.ParseTime(text, env.setting())
	case k == Float8 || k == Float4:
		f, err := parseFloat(k, text)
		return NewFloat(f), err
	case k == Bool:
		n, err = parseBool(text)
	case k == Bytea:
		return parseBytea(text)
	case k == UUID:
		return parseUUID(text)
	case k == Interval:
		return parseInterval(t, text)
	case k.isPeriod():
		return parsePeriod(t, text, env)
	case k > JSONB:
		return parseSystem(k, text)
	default:
		return parseJSON(k, text)
	}
	if t.SecondDigits > 0 && err == nil {
		return RoundSeconds(t, NewInt(n))
	}
	return NewInt(n), err
}

// ParseIntervalFields reads an interval with a qualifier, as in INTERVAL '90' DAY.
func ParseIntervalFields(text, fromField, toField string) (Value, error) {
	from, to := chrono.UnitNamed(fromField), chrono.UnitNamed(toField)
	if to == chrono.Weeks || to == chrono.Quarters || to > chrono.Years || to == 0 && toField != "" {
		return Null, sqlerr.New(sqlerr.SyntaxError, "%q cannot qualify an interval", toField)
	}
	span, err := chrono.ParseInterval(text, from, to)
	if err != nil {
		return Null, err
	}
	return NewInterval(span), nil
}

// RoundSeconds rounds a time, timestamp or interval to the places, or cuts it to the fields, that t declares.
func RoundSeconds(t Type, v Value) (Value, error) {
	places := int(t.SecondDigits) - 1
	switch {
	case t.Fields != 0:
		return fitFields(t, v.Interval())
	case places < 0:
		return v, nil
	case t.Kind == Interval:
		span := v.Interval()
		span.Micros = chrono.RoundMicros(span.Micros, places)
		return NewInterval(span), nil
	case t.Kind == Time:
		return NewInt(chrono.RoundMicros(v.Int(), places)), nil
	}
	n, err := chrono.RoundTimestamp(v.Int(), places)
	return NewInt(n), err
}

// AppendText prints a value that is not NULL as PostgreSQL's output function does.
func AppendText(dst []byte, t Type, v Value, env *Env) []byte {
	if t.Array {
		return appendArray(dst, t, v.Elements(), env)
	}
	switch t.Kind {
	case Bool:
		return append(dst, "ft"[v.low&1])
	case Int2, Int4, Int8, OID, XID:
		return strconv.AppendInt(dst, v.low, 10)
	case Numeric:
		return appendNumeric(dst, v.high, uint64(v.low), int(t.Scale), t.Form)
	case Float4, Float8:
		return appendFloat(dst, t.Kind, v.Float())
	case Char:
		return appendPadded(dst, v.text, int(t.Length))
	case Bytea:
		return hex.AppendEncode(append(dst, `\x`...), []byte(v.text))
	case Date:
		return chrono.AppendDate(dst, v.low)
	case Time:
		return chrono.AppendTime(dst, v.low)
	case Timestamp:
		return chrono.AppendTimestamp(dst, v.low, nil)
	case Timestamptz:
		return chrono.AppendTimestamp(dst, v.low, env.zone())
	case Interval:
		return chrono.AppendInterval(dst, v.Interval())
	case UUID:
		return appendUUID(dst, v)
	case PeriodDate, PeriodTime, PeriodTimestamp, PeriodTimestamptz:
		return appendPeriod(dst, t, v, env)
	case Inet:
		return appendInet(dst, v)
	}
	if t.Kind.IsReg() {
		_, name := v.Reg()
		return append(dst, name...)
	}
	return append(dst, v.text...)
}

func invalidText(k Kind, text string) *sqlerr.Error {
	err := sqlerr.New(sqlerr.InvalidTextRepresentation, "%s is not a valid %s", chrono.Quote(text), kinds[k].name)
	if text == "" {
		return err.WithHint("An empty string is not NULL.")
	}
	return err
}

const blanks = " \t\n\v\f\r"

func isBlank(c byte) bool { return c == ' ' || c-'\t' < 5 }

func parseBool(text string) (int64, error) {
	word := strings.Trim(text, blanks)
	abbreviates := func(full string, least int) bool {
		return len(word) >= least && len(word) <= len(full) && strings.EqualFold(word, full[:len(word)])
	}
	switch {
	case word == "t" || word == "1" || word == "true":
		return 1, nil
	case word == "f" || word == "0" || abbreviates("false", 1) || abbreviates("no", 1) || abbreviates("off", 2):
		return 0, nil
	case abbreviates("true", 1) || abbreviates("yes", 1) || abbreviates("on", 2):
		return 1, nil
	}
	return 0, invalidText(Bool, text)
}

func parseJSON(k Kind, text string) (Value, error) {
	err := CheckEncoding(text)
	switch {
	case err != nil:
	case k == JSON:
		err = jsontext.Validate(text)
	default:
		text, err = jsontext.Normalize(text)
	}
	if err != nil {
		return Null, err
	}
	return NewString(text), nil
}
