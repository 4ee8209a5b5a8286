package parser

import "github.com/tarn-db/tarn/internal/sql/ast"

var statisticsWords = wordSet("statistics stats stat")

// collectStatistics parses COLLECT STATISTICS as the ANALYZE of its table. That surveys every
// column and chooses its own sample, so the lists and options ask for nothing more.
func (p *parser) collectStatistics(pos ast.Pos) ast.Statement {
	if p.at("demographics") {
		p.refuseAt(pos, "COLLECT DEMOGRAPHICS")
	}
	p.accept("summary")
	p.expectOne("statistics", "stats", "stat")
	s := p.statisticsSubject(pos)
	if p.accept("from") { // The table's own rows tell more than another's figures.
		p.accept("temporary")
		p.name()
		p.statisticsTargets()
	}
	if p.accept("values") {
		parenList(p, p.expr)
	}
	return s
}

// statisticsSubject parses the options, the columns and the table, in either of their orders.
func (p *parser) statisticsSubject(pos ast.Pos) *ast.Analyze {
	p.statisticsOptions()
	s := &ast.Analyze{Pos: pos, Columns: p.statisticsTargets()}
	if p.accept("on"); p.ahead.isName() && p.ahead.key != "index" {
		p.accept("temporary")
	}
	s.Tables = []ast.Name{p.name()}
	p.statisticsOptions()
	s.Columns = append(s.Columns, p.statisticsTargets()...)
	return s
}

func (p *parser) statisticsOptions() {
	for more := p.accept("using"); more; more = p.accept("and") {
		p.acceptOne("system", "no")
		if p.expectOne("sample", "threshold", "maxintervals", "maxvaluelength"); p.tok.kind == numberToken {
			p.next()
		}
		p.acceptOne("percent", "days")
		p.acceptPhrase("for", "current")
	}
}

// statisticsTargets parses any COLUMN and INDEX clauses, and returns the columns that they name outside expressions.
func (p *parser) statisticsTargets() (columns []ast.Ident) {
	target := func() (none struct{}) {
		if p.accept("partition") {
			return none
		}
		if column, ok := p.exprFrom(otherLevel).(*ast.ColumnRef); ok && len(column.Parts) == 1 {
			columns = append(columns, ast.Ident{Pos: column.Pos, Name: column.Last()})
		}
		return none
	}
	atTarget := func() bool { return p.at("column") || p.at("unique") || p.at("index") && p.ahead.key != "." }
	for more := atTarget(); more; more = p.accept(",") || atTarget() {
		p.accept("unique")
		if p.expectOne("column", "index") == "index" && p.tok.isName() {
			if p.next(); !p.at("(") {
				continue
			}
		}
		if p.at("(") {
			parenList(p, target)
		} else {
			target()
		}
		if p.atIndexOrder() {
			p.indexOrder()
		}
		if p.accept("as") {
			p.ident()
		}
	}
	return columns
}

// atShowStatistics reports whether SHOW [SUMMARY | CURRENT] STATISTICS is next.
func (p *parser) atShowStatistics() bool {
	return p.at("show") && (statisticsWords[p.ahead.key] && p.third().isLabel() || (p.ahead.key == "summary" || p.ahead.key == "current") && statisticsWords[p.third().key])
}

func (p *parser) showStatistics() ast.Statement {
	pos := p.next()
	p.acceptOne("summary", "current")
	p.next()
	function := "show statistics"
	if p.accept("values") {
		p.accept("sequenced")
		function = "help statistics"
	}
	return ask(pos, function, spelled(p.statisticsSubject(pos).Tables[0]))
}
