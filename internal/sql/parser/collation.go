package parser

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// atCaseAttribute reports whether [parser.caseAttribute] would take something.
func (p *parser) atCaseAttribute() bool {
	return p.at("casespecific") || p.at("cs") || p.at("uppercase") || p.at("uc") || p.atPair("not", "casespecific") || p.atPair("not", "cs")
}

// caseAttribute parses [NOT] CASESPECIFIC or UPPERCASE into t, if one is next.
func (p *parser) caseAttribute(t *ast.TypeName) bool {
	if !p.atCaseAttribute() {
		return false
	}
	switch {
	case p.accept("not"):
		t.Collation = types.CaseBlind.String()
	case p.at("uppercase") || p.at("uc"):
		t.Uppercase = true
	default:
		t.Collation = types.PadSpace.String()
	}
	p.next()
	return true
}
