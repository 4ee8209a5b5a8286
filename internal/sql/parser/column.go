package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
)

// columnAttribute parses one of those that Teradata adds to a column, and reports whether there was one.
func (p *parser) columnAttribute(column *ast.ColumnDef, all *constraints) bool {
	switch {
	case p.at("compress"), p.at("decompress"):
		p.compressedValues()
	case p.dialect == dialect.Postgres && (p.accept("casespecific") || p.accept("cs")): // As its columns are.
	case p.dialect == dialect.Postgres && p.atPair("character", "set"):
		p.refuse("CHARACTER SET")
	case p.acceptPhrase("no", "compress"), p.caseAttribute(&column.Type), p.attribute(&column.Attributes), p.characterSet():
	case p.atPair("with", "default"):
		p.once(column.Default != nil, "DEFAULT")
		column.Default = p.typeDefault(column.Type)
	case p.at("between"):
		all.checks = append(all.checks, p.rangeCheck(column.Name))
	default:
		return false
	}
	return true
}

// compressedValues parses a column's COMPRESS. Both stores compress every value, so the list is not needed.
func (p *parser) compressedValues() {
	switch p.next(); {
	case p.at("("):
		parenList(p, p.expr)
	case p.accept("using"):
		p.name()
	case p.tok.kind == numberToken, p.tok.kind == stringToken:
		p.next()
	case p.at("-"), p.at("+"), p.ahead.kind == stringToken && (p.at("date") || p.at("time") || p.at("timestamp")):
		p.exprFrom(otherLevel)
	default:
		p.accept("null")
	}
}

// clockDefaults are the values of Teradata's DEFAULT DATE and DEFAULT TIME.
var clockDefaults = map[string]string{"date": "CURRENT_DATE", "time": "LOCALTIME(0)"}

// defaultValue parses what follows DEFAULT. A plain constant means the same in every dialect, and tools read it best bare.
func (p *parser) defaultValue(level precedence) *ast.StoredExpr {
	if p.dialect.Teradata() {
		if text, ok := clockDefaults[p.tok.key]; ok && p.ahead.kind != stringToken {
			p.next()
			return p.suppliedExpr(text)
		}
		level = max(level, otherLevel) // BETWEEN starts the column's check.
	}
	if level > orLevel { // The column's other attributes may follow.
		p.defaultStart = p.tok.start
		defer func() { p.defaultStart = 0 }()
	}
	value := p.storedExpr(level)
	if literal, ok := value.Expr.(*ast.Literal); ok && p.dialect != dialect.Postgres {
		switch literal.Kind {
		case ast.StringLiteral:
			value.Text = "'" + strings.ReplaceAll(literal.Text, "'", "''") + "'"
		case ast.NumberLiteral, ast.BoolLiteral:
			value.Text = literal.Text
		}
	}
	return value
}

// endsDefault reports whether the COLLATE that is next belongs to the column whose default is being read.
func (p *parser) endsDefault() bool {
	if p.defaultStart == 0 {
		return false
	}
	open := 0
	l := lexer{dialect: p.dialect, text: p.textFrom(p.defaultStart)}
	var t token
	for l.scan(&t); t.kind != endToken; l.scan(&t) {
		switch t.key {
		case "(", "[", "case":
			open++
		case ")", "]", "end":
			open--
		}
	}
	return open == 0
}

// typeDefault parses WITH DEFAULT, which stands for the zero, the blank or the present of a type.
func (p *parser) typeDefault(t ast.TypeName) *ast.StoredExpr {
	p.expect("with", "default")
	has := func(part string) bool { return strings.Contains(t.Name, part) }
	switch {
	case t.Name == "":
		p.refuse("WITH DEFAULT without the column's type")
	case has("char"), has("text"):
		return p.suppliedExpr("' '")
	case has("date"):
		return p.suppliedExpr("CURRENT_DATE")
	case has("timestamp"):
		return p.suppliedExpr("CURRENT_TIMESTAMP")
	case has("time"):
		return p.suppliedExpr("LOCALTIME")
	case has("interval"):
		return p.suppliedExpr("'0'")
	case has("bytea"):
		return p.suppliedExpr(`'\x00'`)
	}
	return p.suppliedExpr("0")
}

// suppliedExpr parses stored text that stands for the words just consumed.
func (p *parser) suppliedExpr(text string) *ast.StoredExpr {
	e, err := ParseExpr(text)
	if err != nil {
		p.invalid(p.tok.pos, "%v", err)
	}
	return &ast.StoredExpr{Expr: &ast.Enclosed{Pos: p.tok.pos, Enclosure: ast.Enclosure{Text: text}, Operand: e}, Text: text}
}

