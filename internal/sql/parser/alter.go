package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

// unsupportedActions holds the first words of what else PostgreSQL's ALTER statements can do.
var unsupportedActions = wordSet(`add allow_connections alter attach cluster connection detach disable drop enable force
	exchange inherit is_template merge move no not of options owner refresh rename replica reset restart set split validate with`)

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
	hasColumns := s.Kind == ast.TableObject || s.Kind == ast.ViewObject || s.Kind == ast.MaterializedViewObject
	movable := hasColumns || s.Kind == ast.SequenceObject || s.Kind.IsRoutine()
	switch {
	case p.acceptPhrase("rename", "to"):
		s.Actions = []ast.AlterAction{&ast.Rename{To: p.ident()}}
	case p.isMySQL() && p.at("rename") && (p.ahead.key == "as" || p.third().kind == endToken || p.third().key == ";"):
		p.next()
		p.accept("as")
		s.Actions = []ast.AlterAction{&ast.Rename{To: p.ident()}}
	case s.Kind != ast.TableObject && p.acceptPhrase("owner", "to"):
		s.Actions = []ast.AlterAction{&ast.SetOwner{Owner: p.roleName()}}
	case s.Kind == ast.DatabaseObject && (p.at("set") && p.ahead.key != "tablespace" || p.at("reset")):
		s.Actions = []ast.AlterAction{p.setDefault()}
	case s.Kind == ast.DatabaseObject && (p.acceptPhrase("connection", "limit") || p.acceptPhrase("with", "connection", "limit")):
		p.accept("=")
		s.Actions = []ast.AlterAction{&ast.SetDefaults{Limit: &ast.Option{Pos: p.tok.pos, Value: p.optionValue()}}}
	case movable && p.acceptPhrase("set", "schema"):
		s.Actions = []ast.AlterAction{&ast.SetSchema{Schema: p.ident()}}
	case s.Kind == ast.SequenceObject && sequenceWords[p.tok.key]:
		s.Actions = []ast.AlterAction{&ast.AlterSequence{Options: p.sequenceOptions()}}
	case s.Kind.IsRoutine():
		s.Actions = []ast.AlterAction{p.alterFunction()}
	case !hasColumns, s.Kind == ast.ViewObject && !p.at("rename") && p.ahead.key != "(":
		p.refuseAction("alter "+string(s.Kind), "RENAME TO")
	case p.acceptPhrase("rename", "constraint"):
		name := p.ident()
		p.expect("to")
		s.Actions = []ast.AlterAction{&ast.RenameConstraint{Name: name, To: p.ident()}}
	case p.at("rename") && !p.atPartitionAction() && !p.dialect.Teradata():
		p.next()
		p.accept("column")
		column := p.ident()
		p.expect("to")
		s.Actions = []ast.AlterAction{&ast.RenameColumn{Column: column, To: p.ident()}}
	default:
		p.accept(",") // Teradata puts one before a table's options.
		s.Actions = p.tableActions(s.Name)
	}
	return s
}

func (p *parser) tableAction() ast.AlterAction {
	if action := p.teradataAction(); action != nil {
		return action
	}
	switch {
	case p.acceptPhrase("replica", "identity"):
		if p.expectOne("default", "full", "nothing", "using") == "using" {
			p.expect("index")
			p.ident()
		}
		return &ast.Tune{}
	case p.acceptPhrase("cluster", "on"):
		p.ident()
		return &ast.Tune{}
	case p.acceptPhrase("set", "logged"), p.acceptPhrase("set", "unlogged"):
		return &ast.Tune{}
	case p.acceptPhrase("set", "without"):
		p.expectOne("cluster", "oids")
		return &ast.Tune{}
	case p.atPair("set", "tablespace"):
		p.next()
		p.tablespace()
		return &ast.Tune{}
	case p.accept("reorganize"):
		return &ast.Reorganize{}
	case p.atPartitionAction():
		return p.partitionAction()
	case p.accept("add"):
		return p.addAction()
	case p.acceptPhrase("drop", "constraint"):
		return &ast.DropConstraint{IfExists: p.ifExists(), Name: p.ident(), Cascade: p.cascade()}
	case p.acceptPhrase("validate", "constraint"):
		return &ast.ValidateConstraint{Name: p.ident()}
	case p.accept("storage"), p.acceptPhrase("set", "storage"):
		p.accept("=")
		pos := p.tok.pos
		return &ast.SetStorage{Storage: ast.Ident{Pos: pos, Name: strings.ToLower(p.optionValue())}}
	case p.at("distribute"):
		return &ast.SetDistribution{Distribution: *p.distribution()}
	case p.at("modify"):
		return p.modifyAction()
	case p.atPair("enable", "row") && p.third().key == "movement":
		p.rowMovement()
		return &ast.SetOptions{}
	case p.acceptPhrase("owner", "to"):
		return &ast.SetOwner{Owner: p.roleName()}
	case p.ahead.key == "row" && p.third().key == "level", p.atPair("no", "force"):
		off := p.accept("no")
		verb := p.expectOne("enable", "disable", "force")
		p.expect("row", "level", "security")
		return &ast.SetRowSecurity{Force: verb == "force", On: verb != "disable" && !off}
	case p.accept("drop"):
		p.accept("column")
		return &ast.DropColumn{IfExists: p.ifExists(), Column: p.ident(), Cascade: p.cascade()}
	case p.ahead.key != "constraint" && p.accept("alter"):
		p.accept("column")
		return p.columnAction(p.ident())
	case p.atPair("set", "("), p.atPair("reset", "("):
		return &ast.SetOptions{Reset: p.take() == "reset", Options: parenList(p, p.option)}
	}
	p.refuseAction("alter table", "ADD, DROP, ALTER, RENAME, SET, RESET, MODIFY, DISTRIBUTE BY or REORGANIZE")
	return nil
}

