package parser

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// tableOperators are the names in FROM that take ON and USING in place of arguments.
var tableOperators = wordSet("read_nos write_nos td_snapshots td_history td_manifests td_partitions")

// tableOperator parses what follows the name of one.
func (p *parser) tableOperator(name ast.Name) *ast.TableOperator {
	op := &ast.TableOperator{Pos: name.Pos, Name: name.Last()}
	if p.expect("("); p.accept("on") {
		p.operatorInput(op)
		p.operatorOrder(op)
	}
	if p.accept("using") {
		op.Options = p.usingOptions()
	}
	p.expect(")")
	op.Alias = p.alias()
	return op
}

func (p *parser) operatorInput(op *ast.TableOperator) {
	enclosed := p.accept("(")
	if enclosed && (p.atQuery() || p.at("(")) {
		op.On = p.query()
	} else {
		op.OnTable = &ast.TableRef{Name: p.name()}
		pos := op.OnTable.Pos
		op.On = &ast.Query{Pos: pos, Body: &ast.Select{Pos: pos, Items: []ast.SelectItem{{Expr: &ast.Star{Pos: pos}}}, From: []ast.TableExpr{op.OnTable}}}
	}
	if enclosed {
		p.expect(")")
	}
}

func (p *parser) operatorOrder(op *ast.TableOperator) {
	if p.acceptPhrase("partition", "by") {
		if !p.accept("any") {
			op.PartitionBy = commaList(p, p.ident)
		}
	} else if p.acceptPhrase("hash", "by") {
		op.HashBy = commaList(p, p.ident)
	}
	if op.LocalOrder = p.accept("local"); op.LocalOrder || p.at("order") {
		p.expect("order", "by")
		op.OrderBy = commaList(p, func() ast.OperatorOrder {
			return ast.OperatorOrder{Ident: p.ident(), Descending: p.acceptOne("asc", "desc") == "desc"}
		})
	}
}

// usingOptions parses any number of name(value).
func (p *parser) usingOptions() (options []ast.UsingOption) {
	for p.tok.kind == wordToken && p.ahead.key == "(" {
		option := ast.UsingOption{Pos: p.tok.pos, Name: p.take()}
		p.expect("(")
		options = p.withOption(options, option)
		p.expect(")")
		p.accept(",")
	}
	return options
}

// withOption parses an option's value, and adds it to a list.
func (p *parser) withOption(options []ast.UsingOption, option ast.UsingOption) []ast.UsingOption {
	const maxOptions = 100
	if slices.ContainsFunc(options, func(o ast.UsingOption) bool { return o.Name == option.Name }) {
		p.invalid(option.Pos, "option %s is given more than once", strings.ToUpper(option.Name))
	} else if len(options) == maxOptions {
		p.invalid(option.Pos, "there are more than %d options", maxOptions)
	}
	switch {
	case p.tok.kind == paramToken, p.macro.open && p.at(":"):
		p.refuse("a parameter as the value of an option")
	case option.Name == "authorization" && p.tok.kind != stringToken:
		option.Object = new(p.name())
	default:
		option.Value = p.optionValue()
	}
	if p.macro.open && option.HoldsSecret() {
		p.fail(option.Pos, sqlerr.Unsupported("a secret in a macro").WithHint("Keep it in an authorization: see CREATE AUTHORIZATION."))
	}
	return append(options, option)
}

// shortRead parses the rest of (LOCATION = '...' ...), which stands for READ_NOS.
func (p *parser) shortRead(pos ast.Pos) *ast.TableOperator {
	op := &ast.TableOperator{Pos: pos, Name: "read_nos"}
	for p.tok.kind == wordToken {
		option := ast.UsingOption{Pos: p.tok.pos, Name: p.take()}
		p.expect("=")
		op.Options = p.withOption(op.Options, option)
		p.accept(",")
	}
	p.expect(")")
	op.Alias = p.alias()
	return op
}

// createForeignTable parses what follows CREATE FOREIGN TABLE.
func (p *parser) createForeignTable(pos ast.Pos) *ast.CreateForeignTable {
	s := &ast.CreateForeignTable{Pos: pos, Kind: "nos", IfNotExists: p.ifNotExists(), Name: p.name()}
	for p.accept(",") || p.atPair("external", "security") {
		if p.physicalOption() {
			continue
		}
		p.once(s.Authorization != nil, "EXTERNAL SECURITY")
		if p.expect("external", "security"); p.ahead.key == "trusted" {
			s.Trust = p.expectOne("definer", "invoker")
			p.next()
		}
		s.Authorization = new(p.name())
	}
	if p.accept("(") {
		if p.accept("like") {
			s.Like = new(p.name())
		} else {
			s.Columns = commaList(p, func() ast.ColumnDef { return p.positionedColumn(s) })
		}
		p.closeList()
	}
	if p.acceptPhrase("server", "nos") {
		return p.liftOptions(p.serverOptions(s))
	} else if p.at("server") {
		return p.gdsClauses(s)
	}
	p.expect("using", "(")
	s.Options = append(s.Options, p.usingOptions()...)
	p.expect(")")
	p.acceptPhrase("no", "primary", "index")
	if p.accept(","); p.acceptPhrase("partition", "by") {
		enclosed := p.accept("(")
		for p.expect("column"); enclosed && p.accept(","); {
			s.PathColumns = append(s.PathColumns, p.foreignColumn())
		}
		if enclosed {
			p.closeList()
		}
	}
	s.Rejects = p.rejectClauses()
	return s
}

