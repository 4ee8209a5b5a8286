package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
)

func (p *parser) begin() ast.Statement {
	s := &ast.Begin{Pos: p.tok.pos}
	switch p.take() {
	case "start":
		p.expect("transaction")
	case "bt":
		return p.nestingBegin(s)
	default:
		if p.acceptOne("work", "transaction") == "transaction" && p.dialect.Teradata() && p.atStatementEnd() {
			return p.nestingBegin(s)
		}
	}
	if !p.atStatementEnd() {
		s.Modes = p.transactionModes()
	}
	return s
}

func (p *parser) nestingBegin(s *ast.Begin) ast.Statement {
	if p.dialect == dialect.TeradataANSI {
		p.invalid(s.Pos, "BT is not allowed in ANSI mode, where a transaction begins by itself")
	}
	s.Nests = true
	return s
}

func (p *parser) endTransaction() ast.Statement {
	pos, verb := p.tok.pos, p.tok.key
	if p.next(); p.at("prepared") {
		p.refuseAt(pos, strings.ToUpper(verb)+" PREPARED")
	}
	if verb == "et" || p.acceptOne("work", "transaction") == "transaction" && verb == "end" && p.dialect.Teradata() && p.atStatementEnd() {
		if p.dialect == dialect.TeradataANSI {
			p.invalid(pos, "ET is not allowed in ANSI mode, where COMMIT ends a transaction")
		}
		return &ast.Commit{Pos: pos, Nests: true}
	}
	if verb == "rollback" && p.accept("to") {
		return &ast.Rollback{Pos: pos, Savepoint: p.nameAfter("savepoint")}
	}
	chain := p.acceptPhrase("and", "chain")
	if !chain {
		p.acceptPhrase("and", "no", "chain")
	}
	switch {
	case verb == "commit" || verb == "end":
		return &ast.Commit{Pos: pos, Chain: chain}
	case !chain && (p.macro.open || p.tok.kind == stringToken || p.at("from") || p.at("where")):
		return p.abort(pos)
	}
	return &ast.Rollback{Pos: pos, Chain: chain}
}

// abort parses the rest of ABORT ['message'] [FROM ...] [WHERE ...].
func (p *parser) abort(pos ast.Pos) ast.Statement {
	s := &ast.Abort{Pos: pos}
	if p.tok.kind == stringToken {
		s.Message = p.stringConstant()
	}
	test := &ast.Select{Pos: pos, Items: []ast.SelectItem{{Expr: &ast.Literal{Pos: pos, Kind: ast.NullLiteral}}}}
	if p.accept("from") {
		test.From = p.fromList()
	}
	if p.accept("where") {
		test.Where = p.expr()
	}
	if test.From != nil || test.Where != nil {
		s.When = &ast.Query{Pos: pos, Body: test}
	}
	return s
}
