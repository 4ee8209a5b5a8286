package parser

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// dataStatement parses a query, SELECT INTO, INSERT, UPDATE, DELETE or MERGE.
func (p *parser) dataStatement() ast.Statement {
	pos := p.tok.pos
	with := p.with()
	if p.atChange() {
		return p.change(with)
	}
	p.intoAllowed, p.into = true, nil
	query := p.queryAfter(pos, with)
	if p.into == nil {
		return query
	}
	p.into.Pos, p.into.Query = pos, query
	return p.into
}

// change parses INSERT, UPDATE, DELETE or MERGE.
func (p *parser) change(with *ast.With) ast.Statement {
	if s := p.vendorChange(with); s != nil {
		return s
	}
	switch p.tok.key {
	case "insert":
		return p.insert(with)
	case "update":
		return p.update(with)
	case "delete":
		return p.delete(with)
	}
	return p.merge(with)
}

// target parses the table that a statement changes.
func (p *parser) target() *ast.TableRef {
	table := &ast.TableRef{Name: p.tableName(), Server: p.server()}
	if p.atAsOf() && p.third().key != "set" {
		p.refuse("changing a table AS OF an earlier time")
	}
	if ref := p.onePartition(); ref != nil {
		p.refuseAt(ref.Pos, "changing one partition by name")
	}
	p.portion(table)
	if p.accept("as") || p.tok.isName() && !p.at("set") && !p.atTeradataClause() {
		table.Alias.Name = p.ident().Name
	}
	p.portion(table)
	return table
}

func (p *parser) insert(with *ast.With) ast.Statement {
	s := &ast.Insert{Pos: p.next(), With: with}
	p.isolatedLoading()
	p.accept("into")
	if s.Table = (&ast.TableRef{Name: p.name(), Server: p.server()}); p.accept("as") {
		s.Table.Alias.Name = p.ident().Name
	}
	p.insertSource(s)
	p.placement()
	p.errorLogging()
	s.OnConflict, s.Returning = p.onConflict(), p.returning()
	return s
}

func (p *parser) overriding() string {
	if !p.accept("overriding") {
		return ""
	}
	return p.expectOne("system", "user") + " " + p.expectOne("value")
}

func (p *parser) onConflict() *ast.OnConflict {
	pos := p.tok.pos
	if !p.acceptPhrase("on", "conflict") {
		if p.atPair("on", "duplicate") {
			p.refuse("ON DUPLICATE KEY UPDATE")
		}
		return nil
	}
	c := &ast.OnConflict{Pos: pos}
	if p.acceptPhrase("on", "constraint") {
		c.Constraint = p.ident()
	} else if p.at("(") {
		c.Keys, c.IndexWhere = parenList(p, p.conflictKey), p.condition("where")
	}
	if p.expect("do"); p.expectOne("nothing", "update") == "nothing" {
		return c
	}
	if c.Keys == nil && c.Constraint.Name == "" {
		p.invalid(pos, "ON CONFLICT DO UPDATE needs the columns of a key, or ON CONSTRAINT and its name")
	}
	c.Set, c.Where = p.assignments(), p.condition("where")
	return c
}

func (p *parser) conflictKey() ast.IndexKey {
	key := p.indexKey()
	if key.Descending || key.NullsFirst {
		p.fail(key.Pos, sqlerr.New(sqlerr.InvalidColumnReference, "the keys of ON CONFLICT take no order"))
	}
	return key
}

// elseInsert parses the insert of an upsert, which takes one row.
func (p *parser) elseInsert() *ast.Insert {
	p.spellOutVerb()
	s := &ast.Insert{Pos: p.tok.pos}
	p.expect("insert")
	p.accept("into")
	s.Table = &ast.TableRef{Name: p.name()}
	if p.insertSource(s); s.Source != nil {
		if values, ok := bare(s.Source).(*ast.Values); !ok || len(values.Rows) > 1 {
			p.invalid(s.Source.Pos, "ELSE INSERT takes one row of values")
		}
	}
	return s
}

// atParenQuery reports whether a query in parentheses is next, where a list of names could also be.
func (p *parser) atParenQuery() bool {
	if p.atPair("(", "values") {
		return p.third().key == "("
	}
	return p.at("(") && (p.ahead.key == "(" || startsQuery(p.ahead.key, ""))
}

func (p *parser) insertColumns() (columns []ast.Ident) {
	if p.at("(") && !p.atParenQuery() {
		columns = parenList(p, p.targetColumn)
	}
	return columns
}

func (p *parser) targetColumn() ast.Ident {
	column := p.assignedColumn()
	if p.at("[") {
		p.refuse("assigning to an element in a list of columns")
	}
	p.refuseField(column)
	return column
}

func (p *parser) refuseField(column ast.Ident) {
	if p.at(".") {
		p.refuseAt(column.Pos, "a dotted name as the column to assign")
	}
}

func (p *parser) returning() []ast.SelectItem {
	if !p.accept("returning") {
		return nil
	}
	if p.at("with") {
		p.refuse("RETURNING WITH")
	}
	return commaList(p, p.selectItem)
}

func (p *parser) changeCondition() ast.Expr {
	if p.atPair("where", "current") && p.third().key == "of" {
		p.refuse("WHERE CURRENT OF")
	}
	if p.accept("all") {
		return nil
	}
	return p.condition("where")
}

