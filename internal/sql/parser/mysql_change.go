package parser

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

func (p *parser) mysqlChange(with *ast.With) ast.Statement {
	pos, verb := p.tok.pos, p.acceptOne("insert", "replace", "update", "delete")
	if verb == "" {
		return nil
	}
	p.acceptOne("low_priority", "high_priority", "delayed")
	switch {
	case verb == "insert", verb == "replace":
		return p.mysqlInsert(&ast.Insert{Pos: pos, With: with}, verb == "replace")
	case p.at("ignore"):
		p.refuse("IGNORE in UPDATE or DELETE")
	case verb == "update":
		return p.mysqlUpdate(&ast.Update{Pos: pos, With: with})
	}
	return p.mysqlDelete(&ast.Delete{Pos: pos, With: with})
}

func (p *parser) mysqlInsert(s *ast.Insert, replaces bool) ast.Statement {
	ignores := !replaces && p.accept("ignore")
	p.accept("into")
	if s.Table = (&ast.TableRef{Name: p.name(), Server: p.server()}); !p.acceptPhrase("(", ")") {
		s.Columns = p.insertColumns()
	}
	s.Overriding = p.overriding()
	p.mysqlRows(s)
	alias := ast.Alias{}
	if p.at("as") {
		if alias = p.alias(); alias.Columns != nil {
			p.refuseAt(alias.Columns[0].Pos, "a list of columns after the alias of the new row")
		}
	}
	switch pos := p.tok.pos; {
	case replaces:
		s.OnConflict = &ast.OnConflict{Pos: s.Pos, AnyKey: true}
	case p.acceptPhrase("on", "duplicate", "key", "update"):
		p.inDuplicateKey = true
		s.OnConflict = &ast.OnConflict{Pos: pos, AnyKey: true, Set: commaList(p, p.assignment)}
		p.inDuplicateKey = false
		ast.Replace(func(e ast.Expr) ast.Expr {
			switch ref, _ := e.(*ast.ColumnRef); {
			case ref == nil:
			case placeInSource(ref, s) >= 0:
				ref.Parts = []string{"excluded", s.Columns[placeInSource(ref, s)].Name}
			case len(ref.Parts) == 1: // Otherwise it could be the new row's too.
				ref.Parts = []string{s.Table.Last(), ref.Last()}
			case ref.Parts[0] == alias.Name:
				ref.Parts[0] = "excluded"
			case ref.Parts[0] != "excluded" && ref.Parts[len(ref.Parts)-2] != s.Table.Last():
				p.refuseAt(ref.Pos, "reading here a value that is not inserted into a listed column")
			}
			return nil
		}, s.OnConflict.Set)
	case ignores:
		s.OnConflict = &ast.OnConflict{Pos: s.Pos}
	default:
		s.OnConflict = p.onConflict()
	}
	p.checkAssignedTables(s.Table)
	s.Returning = p.returning()
	return s
}

// placeInSource returns the place, among the columns that an INSERT lists, of the value of its SELECT that a name means, or -1.
func placeInSource(ref *ast.ColumnRef, s *ast.Insert) int {
	bare := len(ref.Parts) == 1
	if s.Source == nil || !bare && ref.Parts[0] == s.Table.Last() ||
		bare && slices.ContainsFunc(s.Columns, func(c ast.Ident) bool { return c.Name == ref.Last() }) {
		return -1
	}
	source, _ := s.Source.Body.(*ast.Select)
	if source == nil || source.GroupBy != nil || len(source.From) == 0 {
		return -1
	}
	items, means := source.Items, func(item ast.SelectItem) bool {
		own, ok := item.Expr.(*ast.ColumnRef)
		return ok && own.Last() == ref.Last() && (bare || slices.Equal(own.Parts, ref.Parts) || len(own.Parts) == 1 && ref.Parts[0] != "excluded")
	}
	if inner := starredSubquery(source); inner != nil {
		items, means = inner.Items, func(item ast.SelectItem) bool { return item.Name() == ref.Last() && ref.Parts[0] != "excluded" }
	}
	if len(items) != len(s.Columns) {
		return -1
	}
	return slices.IndexFunc(items, means)
}

