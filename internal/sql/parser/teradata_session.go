package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

var unsupportedTeradataStatements = map[string]string{"give": "GIVE", "dump": "DUMP", "initiate": "INITIATE", "logon": "LOGON"}

// teradataZones are the commonest of its own names for time zones.
var teradataZones = map[string]string{
	"america eastern": "America/New_York", "america central": "America/Chicago", "america mountain": "America/Denver",
	"america pacific": "America/Los_Angeles", "europe western": "Europe/Lisbon", "europe central": "Europe/Paris", "europe eastern": "Europe/Athens",
}

// teradataStatement parses those about databases and the session. It returns nil at any other.
func (p *parser) teradataStatement() ast.Statement {
	switch pos := p.tok.pos; {
	case p.acceptPhrase("modify", "database"):
		s := &ast.TuneSchema{Pos: pos, Name: p.objectName(ast.SchemaObject)}
		p.spaceOptions()
		return s
	case p.at("diagnostic"):
		return p.diagnostic()
	case !p.dialect.Teradata():
		return nil
	case p.at("echo"):
		return p.echo()
	case p.acceptPhrase("delete", "database"), p.acceptPhrase("delete", "user"):
		s := &ast.EmptySchema{Pos: pos, Name: p.objectName(ast.SchemaObject)}
		p.accept("all")
		return s
	case p.acceptPhrase("drop", "temporary", "table"):
		return &ast.DropSessionRows{Pos: pos, Name: p.name()}
	case p.atPair("set", "role") && p.third().key == "all": // Every role that is granted is in force.
		p.expect("set", "role", "all")
		return &ast.Set{Pos: pos, Name: "role", Values: []string{"none"}}
	case p.atPair("set", "time") && p.peek(2).key == "user":
		p.expect("set", "time", "zone", "user")
		return &ast.Set{Pos: pos, Name: "timezone"}
	case p.atPair("set", "time") && teradataZones[strings.ToLower(p.peek(2).text)] != "":
		p.expect("set", "time", "zone")
		return &ast.Set{Pos: pos, Name: "timezone", Values: []string{teradataZones[strings.ToLower(p.take())]}}
	case p.at("set") && p.ahead.key == "session" && sessionWords[p.third().key], p.at("ss"):
		p.next()
		p.accept("session")
		return p.sessionSetting(pos)
	case p.ahead.key == "logging" && (p.at("begin") || p.at("end")), p.ahead.key == "isolated" && p.third().key == "loading":
		p.refuse(strings.ToUpper(p.tok.key + " " + p.ahead.key))
	}
	p.refuseAny(unsupportedTeradataStatements)
	return nil
}

// spaceOptions parses AS PERM = n and its like. A schema neither reserves space nor limits it.
func (p *parser) spaceOptions() {
	for p.expect("as"); !p.atStatementEnd(); p.accept(",") {
		if p.acceptPhrase("account", "=") {
			p.optionValue()
		} else if !p.spaceOption() {
			p.expected("an option, such as PERM")
		}
	}
}

// spaceOption parses one that a database shares with a user, and reports whether there was one.
func (p *parser) spaceOption() bool {
	switch {
	case p.acceptOne("perm", "permanent", "spool", "temporary", "temp") != "":
		p.accept("=")
		p.spaceAmount()
	case p.physicalOption():
		_ = p.acceptPhrase("override", "on", "error") || p.acceptPhrase("override", "not", "on", "error")
	case p.acceptPhrase("drop", "default", "journal", "table"):
		if p.accept("=") {
			p.name()
		}
	case p.acceptPhrase("default", "character", "set"): // Every string is Unicode.
		p.label()
	default:
		return false
	}
	return true
}

// spaceAmount parses a number of bytes, which may be computed, and its skew.
func (p *parser) spaceAmount() {
	p.exprFrom(otherLevel)
	if p.accept("bytes"); p.acceptPhrase("skew", "=") {
		p.optionValue()
		p.accept("percent")
	}
}

// unchanged is a SET that asks for what is already so.
func unchanged(pos ast.Pos) ast.Statement { return &ast.SetTransaction{Pos: pos, Session: true} }

// diagnostic parses DIAGNOSTIC name [NOT] ON FOR SESSION, which steers only Teradata's optimizer and its reports.
func (p *parser) diagnostic() ast.Statement {
	pos := p.next()
	if p.tok.kind == wordToken || p.tok.kind == stringToken || p.tok.kind == quotedNameToken {
		p.next()
	}
	if p.accept("not"); !p.acceptPhrase("on", "for") {
		p.refuseAt(pos, "DIAGNOSTIC other than a switch ON FOR SESSION")
	}
	p.expectOne("session", "request")
	return unchanged(pos)
}

var sessionWords = wordSet("dateform transaction collation calendar character account characteristics function debug dot json udfsearchpath for")

var isolationNames = map[string]string{"ru": "read uncommitted", "sr": "serializable"}

func (p *parser) sessionSetting(pos ast.Pos) ast.Statement {
	only := func(setting string, values ...string) ast.Statement {
		if p.accept("="); p.acceptOne(values...) == "" {
			p.fail(p.tok.pos, sqlerr.Unsupported("this %s", setting).WithHint("Every session has %s.", strings.ToUpper(values[0])))
		}
		return unchanged(pos)
	}
	switch {
	case p.accept("dateform"):
		return only("DATEFORM", "ansidate")
	case p.accept("collation"):
		return only("COLLATION", "ascii", "host", "charset_coll")
	case p.accept("calendar"):
		return only("CALENDAR", "teradata")
	case p.acceptPhrase("character", "set", "unicode", "pass", "through"): // Every character can be stored.
		p.expectOne("on", "off")
		return unchanged(pos)
	case p.accept("database"):
		return &ast.Set{Pos: pos, Name: "search_path", Values: []string{p.ident().Name}, Database: true}
	case p.accept("transaction"):
		mode, isMode := map[string]dialect.Dialect{"btet": dialect.TeradataBTET, "tera": dialect.TeradataBTET, "ansi": dialect.TeradataANSI}[p.tok.key]
		if !isMode {
			return &ast.SetTransaction{Pos: pos, Modes: p.transactionModes()}
		}
		p.next()
		return &ast.Set{Pos: pos, Name: "dialect", Values: []string{mode.String()}}
	case p.acceptPhrase("characteristics", "as", "transaction"):
		if level := isolationNames[p.third().key]; level != "" {
			p.expect("isolation", "level")
			p.next()
			return &ast.SetTransaction{Pos: pos, Modes: ast.TransactionModes{Isolation: level}, Session: true}
		}
		return &ast.SetTransaction{Pos: pos, Modes: p.transactionModes(), Session: true}
	}
	p.refuseAt(pos, "SET SESSION "+strings.ToUpper(p.tok.key))
	return nil
}
