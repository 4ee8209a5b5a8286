// Package codec converts between bytes and text for encode, decode, convert_to and
// convert_from. Bytes are held in strings, and errors carry PostgreSQL's SQLSTATEs.
package codec

import (
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Encode writes data in the format hex, base64 or escape.
func Encode(data, format string) (string, error) {
	var out []byte
	switch strings.ToLower(format) {
	case "hex":
		out = hex.AppendEncode(out, []byte(data))
	case "base64":
		const perLine = 57 // Bytes, which make 76 characters.
		for ; len(data) >= perLine; data = data[perLine:] {
			out = append(base64.StdEncoding.AppendEncode(out, []byte(data[:perLine])), '\n')
		}
		out = base64.StdEncoding.AppendEncode(out, []byte(data))
	case "escape":
		for _, c := range []byte(data) {
			switch {
			case c == 0 || c >= utf8.RuneSelf:
				out = append(out, '\\', '0'+c>>6, '0'+c>>3&7, '0'+c&7)
			case c == '\\':
				out = append(out, c, c)
			default:
				out = append(out, c)
			}
		}
	default:
		return "", unknownFormat(format)
	}
	return string(out), nil
}

var withoutSpace = strings.NewReplacer(" ", "", "\t", "", "\n", "", "\r", "")

// Decode reverses [Encode].
func Decode(text, format string) (string, error) {
	var data []byte
	var err error
	switch format = strings.ToLower(format); format {
	case "hex":
		// White space may part bytes, but not the digits of one.
		for digits := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(" \t\n\r", r) }) {
			if data, err = hex.AppendDecode(data, []byte(digits)); err != nil {
				break
			}
		}
	case "base64":
		data, err = base64.StdEncoding.DecodeString(withoutSpace.Replace(text))
	case "escape":
		return unescape(text)
	default:
		return "", unknownFormat(format)
	}
	if err != nil {
		return "", sqlerr.New(sqlerr.InvalidParameterValue, "the text %.40q is not valid %s", text, format)
	}
	return string(data), nil
}

func unescape(text string) (string, error) {
	var out []byte
	for {
		plain, rest, found := strings.Cut(text, `\`)
		if out = append(out, plain...); !found {
			return string(out), nil
		}
		if text, found = strings.CutPrefix(rest, `\`); found {
			out = append(out, '\\')
			continue
		}
		c, err := strconv.ParseUint(rest[:min(3, len(rest))], 8, 8)
		if err != nil || len(rest) < 3 {
			return "", sqlerr.New(sqlerr.InvalidTextRepresentation, "a backslash must be followed by another, or by three octal digits")
		}
		out, text = append(out, byte(c)), rest[3:]
	}
}

func unknownFormat(format string) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "there is no format named %q", format).
		WithHint("The formats are hex, base64 and escape.")
}

// charsets has nil for those whose bytes need no conversion.
var charsets = map[string]*charmap.Charmap{
	"utf8": nil, "unicode": nil, "sqlascii": nil,
	"latin1": charmap.ISO8859_1, "iso88591": charmap.ISO8859_1,
	"latin2": charmap.ISO8859_2, "iso88592": charmap.ISO8859_2,
	"latin9": charmap.ISO8859_15, "iso885915": charmap.ISO8859_15,
	"win1250": charmap.Windows1250, "windows1250": charmap.Windows1250,
	"win1251": charmap.Windows1251, "windows1251": charmap.Windows1251,
	"win1252": charmap.Windows1252, "windows1252": charmap.Windows1252,
}

func findCharset(name string) (*charmap.Charmap, error) {
	charset, known := charsets[strings.Map(func(r rune) rune {
		if r == '-' || r == '_' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)]
	if !known {
		return nil, sqlerr.Unsupported("the encoding %q", name).
			WithHint("The encodings are UTF8, SQL_ASCII, LATIN1, LATIN2, LATIN9, WIN1250, WIN1251 and WIN1252.")
	}
	return charset, nil
}

// ToCharset returns the bytes of text in an encoding.
func ToCharset(text, name string) (string, error) {
	charset, err := findCharset(name)
	if charset == nil {
		return text, err
	}
	data, err := charset.NewEncoder().String(text)
	if err != nil {
		return "", sqlerr.New(sqlerr.UntranslatableCharacter, "the text has a character that %s lacks", name)
	}
	return data, nil
}

// FromCharset reverses [ToCharset].
func FromCharset(data, name string) (string, error) {
	charset, err := findCharset(name)
	if err != nil {
		return "", err
	}
	if charset != nil {
		if data, err = charset.NewDecoder().String(data); err != nil || strings.Contains(data, string(utf8.RuneError)) {
			return "", sqlerr.New(sqlerr.UntranslatableCharacter, "a byte stands for no character in %s", name)
		}
	}
	if !utf8.ValidString(data) || strings.Contains(data, "\x00") {
		return "", sqlerr.New(sqlerr.CharacterNotInRepertoire, "the bytes are not valid text in %s", name)
	}
	return data, nil
}
