package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

// loggingOptions may follow WITH. Each names a part of Teradata's query log.
var loggingOptions = wordSet(`all alldbql alltdwm default detailed explain lock none objects paraminfo sql statsusage stepinfo summary
	tdwmevent tdwmexception tdwmhistory tdwmsummary usecount utilityinfo verbose xmlplan`)

func (p *parser) atQueryLogging() bool {
	return p.ahead.key == "query" && (p.at("begin") || p.at("end") || p.at("flush") || p.at("replace"))
}

func (p *parser) queryLogging() ast.Statement {
	pos, verb := p.tok.pos, p.take()
	if p.expect("query", "logging"); verb == "flush" {
		p.expect("with")
		commaList(p, p.loggingOption) // All parts are flushed together.
		return &ast.FlushQueryLogging{Pos: pos}
	}
	s := &ast.QueryLogging{Pos: pos, Begin: verb != "end"}
	for more := p.accept("with"); more; more = p.accept(",") {
		switch at, option := p.tok.pos, p.loggingOption(); option {
		case "sql":
			s.WithSQL = true
		case "stepinfo": // Steps are always logged.
		default:
			p.refuseAt(at, "QUERY LOGGING WITH "+strings.ToUpper(option))
		}
	}
	for more := p.accept("limit"); more; more = p.accept("and") {
		p.refuseAny(map[string]string{"summary": "QUERY LOGGING LIMIT SUMMARY", "threshold": "QUERY LOGGING LIMIT THRESHOLD"})
		p.expect("sqltext", "=")
		s.TextLimit = new(p.integer())
	}
	p.refuseAny(map[string]string{"mode": "QUERY LOGGING with a MODE"})
	if p.expect("on"); p.atPair("applname", "=") {
		p.refuse("QUERY LOGGING of an application")
	}
	if !p.accept("all") {
		s.Users = commaList(p, p.ident)
	}
	p.refuseAny(map[string]string{"account": "QUERY LOGGING of an account"})
	return s
}

func (p *parser) loggingOption() string {
	if !loggingOptions[p.tok.key] {
		p.expected("a part of the query log, such as SQL or STEPINFO")
	}
	option := p.tok.key
	p.next()
	return option
}

func (p *parser) setQueryBand(set *ast.Set) ast.Statement {
	if set.Local {
		p.invalid(p.tok.pos, "a query band is set FOR TRANSACTION, not with LOCAL")
	}
	p.expect("query_band", "=")
	s := &ast.SetQueryBand{Pos: set.Pos, PairsAt: p.tok.pos}
	if !p.accept("none") {
		s.Pairs = p.stringConstant()
		s.Update = p.accept("update")
	}
	p.expect("for")
	if s.ForTransaction = p.expectOne("session", "transaction") == "transaction"; !s.ForTransaction {
		p.accept("volatile") // No session outlives a restart, so every band is.
	}
	return s
}
