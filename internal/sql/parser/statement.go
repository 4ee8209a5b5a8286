package parser

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

func (p *parser) statements() (all []ast.Statement) {
	for !p.atScriptEnd() {
		if p.accept(";") {
			continue
		}
		p.height = 0
		if all = append(all, p.statement()); !p.atStatementEnd() {
			p.expected("the end of the statement")
		}
	}
	return all
}

func (p *parser) atScriptEnd() bool    { return p.tok.kind == endToken || p.macro.open && p.at(")") }
func (p *parser) atStatementEnd() bool { return p.atScriptEnd() || p.at(";") }

var unsupportedStatements = map[string]string{
	"checkpoint": "CHECKPOINT", "cluster": "CLUSTER",
	"import": "IMPORT FOREIGN SCHEMA", "listen": "LISTEN", "load": "LOAD",
	"notify": "NOTIFY", "security": "SECURITY LABEL",
}

func (p *parser) statement() ast.Statement {
	if p.atEnclosure() {
		return p.enclosedQuery()
	}
	p.spellOutVerb()
	if s := p.temporalStatement(); s != nil {
		return s
	}
	if s := p.vendorStatement(); s != nil {
		return s
	}
	if s := p.backupStatement(); s != nil {
		return s
	}
	if s := p.serverStatement(); s != nil {
		return s
	}
	if s := p.datalakeStatement(); s != nil {
		return s
	}
	if s := p.inquiry(); s != nil {
		return s
	}
	if p.atQueryLogging() {
		return p.queryLogging()
	}
	switch p.tok.key {
	case "select", "with", "values", "table", "(", "insert", "update", "delete", "merge":
		return p.dataStatement()
	case "begin", "start", "bt":
		return p.begin()
	case "commit", "end", "rollback", "abort", "et":
		return p.endTransaction()
	case "savepoint":
		return &ast.Savepoint{Pos: p.next(), Name: p.ident().Name}
	case "release":
		return &ast.Release{Pos: p.next(), Name: p.nameAfter("savepoint")}
	case "set":
		return p.set()
	case "database":
		return &ast.Set{Pos: p.next(), Name: "search_path", Values: []string{p.ident().Name}, Database: true}
	case "reset":
		return &ast.Set{Pos: p.next(), Name: p.settingPhrase(), Reset: true}
	case "show":
		s := &ast.Show{Pos: p.next(), Name: "compute group"} // The one in force, which the setting alone does not tell.
		if !p.acceptPhrase("compute", "group") {
			s.Name = p.settingPhrase()
		}
		return s
	case "prepare":
		return p.prepare()
	case "locking", "lock":
		return p.locking()
	case "exec", "execute":
		if p.atExecuteDirect() {
			return p.executeDirect()
		}
		return p.execute()
	case "call":
		return p.callStatement()
	case "do":
		return p.doBlock()
	case "unlisten":
		s := &ast.Unlisten{Pos: p.next()}
		if !p.accept("*") {
			p.ident()
		}
		return s
	case "deallocate":
		pos := p.next()
		if p.accept("all") || p.acceptPhrase("prepare", "all") {
			return &ast.Deallocate{Pos: pos}
		}
		return &ast.Deallocate{Pos: pos, Name: p.nameAfter("prepare")}
	case "discard":
		pos := p.next()
		return &ast.Discard{Pos: pos, What: strings.TrimSuffix(p.expectOne("all", "temp", "temporary", "plans", "sequences"), "orary")}
	case "declare":
		return p.declare()
	case "fetch", "move":
		return p.fetch()
	case "close":
		s := &ast.Close{Pos: p.next()}
		if !p.accept("all") {
			s.Name = p.ident().Name
		}
		return s
	case "checkpoint":
		if p.ahead.key == "load" {
			return p.checkpointLoad()
		}
	case "copy":
		return p.copy()
	case "explain":
		return p.explain()
	}
	return p.definition()
}

// nameAfter parses a name that an optional word may precede.
func (p *parser) nameAfter(word string) string {
	if p.ahead.isName() {
		p.accept(word)
	}
	return p.ident().Name
}

