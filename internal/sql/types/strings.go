package types

import (
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// CheckEncoding refuses text that is not UTF-8 or that has a zero byte.
func CheckEncoding(text string) error {
	if isPlainASCII(text) {
		return nil
	}
	for at, r := range text {
		if r == 0 || r == utf8.RuneError && !strings.HasPrefix(text[at:], string(utf8.RuneError)) {
			err := sqlerr.New(sqlerr.CharacterNotInRepertoire, "byte 0x%02x at offset %d is not valid in UTF-8 text", text[at], at)
			if r == 0 {
				return err.WithHint("Text cannot hold a zero byte; bytea can.")
			}
			return err.WithHint("Convert the data to UTF-8 first.")
		}
	}
	return nil
}

// isPlainASCII tests eight bytes at a time: b|(b-1) has its top bit clear just for b from 1 to 127.
func isPlainASCII(text string) bool {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	var seen uint64
	if len(text) < 8 {
		for i := range len(text) {
			seen |= uint64(text[i] | (text[i] - 1))
		}
		return seen&tops == 0
	}
	for rest := text; len(rest) > 8; rest = rest[8:] {
		word := binary.LittleEndian.Uint64([]byte(rest[:8]))
		seen |= word | (word - ones)
	}
	last := binary.LittleEndian.Uint64([]byte(text[len(text)-8:]))
	return (seen|last|(last-ones))&tops == 0
}

func parseString(k Kind, limit int32, text string) (string, error) {
	if !isPlainASCII(text) {
		if err := CheckEncoding(text); err != nil {
			return "", err
		}
	}
	for k == Char && text != "" && text[len(text)-1] == ' ' {
		text = text[:len(text)-1]
	}
	if limit == 0 || len(text) <= int(limit) {
		return text, nil
	}
	excess := utf8.RuneCountInString(text) - int(limit)
	if excess > len(text)-len(strings.TrimRight(text, " ")) {
		return "", sqlerr.New(sqlerr.StringDataRightTruncation,
			"a value of %d characters is too long for type %s", int(limit)+excess, Type{Kind: k, Length: limit})
	}
	return text[:len(text)-max(excess, 0)], nil
}

func appendPadded(dst []byte, text string, length int) []byte {
	const spaces = "                                "
	dst = append(dst, text...)
	count := len(text)
	if !isPlainASCII(text) {
		count = utf8.RuneCountInString(text)
	}
	for missing := length - count; missing > 0; missing -= len(spaces) {
		dst = append(dst, spaces[:min(missing, len(spaces))]...)
	}
	return dst
}

func parseBytea(text string) (Value, error) {
	if digits, ok := strings.CutPrefix(text, `\x`); ok {
		return parseHexBytea(digits)
	}
	if !strings.Contains(text, `\`) {
		return NewString(text), nil
	}
	data := make([]byte, 0, len(text))
	for rest := text; ; {
		plain, escape, found := strings.Cut(rest, `\`)
		if data = append(data, plain...); !found {
			return NewString(string(data)), nil
		}
		if strings.HasPrefix(escape, `\`) {
			data, rest = append(data, '\\'), escape[1:]
			continue
		}
		b, err := strconv.ParseUint(escape[:min(3, len(escape))], 8, 8)
		if err != nil || len(escape) < 3 {
			return Null, invalidText(Bytea, text).WithHint(`Follow a backslash with another or with three octal digits, or write \x and hex digits.`)
		}
		data, rest = append(data, byte(b)), escape[3:]
	}
}

func parseHexBytea(digits string) (Value, error) {
	data := make([]byte, 0, len(digits)/2)
	for run := range strings.FieldsFuncSeq(digits, func(r rune) bool { return r < utf8.RuneSelf && isBlank(byte(r)) }) {
		var err error
		if data, err = hex.AppendDecode(data, []byte(run)); err != nil {
			return Null, sqlerr.New(sqlerr.InvalidParameterValue, "%s is not made of pairs of hex digits", chrono.Quote(run))
		}
	}
	return NewString(string(data)), nil
}

// parseUUID reads 32 hex digits, perhaps in braces, with a hyphen allowed after any four.
func parseUUID(text string) (Value, error) {
	rest := text
	if len(rest) > 2 && rest[0] == '{' && rest[len(rest)-1] == '}' {
		rest = rest[1 : len(rest)-1]
	}
	var id [16]byte
	for i := 0; i < len(id); i += 2 {
		if i > 0 {
			rest = strings.TrimPrefix(rest, "-")
		}
		if n, _ := hex.Decode(id[i:], []byte(rest[:min(4, len(rest))])); n != 2 {
			return Null, invalidText(UUID, text)
		}
		rest = rest[4:]
	}
	if rest != "" {
		return Null, invalidText(UUID, text)
	}
	return uuidOf(id[:]), nil
}

func uuidOf(id []byte) Value {
	return NewInt128(int64(binary.BigEndian.Uint64(id)), binary.BigEndian.Uint64(id[8:]))
}

func appendUUID(dst []byte, v Value) []byte {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], uint64(v.high))
	binary.BigEndian.PutUint64(id[8:], uint64(v.low))
	dst = hex.AppendEncode(dst, id[:4])
	for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), group)
	}
	return dst
}
