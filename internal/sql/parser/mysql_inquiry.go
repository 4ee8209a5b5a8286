package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

var unsupportedMySQLShows = wordSet(`binary character charset engine engines errors events function global grants master plugins
	privileges procedure processlist replica slave status triggers variables warnings`)

// mysqlInquiry parses DESCRIBE and SHOW. It returns nil, having consumed nothing, for a SHOW of the common grammar.
func (p *parser) mysqlInquiry() ast.Statement {
	pos := p.tok.pos
	switch {
	case p.acceptOne("describe", "desc") != "":
		return ask(pos, "show columns", spelled(p.name()))
	case p.acceptPhrase("show", "create"):
		p.fail(pos, sqlerr.Unsupported("SHOW CREATE").WithHint("Use DESCRIBE, SHOW VIEW or pg_dump."))
	case p.acceptPhrase("show", "databases"), p.acceptPhrase("show", "schemas"):
		return p.narrowed(ask(pos, "show databases"), "database")
	case p.acceptPhrase("show", "columns"), p.acceptPhrase("show", "fields"):
		return p.narrowed(ask(pos, "show columns", p.shownTable()), "field")
	case p.acceptPhrase("show", "index"), p.acceptPhrase("show", "indexes"), p.acceptPhrase("show", "keys"):
		return p.narrowed(ask(pos, "show keys", p.shownTable()), "key_name")
	case p.acceptPhrase("show", "tables"):
		return p.shownTables(pos, "show tables")
	case p.acceptPhrase("show", "full"):
		if !p.accept("tables") {
			p.refuseAt(pos, "SHOW FULL of anything but tables")
		}
		return p.shownTables(pos, "show full tables")
	case p.ahead.key == "table" && p.third().key == "status":
		p.refuse("SHOW TABLE STATUS")
	case unsupportedMySQLShows[p.ahead.key] && (p.ahead.key != "procedure" && p.ahead.key != "function" || p.third().key == "status"):
		p.refuse("SHOW " + strings.ToUpper(p.ahead.key))
	}
	return nil
}

func (p *parser) shownTables(pos ast.Pos, function string) ast.Statement {
	home := ast.Expr(call(pos, "database"))
	if p.acceptOne("from", "in") != "" {
		home = stringLiteral(p.tok.pos, p.ident().Name)
	}
	return p.narrowed(ask(pos, function, home), "tables")
}

func (p *parser) shownTable() ast.Expr {
	p.expectOne("from", "in")
	name := p.name()
	if p.acceptOne("from", "in") != "" {
		name.Parts = []string{p.ident().Name, name.Last()}
	}
	return spelled(name)
}

// narrowed parses the WHERE of a SHOW, or its LIKE, which is about one column.
func (p *parser) narrowed(q *ast.Query, column string) ast.Statement {
	s := q.Body.(*ast.Select)
	if pos := p.tok.pos; p.accept("like") {
		name := &ast.ColumnRef{Name: ast.Name{Pos: pos, Parts: []string{column}}}
		s.Where = operationAt(pos, "~~", name, call(pos, "lower", p.primary()))
	} else {
		s.Where = p.condition("where")
	}
	return q
}
