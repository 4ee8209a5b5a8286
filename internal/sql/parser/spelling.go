package parser

import (
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// This file has Teradata's spellings of words, operators and literals.

var shortCreations = map[string]string{"ct": "table", "cv": "view", "cm": "macro"}

var shortVerbs = map[string]string{"sel": "select", "ins": "insert", "upd": "update", "del": "delete"}

// freeInTeradata lists the words that PostgreSQL reserves, and Teradata's users may have as names.
var freeInTeradata = wordSet(`analyse analyze asymmetric binary concurrently deferrable freeze initially limit offset
	placing returning similar symmetric system_user tablesample variadic verbose window`)

// scanTeradata scans the tokens that Teradata reads in its own way, if one is next.
func (l *lexer) scanTeradata(t *token) bool {
	c, following := l.byteAt(l.offset), l.byteAt(l.offset+1)
	switch pair := l.text[l.offset:min(l.offset+2, len(l.text))]; {
	case strings.HasPrefix(l.text[l.offset:], "¦¦"):
		l.offset += len("¦¦")
		t.kind, t.key = operatorToken, "||"
	case pair == "^=", pair == "!=", pair == "~=": // Unlike PostgreSQL's, these end before a sign.
		l.offset += 2
		t.kind, t.key = operatorToken, "<>"
	case pair == "!!", pair == "||":
		l.offset += 2
		t.kind, t.key = operatorToken, "||"
	case c == '"':
		l.scanQuotedName(t)
		t.text = truncate(foldName(t.text), maxNameBytes)
	case c == '$' && isNameStart(following):
		if !l.scanDollarString(t) && !l.scanPathName(t) {
			l.scanWord(t)
		}
	case isNameStart(c) && following != '\'' && following != '&', c == '#' && (isNamePart(following) || following == '#'):
		l.scanWord(t)
		if verb, ok := shortVerbs[t.key]; ok {
			t.key, t.class = verb, keywords[verb].class
		} else if t.class != anyName && freeInTeradata[t.key] {
			t.class, t.needsAs = anyName, false
		}
	default:
		return false
	}
	return true
}

// foldName folds a quoted name as the lexer does a word.
func foldName(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r | 0x20
		}
		return r
	}, name)
}

// spelling returns the current token's text with the letter case that its quotes hold.
func (p *parser) spelling() string {
	if written := p.text[p.tok.start:p.tok.end]; p.tok.kind == quotedNameToken && written[0] == '"' {
		return truncate(strings.ReplaceAll(written[1:len(written)-1], `""`, `"`), maxNameBytes)
	}
	return p.tok.text
}

// spelledLabel parses a label, and also returns its spelling if that differs.
func (p *parser) spelledLabel() (label, spelled string) {
	spelled = p.spelling()
	if label = p.label(); label == spelled {
		return label, ""
	}
	return label, spelled
}

// keepSpelling notes the letter case of the quoted parts of a name, which starts at a byte and has just been parsed.
func (p *parser) keepSpelling(name *ast.Name, start int) {
	if !p.dialect.Teradata() || !strings.Contains(p.textFrom(start), `"`) {
		return
	}
	l := lexer{text: p.textFrom(start)}
	for t := (token{kind: wordToken}); t.kind != endToken; {
		if l.scan(&t); t.isLabel() {
			name.Spelled = append(name.Spelled, t.text)
		}
	}
	if len(name.Spelled) != len(name.Parts) || slices.Equal(name.Spelled, name.Parts) {
		name.Spelled = nil
	}
}

// spellOutVerb puts the full words in place of a short form that starts a statement, which every dialect allows.
func (p *parser) spellOutVerb() {
	if verb, ok := shortVerbs[p.tok.key]; ok {
		p.tok.key = verb
	} else if kind, ok := shortCreations[p.tok.key]; ok {
		p.offset, p.countedBytes, p.countedChars = p.ahead.start, p.ahead.start, p.ahead.pos.Position()-1
		p.ahead = p.tok
		p.tok.key, p.tok.text, p.ahead.key, p.ahead.text = "create", "create", kind, kind
	}
}

