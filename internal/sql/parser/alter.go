package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

// unsupportedActions holds the first words of what else PostgreSQL's ALTER statements can do.
var unsupportedActions = wordSet(`add allow_connections alter attach cluster connection detach disable drop enable force
	inherit is_template no not of options owner refresh rename replica reset restart set validate with`)

// refuseAction refuses the action that is next by its first two words, or else says what was expected.
func (p *parser) refuseAction(statement, expected string) {
	if !unsupportedActions[p.tok.key] {
		p.expected(expected)
	}
	action := p.tok.key
	if p.ahead.kind == wordToken {
		action += " " + p.ahead.key
	}
	p.refuse(strings.ToUpper(statement + " ... " + action))
}

func (p *parser) alter() ast.Statement {
	pos := p.next()
	s := &ast.Alter{Pos: pos, Kind: p.objectKind(pos, "ALTER"), IfExists: p.ifExists()}
	s.Name = p.objectName(s.Kind)
	switch {
	case p.acceptPhrase("rename", "to"):
		s.Actions = []ast.AlterAction{&ast.Rename{To: p.ident()}}
	case (s.Kind == ast.TableObject || s.Kind == ast.ViewObject) && p.acceptPhrase("set", "schema"):
		s.Actions = []ast.AlterAction{&ast.SetSchema{Schema: p.ident()}}
	case s.Kind != ast.TableObject:
		p.refuseAction("alter "+string(s.Kind), "RENAME TO")
	case p.at("rename") && p.ahead.key != "constraint":
		p.next()
		p.accept("column")
		column := p.ident()
		p.expect("to")
		s.Actions = []ast.AlterAction{&ast.RenameColumn{Column: column, To: p.ident()}}
	default:
		s.Actions = commaList(p, p.tableAction)
	}
	return s
}

func (p *parser) tableAction() ast.AlterAction {
	switch {
	case p.accept("reorganize"):
		return &ast.Reorganize{}
	case p.accept("add"):
		if p.atTableConstraint() {
			return &ast.AddCheck{Check: p.check(p.constraintName())}
		}
		p.accept("column")
		action := &ast.AddColumn{IfNotExists: p.ifNotExists()}
		action.Column = p.columnDef(&action.Checks)
		return action
	case p.acceptPhrase("drop", "constraint"):
		action := &ast.DropConstraint{IfExists: p.ifExists(), Name: p.ident()}
		p.cascade() // Nothing depends on a CHECK constraint.
		return action
	case p.accept("drop"):
		p.accept("column")
		return &ast.DropColumn{IfExists: p.ifExists(), Column: p.ident(), Cascade: p.cascade()}
	case p.ahead.key != "constraint" && p.accept("alter"):
		p.accept("column")
		return p.columnAction(p.ident())
	case p.atPair("set", "("), p.atPair("reset", "("):
		return &ast.SetOptions{Reset: p.take() == "reset", Options: parenList(p, p.option)}
	}
	p.refuseAction("alter table", "ADD, DROP, ALTER, RENAME, SET, RESET or REORGANIZE")
	return nil
}

func (p *parser) columnAction(column ast.Ident) ast.AlterAction {
	switch {
	case p.accept("type"), p.acceptPhrase("set", "data", "type"):
		action := &ast.SetColumnType{Column: column, Type: p.typeName()}
		if p.at("collate") {
			p.columnCollation()
		}
		action.Using = p.condition("using")
		return action
	case p.acceptPhrase("set", "default"):
		return &ast.SetDefault{Column: column, Default: p.storedExpr(orLevel)}
	case p.acceptPhrase("drop", "default"):
		return &ast.SetDefault{Column: column}
	case p.acceptPhrase("set", "not", "null"):
		return &ast.SetNotNull{Column: column, NotNull: true}
	case p.acceptPhrase("drop", "not", "null"):
		return &ast.SetNotNull{Column: column}
	}
	p.refuseAction("alter column", "TYPE, SET DEFAULT, DROP DEFAULT, SET NOT NULL or DROP NOT NULL")
	return nil
}
