package types

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// MaxNameBytes is what a value of type name keeps.
const MaxNameBytes = 63

// RegDigits is the length of the number at the start of a reg value.
const RegDigits = 8

// NewReg returns a value of regclass or a sibling. It is held as text, the number in hex and
// then the name, so that it sorts by its number and prints without the catalog.
func NewReg(oid uint32, name string) Value {
	return NewString(fmt.Sprintf("%0*x%s", RegDigits, oid, name))
}

// Reg reads a value of regclass or a sibling. NULL reads as 0 and "".
func (v Value) Reg() (oid uint32, name string) {
	if len(v.text) < RegDigits {
		return 0, ""
	}
	n, _ := strconv.ParseUint(v.text[:RegDigits], 16, 32)
	return uint32(n), v.text[RegDigits:]
}

const roleName = `(?:\w|[^[:ascii:]]|"[^"]*")`

var aclItem = regexp.MustCompile(`^` + roleName + `*=(?:[arwdDxtXUCTcsAm]\*?)*/` + roleName + `+$`)

// parseSystem reads a kind of the catalogs. With no catalog at hand, a reg value gets the text as its
// name, and a number only if the text is one: the binder looks up what a client sends.
func parseSystem(k Kind, text string) (Value, error) {
	if err := CheckEncoding(text); err != nil {
		return Null, err
	}
	switch {
	case k == OID || k == XID:
		return parseOID(k, text)
	case k == Name && len(text) > MaxNameBytes:
		end := MaxNameBytes
		for !utf8.RuneStart(text[end]) {
			end--
		}
		text = text[:end]
	case k == InternalChar && text != "":
		if len(text) == len(`\000`) && text[0] == '\\' {
			if n, err := strconv.ParseUint(text[1:], 8, 8); err == nil {
				return checkedInternalChar(byte(n))
			}
		}
		return checkedInternalChar(text[0])
	case k == ACLItem && !aclItem.MatchString(text):
		return Null, invalidText(k, text).WithHint("Write it as grantee=privileges/grantor.")
	case k == Void:
		text = ""
	case k == Inet:
		return parseInet(text)
	case k.IsReg():
		n, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			n = 0
		}
		return NewReg(uint32(n), text), nil
	}
	return NewString(text), nil
}

// parseOID also takes a negative 32-bit integer, for the number with the same bits.
func parseOID(k Kind, text string) (Value, error) {
	n, err := strconv.ParseInt(strings.Trim(text, blanks), 10, 64)
	switch {
	case n < math.MinInt32 || n > math.MaxUint32:
		return Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "%s is out of range for type %s", chrono.Quote(text), kinds[k].name)
	case err != nil:
		return Null, invalidText(k, text)
	}
	return NewInt(int64(uint32(n))), nil
}

// NewInternalChar returns a "char". It is held as text, so b must be ASCII.
func NewInternalChar(b byte) Value { return NewString(strings.TrimPrefix(string(rune(b)), "\x00")) }

func checkedInternalChar(b byte) (Value, error) {
	if b >= utf8.RuneSelf {
		return Null, sqlerr.Unsupported(`a "char" that is not ASCII`)
	}
	return NewInternalChar(b), nil
}

// InternalChar reads a "char".
func (v Value) InternalChar() byte {
	if v.text == "" {
		return 0
	}
	return v.text[0]
}

func parseBinarySystem(t Type, data []byte) (Value, error) {
	k := t.Kind
	if numbered := k == OID || k == XID || k.IsReg(); (numbered || k == InternalChar) && len(data) != int(t.Size()) {
		return Null, invalidBinary(t, "It has %d bytes rather than %d.", len(data), t.Size())
	} else if numbered {
		return parseSystem(k, strconv.FormatUint(uint64(wire.Uint32(data)), 10))
	}
	switch k {
	case InternalChar:
		return checkedInternalChar(data[0])
	case PeriodDate, PeriodTime, PeriodTimestamp, PeriodTimestamptz:
		return parsePeriod(t, string(data), nil)
	case Inet:
		return parseBinaryInet(data)
	}
	return parseSystem(k, string(data))
}

// appendBinarySystem sends as text the kinds that have no binary form in PostgreSQL.
func appendBinarySystem(dst []byte, k Kind, v Value) []byte {
	switch {
	case k == OID || k == XID:
		return wire.AppendUint32(dst, uint32(v.low))
	case k.IsReg():
		oid, _ := v.Reg()
		return wire.AppendUint32(dst, oid)
	case k == InternalChar:
		return append(dst, v.InternalChar())
	case k.isPeriod():
		return appendPeriod(dst, Of(k), v, nil)
	case k == Inet:
		return appendBinaryInet(dst, v)
	}
	return append(dst, v.text...)
}
