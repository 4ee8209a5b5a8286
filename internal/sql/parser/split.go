package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/dialect"
)

// Split cuts text at the semicolons that end statements. It returns each complete statement
// without its semicolon, and the unfinished rest, which is empty if it holds only spaces and
// closed comments.
func Split(text string) (statements []string, rest string) { return SplitIn(dialect.Postgres, text) }

// SplitIn is [Split] for any dialect.
func SplitIn(d dialect.Dialect, text string) (statements []string, rest string) {
	l := lexer{dialect: d, text: text}
	for t := new(token); ; {
		if l.scan(t); t.kind == endToken {
			return statements, ""
		}
		start := t.start
		if l.skipStatement(t); t.kind == endToken {
			return statements, text[start:]
		}
		if t.start > start {
			statements = append(statements, strings.TrimSpace(text[start:t.start]))
		}
	}
}

// skipStatement moves t from a statement's first token to its semicolon, or to the end. Only a macro's parentheses
// and a routine's BEGIN ... END hide semicolons, so that a parenthesis left open elsewhere cannot swallow later statements.
func (l *lexer) skipStatement(t *token) {
	first := t.start
	for t.key == "create" || t.key == "or" || t.key == "replace" {
		l.scan(t)
	}
	if (t.key == "function" || t.key == "procedure") && t.start > first {
		l.skipRoutine(t)
		return
	}
	isMacro := t.key == "macro" && t.start > first
	for depth := 0; t.kind != endToken && (t.key != ";" || depth > 0); l.scan(t) {
		switch {
		case isMacro && t.key == "(":
			depth++
		case isMacro && t.key == ")":
			depth--
		}
	}
}

// ReplaceStrings returns text with other values for the string constants at some positions.
func ReplaceStrings(text string, values map[int]string) string {
	var changed strings.Builder
	l, copied := lexer{text: text}, 0
	for t := new(token); len(values) > 0; {
		if l.scan(t); t.kind == endToken {
			break
		}
		if value, ok := values[t.pos.Position()]; ok && t.kind == stringToken {
			changed.WriteString(text[copied:t.start] + "'" + strings.ReplaceAll(value, "'", "''") + "'")
			copied = t.end
		}
	}
	return changed.String() + text[copied:]
}