func (p *parser) transactionModes() (modes ast.TransactionModes) {
	for more := true; more; more = p.accept(",") || !p.atStatementEnd() {
		// DEFERRABLE has a meaning only under SERIALIZABLE, so the tree does not record it.
		switch p.expectOne("isolation", "read", "deferrable", "not") {
		case "isolation":
			p.expect("level")
			switch modes.Isolation = p.expectOne("read", "repeatable", "serializable"); modes.Isolation {
			case "read":
				modes.Isolation += " " + p.expectOne("committed", "uncommitted")
			case "repeatable":
				modes.Isolation += " " + p.expectOne("read")
			}
		case "read":
			modes.ReadOnly = new(p.expectOne("only", "write") == "only")
		case "not":
			p.expect("deferrable")
		}
	}
	return modes
}

func (p *parser) set() ast.Statement {
	s := &ast.Set{Pos: p.next()}
	if !p.atAssignedSetting() && !p.atPair("session", "authorization") {
		s.Local = p.acceptOne("local", "session") == "local"
	}
	switch {
	case p.at("query_band"):
		return p.setQueryBand(s)
	case p.atAssignedSetting():
		s.Name = p.settingName()
		if p.at("from") {
			p.refuse("SET FROM CURRENT")
		}
		if p.expectOne("to", "="); !p.accept("default") {
			s.Values = commaList(p, p.optionValue)
		}
	case p.atPair("transaction", "snapshot"):
		p.refuse("SET TRANSACTION SNAPSHOT")
	case p.accept("transaction"):
		return &ast.SetTransaction{Pos: s.Pos, Modes: p.transactionModes()}
	case p.acceptPhrase("characteristics", "as", "transaction"):
		return &ast.SetTransaction{Pos: s.Pos, Modes: p.transactionModes(), Session: true}
	case p.acceptPhrase("time", "zone"):
		s.Name, s.Values = "timezone", p.zoneValue()
	case p.accept("role"):
		s.Name, s.Values = "role", []string{p.optionValue()}
	case p.acceptPhrase("session", "authorization"):
		if s.Name = "session_authorization"; !p.accept("default") {
			s.Values = []string{p.optionValue()}
		}
	case p.acceptPhrase("compute", "group"):
		s.Name, s.Values = "compute_group", p.sessionGroup()
	case p.acceptPhrase("xml", "option"):
		s.Name, s.Values = "xmloption", []string{p.expectOne("document", "content")}
	case p.accept("schema"):
		s.Name, s.Values = "search_path", []string{p.stringConstant()}
	case p.accept("names"):
		if s.Name = "client_encoding"; !p.accept("default") && !p.atStatementEnd() {
			s.Values = []string{p.optionValue()}
		}
	case p.accept("constraints"):
		timing := &ast.SetConstraints{Pos: s.Pos}
		if !p.accept("all") {
			timing.Names = commaList(p, p.name)
		}
		timing.Deferred = p.expectOne("deferred", "immediate") == "deferred"
		return timing
	case p.accept("database"):
		s.Name, s.Values, s.Database = "search_path", []string{p.ident().Name}, true
	case p.at("catalog"):
		p.refuse("SET CATALOG")
	default:
		p.ident()
		p.expected(describe("to", "="))
	}
	return s
}

func (p *parser) atAssignedSetting() bool {
	return p.ahead.key == "=" || p.ahead.key == "to" || p.ahead.key == "." || p.ahead.key == "from"
}

// settingName folds even a quoted name, since settings ignore letter case.
func (p *parser) settingName() string { return strings.ToLower(strings.Join(p.name().Parts, ".")) }

// settingPhrase parses what SHOW and RESET take.
func (p *parser) settingPhrase() string {
	switch {
	case p.accept("all"):
		return "all"
	case p.acceptPhrase("time", "zone"):
		return "timezone"
	case p.acceptPhrase("transaction", "isolation", "level"):
		return "transaction_isolation"
	case p.acceptPhrase("session", "authorization"):
		return "session_authorization"
	case p.acceptPhrase("compute", "group"):
		return "compute_group"
	}
	return p.settingName()
}

