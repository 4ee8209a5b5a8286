package parser

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
)

// UsingField is a value that a client supplies to a request from each record of a file.
type UsingField struct {
	Name string
	Type ast.TypeName
	cast string
}

// ParseUsing reads a request that starts with USING, as in USING (a VARCHAR(9)) INSERT t (:a). It returns the
// fields, and the rest of the text with a numbered parameter for each mention of one. Any other text has no fields.
func ParseUsing(d dialect.Dialect, text string) (fields []UsingField, request string, err error) {
	var first token
	if (&lexer{dialect: d, text: text}).scan(&first); first.key != "using" {
		return nil, text, nil
	}
	request, err = run(d, text, func(p *parser) string {
		if p.next(); p.at("(") {
			fields = parenList(p, p.usingField)
		} else {
			fields = commaList(p, p.usingField)
		}
		return p.withParams(fields)
	})
	return fields, request, err
}

// usingField reads "name type" or "name (type)". Any attributes are left for the cast to judge.
func (p *parser) usingField() UsingField {
	field, outer := UsingField{Name: p.label()}, p.nesting
	wrapped := p.accept("(")
	start, depth := p.tok.start, p.nesting
	field.Type = p.typeName()
	for p.tok.kind != endToken && (p.nesting > depth || !p.at(")") && (wrapped || !p.at(","))) {
		p.next()
	}
	if field.cast = p.textFrom(start); p.nesting > outer {
		p.expect(")")
	}
	return field
}

// withParams keeps each token on its line.
func (p *parser) withParams(fields []UsingField) string {
	var out strings.Builder
	out.WriteString(strings.Repeat("\n", strings.Count(p.text[:p.tok.start], "\n")))
	copied := p.tok.start
	for p.tok.kind != endToken {
		i := slices.IndexFunc(fields, func(f UsingField) bool { return f.Name == p.ahead.text })
		if p.at(":") && p.ahead.isLabel() && i >= 0 {
			fmt.Fprintf(&out, "%s CAST($%d AS %s)", p.text[copied:p.tok.start], i+1, fields[i].cast)
			copied = p.ahead.end
		}
		p.next()
	}
	return out.String() + p.text[copied:]
}
