package event

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
)

const (
	maxSchemas = 64
	// maxDecimalBytes is far more than any numeric needs.
	maxDecimalBytes = 128

	// unavailable stands for a large value that an update did not change, in text and in base 64.
	unavailable      = `"__debezium_unavailable_value"`
	unavailableBytes = `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`
)

// TimeUnits are the values of [Reader.TimeUnit].
var TimeUnits = map[string]time.Duration{"ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}

// encoding is how Debezium writes a value. Its kind is Unknown if the value is plain JSON.
type encoding struct {
	kind  types.Kind
	unit  time.Duration
	scale string // Of a decimal; empty if each value has its own.
}

var logicalTypes = map[string]encoding{
	"io.debezium.time.Date":                   {kind: types.Date},
	"org.apache.kafka.connect.data.Date":      {kind: types.Date},
	"io.debezium.time.Time":                   {kind: types.Time, unit: time.Millisecond},
	"org.apache.kafka.connect.data.Time":      {kind: types.Time, unit: time.Millisecond},
	"io.debezium.time.MicroTime":              {kind: types.Time, unit: time.Microsecond},
	"io.debezium.time.NanoTime":               {kind: types.Time, unit: time.Nanosecond},
	"io.debezium.time.MicroDuration":          {kind: types.Time, unit: time.Microsecond},
	"io.debezium.time.Timestamp":              {kind: types.Timestamp, unit: time.Millisecond},
	"org.apache.kafka.connect.data.Timestamp": {kind: types.Timestamp, unit: time.Millisecond},
	"io.debezium.time.MicroTimestamp":         {kind: types.Timestamp, unit: time.Microsecond},
	"io.debezium.time.NanoTimestamp":          {kind: types.Timestamp, unit: time.Nanosecond},
	"org.apache.kafka.connect.data.Decimal":   {kind: types.Numeric},
	"io.debezium.data.VariableScaleDecimal":   {kind: types.Numeric},
}

// encodings returns those of a row's fields by their keys, or nil if the message has no schema.
func (r *Reader) encodings(schema string) map[string]encoding {
	if object(schema) == "" {
		return nil
	}
	if known := r.schemas[schema]; known != nil {
		return known
	}
	found := map[string]encoding{}
	for image := range jsontext.Elements(jsontext.Field(schema, "fields")) {
		if name := text(jsontext.Field(image, "field")); name != "before" && name != "after" {
			continue
		}
		for field := range jsontext.Elements(jsontext.Field(image, "fields")) {
			found[strings.Clone(jsontext.Field(field, "field"))] = encodingOf(field)
		}
	}
	if r.schemas == nil || len(r.schemas) == maxSchemas {
		r.schemas = map[string]map[string]encoding{}
	}
	r.schemas[strings.Clone(schema)] = found
	return found
}

func encodingOf(field string) encoding {
	if items := jsontext.Field(field, "items"); items != "" {
		field = items
	}
	e, logical := logicalTypes[text(jsontext.Field(field, "name"))]
	if !logical && text(jsontext.Field(field, "type")) == "bytes" {
		e.kind = types.Bytea
	}
	e.scale = strings.Clone(text(jsontext.Field(jsontext.Field(field, "parameters"), "scale")))
	return e
}

// plain returns an image with each value as people write it, and without those that no column takes or that are unavailable.
func (r *Reader) plain(image string, encodings map[string]encoding) (string, error) {
	if image == "" {
		return "", nil
	}
	out := append(make([]byte, 0, len(image)), '{')
	for key, value := range jsontext.Members(image) {
		t, wanted := r.TypeOf(key)
		if !wanted || value == unavailable || value == unavailableBytes || value == "["+unavailable+"]" {
			continue
		}
		e, described := encodings[key]
		value, err := r.decode(value, t, e, described)
		if err != nil {
			return "", malformed("field %s: %v", key, err)
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = append(append(append(out, key...), ':'), value...)
	}
	return string(append(out, '}')), nil
}

func (r *Reader) decode(value string, t types.Type, e encoding, described bool) (_ string, err error) {
	kind := jsontext.KindOf(value)
	switch {
	case kind == jsontext.Array && t.Array:
		var elements []string
		for element := range jsontext.Elements(value) {
			if element, err = r.decode(element, t.Element(), e, described); err != nil {
				return "", err
			}
			elements = append(elements, element)
		}
		return "[" + strings.Join(elements, ",") + "]", nil
	case kind == jsontext.Null || t.Array:
		return value, nil
	case kind == jsontext.String && (t.Is(types.JSON) || t.Is(types.JSONB)): // A document travels in a string.
		value = text(value)
		return value, jsontext.Validate(value)
	case !described:
		if e, err = r.presume(value, t); err != nil {
			return "", err
		}
	}
	switch {
	case e.kind == types.Numeric && kind != jsontext.Number:
		return decimal(value, e.scale)
	case e.kind == types.Bytea:
		data, err := base64.StdEncoding.DecodeString(text(value))
		return `"\\x` + hex.EncodeToString(data) + `"`, err
	case e.kind != types.Unknown && e.kind != types.Numeric && kind == jsontext.Number:
		return moment(value, e, t)
	}
	return value, nil
}

// presume finds the encoding of a value from its column, and refuses one that could be read in two ways.
func (r *Reader) presume(value string, t types.Type) (encoding, error) {
	switch kind := jsontext.KindOf(value); {
	case t.Is(types.Bytea) && kind == jsontext.String, t.Is(types.Date), t.Is(types.Numeric) && kind == jsontext.Object:
		return encoding{kind: t.Kind}, nil
	case kind == jsontext.String && (t.Is(types.Numeric) || t.IsInteger()) && !r.DecimalStrings:
		if _, err := base64.StdEncoding.DecodeString(text(value)); err == nil {
			return encoding{}, malformed("%.40s may be a decimal in base 64, whose scale only a schema gives; send schemas, or strings and set DECIMALS('string')", value)
		}
	case kind == jsontext.Number && (t.Is(types.Time) || t.Is(types.Interval) || t.Is(types.Timestamp) || t.Is(types.Timestamptz)):
		e := encoding{kind: types.Timestamp, unit: TimeUnits[r.TimeUnit]}
		if t.Is(types.Time) || t.Is(types.Interval) {
			e.kind = types.Time
		}
		if e.unit == 0 {
			return e, malformed("the unit of %.40s is not known; send schemas, or set TIME_UNIT", value)
		}
		return e, nil
	}
	return encoding{}, nil
}

// decimal reads the big-endian two's complement of a number's digits.
func decimal(value, scale string) (string, error) {
	if jsontext.KindOf(value) == jsontext.Object {
		value, scale = jsontext.Field(value, "value"), jsontext.Field(value, "scale")
	}
	data, err := base64.StdEncoding.DecodeString(text(value))
	places, badScale := strconv.ParseInt(scale, 10, 16)
	if err != nil || badScale != nil || len(data) == 0 || len(data) > maxDecimalBytes {
		return "", malformed("%.40s is not a decimal in base 64 with a scale", value)
	}
	digits := new(big.Int).SetBytes(data)
	if data[0] >= 0x80 {
		digits.Sub(digits, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	return fmt.Sprintf("%de%d", digits, -places), nil
}

// Debezium writes PostgreSQL's infinite timestamps as these numbers.
const infinity, minusInfinity = 9223372036825200000, -9223372036832400000

// moment spells a count of days, or of units since midnight or 1970. A timestamp is in UTC.
func moment(value string, e encoding, t types.Type) (string, error) {
	n, err := strconv.ParseInt(value, 10, 64)
	perSecond := int64(time.Second / max(e.unit, 1))
	seconds, nanos := n/perSecond, n%perSecond*int64(e.unit)
	const mostSeconds = 1 << 40
	switch {
	case err == nil && e.kind == types.Timestamp && n == infinity:
		return `"infinity"`, nil
	case err == nil && e.kind == types.Timestamp && n == minusInfinity:
		return `"-infinity"`, nil
	case err != nil || max(seconds, -seconds) > mostSeconds || e.kind == types.Date && n != int64(int32(n)):
		return "", malformed("%.40s is not a date or time", value)
	case e.kind == types.Date:
		return `"` + time.Unix(n*86400, 0).UTC().Format(time.DateOnly) + `"`, nil
	case e.kind == types.Time:
		sign := ""
		if n < 0 {
			sign, seconds, nanos = "-", -seconds, -nanos
		}
		return fmt.Sprintf(`"%s%02d:%02d:%02d.%09d"`, sign, seconds/3600, seconds/60%60, seconds%60, nanos), nil
	}
	spelled := time.Unix(seconds, nanos).UTC().Format("2006-01-02 15:04:05.999999999")
	if t.Is(types.Timestamptz) {
		spelled += "Z"
	}
	return `"` + spelled + `"`, nil
}
