package parser

import (
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

var (
	viewAdjectives    = wordSet("force noforce no editionable noneditionable")
	objectAdjectives  = wordSet("public editionable noneditionable")
	oracleOnlyObjects = wordSet("synonym package trigger")
	transactionWords  = wordSet("work transaction isolation read deferrable not")
)

func (p *parser) oracleStatement() ast.Statement {
	pos := p.tok.pos
	switch {
	case p.at("create") && p.createsAfter(viewAdjectives) == "view":
		p.next()
		s := &ast.CreateView{Pos: pos, OrReplace: p.acceptPhrase("or", "replace")}
		for !p.accept("view") {
			p.next()
		}
		return p.createView(s, false)
	case p.at("create") && oracleOnlyObjects[p.createsAfter(objectAdjectives)]:
		p.refuse("CREATE " + strings.ToUpper(p.createsAfter(objectAdjectives)))
	case p.at("rename") && p.third().key == "to":
		s := &ast.Alter{Pos: p.next(), Kind: ast.TableObject, Name: p.name()}
		p.expect("to")
		s.Actions = []ast.AlterAction{&ast.Rename{To: p.ident()}}
		return s
	case p.acceptOne("describe", "desc") != "":
		return ask(pos, "help table", spelled(p.name()))
	case p.at("begin") && p.ahead.kind == wordToken && !transactionWords[p.ahead.key]:
		p.refuse("a block of PL/SQL")
	case p.acceptPhrase("create", "bitmap", "index"):
		return p.beforeStorage(p.createIndex(pos, false))
	case p.atPair("create", "index"), p.atPair("create", "unique"):
		return p.beforeStorage(p.definition())
	case p.atPair("drop", "table"):
		s := p.drop()
		p.accept("constraints")
		p.accept("purge")
		return s
	case p.atPair("truncate", "table"):
		s := p.definition()
		_ = p.acceptPhrase("drop", "storage") || p.acceptPhrase("reuse", "storage")
		return s
	case p.acceptPhrase("alter", "session", "set"):
		name := p.ident()
		switch p.expect("="); name.Name {
		case "current_schema":
			return &ast.Set{Pos: pos, Name: "search_path", Values: []string{p.ident().Name}, Database: true}
		case "time_zone":
			return &ast.Set{Pos: pos, Name: "timezone", Values: eastOfUTC(p.stringConstant())}
		case "nls_date_format":
			if format := p.stringConstant(); strings.EqualFold(format, "YYYY-MM-DD HH24:MI:SS") { // Dates print so anyway.
				return noEffect(pos, "oracle.nls_date_format", format)
			}
		}
		p.refuseAt(name.Pos, "the session parameter "+strings.ToUpper(name.Name))
	case p.atPair("set", "define") && p.third().key == "off": // Exports start so. No & is ever replaced.
		p.expect("set", "define", "off")
		return noEffect(pos, "oracle.define", "off")
	}
	return nil
}

// createsAfter returns the word that follows CREATE [OR REPLACE] and any of some adjectives.
func (p *parser) createsAfter(adjectives map[string]bool) string {
	scout, t := p.lexer, p.ahead
	for t.key == "or" || t.key == "replace" || adjectives[t.key] {
		scout.scan(&t)
	}
	return t.key
}

// eastOfUTC spells a zone for the setting, which would take +05:30 to be west.
func eastOfUTC(zone string) []string {
	hours, minutes, _ := strings.Cut(zone, ":")
	h, hoursErr := strconv.ParseFloat(hours, 64)
	m, minutesErr := strconv.ParseFloat(minutes, 64)
	if hoursErr != nil || minutesErr != nil {
		return []string{zone}
	}
	if hours[0] == '-' {
		m = -m
	}
	return []string{strconv.FormatFloat(h+m/60, 'f', -1, 64)}
}

// readOnlyView parses WITH READ ONLY. A view that selects from a subquery cannot be changed.
func (p *parser) readOnlyView(s *ast.CreateView) {
	if p.isOracle() && p.acceptPhrase("with", "read", "only") {
		d, text := Disclose(s.Text)
		s.Text = Enclose(d, "SELECT * FROM ("+text+"\n)")
	}
}

func (p *parser) beforeStorage(s ast.Statement) ast.Statement {
	for p.oracleStorage() {
		continue
	}
	return s
}

var (
	storageSwitches = wordSet(`logging nologging nocompress noparallel cache nocache monitoring nomonitoring
		rowdependencies norowdependencies online`)
	storageNumbers = wordSet("pctfree pctused initrans maxtrans pctthreshold")
)

// oracleStorage passes one clause that says only where and how Oracle would keep blocks.
func (p *parser) oracleStorage() bool {
	switch word := p.tok.key; {
	case storageSwitches[word]:
		p.next()
	case storageNumbers[word]:
		p.next()
		p.integer()
	case p.accept("parallel"), p.accept("compress"):
		if p.tok.kind == numberToken {
			p.next()
		} else if !p.accept("basic") && p.accept("for") {
			p.expectOne("oltp", "query", "archive")
			p.acceptOne("low", "high")
		}
	case p.acceptPhrase("row", "store", "compress"):
		p.acceptOne("basic", "advanced")
	case p.atPair("storage", "("):
		p.next()
		p.skipParentheses()
	case p.accept("tablespace"), p.acceptPhrase("default", "collation"), p.acceptPhrase("segment", "creation"):
		p.label()
	case p.acceptPhrase("organization", "heap"), p.acceptPhrase("organization", "index"),
		p.acceptPhrase("compute", "statistics"), p.acceptPhrase("no", "inmemory"):
	case p.atPair("lob", "("):
		p.next()
		p.skipParentheses()
		p.expect("store", "as")
		if p.acceptOne("securefile", "basicfile"); p.tok.kind == quotedNameToken {
			p.next()
		}
		if p.at("(") {
			p.skipParentheses()
		}
	default:
		return false
	}
	return true
}

// constraintState parses one of Oracle's words after a constraint.
func (p *parser) constraintState(a *attributes) bool {
	switch pos := p.tok.pos; {
	case !p.isOracle():
		return false
	case p.acceptPhrase("using", "index"):
		if p.at("(") {
			p.skipParentheses()
		} else if p.tok.kind == quotedNameToken {
			p.name()
		}
		p.beforeStorage(nil)
	case p.accept("disable"):
		a.notEnforced = pos
		p.accept("novalidate")
	case p.accept("novalidate"):
		a.notValid = pos
	default:
		return p.acceptOne("enable", "validate", "rely", "norely") != ""
	}
	return true
}

func (p *parser) oracleColumnAttribute(column *ast.ColumnDef) bool {
	switch {
	case p.at("collate") && p.ahead.text == "using_nls_comp":
		p.next()
		p.next()
	case p.atPair("default", "on"):
		p.refuse("DEFAULT ON NULL")
	case p.at("generated") && (p.ahead.key == "by" || p.ahead.key == "as" || p.peek(2).key == "identity"):
		column.Identity = &ast.Identity{Pos: p.next(), Always: !p.acceptPhrase("by", "default")}
		if !p.accept("always") {
			p.acceptPhrase("on", "null")
		}
		p.expect("as", "identity")
		listed := p.accept("(")
		if column.Identity.Options = p.sequenceOptions(); listed {
			p.expect(")")
		}
		if column.Type.Name == "numeric" {
			column.Type.Name, column.Type.Modifiers = "int8", nil
		}
	default:
		return p.acceptOne("enable", "visible") != ""
	}
	return true
}

// skipSequenceWords passes the options that promise what every sequence does, and a limit that none can reach.
func (p *parser) skipSequenceWords() {
	for p.isOracle() {
		if _, err := strconv.ParseInt(p.ahead.text, 10, 64); p.at("maxvalue") && p.ahead.kind == numberToken && err != nil {
			p.next()
			p.next()
		} else if p.acceptOne("nocache", "order", "noorder", "nokeep", "noscale", "noshard", "nopartition", "global") == "" {
			return
		}
	}
}

func (p *parser) oracleActions() (all []ast.AlterAction) {
	switch {
	case p.atPair("add", "("):
		p.next()
		return parenList(p, p.addAction)
	case p.atPair("drop", "("):
		p.next()
		for _, column := range parenList(p, p.ident) {
			all = append(all, &ast.DropColumn{Column: column})
		}
	case p.atPair("modify", "("):
		p.next()
		for _, actions := range parenList(p, p.modifiedColumn) {
			all = append(all, actions...)
		}
	case p.at("modify") && p.ahead.isName():
		p.next()
		return p.modifiedColumn()
	}
	return all
}

// modifiedColumn parses an entry of MODIFY, which changes only what it states.
func (p *parser) modifiedColumn() (all []ast.AlterAction) {
	column := p.ident()
	if p.tok.isName() {
		all = append(all, &ast.SetColumnType{Column: column, Type: p.typeName()})
	}
	if p.accept("default") {
		all = append(all, &ast.SetDefault{Column: column, Default: p.storedExpr(otherLevel)})
	}
	if name := p.constraintName().Name; p.acceptPhrase("not", "null") {
		all = append(all, &ast.SetNotNull{Column: column, NotNull: true, Name: name})
		p.accept("enable")
	} else if p.accept("null") {
		all = append(all, &ast.SetNotNull{Column: column})
	}
	if all == nil {
		p.expected("a type, DEFAULT, NULL or NOT NULL")
	}
	return all
}
