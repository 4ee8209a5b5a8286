package parser

import (
	"cmp"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

// startsQuery reports whether a query that is not in parentheses starts with two keys.
func startsQuery(first, second string) bool {
	return first == "select" || first == "with" || first == "table" || first == "values" && second == "("
}

func (p *parser) atQuery() bool { return startsQuery(p.tok.key, p.ahead.key) || p.atTemporal() }

func (p *parser) atChange() bool {
	return p.at("insert") || p.at("update") || p.at("delete") || p.at("merge")
}

func (p *parser) query() *ast.Query {
	if p.atEnclosure() {
		return p.enclosedQuery()
	} else if p.atTemporal() || p.atPair("as", "of") {
		return p.temporalQuery()
	}
	p.viewLocks()
	outer := p.beginTree()
	pos := p.tok.pos
	q := p.queryAfter(pos, p.with())
	p.endTree(outer)
	return q
}

func (p *parser) parenQuery() *ast.Query {
	p.expect("(")
	q := p.query()
	p.expect(")")
	return q
}

// queryAfter parses the query that follows a WITH clause, which may be nil.
func (p *parser) queryAfter(pos ast.Pos, with *ast.With) *ast.Query {
	q := p.queryFrom(p.simpleQuery())
	if with == nil {
		return q
	}
	if q.With != nil || q.Temporal != nil {
		q = &ast.Query{Body: q}
	}
	q.Pos, q.With = pos, with
	return q
}

// queryFrom parses the rest of a query whose first operand has been read.
func (p *parser) queryFrom(first ast.QueryBody) *ast.Query {
	body := p.setOperations(first)
	// As in PostgreSQL, the clauses after a parenthesised query join those inside it.
	q, ok := body.(*ast.Query)
	if !ok {
		q = &ast.Query{Pos: ast.Pos(first.Position()), Body: body}
	}
	if p.at("order") && (p.whereTexts == nil || !p.atIndexOrder()) {
		p.once(q.OrderBy != nil, "ORDER BY")
		q.OrderBy = p.orderBy()
	}
	p.rowLocks(q)
	p.limits(q)
	p.rowLocks(q)
	p.finishQuery(q.Body, q)
	return q
}

// once rejects the clause that is next if it has been stated before.
func (p *parser) once(stated bool, clause string) {
	if stated {
		p.invalid(p.tok.pos, "%s is stated more than once", clause)
	}
}

func (p *parser) with() *ast.With {
	if !p.accept("with") {
		return nil
	}
	intoAllowed := p.intoAllowed
	p.intoAllowed = false
	with := &ast.With{Recursive: p.ahead.isName() && p.accept("recursive")}
	with.Tables = p.commonTables(with)
	with.Recursive = with.Recursive || p.mayRecur(with)
	p.intoAllowed = intoAllowed
	return with
}

func (p *parser) commonTable() ast.CommonTable {
	table := ast.CommonTable{Name: p.ident(), Columns: p.optionalIdents()}
	p.expect("as")
	if p.accept("materialized") {
		table.Materialized = new(true)
	} else if p.acceptPhrase("not", "materialized") {
		table.Materialized = new(false)
	}
	p.expect("(")
	outer, pos := p.beginTree(), p.tok.pos
	if p.atTemporal() || p.atEnclosure() {
		table.Query = p.query()
	} else if with := p.with(); p.atChange() {
		table.Change = p.change(with)
		if update, ok := table.Change.(*ast.Update); ok && update.Else != nil {
			p.refuseAt(update.Else.Pos, "ELSE INSERT inside WITH")
		}
	} else {
		table.Query = p.queryAfter(pos, with)
	}
	p.endTree(outer)
	if p.expect(")"); p.at("search") || p.at("cycle") {
		p.refuse("the " + strings.ToUpper(p.tok.key) + " clause")
	}
	p.growTree() // Each table may read the one before.
	return table
}

func (p *parser) setOperations(first ast.QueryBody) ast.QueryBody {
	left := p.intersections(first)
	for p.atSetOperator() {
		op := p.setOperator(left)
		right := p.laterOperand()
		if !p.isOracle() { // There INTERSECT binds no more tightly than the others.
			right = p.intersections(right)
		}
		op.Right = bare(right)
		left = op
	}
	return left
}

func (p *parser) intersections(left ast.QueryBody) ast.QueryBody {
	for p.at("intersect") {
		op := p.setOperator(left)
		op.Right = bare(p.laterOperand())
		left = op
	}
	return left
}

func (p *parser) setOperator(left ast.QueryBody) *ast.SetOp {
	p.growTree()
	pos := p.tok.pos
	if p.at("minus") {
		p.tok.text = "except"
	}
	return &ast.SetOp{Pos: pos, Op: p.take(), All: p.acceptOne("all", "distinct") == "all", Left: bare(left)}
}

// bare strips parentheses that carry no clause.
func bare(body ast.QueryBody) ast.QueryBody {
	if q, ok := body.(*ast.Query); ok && q.With == nil && q.OrderBy == nil && q.Limit == nil && q.Offset == nil && q.Locks == nil && q.Temporal == nil {
		return q.Body
	}
	return body
}

func (p *parser) simpleQuery() ast.QueryBody {
	switch p.tok.key {
	case "select":
		return p.selection(true)
	case "values":
		p.intoAllowed = false
		return &ast.Values{Pos: p.next(), Rows: commaList(p, p.sparseRow)}
	case "table":
		p.intoAllowed = false
		pos := p.next()
		return &ast.Select{
			Pos:   pos,
			Items: []ast.SelectItem{{Expr: &ast.Star{Pos: pos}}},
			From:  []ast.TableExpr{&ast.TableRef{Name: p.tableName(), Server: p.server(), AsOf: p.optionalAsOf()}},
		}
	case "(":
		return p.parenQuery()
	}
	if p.atTemporal() {
		return p.temporalQuery()
	}
	p.expected("SELECT, VALUES or TABLE")
	return nil
}

func (p *parser) exprList() []ast.Expr { return parenList(p, p.expr) }

func (p *parser) selectBlock() *ast.Select {
	outer, intoAllowed := p.beginTree(), p.intoAllowed
	defer func(joins int) { p.openJoins = joins }(p.openJoins)
	p.intoAllowed, p.openJoins = false, 0
	s := &ast.Select{Pos: p.next(), Normalize: p.normalize()}
	distinct := p.selectModifiers() || p.acceptOne("distinct", "all") == "distinct"
	if distinct && p.accept("on") {
		s.DistinctOn = p.exprList()
	} else {
		s.Distinct = distinct
	}
	if p.top(); distinct || p.tok.isName() || !p.atSelectListEnd() {
		s.Items = commaList(p, p.selectItem)
	}
	if p.at("into") {
		p.selectInto(intoAllowed)
	}
	if p.accept("from") {
		s.From = p.fromList()
	}
	if p.accept("where") {
		where := p.exprWithText(orLevel)
		if s.Where = where.Expr; p.whereTexts != nil {
			p.whereTexts[s] = where.Text
		}
	}
	if p.hierarchy(s); p.isOracle() {
		s.Having = p.condition("having")
	}
	if p.accept("group") {
		p.expect("by")
		s.GroupByDistinct = p.acceptOne("distinct", "all") == "distinct"
		if !p.groupByTime(s) {
			s.GroupBy = commaList(p, p.groupItem)
			p.withRollup(s)
		}
	}
	if s.Having == nil {
		s.Having = p.condition("having")
	}
	s.Qualify = p.condition("qualify")
	if p.accept("window") {
		s.Windows = commaList(p, p.namedWindow)
	}
	if s.Qualify == nil {
		s.Qualify = p.condition("qualify")
	}
	s.Expand = p.expand()
	p.endTree(outer)
	return s
}

func (p *parser) atSelectListEnd() bool {
	switch p.tok.key {
	case ";", ")", "into", "from", "where", "group", "having", "window", "union", "intersect", "except",
		"order", "limit", "offset", "fetch", "for":
		return true
	}
	return p.tok.kind == endToken
}

// condition parses the expression after a keyword, if the keyword is next.
func (p *parser) condition(keyword string) ast.Expr {
	if !p.accept(keyword) {
		return nil
	}
	return p.expr()
}

func (p *parser) selectItem() ast.SelectItem {
	if p.at("*") {
		return ast.SelectItem{Expr: &ast.Star{Pos: p.next()}}
	}
	item := ast.SelectItem{Expr: p.expr()}
	item.Alias = ast.NamedBy(item.Expr)
	if alias, quoted := p.quotedAlias(); quoted {
		item.Alias = alias
	} else if p.accept("as") || p.tok.isLabel() && !p.tok.needsAs && !p.atUnreservedClause() {
		item.Alias, item.Spelled = p.spelledLabel()
		item.Expr = p.afterAlias(item.Expr)
	}
	return item
}

// atUnreservedClause reports whether a word that could be an alias starts a clause instead.
func (p *parser) atUnreservedClause() bool {
	switch p.tok.key {
	case "qualify":
		return p.ahead.beginsExpr() || (p.ahead.key == "left" || p.ahead.key == "right") && p.third().key == "("
	case "partition", "distribute", "partitioned", "sorted":
		return p.ahead.key == "by"
	case "expand":
		return p.atExpand()
	case "validtime", "transactiontime":
		return p.atTableTimes()
	case "tblproperties":
		return p.ahead.key == "(" && p.third().kind == stringToken
	case "no":
		return p.ahead.key == "primary"
	case "primary":
		return p.ahead.key == "index"
	case "unique":
		return p.ahead.key == "primary" || p.ahead.key == "index"
	}
	return p.atTeradataClause()
}

func (p *parser) selectInto(allowed bool) {
	if !allowed {
		p.invalid(p.tok.pos, "INTO is allowed only in the first SELECT of a statement")
	}
	p.into = &ast.CreateTable{Pos: p.next()}
	if p.ahead.isName() || p.ahead.key == "table" {
		p.into.Temporary = p.modifiers().isTemporary()
	}
	p.accept("table")
	p.into.Name = p.name()
}

func (p *parser) groupItem() ast.GroupItem {
	item := ast.GroupItem{Pos: p.tok.pos}
	switch {
	case p.acceptPhrase("(", ")"):
		return item
	case p.acceptPhrase("grouping", "sets"):
		item.Kind, item.Items = ast.GroupSets, parenList(p, p.groupItem)
	case p.atPair("rollup", "("):
		p.next()
		item.Kind, item.Items = ast.GroupRollup, parenList(p, p.groupExprs)
	case p.atPair("cube", "("):
		p.next()
		item.Kind, item.Items = ast.GroupCube, parenList(p, p.groupExprs)
	default:
		return p.groupExprs()
	}
	return item
}

func (p *parser) groupExprs() ast.GroupItem {
	pos := p.tok.pos
	parenthesised := p.at("(")
	e := p.expr()
	if row, ok := e.(*ast.Row); ok && parenthesised {
		return ast.GroupItem{Pos: pos, Exprs: row.Fields}
	}
	return ast.GroupItem{Pos: pos, Exprs: []ast.Expr{e}}
}

func (p *parser) orderBy() []ast.OrderItem {
	if !p.accept("order") {
		return nil
	}
	p.expect("by")
	return commaList(p, p.orderItem)
}

func (p *parser) orderItem() ast.OrderItem {
	key := p.expr()
	if !p.accept("using") {
		return p.directed(key, p.acceptOne("asc", "desc") == "desc")
	} else if !p.at("<") && !p.at(">") {
		p.refuse("ORDER BY with an operator other than < or >")
	}
	return p.directed(key, p.operator() == ">")
}

// directed parses where the NULLs of a key go.
func (p *parser) directed(key ast.Expr, descending bool) ast.OrderItem {
	return ast.OrderItem{Expr: key, Descending: descending, NullsFirst: p.nullsFirst(descending != (p.dialect.Teradata() || p.isMySQL()))}
}

func (p *parser) nullsFirst(byDefault bool) bool {
	if !p.accept("nulls") {
		return byDefault
	}
	return p.expectOne("first", "last") == "first"
}

func (p *parser) limits(q *ast.Query) {
	for {
		switch p.tok.key {
		case "limit":
			p.once(q.Limit != nil, "LIMIT")
			if p.next(); !p.accept("all") {
				q.Limit = p.expr()
			}
			if p.isMySQL() && q.Limit != nil && p.accept(",") {
				q.Offset, q.Limit = q.Limit, p.mysqlRowCount()
			} else if p.at(",") {
				p.fail(p.tok.pos, p.unexpected().WithHint("Write LIMIT count OFFSET start."))
			}
		case "offset":
			p.once(q.Offset != nil, "OFFSET")
			p.next()
			q.Offset = p.expr()
			p.acceptOne("row", "rows")
		case "fetch":
			p.once(q.Limit != nil, "LIMIT or FETCH")
			p.fetchFirst(q)
		default:
			return
		}
	}
}

func (p *parser) fetchFirst(q *ast.Query) {
	pos := p.next()
	p.expectOne("first", "next")
	if !p.at("row") && !p.at("rows") {
		q.Limit = p.expr()
	}
	q.Limit = cmp.Or[ast.Expr](q.Limit, one(pos))
	q.Percent = p.isOracle() && p.accept("percent")
	p.expectOne("row", "rows")
	if q.WithTies = p.expectOne("only", "with") == "with"; q.WithTies {
		if p.expect("ties"); q.OrderBy == nil {
			p.invalid(pos, "WITH TIES needs an ORDER BY clause")
		}
	}
}
