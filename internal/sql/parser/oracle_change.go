package parser

import (
	"slices"
	"strconv"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser/pseudo"
)

func (p *parser) oracleChange(with *ast.With) ast.Statement {
	switch p.tok.key {
	case "insert":
		if p.ahead.key != "into" && with == nil {
			return p.insertAll()
		}
		return p.oracleInsert(with)
	case "update":
		s := p.update(with).(*ast.Update)
		p.checkAssignedTables(s.Table)
		p.countChanged(&s.Where, s.Set)
		return s
	case "delete":
		s := &ast.Delete{Pos: p.next(), With: with}
		p.accept("from")
		s.Table, s.Where, s.Returning = p.target(), p.changeCondition(), p.returning()
		p.countChanged(&s.Where)
		return s
	}
	return nil
}

func (p *parser) countChanged(where *ast.Expr, values ...any) {
	if err := pseudo.Change(where, values...); err != nil {
		panic(failure{err})
	}
}

// insertTarget parses INTO, a table and its columns.
func (p *parser) insertTarget(pos ast.Pos) *ast.Insert {
	p.expect("into")
	s := &ast.Insert{Pos: pos, Table: &ast.TableRef{Name: p.name(), Server: p.server()}}
	if p.accept("as") || p.tok.isName() && !p.at("values") && !p.at("overriding") {
		s.Table.Alias.Name = p.ident().Name
	}
	s.Columns = p.insertColumns()
	p.checkAssignedTables(s.Table)
	return s
}

func (p *parser) oracleInsert(with *ast.With) ast.Statement {
	s := p.insertTarget(p.next())
	if s.With, s.Overriding = with, p.overriding(); !p.acceptPhrase("default", "values") {
		s.Source = p.query()
		if list, ok := s.Source.Body.(*ast.Values); ok && slices.ContainsFunc(list.Rows, func(row []ast.Expr) bool { return pseudo.RepeatsSequence(row) }) {
			if len(list.Rows) > 1 {
				p.refuseAt(list.Pos, "mentioning a sequence twice in one of several rows of VALUES")
			}
			s.Source = p.selectionOf(list.Pos, list.Rows[0], nil, nil)
		}
	}
	s.OnConflict, s.Returning = p.onConflict(), p.returning()
	p.checkAssignedTables(s.Table)
	return s
}

func (p *parser) selectionOf(pos ast.Pos, values []ast.Expr, from []ast.TableExpr, where ast.Expr) *ast.Query {
	s := &ast.Select{Pos: pos, From: from, Where: where}
	for _, value := range values {
		s.Items = append(s.Items, ast.SelectItem{Expr: value})
	}
	q := &ast.Query{Pos: pos, Body: s}
	p.finishOracleBlock(s, q)
	return q
}

// insertBranch is one INTO of INSERT ALL.
type insertBranch struct {
	*ast.Insert
	values []ast.Expr
	when   ast.Expr
}

// insertAll parses INSERT ALL and INSERT FIRST. Each INTO becomes an insert in WITH, and all read one run of the query.
func (p *parser) insertAll() ast.Statement {
	pos := p.next()
	branches := p.insertBranches(pos, p.acceptOne("all", "first") == "first")
	fromDual := p.at("select") && p.third().key == "from" && p.peek(2).key == "dual" && (p.peek(3).kind == endToken || p.peek(3).key == ";")
	source := p.query()
	var rows [][]ast.Expr
	for _, b := range branches {
		if pseudo.Find(pseudo.UsesSequence, b.values) != nil {
			p.refuseAt(pos, "a sequence in the values of INSERT ALL")
		}
		if b.when == nil && b.values != nil && sameTarget(b.Insert, branches[0].Insert) {
			rows = append(rows, b.values)
		}
	}
	if fromDual && len(rows) == len(branches) { // It is Oracle's way to write a list of rows.
		branches[0].Source = &ast.Query{Pos: pos, Body: &ast.Values{Pos: pos, Rows: rows}}
		return branches[0].Insert
	}
	name := ast.PseudoTable
	with := &ast.With{Tables: []ast.CommonTable{{Name: ast.Ident{Pos: pos, Name: name}, Query: source}}}
	for i, b := range branches {
		if p.growTree(); b.values == nil {
			b.values = []ast.Expr{&ast.Star{Pos: pos}}
		}
		b.Source = p.selectionOf(pos, b.values, []ast.TableExpr{&ast.TableRef{Name: ast.Name{Pos: pos, Parts: []string{name}}}}, b.when)
		with.Tables = append(with.Tables, ast.CommonTable{Name: ast.Ident{Pos: pos, Name: name + strconv.Itoa(i)}, Change: b.Insert})
	}
	last := branches[len(branches)-1].Insert
	with.Tables, last.With = with.Tables[:len(branches)], with
	return last
}

