package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func (p *parser) mysqlStatement() ast.Statement {
	pos := p.tok.pos
	switch {
	case p.at("replace") && p.ahead.key != "view" && p.ahead.key != "macro":
		return p.mysqlChange(nil)
	case p.accept("use"):
		return &ast.Set{Pos: pos, Name: "search_path", Values: []string{p.ident().Name}, Database: true}
	case p.at("show"), p.at("describe"), p.at("desc"):
		return p.mysqlInquiry()
	case p.acceptPhrase("analyze", "table"):
		return &ast.Analyze{Pos: pos, Tables: commaList(p, p.name)}
	case p.at("set"):
		return p.mysqlSet()
	case p.acceptPhrase("unlock", "tables"):
		return noEffect(pos, "mysql.locked_tables", "")
	case p.acceptPhrase("lock", "tables"): // A dump asks for it to load faster.
		start := p.tok.start
		commaList(p, func() string {
			p.name()
			defer p.accept("local")
			return p.expectOne("read", "write")
		})
		return noEffect(pos, "mysql.locked_tables", p.textFrom(start))
	case p.at("create") && viewOptions[p.createsAfter(nil)]:
		return p.mysqlView()
	case p.atPair("create", "index"), p.atPair("create", "unique") && p.third().key == "index":
		p.next()
		key := ast.KeyDef{Pos: pos, Unique: p.accept("unique")}
		p.expect("index")
		s, name := &ast.CreateIndex{Pos: pos, IfNotExists: p.ifNotExists()}, p.indexNameAndMethod()
		p.expect("on")
		s.Table = p.name()
		key.Name = indexName(s.Table, name)
		s.Key = p.mysqlKeyParts(key)
		return s
	case p.atPair("drop", "index") && p.peek(2).key == "on":
		p.expect("drop", "index")
		name := p.ident()
		p.expect("on")
		return droppedIndex(pos, p.name(), name)
	case p.atPair("alter", "table") && p.peek(2).key == "drop" && (p.peek(3).key == "index" || p.peek(3).key == "key") && p.peek(5).key != ",":
		p.expect("alter", "table")
		table := p.name()
		p.next()
		p.next()
		return droppedIndex(pos, table, p.ident())
	case p.acceptPhrase("drop", "temporary", "table"):
		s := &ast.Drop{Pos: pos, Kind: ast.TableObject, IfExists: p.ifExists()}
		for _, name := range commaList(p, p.ident) {
			s.Names = append(s.Names, ast.Name{Pos: name.Pos, Parts: []string{"pg_temp", name.Name}})
		}
		return s
	case p.atPair("create", "database") && !p.asksForDialect(), p.atPair("create", "schema"):
		return p.mysqlDatabase()
	case p.acceptPhrase("drop", "database"), p.acceptPhrase("drop", "schema"):
		s := &ast.Drop{Pos: pos, Kind: ast.SchemaObject, IfExists: p.ifExists(), Names: []ast.Name{p.objectName(ast.SchemaObject)}, Cascade: true}
		p.accept("cascade")
		return s
	case p.at("truncate"):
		s := p.definition().(*ast.Truncate)
		s.RestartIdentity = true
		return s
	}
	return nil
}

func droppedIndex(pos ast.Pos, table ast.Name, name ast.Ident) ast.Statement {
	name.Name = indexName(table, name.Name)
	return &ast.DropIndexOn{Pos: pos, Table: table, Name: name}
}

func (p *parser) asksForDialect() bool {
	return p.peek(2).key == "dbcompatibility" || p.peek(5).key == "dbcompatibility"
}

// mysqlDatabase parses the making of what is a schema here.
func (p *parser) mysqlDatabase() ast.Statement {
	s := &ast.CreateSchema{Pos: p.next()}
	p.next()
	for s.IfNotExists, s.Name = p.ifNotExists(), p.ident(); !p.atStatementEnd(); {
		p.accept("default")
		option := p.expectOne("character", "charset", "collate", "encryption")
		p.accept("set")
		p.accept("=")
		pos := p.tok.pos
		switch value := p.optionValue(); {
		case option == "collate" && mysqlCollation(value) != types.CaseBlind.String():
			p.refuseAt(pos, "a database whose collation tells letter case apart")
		case option == "encryption" && !strings.EqualFold(value, "n"):
			p.refuseAt(pos, "ENCRYPTION")
		}
	}
	return s
}

var viewOptions = wordSet("algorithm definer sql")

