package parser

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

// This file has Teradata's forms of INSERT, UPDATE and DELETE.

// isolatedLoading passes WITH [NO] [CONCURRENT] ISOLATED LOADING. Readers never see a load in progress either way.
func (p *parser) isolatedLoading() {
	if p.accept("with") {
		p.accept("no")
		p.accept("concurrent")
		p.expect("isolated", "loading")
	}
}

// insertSource parses all that follows the table of an INSERT, where VALUES is optional.
func (p *parser) insertSource(s *ast.Insert) {
	namesColumns := !p.dialect.Teradata() && p.ahead.isName() && p.ahead.class == anyName
	if namesColumns {
		s.Columns = p.insertColumns()
	} else if p.at("(") && (!p.atParenQuery() || p.ahead.key == "(") {
		pos, row := p.tok.pos, p.sparseRow()
		if subquery, ok := row[0].(*ast.Subquery); ok && len(row) == 1 {
			s.Source = p.queryFrom(subquery.Query)
			return
		}
		if !p.atQuery() && !p.at("(") && !p.at("overriding") {
			s.Columns, row = p.assignedValues(row)
			s.Source = &ast.Query{Pos: pos, Body: &ast.Values{Pos: pos, Rows: [][]ast.Expr{row}}}
			return
		}
		s.Columns = p.columnNames(row)
	}
	if s.Overriding = p.overriding(); s.Columns != nil || s.Overriding != "" || !p.acceptPhrase("default", "values") {
		s.Source = p.query()
	}
}

// sparseRow parses values in parentheses. In Teradata an empty place takes the column's default.
func (p *parser) sparseRow() []ast.Expr {
	return parenList(p, func() ast.Expr {
		if p.dialect.Teradata() && (p.at(",") || p.at(")")) {
			return &ast.Default{Pos: p.tok.pos}
		}
		e := p.expr()
		if subquery, ok := e.(*ast.Subquery); ok && p.atSetOperator() {
			subquery.Query = p.queryFrom(subquery.Query)
		}
		return e
	})
}

func (p *parser) columnNames(row []ast.Expr) []ast.Ident {
	names := make([]ast.Ident, len(row))
	for i, e := range row {
		column, ok := e.(*ast.ColumnRef)
		if !ok || len(column.Parts) > 1 && !p.dialect.Teradata() {
			p.invalid(ast.Pos(e.Position()), "the list before VALUES takes only the names of columns")
		}
		names[i] = ast.Ident{Pos: column.Pos, Name: column.Last()}
	}
	return names
}

// assignedValues splits (a = 1, b = 2) into its columns and values. Any other row has only values.
func (p *parser) assignedValues(row []ast.Expr) ([]ast.Ident, []ast.Expr) {
	var columns, values []ast.Expr
	for _, e := range row {
		equal, ok := e.(*ast.Operator)
		if !ok || equal.Op != "=" || !p.dialect.Teradata() {
			return nil, row
		}
		columns, values = append(columns, equal.Left), append(values, equal.Right)
	}
	return p.columnNames(columns), values
}

// targetAmong finds the table that UPDATE a FROM t a, s or DELETE a FROM t a, s changes, and returns the others.
// Inner joins around it become a list, and their conditions join where.
func (p *parser) targetAmong(named *ast.TableRef, from []ast.TableExpr, where ast.Expr) (*ast.TableRef, []ast.TableExpr, ast.Expr) {
	if named.Alias.Name != "" && !slices.ContainsFunc(from, func(t ast.TableExpr) bool { return exposes(t, []string{named.Alias.Name}) }) {
		return named, from, where
	}
	name := named.Parts
	if named.Alias.Name != "" {
		name = []string{named.Alias.Name}
	}
	for {
		i := slices.IndexFunc(from, func(t ast.TableExpr) bool { return exposes(t, name) })
		if i < 0 {
			return named, from, where
		}
		switch t := from[i].(type) {
		case *ast.TableRef:
			if t.AsOf != nil || t.Partition != nil || t.Sample != nil || t.Alias.Columns != nil {
				p.refuseAt(t.Pos, "changing a part, an earlier state or renamed columns of a table")
			}
			if from = slices.Delete(from, i, i+1); len(from) == 0 {
				from = nil
			}
			return t, from, where
		case *ast.Join:
			if t.Kind != ast.InnerJoin || t.Using != nil || t.Natural {
				p.refuseAt(t.Pos, "an outer join or USING around the table that is changed")
			}
			from, where = slices.Replace(from, i, i+1, t.Left, t.Right), conjoin(t.On, where)
		}
	}
}

// checkTargetJoined rejects UPDATE t FROM t a where nothing is said of t itself. It would change every row.
func (p *parser) checkTargetJoined(target *ast.TableRef, from []ast.TableExpr, clauses ...any) {
	if !p.dialect.Teradata() || target.Alias.Name != "" || from == nil {
		return
	}
	alias, mentioned := "", false
	ast.Inspect(from, func(n ast.Node) bool {
		if t, ok := n.(*ast.TableRef); ok && slices.Equal(t.Parts, target.Parts) {
			alias = t.Alias.Name
		}
		_, isJoin := n.(*ast.Join)
		return isJoin
	})
	ast.Inspect(clauses, func(n ast.Node) bool {
		if ref, ok := n.(*ast.ColumnRef); ok && len(ref.Parts) > 1 && ref.Parts[len(ref.Parts)-2] == target.Last() {
			mentioned = true
		}
		return !mentioned
	})
	if alias != "" && !mentioned {
		p.invalid(target.Pos, "FROM calls this table %q, so name it by that alias here too", alias)
	}
}

// placement passes HASH BY and LOCAL ORDER BY after an INSERT's query. They choose only where rows are stored.
func (p *parser) placement() {
	if p.dialect.Teradata() && p.acceptPhrase("hash", "by") {
		commaList(p, p.expr)
	}
	if p.dialect.Teradata() && p.accept("local") {
		p.expect("order", "by")
		commaList(p, p.orderItem)
	}
}

// exposes reports whether a table of that name or alias is in t.
func exposes(t ast.TableExpr, name []string) bool {
	switch t := t.(type) {
	case *ast.Join:
		return t.Alias.Name == "" && (exposes(t.Right, name) || exposes(t.Left, name))
	case *ast.TableRef:
		parts := t.Parts
		if t.Alias.Name != "" {
			parts = []string{t.Alias.Name}
		}
		return len(name) <= len(parts) && slices.Equal(parts[len(parts)-len(name):], name) // A shorter name may mean another schema's table.
	}
	return false
}

// conjoin is a AND b, where either may be nil.
func conjoin(a, b ast.Expr) ast.Expr {
	if a == nil {
		return b
	} else if b == nil {
		return a
	}
	return &ast.Operator{Pos: ast.Pos(b.Position()), Op: "and", Left: a, Right: b}
}

// errorLogging refuses the clause that would send failing rows to an error table.
func (p *parser) errorLogging() {
	if p.atErrorLogging() {
		p.refuse("LOGGING ERRORS")
	}
}

func (p *parser) atErrorLogging() bool {
	return p.at("logging") && (p.ahead.key == "errors" || p.ahead.key == "all")
}
