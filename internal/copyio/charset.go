package copyio

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Charset is an encoding other than UTF-8.
type Charset struct {
	name string
	encoding.Encoding
}

// encodings goes by PostgreSQL's names, without their punctuation. UTF-8 needs no conversion.
var encodings = map[string]encoding.Encoding{
	"utf8": nil, "unicode": nil, "sqlascii": nil,
	"latin1": charmap.ISO8859_1, "latin2": charmap.ISO8859_2, "latin3": charmap.ISO8859_3, "latin4": charmap.ISO8859_4,
	"latin5": charmap.ISO8859_9, "latin6": charmap.ISO8859_10, "latin7": charmap.ISO8859_13, "latin8": charmap.ISO8859_14,
	"latin9": charmap.ISO8859_15, "latin10": charmap.ISO8859_16,
	"iso88591": charmap.ISO8859_1, "iso88592": charmap.ISO8859_2, "iso88593": charmap.ISO8859_3,
	"iso88594": charmap.ISO8859_4, "iso88595": charmap.ISO8859_5, "iso88596": charmap.ISO8859_6,
	"iso88597": charmap.ISO8859_7, "iso88598": charmap.ISO8859_8, "iso88599": charmap.ISO8859_9,
	"iso885910": charmap.ISO8859_10, "iso885913": charmap.ISO8859_13, "iso885914": charmap.ISO8859_14,
	"iso885915": charmap.ISO8859_15, "iso885916": charmap.ISO8859_16,
	"win866": charmap.CodePage866, "win874": charmap.Windows874, "win1250": charmap.Windows1250,
	"win1251": charmap.Windows1251, "win1252": charmap.Windows1252, "win1253": charmap.Windows1253,
	"win1254": charmap.Windows1254, "win1255": charmap.Windows1255, "win1256": charmap.Windows1256,
	"win1257": charmap.Windows1257, "win1258": charmap.Windows1258,
	"utf16le": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "utf16be": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	"utf16": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
	"koi8":  charmap.KOI8R, "koi8r": charmap.KOI8R, "koi8u": charmap.KOI8U,
	"sjis": japanese.ShiftJIS, "shiftjis": japanese.ShiftJIS, "eucjp": japanese.EUCJP,
	"euckr": korean.EUCKR, "uhc": korean.EUCKR, "big5": traditionalchinese.Big5,
	"euccn": simplifiedchinese.GBK, "gbk": simplifiedchinese.GBK, "gb18030": simplifiedchinese.GB18030,
}

var encodingSpellings = strings.NewReplacer("-", "", "_", "", " ", "", "windows", "win", "cp", "win")

// CharsetNamed returns an encoding, which is nil for UTF-8.
func CharsetNamed(name string) (*Charset, *sqlerr.Error) {
	found, ok := encodings[encodingSpellings.Replace(strings.ToLower(name))]
	if !ok {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "there is no encoding %q", name).
			WithHint("Use a name such as UTF8, LATIN1, WIN1252 or SJIS. UTF-16 input needs no option, only its byte order mark.")
	}
	if found == nil {
		return nil, nil
	}
	return &Charset{strings.ToUpper(name), found}, nil
}

// AsUTF8 converts input from the stated charset, or else from the one that a byte order mark
// shows, and returns the charset that it converts from, if any.
func AsUTF8(input io.Reader, from *Charset) (io.Reader, *Charset, error) {
	if from != nil {
		return from.NewDecoder().Reader(input), from, nil
	}
	// This is not unicode.BOMOverride, which would copy UTF-8 input too.
	const utf8Mark = "\xef\xbb\xbf"
	buffered := bufio.NewReader(input)
	start, err := buffered.Peek(len(utf8Mark))
	switch mark := string(start); {
	case errors.Is(err, io.EOF) && mark != "\xff\xfe" && mark != "\xfe\xff":
		return strings.NewReader(mark), nil, nil
	case errors.Is(err, io.EOF):
		return strings.NewReader(""), nil, nil
	case mark == utf8Mark:
		_, err = buffered.Discard(len(utf8Mark))
	case err == nil && (mark[:2] == "\xff\xfe" || mark[:2] == "\xfe\xff"):
		return AsUTF8(buffered, &Charset{"UTF-16", unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM)})
	}
	return buffered, nil, err
}

// Name returns the name that [CharsetNamed] takes, or "" for UTF-8.
func (c *Charset) Name() string {
	if c == nil {
		return ""
	}
	return c.name
}

// Check refuses text from [AsUTF8] in which a decoder has put U+FFFD in place of bytes that it could not convert.
func (c *Charset) Check(row string) *sqlerr.Error {
	if c == nil || !strings.Contains(row, string(utf8.RuneError)) {
		return nil
	}
	return sqlerr.New(sqlerr.UntranslatableCharacter, "the row has bytes that are no character in encoding %s", c.name).
		WithHint("Check the file's encoding, or save it as UTF-8.")
}

func (c *Charset) isWide() bool { return strings.HasPrefix(c.Name(), "UTF") }
