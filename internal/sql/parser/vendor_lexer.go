package parser

import (
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser/pseudo"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

var (
	oracleReserved  = wordSet("connect start")
	mysqlReserved   = wordSet("force ignore lock separator set straight_join use")
	mysqlUnreserved = wordSet(`analyse asymmetric authorization collation concurrently deferrable end freeze initially
		placing symmetric user variadic verbose`)
	// characterSets may introduce a string. All text is Unicode.
	characterSets = wordSet("n _utf8 _utf8mb3 _utf8mb4 _latin1 _ascii")
	// mysqlOperators has each before any that is a prefix of it. No other characters are joined, as those of a&~b could be.
	mysqlOperators = strings.Fields("<=> ->> !~* <= >= <> != << >> && || -> !~ ~* =>")
)

// scanVendor scans a token that Oracle or MySQL spells in its own way.
func (l *lexer) scanVendor(t *token) bool {
	if l.isOracle() {
		return l.scanOracle(t)
	}
	return l.scanMySQL(t)
}

func (t *token) reserve() { t.class, t.needsAs = reserved, true }

func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r | 0x20
		}
		return r
	}, text)
}

func (l *lexer) spacesEnd(offset int) int {
	for isSpace(l.byteAt(offset)) {
		offset++
	}
	return offset
}

func (l *lexer) scanOracle(t *token) bool {
	switch c, following := l.text[l.offset], l.byteAt(l.offset+1); {
	case c == '(':
		plus := l.spacesEnd(l.offset + 1)
		if l.byteAt(plus) != '+' || l.byteAt(l.spacesEnd(plus+1)) != ')' {
			return false
		}
		l.offset, t.kind, t.key = l.spacesEnd(plus+1)+1, punctuationToken, pseudo.Optional
	case c == '"':
		// Oracle folds a bare name to capitals, so one that is quoted in capitals is the same name.
		if l.scanQuotedName(t); !strings.ContainsFunc(t.text, func(r rune) bool { return 'a' <= r && r <= 'z' }) {
			t.text = lowerASCII(t.text)
		}
		t.text = truncate(t.text, maxNameBytes)
	case c == '^' && following == '=':
		l.offset, t.kind, t.key = l.offset+2, operatorToken, "<>"
	case c == '|' && following == '|':
		l.offset, t.kind, t.key = l.offset+2, operatorToken, "||"
	case c|0x20 == 'q' && following == '\'':
		l.scanDelimited(t, l.offset+2)
	case c|0x20 == 'n' && following|0x20 == 'q' && l.byteAt(l.offset+2) == '\'':
		l.scanDelimited(t, l.offset+3)
	case isNameStart(c) && following != '\'' && following != '&':
		if l.scanWord(t); l.byteAt(l.offset) == '#' {
			for isNamePart(l.byteAt(l.offset)) || l.byteAt(l.offset) == '#' {
				l.offset++
			}
			*t = token{kind: quotedNameToken, text: truncate(lowerASCII(l.text[t.start:l.offset]), maxNameBytes), start: t.start, pos: t.pos}
		} else if oracleReserved[t.key] {
			t.reserve()
		}
	default:
		return false
	}
	return true
}

// scanDelimited scans the rest of q'[text]', from its opening delimiter.
func (l *lexer) scanDelimited(t *token, from int) {
	_, size := utf8.DecodeRuneInString(l.text[from:])
	closing := l.text[from : from+size]
	if pair := strings.Index("[{(<", closing); pair >= 0 && size > 0 {
		closing = "]})>"[pair : pair+1]
	}
	body, _, closed := strings.Cut(l.text[from+size:], closing+"'")
	if t.kind, t.text, l.offset = stringToken, body, from+2*size+len(body)+1; !closed {
		l.unterminated(t, "quoted string")
	}
}

func (l *lexer) scanMySQL(t *token) bool {
	switch c, following := l.text[l.offset], l.byteAt(l.offset+1); {
	case c == '`':
		l.scanQuotedName(t)
		t.text = truncate(lowerASCII(t.text), maxNameBytes)
	case c == '\'', c == '"':
		l.scanMySQLText(t)
	case c == '0' && following == 'x':
		// A short one is more often a mask, and a long one the bytes of a dump.
		end := l.offset + 2
		for digitValue(l.byteAt(end)) < 16 {
			end++
		}
		const longestNumber = len("0xffffffff")
		if end-l.offset <= longestNumber {
			return false
		}
		t.kind, t.key, t.text, l.offset = stringToken, bytesKey, strings.Repeat("0", (end-l.offset)%2)+l.text[l.offset+2:end], end
	case isOperator(c):
		t.kind, t.key = operatorToken, l.text[l.offset:l.offset+1]
		if at := slices.IndexFunc(mysqlOperators, func(op string) bool { return strings.HasPrefix(l.text[l.offset:], op) }); at >= 0 {
			t.key = mysqlOperators[at]
		}
		if l.offset += len(t.key); t.key == "!=" {
			t.key = "<>"
		} else if t.key == "=>" {
			t.kind = punctuationToken
		}
	case c|0x20 == 'e' && following == '\'', c|0x20 == 'u' && following == '&' && strings.IndexByte(`'"`, l.byteAt(l.offset+2)) >= 0:
		return false // Drivers write E'...' where backslashes escape.
	case isNameStart(c):
		l.scanWord(t)
		l.scanAfterMySQLWord(t)
	default:
		return false
	}
	return true
}

// bytesKey marks a string token that holds bytes, as hexadecimal digits.
const bytesKey = "x'"