// zoneValue parses what SET TIME ZONE takes. An interval becomes hours east of UTC.
func (p *parser) zoneValue() []string {
	if p.accept("local") || p.accept("default") {
		return nil
	}
	if !p.accept("interval") {
		return []string{p.optionValue()}
	}
	pos := p.tok.pos
	text := p.acceptOne("-", "+") + p.stringConstant()
	var fields ast.TypeName
	p.intervalFields(&fields)
	hours, minutes, hasMinutes := strings.Cut(strings.TrimSpace(text), ":")
	if !hasMinutes {
		minutes = "0"
	}
	offset, err := time.ParseDuration(hours + "h" + minutes + "m")
	if err != nil || fields.FromField != "hour" && (fields.FromField != "" || !hasMinutes) {
		p.refuseAt(pos, "a time zone as an interval other than 'hours:minutes'")
	}
	return []string{strconv.FormatFloat(offset.Hours(), 'f', -1, 64)}
}

func (p *parser) prepare() ast.Statement {
	s := &ast.Prepare{Pos: p.next()}
	if p.at("transaction") && p.ahead.kind == stringToken {
		p.refuseAt(s.Pos, "PREPARE TRANSACTION")
	}
	if s.Name = p.ident().Name; p.at("(") {
		s.Types = parenList(p, p.typeName)
	}
	p.expect("as")
	s.Statement = p.dataStatement()
	return s
}

func (p *parser) declare() ast.Statement {
	s := &ast.Declare{Pos: p.next(), Name: p.ident().Name}
	for scroll := false; !p.accept("cursor"); {
		pos := p.tok.pos
		// No cursor sees later changes, so the last two words change nothing.
		switch p.expectOne("cursor", "binary", "scroll", "no", "insensitive", "asensitive") {
		case "binary":
			s.Binary = true
		case "scroll":
			scroll = true
		case "no":
			p.expect("scroll")
			s.NoScroll = true
		}
		if scroll && s.NoScroll {
			p.fail(pos, sqlerr.New(sqlerr.InvalidCursorDefinition, "a cursor cannot be both SCROLL and NO SCROLL"))
		}
	}
	if with := p.acceptOne("with", "without"); with != "" {
		p.expect("hold")
		s.Hold = with == "with"
	}
	p.expect("for")
	s.Query = p.query()
	return s
}

func (p *parser) fetch() ast.Statement {
	s := &ast.Fetch{Move: p.at("move"), Count: 1}
	s.Pos = p.next()
	// A word that ends the statement is the cursor's name.
	if p.ahead.kind != endToken && p.ahead.key != ";" && p.ahead.key != ")" {
		p.fetchDirection(s)
	}
	p.acceptOne("from", "in")
	s.Name = p.ident().Name
	return s
}

func (p *parser) fetchDirection(s *ast.Fetch) {
	switch word := p.acceptOne("next", "prior", "first", "last", "absolute", "relative", "forward", "backward"); word {
	case "next":
	case "prior":
		s.Count = -1
	case "first":
		s.Jump = "absolute"
	case "last":
		s.Jump, s.Count = "absolute", -1
	case "absolute", "relative":
		s.Jump, s.Count = word, p.fetchCount()
	default:
		if p.accept("all") {
			s.Count = math.MaxInt64
		} else if p.tok.kind == numberToken || p.at("-") || p.at("+") {
			s.Count = p.fetchCount()
		}
		if word == "backward" {
			s.Count = -s.Count
		}
	}
}

func (p *parser) fetchCount() int64 {
	sign := p.acceptOne("-", "+")
	n, err := strconv.ParseInt(sign+p.tok.text, 10, 64)
	if p.tok.kind != numberToken || err != nil || n == math.MinInt64 {
		p.expected("a whole number of rows")
	}
	p.next()
	return n
}
