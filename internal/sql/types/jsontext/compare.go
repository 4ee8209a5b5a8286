package jsontext

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
)

// Compare orders two jsonb values as PostgreSQL does, so that 1.0 equals 1.
func Compare(a, b string) int {
	if a == b {
		return 0
	}
	var x, y [128]byte
	return bytes.Compare(AppendSortKey(x[:0], a), AppendSortKey(y[:0], b))
}

// AppendSortKey appends bytes whose order and equality are those of the jsonb value.
func AppendSortKey(dst []byte, text string) []byte {
	if text == "[]" {
		return append(dst, 0) // Outside any container, PostgreSQL puts it before the scalars.
	}
	return appendKey(dst, text)
}

func appendKey(dst []byte, text string) []byte {
	kind := KindOf(text)
	dst = append(dst, byte(kind)+1)
	switch kind {
	case String:
		decoded, _ := Unquote(text) // Normalised strings always decode.
		return append(append(dst, decoded...), 0)
	case Number:
		return appendNumberKey(dst, text)
	case Array, Object:
		countAt, count := len(dst), uint32(0)
		dst = append(dst, 0, 0, 0, 0)
		c := enter(text, kind)
		for item := c.next(); item != ""; item = c.next() {
			dst = appendKey(dst, item)
			count++
		}
		binary.BigEndian.PutUint32(dst[countAt:], count)
		return dst
	}
	return append(dst, text...)
}

// appendNumberKey writes the sign, the count of whole digits and the digits, inverting a negative's magnitude.
func appendNumberKey(dst []byte, text string) []byte {
	magnitude, negative := strings.CutPrefix(trimFraction(text), "-")
	whole, fraction, _ := strings.Cut(magnitude, ".")
	start := len(dst)
	dst = binary.BigEndian.AppendUint32(append(dst, 0xff), uint32(len(whole)))
	dst = append(append(append(dst, whole...), fraction...), 0)
	if negative {
		for i := start; i < len(dst); i++ {
			dst[i] = ^dst[i]
		}
	}
	return dst
}

// trimFraction returns one text for all equal normalised scalars.
func trimFraction(scalar string) string {
	if KindOf(scalar) != Number || !strings.Contains(scalar, ".") {
		return scalar
	}
	return strings.TrimSuffix(strings.TrimRight(scalar, "0"), ".")
}

// Contains reports whether one jsonb value holds the structure and data of another.
func Contains(whole, part string) bool {
	if KindOf(whole) == Array && KindOf(part) < Array {
		part = "[" + part + "]"
	}
	return contains(whole, part)
}

func contains(whole, part string) bool {
	kind := KindOf(whole)
	switch {
	case kind != KindOf(part):
		return false
	case kind == Array:
		return containsElements(whole, part)
	case kind == Object:
		// Both have their keys in one order, so one pass finds them all.
		c := enter(whole, Object)
		for key, wanted := range Members(part) {
			found, value := c.next(), c.next()
			for found != key && found != "" {
				found, value = c.next(), c.next()
			}
			if found == "" || !contains(value, wanted) {
				return false
			}
		}
		return true
	}
	return trimFraction(whole) == trimFraction(part)
}

func containsElements(whole, part string) bool {
	var buffer [32]string
	elements := buffer[:0]
	for element := range Elements(whole) {
		elements = append(elements, trimFraction(element))
	}
	slices.Sort(elements)
	for wanted := range Elements(part) {
		_, found := slices.BinarySearch(elements, trimFraction(wanted))
		if !found && KindOf(wanted) >= Array {
			found = slices.ContainsFunc(elements, func(element string) bool { return contains(element, wanted) })
		}
		if !found {
			return false
		}
	}
	return true
}

// Has reports whether s is a key of an object, a string in an array, or the value itself.
func Has(text, s string) bool {
	for element := range Elements(text) {
		if IsString(element, s) {
			return true
		}
	}
	return Field(text, s) != "" || IsString(text, s)
}
