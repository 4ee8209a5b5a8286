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

// columnCollation parses COLLATE and a name into t.
func (p *parser) columnCollation(t *ast.TypeName) {
	pos := p.next()
	t.Collation = p.builtinName()
	if _, known := types.CollationNamed(t.Collation); !known {
		p.refuseAt(pos, "the collation "+QuoteIdent(t.Collation))
	}
}

// typeCollation parses whatever follows a type to say how its strings compare.
func (p *parser) typeCollation(t *ast.TypeName) {
	for p.at("collate") || p.atCaseAttribute() {
		if !p.caseAttribute(t) {
			p.columnCollation(t)
		}
	}
}

// keyCollation parses the COLLATE of an index's key.
func (p *parser) keyCollation(key *ast.IndexKey) {
	var stated ast.TypeName
	p.columnCollation(&stated)
	key.Collation = stated.Collation
}