// starredSubquery returns the inner block of SELECT * FROM (SELECT ...), or nil.
func starredSubquery(s *ast.Select) *ast.Select {
	derived, _ := s.From[0].(*ast.DerivedTable)
	if derived == nil || len(s.From) != 1 || len(s.Items) != 1 || derived.Alias.Columns != nil {
		return nil
	}
	if _, all := s.Items[0].Expr.(*ast.Star); !all {
		return nil
	}
	inner, _ := derived.Query.Body.(*ast.Select)
	return inner
}

// mysqlRows parses VALUES, SET or a query.
func (p *parser) mysqlRows(s *ast.Insert) {
	list := &ast.Values{Pos: p.tok.pos}
	switch {
	case p.acceptPhrase("default", "values"):
		return
	case p.acceptOne("values", "value") != "":
		if s.Columns == nil && p.acceptPhrase("(", ")") {
			if p.at(",") {
				p.refuse("a list of several empty rows")
			}
			return
		}
		list.Rows = commaList(p, func() []ast.Expr {
			p.accept("row")
			return p.exprList()
		})
	case s.Columns == nil && p.accept("set"):
		list.Rows = [][]ast.Expr{commaList(p, func() ast.Expr {
			s.Columns = append(s.Columns, p.assignedColumn())
			p.expect("=")
			return p.expr()
		})}
	default:
		s.Source = p.query()
		return
	}
	s.Source = &ast.Query{Pos: list.Pos, Body: list}
}

func (p *parser) mysqlUpdate(s *ast.Update) ast.Statement {
	tables := p.fromList()
	s.Set = p.assignments()
	name := ""
	if p.assignedTables != nil {
		name = p.assignedTables[0].Name
	}
	if other := slices.IndexFunc(p.assignedTables, func(t ast.Ident) bool { return t.Name != name }); other >= 0 {
		p.refuseAt(p.assignedTables[other].Pos, "an UPDATE of more than one table")
	}
	p.assignedTables = nil
	if s.Table, s.From = p.changedAmong(tables, name); s.From == nil && p.accept("from") {
		s.From = p.fromList()
	}
	s.Where, s.Returning = p.limitedCondition(s.From == nil), p.returning()
	return s
}

func (p *parser) mysqlDelete(s *ast.Delete) ast.Statement {
	p.accept("quick")
	named, name := !p.accept("from"), ""
	if named || p.ahead.key == "using" {
		name = p.name().Last()
		if p.acceptPhrase(".", "*"); p.at(",") {
			p.refuse("a DELETE from more than one table")
		}
		p.expectOne("from", "using")
	}
	if s.Table, s.Using = p.changedAmong(p.fromList(), name); name == "" && s.Using != nil {
		p.invalid(s.Table.Pos, "DELETE with a join must name its table before FROM")
	}
	s.Where, s.Returning = p.limitedCondition(s.Using == nil), p.returning()
	return s
}

// changedAmong finds the table that goes by a name, or else the first. It also returns the joins, if there are any.
func (p *parser) changedAmong(tables []ast.TableExpr, name string) (changed *ast.TableRef, joins []ast.TableExpr) {
	var search func(ast.TableExpr)
	search = func(t ast.TableExpr) {
		switch t := t.(type) {
		case *ast.Join:
			search(t.Left)
			search(t.Right)
		case *ast.TableRef:
			if changed == nil && (name == "" || name == visibleName(t)) {
				changed = t
			}
		}
	}
	for _, t := range tables {
		search(t)
	}
	pos := ast.Pos(tables[0].Position())
	switch {
	case changed == nil:
		p.invalid(pos, "the table to change is not among these")
	case changed.Sample != nil || changed.Partition != nil:
		p.refuseAt(changed.Pos, "changing a sample or one partition")
	case len(tables) > 1 || tables[0] != ast.TableExpr(changed):
		joins = []ast.TableExpr{&ast.Joined{Pos: pos, Tables: tables}}
	}
	return changed, joins
}

// limitedCondition parses WHERE and, for a change of one table, ORDER BY and LIMIT.
func (p *parser) limitedCondition(oneTable bool) ast.Expr {
	where := p.changeCondition()
	if !oneTable || !p.at("order") && !p.at("limit") {
		return where
	}
	return &ast.Selection{Pos: p.tok.pos, Condition: where, OrderBy: p.orderBy(), Limit: p.condition("limit")}
}
