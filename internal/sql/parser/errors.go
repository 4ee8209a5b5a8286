package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// maxQuotedBytes keeps a huge token out of a message.
const maxQuotedBytes = 60

func (p *parser) fail(pos ast.Pos, err *sqlerr.Error) {
	panic(failure{err.At(int(pos))})
}

// invalid reports a syntax error that is more than one wrong token.
func (p *parser) invalid(pos ast.Pos, format string, args ...any) {
	p.fail(pos, sqlerr.New(sqlerr.SyntaxError, format, args...))
}

// expected reports the current token as a syntax error.
func (p *parser) expected(what string) {
	p.fail(p.tok.pos, p.unexpected().WithHint("Expected %s.", what))
}

// expectedName is expected for a place that takes a name, where a reserved word is a common slip.
func (p *parser) expectedName(what string) {
	if p.tok.kind == wordToken {
		p.fail(p.tok.pos, p.unexpected().WithHint(`Expected %s. %s is a reserved word; as a name, write "%s".`,
			what, strings.ToUpper(p.tok.text), p.tok.text))
	}
	p.expected(what)
}

func (p *parser) unexpected() *sqlerr.Error {
	if p.tok.kind == endToken {
		return sqlerr.New(sqlerr.SyntaxError, "syntax error at end of input")
	}
	return sqlerr.New(sqlerr.SyntaxError, `syntax error at or near "%s"`, excerpt(p.text[p.tok.start:p.tok.end]))
}

// refuse reports a feature, which starts at the current token, as unsupported.
func (p *parser) refuse(feature string) { p.refuseAt(p.tok.pos, feature) }

func (p *parser) refuseAt(pos ast.Pos, feature string) {
	p.fail(pos, sqlerr.Unsupported("%s", feature))
}

// refuseAny refuses the feature, if any, that features lists under the current token.
func (p *parser) refuseAny(features map[string]string) {
	if feature, ok := features[p.tok.key]; ok {
		p.refuse(feature)
	}
}

// describe lists keys for a hint, as in `ROW, ROWS or ")"`.
func describe(keys ...string) string {
	var b strings.Builder
	for i, key := range keys {
		if i > 0 && i == len(keys)-1 {
			b.WriteString(" or ")
		} else if i > 0 {
			b.WriteString(", ")
		}
		if isNameStart(key[0]) {
			b.WriteString(strings.ToUpper(key))
		} else {
			b.WriteString(`"` + key + `"`)
		}
	}
	return b.String()
}

func excerpt(text string) string {
	if len(text) <= maxQuotedBytes {
		return text
	}
	return truncate(text, maxQuotedBytes) + "..."
}
