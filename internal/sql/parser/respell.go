package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/dialect"
)

// ReplaceNames returns stored text with other spellings for the names, dotted or not, at some positions inside its enclosure.
func ReplaceNames(stored string, names map[int]string) string {
	d, body := Disclose(stored)
	if len(names) == 0 || body == stored {
		return stored
	}
	outer := lexer{text: stored}
	var t token
	for range 3 { // The body is the third token.
		outer.scan(&t)
	}
	l := outer.inside(d, &t)
	var changed strings.Builder
	copied := l.offset
	for l.scan(&t); t.kind != endToken; {
		name, found := names[t.pos.Position()]
		if !found {
			l.scan(&t)
			continue
		}
		changed.WriteString(stored[copied:t.start] + name)
		copied = t.end
		for l.scan(&t); t.key == "."; l.scan(&t) {
			l.scan(&t)
			copied = t.end
		}
	}
	return EncloseAlways(d, changed.String()+l.text[copied:])
}

// QuoteIdentIn is [QuoteIdent] for any dialect.
func QuoteIdentIn(d dialect.Dialect, name string) string {
	if d == dialect.MySQL {
		return "`" + strings.ReplaceAll(name, "`", "``") + "`"
	}
	l := lexer{dialect: d, text: name}
	var t token
	if l.scan(&t); t.kind == wordToken && t.isName() && t.text == name {
		return QuoteIdent(name)
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}
