package parser

import "github.com/tarn-db/tarn/internal/sql/ast"

func (p *parser) checkpointLoad() ast.Statement {
	s := &ast.CheckpointLoad{Pos: p.next()}
	if p.expect("load"); p.at("into") {
		s.Reset = true
	} else {
		s.Name = p.stringConstant()
	}
	p.expect("into")
	if s.Table = (&ast.TableRef{Name: p.name()}); s.Reset {
		p.expect("reset")
	} else if p.accept("at") {
		s.At = p.stringConstant()
	}
	return s
}

func (p *parser) atRejectClause() bool { return p.at("log") || p.at("per") || p.at("reject") }

// rejectClauses parses LOG INTO and [PER NODE] REJECT LIMIT, as the options log_into and reject_limit.
func (p *parser) rejectClauses() (options []ast.Option) {
	for p.atRejectClause() {
		o := ast.Option{Pos: p.tok.pos}
		if p.accept("log") {
			if p.at("errors") {
				p.refuse("LOG ERRORS, for LOG INTO a table,")
			}
			p.expect("into")
			o.Name, o.List = "log_into", p.name().Parts
		} else {
			p.acceptPhrase("per", "node")
			p.expect("reject", "limit")
			o.Name, o.Value = "reject_limit", p.optionValue()
		}
		options = append(options, o)
	}
	return options
}
