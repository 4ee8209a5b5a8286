package parser

import "github.com/tarn-db/tarn/internal/sql/ast"

// atExecuteDirect tells EXECUTE DIRECT ON from the call of a statement or a macro that is named direct.
func (p *parser) atExecuteDirect() bool {
	return p.atPair("execute", "direct") && p.third().key == "on"
}

func (p *parser) executeDirect() ast.Statement {
	s := &ast.ExecuteDirect{Pos: p.tok.pos}
	p.expect("execute", "direct", "on", "(")
	for more := true; more; more = p.accept(",") {
		named := ast.Ident{Pos: p.tok.pos}
		if p.tok.kind == stringToken { // An address.
			named.Name = p.stringConstant()
		} else {
			named = p.ident()
		}
		s.Members = append(s.Members, named)
	}
	p.closeList()
	s.QueryAt = p.tok.pos
	s.Query = p.stringConstant()
	return s
}