func (l *lexer) scanAfterMySQLWord(t *token) {
	word, quote := t.key, l.offset
	if word[0] == '_' {
		quote = l.spacesEnd(quote)
	}
	switch {
	case l.byteAt(quote) == '\'' && (characterSets[word] || word == "_binary" || word == "x" || word == "b"):
		*t, l.offset = token{start: t.start, pos: t.pos}, quote
	case mysqlReserved[word]:
		t.reserve()
		return
	default:
		if mysqlUnreserved[word] {
			t.class = anyName
		}
		return
	}
	if characterSets[word] {
		l.scanMySQLText(t)
		return
	}
	switch l.scanMySQLString(t); {
	case t.err != nil:
	case word == "_binary":
		t.key, t.text = bytesKey, hex.EncodeToString([]byte(t.text))
	case word == "x":
		t.key = bytesKey
	default:
		bits, err := strconv.ParseUint(t.text, 2, 64)
		if t.kind, t.text = numberToken, strconv.FormatUint(bits, 10); err != nil {
			t.err = sqlerr.New(sqlerr.SyntaxError, "a bit literal takes from 1 to 64 binary digits")
		}
	}
}

func (l *lexer) scanMySQLText(t *token) {
	if l.scanMySQLString(t); t.err == nil && strings.IndexByte(t.text, 0) >= 0 {
		t.err = sqlerr.New(sqlerr.CharacterNotInRepertoire, `text cannot hold the character \0`).WithHint("Write bytes as _binary '...'.")
	}
}

func (l *lexer) scanMySQLString(t *token) {
	text, closed := l.scanQuoted(true)
	if t.kind, t.text = stringToken, text; !closed {
		l.unterminated(t, "quoted string")
	}
	if !strings.Contains(text, `\`) {
		return
	}
	resolved := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\\' {
			i++
			if c = text[i]; c == '%' || c == '_' { // They stay escaped, for LIKE.
				resolved = append(resolved, '\\')
			} else if control := strings.IndexByte("0bnrtZ", c); control >= 0 {
				c = "\x00\b\n\r\t\x1a"[control]
			}
		}
		resolved = append(resolved, c)
	}
	t.text = string(resolved)
}

// skipVendorBlanks is [lexer.skipBlanks] where comments do not nest. In MySQL, what /*!12345 encloses is read as SQL.
// Its end is passed wherever it stands, so that any piece of a statement can be stored and read again.
func (l *lexer) skipVendorBlanks() bool {
	for mysql := l.isMySQL(); ; {
		switch c, following := l.byteAt(l.offset), l.byteAt(l.offset+1); {
		case isSpace(c):
			l.offset++
		case c == '-' && following == '-' && (!mysql || l.byteAt(l.offset+2) <= ' '), c == '#' && mysql:
			l.offset = l.lineEnd(l.offset)
		case c == '*' && following == '/' && mysql && l.byteAt(l.offset+2) != '*':
			l.offset += 2
		case c != '/' || following != '*':
			return true
		case mysql && l.byteAt(l.offset+2) == '!' && l.digitsEnd(l.offset+3)-l.offset <= len("/*!80000"):
			l.offset = l.digitsEnd(l.offset + 3)
		default:
			length := strings.Index(l.text[l.offset+2:], "*/")
			if length < 0 {
				return false
			}
			l.offset += length + len("/**/")
		}
	}
}

// shapeByTokens is [Shape] for the dialects whose quotes and comments differ. The lexer itself finds their
// literals, so the two cannot disagree. Oracle's empty string stays in the shape, because it is NULL,
// and so does one with a backslash: see [parser.mayHoldBackslash]. So does a timestamp with a zone, which has another type.
func (l *lexer) shapeByTokens(dst []byte, literals []Lifted) (shape []byte, _ []Lifted, ok bool) {
	copied := 0
	for t := new(token); ; {
		previous, zoned := t.kind, t.key == "timestamp"
		if l.scan(t); t.err != nil || t.kind == stringToken && previous == stringToken { // MySQL makes one literal of them.
			return dst, literals, false
		} else if t.kind == endToken {
			return append(dst, l.text[copied:]...), literals, true
		} else if t.kind != stringToken && t.kind != numberToken {
			continue
		}
		before, first := byte(' '), l.text[t.start]
		if t.start > 0 {
			before = l.text[t.start-1]
		}
		lifted, marker := Lifted{Position: t.start + 1, Text: t.text}, StringMarker
		if ok = first == '\'' || first == '"'; t.kind == numberToken {
			number := lexer{text: l.text, offset: t.start}
			lifted, marker, ok = number.liftNumber()
			ok = ok && number.offset == t.end
		}
		if !ok || nameBytes[before] || strings.IndexByte(`'".!`, before) >= 0 {
			return dst, literals, false
		}
		if !l.isOracle() || lifted.Text != "" && !strings.Contains(lifted.Text, `\`) && (!zoned || !zonedTime.MatchString(lifted.Text)) {
			lifted.Position += t.pos.Position() - (t.start + 1)
			dst, copied, literals = append(append(dst, l.text[copied:t.start]...), marker), t.end, append(literals, lifted)
		}
	}
}

// quotesAlike reports whether every dialect finds quoted text at the same places.
func quotesAlike(text string) bool {
	quotes := func(d dialect.Dialect) (bounds []int) {
		for l, t := (lexer{dialect: d, text: text}), new(token); l.offset < len(text); {
			if l.scan(t); t.kind == stringToken || t.kind == quotedNameToken {
				bounds = append(bounds, t.start, t.end)
			}
		}
		return bounds
	}
	common := quotes(dialect.Postgres)
	return slices.Equal(common, quotes(dialect.Oracle)) && slices.Equal(common, quotes(dialect.MySQL))
}