func (p *parser) update(with *ast.With) ast.Statement {
	s := &ast.Update{Pos: p.next(), With: with}
	p.isolatedLoading()
	if s.Table = p.target(); p.accept("from") {
		s.Table, s.From, s.Where = p.targetAmong(s.Table, p.fromList(), nil)
	}
	if s.Set = p.assignments(); s.From == nil && p.accept("from") {
		s.From = p.fromList()
	}
	s.Where = conjoin(s.Where, p.changeCondition())
	if p.checkTargetJoined(s.Table, s.From, s.Set, s.Where); !p.accept("else") {
		s.Returning = p.returning()
		return s
	}
	if s.Else = p.elseInsert(); with != nil || p.at("returning") {
		p.refuseAt(s.Else.Pos, "ELSE INSERT with WITH or RETURNING")
	}
	return s
}

func (p *parser) assignments() []ast.Assignment {
	p.expect("set")
	return commaList(p, p.assignment)
}

func (p *parser) assignment() ast.Assignment {
	if !p.at("(") {
		return p.singleAssignment()
	}
	columns := parenList(p, p.targetColumn)
	p.expect("=")
	pos := p.tok.pos
	value := p.expr()
	switch row := value.(type) {
	case *ast.Subquery:
	case *ast.Row:
		if len(row.Fields) != len(columns) {
			p.invalid(pos, "SET names %d columns but gives %d values", len(columns), len(row.Fields))
		}
		if len(columns) == 1 {
			value = row.Fields[0]
		}
	default:
		p.refuseAt(pos, "setting a list of columns to anything but a row or a subquery")
	}
	return ast.Assignment{Columns: columns, Value: value}
}

func (p *parser) singleAssignment() ast.Assignment {
	a := ast.Assignment{Columns: []ast.Ident{p.assignedColumn()}}
	for p.dialect.Teradata() && p.accept(".") { // Only the target's columns can be set, so a qualifier adds nothing.
		a.Columns[0] = p.ident()
	}
	for p.at("[") {
		e := p.subscript(nil).(*ast.Subscript)
		if e.Slice {
			p.refuseAt(e.Pos, "assigning to a slice")
		}
		a.Subscripts = append(a.Subscripts, e.Low)
	}
	p.refuseField(a.Columns[0])
	p.expect("=")
	a.Value = p.expr()
	return a
}

func (p *parser) delete(with *ast.With) ast.Statement {
	s := &ast.Delete{Pos: p.next(), With: with}
	if p.at("user") || p.at("database") && p.ahead.isName() {
		p.refuseAt(s.Pos, "DELETE DATABASE or USER")
	}
	p.isolatedLoading()
	from := p.accept("from")
	if s.Table = p.target(); !from && p.accept("from") {
		s.Table, s.Using, s.Where = p.targetAmong(s.Table, p.fromList(), nil)
	} else if p.accept("using") || p.accept(",") {
		s.Using = p.fromList()
	}
	s.Where, s.Returning = conjoin(s.Where, p.changeCondition()), p.returning()
	p.checkTargetJoined(s.Table, s.Using, s.Where)
	return s
}

func (p *parser) merge(with *ast.With) ast.Statement {
	s := &ast.Merge{Pos: p.next(), With: with}
	p.isolatedLoading()
	p.accept("into")
	s.Table = p.target()
	p.expect("using")
	if pos := p.tok.pos; p.atPair("values", "(") {
		s.Source = &ast.DerivedTable{Pos: pos, Query: &ast.Query{Pos: pos, Body: p.simpleQuery()}, Alias: p.alias()}
	} else {
		s.Source = p.tableExpr()
	}
	p.expect("on")
	s.On = p.expr()
	var exhausted [ast.NotMatchedBySource + 1]bool
	for len(s.Whens) == 0 || p.at("when") {
		when := p.mergeWhen()
		if exhausted[when.Match] {
			p.invalid(when.Pos, "this WHEN clause is never reached, because an earlier one for the same rows has no condition")
		}
		s.Whens = append(s.Whens, p.mergeFilters(s.Table, when)...)
		exhausted[when.Match] = s.Whens[len(s.Whens)-1].Condition == nil
	}
	p.errorLogging()
	s.Returning = p.returning()
	return s
}

func (p *parser) mergeWhen() ast.MergeWhen {
	when := ast.MergeWhen{Pos: p.tok.pos}
	p.expect("when")
	if p.expectOne("matched", "not") == "not" {
		p.expect("matched")
		if when.Match = ast.NotMatchedByTarget; p.accept("by") && p.expectOne("source", "target") == "source" {
			when.Match = ast.NotMatchedBySource
		}
	}
	when.Condition = p.condition("and")
	if p.expect("then"); when.Match == ast.NotMatchedByTarget {
		when.Action = p.expectOne("insert", "do")
	} else {
		when.Action = p.expectOne("update", "delete", "do")
	}
	switch when.Action {
	case "do":
		when.Action = p.expectOne("nothing")
	case "update":
		when.Set = p.assignments()
	case "insert":
		p.mergeInsert(&when)
	}
	return when
}

func (p *parser) mergeInsert(when *ast.MergeWhen) {
	if p.acceptPhrase("default", "values") {
		return
	}
	if p.isOracle() {
		when.Columns = p.insertColumns()
	} else if p.at("(") {
		if when.Values = p.sparseRow(); !p.at("values") && !p.at("overriding") {
			when.Columns, when.Values = p.assignedValues(when.Values)
			return
		}
		when.Columns = p.columnNames(when.Values)
	}
	if p.at("overriding") {
		p.refuse("OVERRIDING in MERGE")
	}
	p.expect("values")
	when.Values = p.sparseRow()
}