func (p *parser) mysqlView() ast.Statement {
	s := &ast.CreateView{Pos: p.next(), OrReplace: p.acceptPhrase("or", "replace")}
	if p.acceptPhrase("algorithm", "=") {
		p.expectOne("undefined", "merge", "temptable")
	}
	if p.acceptPhrase("definer", "=") { // The view is its maker's, whoever made it where it came from.
		if p.optionValue(); p.accept("@") {
			p.optionValue()
		}
	}
	if pos := p.tok.pos; p.acceptPhrase("sql", "security") && p.expectOne("definer", "invoker") == "invoker" {
		s.Options = []ast.Option{{Pos: pos, Name: "security_invoker", Bare: true}}
	}
	if !p.accept("view") {
		p.refuse("DEFINER for anything but a view")
	}
	return p.createView(s, false)
}

// dumpVariables are those that a dump saves, sets and restores. None loosens a check here.
var dumpVariables = wordSet(`character_set_client character_set_results character_set_connection collation_connection
	unique_checks foreign_key_checks sql_notes note_verbosity sql_log_bin group_concat_max_len sql_safe_updates sql_mode time_zone autocommit`)

// ForeignKeyChecksSetting is "off" while a session has asked that foreign keys be ignored.
const ForeignKeyChecksSetting = "mysql.foreign_key_checks"

// harmlessModes are those of sql_mode that ask for what is done anyway, and NO_AUTO_VALUE_ON_ZERO, which the binder reads.
var harmlessModes = wordSet(`no_auto_value_on_zero strict_trans_tables strict_all_tables only_full_group_by no_zero_in_date no_zero_date
	error_for_division_by_zero no_engine_substitution no_auto_create_user traditional`)

// mysqlSet parses the assignments of variables that dumps have. It leaves a setting to the common grammar.
func (p *parser) mysqlSet() ast.Statement {
	pos := p.tok.pos
	if p.acceptPhrase("set", "names") {
		if name := p.optionValue(); !strings.HasPrefix(strings.ToLower(name), "utf") {
			p.refuseAt(pos, "a character set other than UTF-8")
		}
		if p.accept("collate") {
			p.optionValue()
		}
		return &ast.Set{Pos: pos, Name: "client_encoding", Values: []string{"UTF8"}}
	}
	if p.ahead.key != "@" && !dumpVariables[p.ahead.key] && (p.ahead.key != "session" || !dumpVariables[p.third().key]) {
		return nil
	}
	p.next()
	var result ast.Statement
	for _, s := range commaList(p, p.variableAssignment) {
		switch {
		case s == nil:
		case result != nil:
			p.refuseAt(s.Pos, "setting more than one of sql_mode, time_zone and foreign_key_checks in one statement")
		default:
			result = s
		}
	}
	if result == nil {
		return noEffect(pos, "mysql.variables", "")
	}
	return result
}

// variableAssignment returns nil for one that has no effect.
func (p *parser) variableAssignment() *ast.Set {
	s := &ast.Set{Pos: p.tok.pos}
	if !p.acceptPhrase("@", "@") && p.accept("@") {
		if p.label(); p.acceptOne("=", ":=") == "" || !p.acceptPhrase("@", "@") {
			p.refuseAt(s.Pos, "a variable")
		}
		p.name()
		return nil
	}
	if p.accept("session") {
		p.accept(".")
	}
	name := p.label()
	if !dumpVariables[name] {
		p.refuseAt(s.Pos, "the variable "+name)
	}
	p.expect("=")
	restores := p.accept("@") || p.at("default") // What a dump saved is what the session began with.
	value := strings.ToLower(p.optionValue())
	switch isOff := value == "0" || value == "off" || value == "false"; {
	case name == "time_zone":
		if s.Name = "timezone"; !restores && value != "system" {
			s.Values = eastOfUTC(value)
		}
	case name == "autocommit" && !restores && value != "1" && value != "on":
		p.refuseAt(s.Pos, "turning autocommit off")
	case name == "sql_safe_updates" && !restores && !isOff:
		p.refuseAt(s.Pos, "turning sql_safe_updates on")
	case name == "foreign_key_checks":
		if s.Name, s.Values = ForeignKeyChecksSetting, []string{"on"}; isOff && !restores {
			s.Values[0] = "off"
		}
	case name != "sql_mode":
		return nil
	case restores:
		s.Name, s.Values = "mysql.sql_mode", []string{""}
	default:
		for _, mode := range strings.FieldsFunc(value, func(r rune) bool { return r == ',' }) {
			if !harmlessModes[mode] {
				p.refuseAt(s.Pos, "the mode "+strings.ToUpper(excerpt(mode)))
			}
		}
		s.Name, s.Values = "mysql.sql_mode", []string{value}
	}
	return s
}