var operatorSpellings = map[string]string{
	"eq": "=", "ne": "<>", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "^=": "<>", "mod": "%", "**": "^",
}

// spelledLevel is infixLevel for the keys of operatorSpellings. A word with no operand after it is an alias.
func (p *parser) spelledLevel() precedence {
	switch next := &p.ahead; {
	case p.at("**"):
		return powerLevel
	case !next.beginsExpr() && next.class != functionName && next.key != "any" && next.key != "some" && next.key != "all":
		return notInfix
	case p.at("mod"):
		return multiplicativeLevel
	}
	return comparisonLevel
}

// infixOperator consumes an operator in any of its spellings, and returns the usual one.
func (p *parser) infixOperator() string {
	if p.acceptPhrase("not", "=") {
		return "<>"
	}
	op := p.operator()
	if usual, ok := operatorSpellings[op]; ok {
		return usual
	}
	return op
}

var characterSetPrefixes = wordSet(`_latin _unicode _graphic _kanjisjis _kanji1`)

// hexIntegerBits gives the width that each suffix of a hexadecimal integer states.
var hexIntegerBits = map[string]int{"x": 32, "xi": 32, "xi1": 8, "xi2": 16, "xi4": 32, "xi8": 64}

func (p *parser) atTeradataString() bool {
	return p.dialect.Teradata() && (p.tok.kind == stringToken || p.ahead.kind == stringToken && characterSetPrefixes[p.tok.key])
}

// teradataString parses a string with any character set before it, further segments, and a hexadecimal suffix.
// A value that is not just the first segment takes a position at which [Shape] lifts nothing.
func (p *parser) teradataString() ast.Expr {
	wide := p.tok.kind == wordToken && p.take() != "_latin"
	pos := p.tok.pos
	text := p.take()
	if p.tok.kind == stringToken {
		segments := []string{text}
		for pos++; p.tok.kind == stringToken; {
			segments = append(segments, p.take())
		}
		text = strings.Join(segments, "")
	}
	if p.tok.start != p.consumed {
		return stringLiteral(pos, text)
	}
	switch p.tok.key {
	case "xb", "xbf", "xbv":
		digits := hex.EncodeToString(p.hexBytes(pos, text+"0"[:len(text)%2]))
		return &ast.Cast{Pos: pos, Operand: stringLiteral(p.next(), `\x`+digits), Type: ast.TypeName{Pos: pos, Name: "bytea"}}
	case "xc", "xcf", "xcv":
		text = p.hexText(pos, p.hexBytes(pos, text), wide)
		return stringLiteral(p.next(), text)
	}
	bits, ok := hexIntegerBits[p.tok.key]
	if !ok {
		return stringLiteral(pos, text)
	}
	n, err := strconv.ParseUint(text, 16, bits)
	if err != nil {
		p.invalid(pos, "this integer takes from 1 to %d hexadecimal digits", bits/4)
	}
	return &ast.Literal{Pos: p.next(), Kind: ast.NumberLiteral, Text: strconv.FormatInt(int64(n)<<(64-bits)>>(64-bits), 10)}
}

func (p *parser) hexBytes(pos ast.Pos, digits string) []byte {
	bytes, err := hex.DecodeString(digits)
	if err != nil {
		p.invalid(pos, "a hexadecimal literal takes pairs of the digits 0 to 9 and A to F")
	}
	return bytes
}

// hexText reads bytes as Latin-1, or as UTF-16 if they are wide.
func (p *parser) hexText(pos ast.Pos, bytes []byte, wide bool) string {
	if wide && len(bytes)%2 != 0 {
		p.invalid(pos, "each character of this literal takes four hexadecimal digits")
	}
	var units []uint16
	for i, b := range bytes {
		if wide && i%2 == 1 {
			units[i/2] = units[i/2]<<8 | uint16(b)
		} else {
			units = append(units, uint16(b))
		}
	}
	text := string(utf16.Decode(units))
	if strings.IndexByte(text, 0) >= 0 {
		p.fail(pos, sqlerr.New(sqlerr.CharacterNotInRepertoire, "text cannot hold the character 00"))
	}
	return text
}
