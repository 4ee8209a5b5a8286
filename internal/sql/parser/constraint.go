package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

// constraints collects those of a table, or of a column that is added.
type constraints struct {
	checks      []ast.CheckDef
	keys        []ast.KeyDef
	foreignKeys []ast.ForeignKeyDef
	notNull     []*ast.SetNotNull
	periods     []ast.PeriodDef
	rowBounds   [2]ast.Ident // The columns that are GENERATED ALWAYS AS ROW START and ROW END.
}

var unsupportedConstraints = map[string]string{
	"exclude": "EXCLUDE", "compression": "COMPRESSION of a column", "storage": "STORAGE of a column",
}

func (p *parser) atTableConstraint() bool {
	switch p.tok.key {
	case "constraint", "check", "primary", "unique", "foreign":
		return true
	}
	return p.atPair("exclude", "(") || p.atPair("exclude", "using") || p.atPair("not", "null") || p.atConstraintTime()
}

// constraintName returns the name after CONSTRAINT, or an empty one, at the constraint's position.
func (p *parser) constraintName() ast.Ident {
	name := ast.Ident{Pos: p.tok.pos}
	if p.accept("constraint") {
		name.Name = p.ident().Name
	}
	return name
}

func (p *parser) tableConstraint(all *constraints) {
	switch name, validTime := p.constraintName(), p.constraintTime(); p.tok.key {
	case "primary", "unique":
		all.keys = append(all.keys, p.temporalKey(name, nil, validTime))
	case "foreign":
		p.expect("foreign", "key")
		all.foreignKeys = append(all.foreignKeys, p.references(name, parenList(p, p.keyColumn), validTime))
	case "not":
		p.expect("not", "null")
		all.notNull = append(all.notNull, &ast.SetNotNull{Column: p.ident(), NotNull: true, Name: name.Name})
		p.acceptPhrase("no", "inherit")
		a := p.attributes()
		p.refuseAttribute(max(a.deferrable, a.notValid, a.notEnforced), "a NOT NULL constraint that is DEFERRABLE, NOT VALID or NOT ENFORCED")
	default:
		p.refuseAny(unsupportedConstraints)
		all.checks = append(all.checks, p.check(name.Name, validTime))
	}
}

// columnDef parses a column, and adds its keys and CHECK constraints to all.
func (p *parser) columnDef(all *constraints) ast.ColumnDef {
	column := ast.ColumnDef{Name: p.ident()}
	if p.isMySQL() {
		p.mysqlColumnType(&column, all)
	} else {
		column.Type = p.typeName()
	}
	p.columnAttributes(&column, all)
	return column
}

// columnAttributes parses what follows a column's type, and reports whether that says NULL.
func (p *parser) columnAttributes(column *ast.ColumnDef, all *constraints) (nullable bool) {
	for {
		if p.vendorColumnAttribute(column, all) || p.columnAttribute(column, all) || p.periodColumn(column.Name, all) {
			continue
		}
		switch name, validTime := p.constraintName(), p.constraintTime(); p.tok.key {
		case "not":
			p.expect("not", "null")
			column.NotNull, column.NotNullName = true, name.Name
		case "null":
			p.next()
			nullable = true
		case "default":
			p.once(column.Default != nil || column.Identity != nil || column.Generated != nil, "DEFAULT or GENERATED")
			p.next()
			column.Default = p.defaultValue(isLevel)
		case "generated":
			p.once(column.Default != nil || column.Identity != nil || column.Generated != nil, "DEFAULT or GENERATED")
			if column.Generated = p.generation(); column.Generated == nil {
				column.Identity = p.identity()
			}
		case "check":
			all.checks = append(all.checks, p.check(name.Name, validTime))
		case "primary", "unique":
			all.keys = append(all.keys, p.temporalKey(name, []ast.Ident{column.Name}, validTime))
		case "references":
			all.foreignKeys = append(all.foreignKeys, p.references(name, []ast.Ident{column.Name}, validTime))
		case "collate":
			p.columnCollation(&column.Type)
		default:
			if p.refuseAny(unsupportedConstraints); name.Name != "" {
				p.expected("CHECK, NOT NULL, DEFAULT, PRIMARY KEY, UNIQUE or REFERENCES")
			}
			if nullable && (column.NotNull || column.Identity != nil) {
				p.invalid(column.Name.Pos, "column %q is declared both NULL and NOT NULL", column.Name.Name)
			}
			return nullable
		}
	}
}

func (p *parser) check(name string, validTime ast.TimeForm) ast.CheckDef {
	p.expect("check", "(")
	check := ast.CheckDef{Name: name, Condition: *p.storedExpr(orLevel), ValidTime: validTime}
	p.expect(")")
	p.acceptPhrase("no", "inherit")
	a := p.attributes()
	p.refuseAttribute(a.deferrable, "a DEFERRABLE CHECK constraint")
	check.NotValid = a.notValid != 0
	p.refuseAttribute(a.notEnforced, "a CHECK constraint that is NOT ENFORCED")
	return check
}