// rangeCheck parses a column's BETWEEN low AND high.
func (p *parser) rangeCheck(column ast.Ident) ast.CheckDef {
	start := p.tok.start
	p.next()
	p.exprFrom(otherLevel)
	p.expect("and")
	p.exprFrom(otherLevel)
	quoted := `"` + strings.ReplaceAll(column.Name, `"`, `""`) + `" `
	return ast.CheckDef{Condition: *p.suppliedExpr(Enclose(p.dialect, quoted+p.textFrom(start)))}
}

var attributeWords = wordSet("not null default with format title compress no check constraint references unique primary between named")

func (p *parser) atColumnAttribute() bool { return attributeWords[p.tok.key] || p.atCaseAttribute() }

// queryColumn parses, if one is next, a column that takes its type from the query of CREATE TABLE AS.
func (p *parser) queryColumn(s *ast.CreateTable, all *constraints) bool {
	follows := p.ahead.key
	if !p.dialect.Teradata() || !p.tok.isName() || !attributeWords[follows] && follows != "," && follows != ")" {
		return false
	}
	column := ast.ColumnDef{Name: p.ident()}
	p.columnAttributes(&column, all)
	if column.Identity != nil || column.Generated != nil || column.Type.Collation != "" || column.Type.Uppercase {
		p.refuseAt(column.Name.Pos, "GENERATED or a letter case in the columns of CREATE TABLE AS")
	}
	s.QueryColumns, s.QueryAttributes = append(s.QueryColumns, column.Name), append(s.QueryAttributes, column)
	return true
}

// restatedColumn parses the column of Teradata's ADD, which changes one that exists, and then needs no type.
func (p *parser) restatedColumn() ast.AlterAction {
	var all constraints
	add := &ast.AddColumn{Column: ast.ColumnDef{Name: p.ident()}}
	if !p.atColumnAttribute() {
		add.Column.Type = p.typeName()
	}
	action := &ast.Restate{Add: add, DropDefault: p.acceptPhrase("no", "default")}
	action.Nullable = p.columnAttributes(&add.Column, &all)
	p.refuseAddedTime(add.Column.Name, &all)
	add.Checks, add.Keys, add.ForeignKeys = all.checks, all.keys, all.foreignKeys
	return action
}

var columnOptions = wordSet("format title uppercase byteint touched declared")

// restatedOptions parses SET (name = value, ...), which is how a dump states a column's attributes.
func (p *parser) restatedOptions(name ast.Ident) ast.AlterAction {
	p.next()
	column := ast.ColumnDef{Name: name, Type: ast.TypeName{Pos: name.Pos}}
	for _, o := range parenList(p, p.option) {
		switch on, _ := o.Bool(); {
		case o.Name == "format":
			column.Attributes.Format = &o.Value
		case o.Name == "title":
			column.Attributes.Title = &o.Value
		case o.Name == "touched" && on:
			column.Attributes.Touched = true
		case o.Name == "declared":
			column.Attributes.Declared = declaredType(o.Value)
		case o.Name == "uppercase" && on:
			column.Type.Uppercase = true
		case o.Name == "byteint" && on:
			column.Type.Name = o.Name
		default:
			p.refuseAt(o.Pos, "this option of a column")
		}
	}
	return &ast.Restate{Add: &ast.AddColumn{Column: column}}
}

// teradataAction parses those of ALTER TABLE that PostgreSQL lacks or reads otherwise. It returns nil at any other.
func (p *parser) teradataAction() ast.AlterAction {
	switch {
	case p.physicalOption():
		for p.physicalOption() { // ALTER TABLE t, FALLBACK ADD c INTEGER has no comma between the two.
		}
		if p.atStatementEnd() || p.at(",") {
			return &ast.Tune{}
		}
		return p.tableAction()
	case !p.dialect.Teradata():
	case p.at("rename") && !p.atPartitionAction():
		p.next()
		p.accept("column")
		column := p.ident()
		p.expectOne("to", "as")
		return &ast.RenameColumn{Column: column, To: p.ident()}
	case p.at("drop") && p.ahead.isName() && p.third().key == "identity":
		p.next()
		action := &ast.SetIdentity{Column: p.ident()}
		p.next()
		return action
	case p.at("drop") && (p.ahead.key == "check" || p.ahead.key == "foreign" || p.ahead.key == "inconsistent"):
		p.refuse("dropping a constraint by anything but its name")
	case p.atPair("drop", "constraint") && p.peek(2).key == "check":
		p.expect("drop", "constraint")
		action := &ast.DropConstraint{Name: p.ident()}
		p.next()
		return action
	case p.accept("revalidate"): // Every row is always in its partition.
		p.acceptPhrase("primary", "index")
		return &ast.Tune{}
	case p.atPair("to", "current"):
		p.refuse("ALTER TABLE ... TO CURRENT")
	}
	return nil
}