func sameTarget(a, b *ast.Insert) bool {
	return slices.Equal(a.Table.Parts, b.Table.Parts) && a.Table.Server == b.Table.Server &&
		slices.EqualFunc(a.Columns, b.Columns, func(x, y ast.Ident) bool { return x.Name == y.Name })
}

func (p *parser) insertBranches(pos ast.Pos, firstOnly bool) (branches []insertBranch) {
	into := func(when ast.Expr) {
		for more := true; more; more = p.at("into") {
			b := insertBranch{Insert: p.insertTarget(pos), when: when}
			if p.accept("values") {
				b.values = p.exprList()
			}
			branches = append(branches, b)
		}
	}
	if !p.at("when") {
		into(nil)
		return branches
	}
	var noneYet ast.Expr
	for p.accept("when") {
		p.nest() // Each condition repeats those before it.
		defer p.unnest()
		condition := p.expr()
		if p.expect("then"); firstOnly {
			into(ast.And(noneYet, condition))
		} else {
			into(condition)
		}
		noneYet = ast.And(noneYet, &ast.Is{Pos: pos, Operand: condition, Test: "true", Not: true})
	}
	if p.accept("else") {
		into(noneYet)
	}
	return branches
}

// mergeFilters parses the WHERE and DELETE WHERE that may follow an action of MERGE, and returns the clauses that they make.
func (p *parser) mergeFilters(table *ast.TableRef, when ast.MergeWhen) []ast.MergeWhen {
	if p.checkAssignedTables(table); !p.isOracle() {
		return []ast.MergeWhen{when}
	}
	if pseudo.RepeatsSequence(when.Set, when.Values) {
		p.refuseAt(when.Pos, "mentioning a sequence twice in an action of MERGE")
	}
	if when.Condition = ast.And(when.Condition, p.condition("where")); when.Action != "update" || !p.acceptPhrase("delete", "where") {
		return []ast.MergeWhen{when}
	}
	condition := p.expr()
	if query := pseudo.Find(pseudo.HoldsQuery, &condition); query != nil {
		p.refuseAt(ast.Pos(query.Position()), "a subquery in DELETE WHERE")
	}
	ast.Replace(func(e ast.Expr) ast.Expr { // It tests the row as updated.
		ref, ok := e.(*ast.ColumnRef)
		if !ok || len(ref.Parts) > 1 && ref.Parts[len(ref.Parts)-2] != visibleName(table) {
			return nil
		}
		for _, a := range when.Set {
			if slices.ContainsFunc(a.Columns, func(c ast.Ident) bool { return c.Name == ref.Last() }) {
				if len(a.Columns) > 1 {
					p.refuseAt(ref.Pos, "DELETE WHERE on a column that is assigned in a list")
				}
				return a.Value
			}
		}
		return nil
	}, &condition)
	return []ast.MergeWhen{{Pos: when.Pos, Action: "delete", Condition: ast.And(when.Condition, condition)}, when}
}