// keyConstraint parses PRIMARY KEY or UNIQUE, and its columns unless they are given.
func (p *parser) keyConstraint(name ast.Ident, columns []ast.Ident) ast.KeyDef {
	key := ast.KeyDef{Pos: name.Pos, Name: name.Name, Kind: "unique", Unique: true}
	if p.take() == "primary" {
		p.expect("key")
		key.Kind = "primary key"
	} else {
		key.NullsNotDistinct = p.nullsNotDistinct()
	}
	if columns == nil && !p.at("using") {
		if columns = p.keyColumns(&key); p.accept("include") {
			key.Include = parenList(p, p.ident)
		}
	}
	key.Keys = columnKeys(columns)
	if p.atPair("with", "(") {
		p.next()
		key.Options = parenList(p, p.option)
	}
	if p.atPair("using", "index") && columns != nil && !p.isOracle() {
		if p.expect("using", "index"); !p.at("tablespace") {
			p.expected("TABLESPACE")
		}
		p.tablespace()
	} else if columns == nil {
		p.expect("using", "index")
		key.UsingIndex = p.ident()
	}
	a := p.attributes()
	p.refuseAttribute(a.deferrable, "a DEFERRABLE "+strings.ToUpper(key.Kind)+" constraint")
	p.refuseAttribute(a.notValid, "a "+strings.ToUpper(key.Kind)+" constraint that is NOT VALID")
	key.NotEnforced = a.notEnforced != 0
	return key
}

func (p *parser) keyColumn() ast.Ident {
	if p.at("period") && p.ahead.isName() {
		p.refuse("a foreign key with PERIOD")
	}
	return p.ident()
}

func (p *parser) nullsNotDistinct() bool {
	return !p.acceptPhrase("nulls", "distinct") && p.acceptPhrase("nulls", "not", "distinct")
}

func (p *parser) references(name ast.Ident, columns []ast.Ident, validTime ast.TimeForm) ast.ForeignKeyDef {
	key := ast.ForeignKeyDef{Pos: name.Pos, Name: name.Name, Columns: columns, ValidTime: validTime}
	if p.expect("references"); p.accept("with") {
		key.NotEnforced = p.accept("no")
		p.expect("check", "option")
	}
	if key.Parent = p.name(); p.at("(") {
		key.ParentColumns = parenList(p, p.keyColumn)
	}
	if p.atPair("match", "partial") {
		p.refuse("MATCH PARTIAL")
	}
	key.MatchFull = p.accept("match") && p.expectOne("full", "simple") == "full"
	var onDelete, onUpdate bool
	for p.at("on") {
		if p.ahead.key == "delete" {
			p.once(onDelete, "ON DELETE")
			onDelete, key.OnDelete = true, p.referentialAction()
		} else {
			p.once(onUpdate, "ON UPDATE")
			onUpdate, key.OnUpdate = true, p.referentialAction()
		}
	}
	a := p.attributes()
	key.Deferrable, key.Deferred = a.deferrable != 0, a.deferred != 0
	key.NotValid, key.NotEnforced = a.notValid != 0, key.NotEnforced || a.notEnforced != 0
	return key
}

func (p *parser) referentialAction() string {
	p.next()
	p.expectOne("delete", "update")
	switch action := p.expectOne("no", "restrict", "cascade", "set"); action {
	case "no":
		p.expect("action")
		return ""
	case "set":
		if action += " " + p.expectOne("null", "default"); p.at("(") {
			p.refuse(strings.ToUpper(action) + " of chosen columns")
		}
		return action
	default:
		return action
	}
}

// attributes holds the position of each that a constraint has, and 0 for the others.
type attributes struct{ deferrable, deferred, notEnforced, notValid ast.Pos }

func (p *parser) attributes() (a attributes) {
	var notDeferrable, enforced, immediate bool
	for {
		switch pos := p.tok.pos; {
		case p.accept("deferrable"):
			a.deferrable = pos
		case p.acceptPhrase("initially", "deferred"):
			a.deferrable, a.deferred = pos, pos
		case p.acceptPhrase("not", "enforced"):
			a.notEnforced = pos
		case p.acceptPhrase("not", "valid"):
			a.notValid = pos
		case p.acceptPhrase("not", "deferrable"):
			notDeferrable = true
		case p.acceptPhrase("initially", "immediate"):
			immediate = true
		case p.constraintState(&a):
		case p.accept("enforced"):
			enforced = true
		case notDeferrable && a.deferrable != 0, immediate && a.deferred != 0, enforced && a.notEnforced != 0:
			p.invalid(max(a.deferrable, a.notEnforced), "the properties of the constraint contradict each other")
		default:
			return a
		}
	}
}

func (p *parser) refuseAttribute(pos ast.Pos, feature string) {
	if pos != 0 {
		p.refuseAt(pos, feature)
	}
}