func (p *parser) addAction() ast.AlterAction {
	if p.atPair("period", "for") || p.atPair("system", "versioning") {
		p.refuse("adding a period or system versioning to a table")
	}
	var all constraints
	if !p.atTableConstraint() {
		if !p.accept("column") && p.dialect.Teradata() && !p.atPair("if", "not") {
			return p.restatedColumn()
		}
		action := &ast.AddColumn{IfNotExists: p.ifNotExists(), Column: p.columnDef(&all)}
		p.refuseAddedTime(action.Column.Name, &all)
		action.Checks, action.Keys, action.ForeignKeys = all.checks, all.keys, all.foreignKeys
		return action
	}
	switch p.tableConstraint(&all); {
	case all.keys != nil:
		return &ast.AddKey{Key: all.keys[0]}
	case all.notNull != nil:
		return all.notNull[0]
	case all.foreignKeys != nil:
		return &ast.AddForeignKey{Key: all.foreignKeys[0]}
	}
	return &ast.AddCheck{Check: all.checks[0]}
}

// modifyAction parses Teradata's change of either the primary index or the ranges.
func (p *parser) modifyAction() ast.AlterAction {
	ranges := &ast.AlterPartitions{Pos: p.next(), Verb: "modify"}
	notUnique := p.acceptPhrase("not", "unique")
	var d *ast.Distribution
	if p.at("primary") || !notUnique && (p.at("unique") || p.atPair("no", "primary")) {
		if d = p.distributionKind(); d.PrimaryIndex {
			d.Columns = p.optionalIdents()
		}
	}
	switch {
	case p.at("partition"), p.atPair("not", "partitioned"):
		p.refuse("changing how a table is partitioned")
	case p.atRangeChange():
		if notUnique || d != nil && (!d.PrimaryIndex || d.Unique || d.Name != "") {
			p.refuse("changing the primary index and the ranges at once")
		}
		if d != nil {
			ranges.PrimaryIndex = d.Columns
		}
		return p.rangeChanges(ranges)
	case d == nil:
		p.refuseAt(ranges.Pos, "MODIFY of anything but the primary index or its ranges")
	case d.PrimaryIndex && d.Columns == nil:
		p.expected("the columns of the primary index, DROP RANGE or ADD RANGE")
	}
	return &ast.SetDistribution{Distribution: *d}
}

func (p *parser) columnAction(column ast.Ident) ast.AlterAction {
	switch {
	case p.accept("type"), p.acceptPhrase("set", "data", "type"):
		action := &ast.SetColumnType{Column: column, Type: p.typeName()}
		p.typeCollation(&action.Type)
		action.Using = p.condition("using")
		return action
	case p.acceptPhrase("set", "default"):
		return &ast.SetDefault{Column: column, Default: p.defaultValue(orLevel)}
	case p.acceptPhrase("set", "statistics"), p.acceptPhrase("set", "storage"), p.acceptPhrase("set", "compression"):
		p.optionValue()
		return &ast.Tune{Column: column}
	case p.atPair("set", "(") && columnOptions[p.third().key]:
		return p.restatedOptions(column)
	case p.acceptPhrase("drop", "default"):
		return &ast.SetDefault{Column: column}
	case p.acceptPhrase("set", "not", "null"):
		return &ast.SetNotNull{Column: column, NotNull: true}
	case p.acceptPhrase("drop", "not", "null"):
		return &ast.SetNotNull{Column: column}
	case p.atPair("add", "generated"):
		p.next()
		return &ast.SetIdentity{Column: column, Identity: p.identity()}
	case p.acceptPhrase("drop", "identity"):
		return &ast.SetIdentity{Column: column, IfExists: p.ifExists()}
	}
	if action := p.alterIdentity(column); action != nil {
		return action
	}
	p.refuseAction("alter column", "TYPE, SET DEFAULT, DROP DEFAULT, SET NOT NULL or DROP NOT NULL")
	return nil
}