// foreignColumn parses a name and a type, and Teradata's words for how text is held, which change nothing here.
func (p *parser) foreignColumn() ast.ColumnDef {
	column := ast.ColumnDef{Name: p.ident(), Type: p.typeName()}
	for {
		switch {
		case p.acceptPhrase("character", "set"):
			p.expectOne("latin", "unicode")
		case p.acceptPhrase("inline", "length"):
			p.optionValue()
		case p.at("collate"):
			p.columnCollation(&column.Type)
		case p.caseAttribute(&column.Type), p.accept("null"):
		case p.dialect.Teradata() && p.acceptPhrase("not", "null"):
			column.NotNull = true
		case p.attribute(&column.Attributes): // Values are read in ISO's forms, whatever their FORMAT.
			if f := column.Attributes.Format; f != nil && (column.Type.Name == "date" || strings.HasPrefix(column.Type.Name, "timestamp")) &&
				!startsWith(*f, "yy") {
				p.refuseAt(column.Name.Pos, "a FORMAT that does not start with the year, on a column of a foreign table,")
			}
		case p.at("not"), p.at("default"), p.at("check"), p.at("primary"), p.at("unique"), p.at("references"), p.at("generated"), p.at("constraint"):
			p.refuse("a constraint or a default on a column of a foreign table")
		default:
			return column
		}
	}
}

// scanPathName scans $path, the $name that follows it, or a column of GROUP BY TIME, as if it were in quotes and in lower case.
func (l *lexer) scanPathName(t *token) bool {
	end := l.offset + 1
	for isNamePart(l.byteAt(end)) {
		end++
	}
	name := strings.ToLower(l.text[l.offset:end])
	if name != ast.PathColumn && name != ast.TimecodeRange && name != ast.TimeBucket && (len(name) == 1 || !strings.HasSuffix(strings.ToLower(l.text[max(l.offset-len(ast.PathColumn)-1, 0):l.offset]), ast.PathColumn+".")) {
		return false
	}
	t.kind, t.text, l.offset = quotedNameToken, name, end
	return true
}

// payloadPath parses payload.key... or t.payload.key..., whose keys keep their letter case. It returns nil for any other name.
func (p *parser) payloadPath() ast.Expr {
	if p.ahead.key != "." {
		return nil
	}
	before := 0
	if p.tok.text != ast.PayloadColumn {
		if before = 1; !startsWith(p.text[p.ahead.end:], ast.PayloadColumn+".") {
			return nil
		}
	}
	if next := p.peek(1 + 2*before); !next.isLabel() || p.peek(2+2*before).key == "(" {
		return nil
	}
	ref := &ast.ColumnRef{Name: ast.Name{Pos: p.tok.pos}}
	for {
		written := p.tok.text
		if p.tok.kind == wordToken {
			written = p.text[p.tok.start:p.tok.end]
		}
		if ref.Parts = append(ref.Parts, p.label()); len(ref.Parts) > before+1 {
			ref.Keys = append(ref.Keys, written)
		}
		if p.ahead.key == "*" || !p.accept(".") {
			return p.subscripts(ref)
		}
	}
}

// serverOptions parses the rest of SERVER nos OPTIONS (...), which is how pg_dump spells Teradata's clauses.
func (p *parser) serverOptions(s *ast.CreateForeignTable) *ast.CreateForeignTable {
	p.expect("options")
	for _, option := range parenList(p, func() ast.UsingOption {
		return ast.UsingOption{Pos: p.tok.pos, Name: p.label(), Value: p.stringConstant()}
	}) {
		var err error
		switch option.Name {
		case "authorization":
			var name ast.Name
			name, err = run(dialect.Postgres, option.Value, (*parser).name)
			name.Pos, s.Authorization = option.Pos, &name
		case "trust":
			s.Trust, err = run(dialect.Postgres, option.Value, func(p *parser) string { return p.expectOne("definer", "invoker") })
		case ast.PathColumnsOption:
			s.PathColumns, err = run(dialect.Postgres, option.Value, func(p *parser) []ast.ColumnDef { return commaList(p, p.foreignColumn) })
		default:
			s.Options = append(s.Options, option)
		}
		if err != nil {
			p.invalid(option.Pos, "the value of option %s is not valid", option.Name)
		}
	}
	return s
}
