package parser

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

// blockState is what the parser knows of the SELECT that it is in.
type blockState struct {
	query         *ast.Query    // Made for a TOP or an ORDER BY that is this SELECT's own.
	grouped       []*ast.Window // Those of its ordered functions.
	inOrderedCall bool
}

// selection parses a SELECT with Teradata's clauses. An ORDER BY is its own unless it ends a set operation.
func (p *parser) selection(ownsOrder bool) ast.QueryBody {
	outer := p.block
	p.block = blockState{}
	s := p.selectBlock()
	for more := true; more; {
		more = p.sampleClause(s) || p.dialect.Teradata() && p.laterClause(s, ownsOrder)
	}
	p.partitionByGroups(s)
	q := p.block.query
	if p.block = outer; q == nil {
		return s
	}
	// With no order, no rows are tied.
	q.Pos, q.Body, q.WithTies = s.Pos, s, q.WithTies && (q.OrderBy != nil || ownsOrder && p.at("order"))
	return q
}

// laterOperand parses the right side of a set operation.
func (p *parser) laterOperand() ast.QueryBody {
	if p.at("select") {
		return p.selection(false)
	}
	return p.simpleQuery()
}

// laterClause parses a clause if one is next, since Teradata takes them in any order.
func (p *parser) laterClause(s *ast.Select, ownsOrder bool) bool {
	condition := func(e *ast.Expr) {
		p.once(*e != nil, describe(p.tok.key))
		*e = p.condition(p.tok.key)
	}
	switch {
	case p.at("from") && s.From == nil:
		p.next()
		s.From = p.fromList()
	case p.at("where") && p.whereTexts == nil:
		condition(&s.Where)
	case p.at("having"):
		condition(&s.Having)
	case p.at("qualify"):
		condition(&s.Qualify)
	case p.at("group"):
		p.once(s.GroupBy != nil, "GROUP BY")
		if p.expect("group", "by"); !p.groupByTime(s) {
			s.GroupBy = commaList(p, p.groupItem)
		}
	case p.at("order") && ownsOrder && p.whereTexts == nil:
		if p.block.query == nil {
			p.block.query = &ast.Query{}
		}
		p.once(p.block.query.OrderBy != nil, "ORDER BY")
		p.block.query.OrderBy = p.orderBy()
	case p.at("with") && p.ahead.isName() && p.third().key == "(":
		p.refuse("a summary row (WITH ... BY)")
	default:
		return false
	}
	return true
}

// top parses TOP n [PERCENT] [WITH TIES], if it is next.
func (p *parser) top() {
	if !p.at("top") || p.ahead.kind != numberToken && p.ahead.kind != paramToken && p.ahead.key != ":" && (p.ahead.key != "(" || !p.dialect.Teradata()) {
		return
	}
	p.next()
	p.block.query = &ast.Query{Limit: p.bareOperand(), Percent: p.accept("percent"), WithTies: p.acceptPhrase("with", "ties")}
}

// bareOperand parses a count, after which a parenthesis starts something else.
func (p *parser) bareOperand() ast.Expr {
	if pos := p.tok.pos; p.tok.kind == numberToken {
		return &ast.Literal{Pos: pos, Kind: ast.NumberLiteral, Text: p.take()}
	}
	return p.primary()
}

func (p *parser) atSample() bool {
	next := &p.ahead
	return p.at("sample") && (next.kind == numberToken || next.kind == paramToken || next.key == ":" || next.key == "randomized" ||
		next.key == "with" && p.third().key == "replacement" || next.key == "when" && p.dialect.Teradata())
}

// sampleClause parses SAMPLE, if it is next. Every sample is drawn from all rows alike, as RANDOMIZED ALLOCATION asks.
func (p *parser) sampleClause(s *ast.Select) bool {
	if !p.atSample() {
		return false
	}
	p.once(s.Sample != nil, "SAMPLE")
	s.Sample = &ast.RowSample{Pos: p.next(), Replacement: p.acceptPhrase("with", "replacement")}
	p.acceptPhrase("randomized", "allocation")
	add := func(condition ast.Expr) {
		s.Sample.Strata = append(s.Sample.Strata, ast.Stratum{Condition: condition, Sizes: commaList(p, p.bareOperand)})
	}
	if !p.at("when") {
		add(nil)
		return true
	}
	for p.at("when") {
		condition := p.condition("when")
		p.expect("then")
		add(condition)
	}
	if p.accept("else") {
		add(nil)
	}
	p.expect("end")
	return true
}

// commonTables parses the entries of WITH. In Teradata each may say RECURSIVE for itself.
func (p *parser) commonTables(with *ast.With) []ast.CommonTable {
	if !p.dialect.Teradata() {
		return commaList(p, p.commonTable)
	}
	return inOrderOfUse(commaList(p, func() ast.CommonTable {
		with.Recursive = p.ahead.isName() && p.accept("recursive") || with.Recursive
		return p.commonTable()
	}))
}

// inOrderOfUse sorts common tables so that each follows those that it reads, as Teradata takes them in either order.
// Where they read each other, a name that is defined later means a stored table, as in PostgreSQL.
func inOrderOfUse(tables []ast.CommonTable) []ast.CommonTable {
	if len(tables) == 1 {
		return tables
	}
	places := make(map[string]int, len(tables))
	for i, t := range tables {
		places[t.Name.Name] = i
	}
	sorted, entered, done, circular := make([]ast.CommonTable, 0, len(tables)), make([]bool, len(tables)), make([]bool, len(tables)), false
	var add func(int)
	add = func(i int) {
		if entered[i] {
			circular = circular || !done[i]
			return
		}
		entered[i] = true
		var read []int
		ast.Inspect(&tables[i], func(n ast.Node) bool {
			if ref, ok := n.(*ast.TableRef); ok && len(ref.Parts) == 1 {
				if j, common := places[ref.Last()]; common && j != i {
					read = append(read, j)
				}
			}
			return true
		})
		for _, j := range read {
			add(j)
		}
		sorted, done[i] = append(sorted, tables[i]), true
	}
	for i := range tables {
		add(i)
	}
	if circular {
		return tables
	}
	return slices.Clip(sorted)
}

// atSetOperator reports whether a set operation is next. MINUS could also be an alias.
func (p *parser) atSetOperator() bool {
	if p.at("minus") {
		return p.ahead.key == "select" || p.ahead.key == "all" || p.ahead.key == "(" && (p.third().key == "select" || p.third().key == "(")
	}
	return p.at("union") || p.at("except") || p.at("intersect")
}

// atTeradataClause is atUnreservedClause for Teradata's clauses, and for those whose first words it does not reserve.
func (p *parser) atTeradataClause() bool {
	switch p.tok.key {
	case "minus":
		return p.atSetOperator()
	case "set": // After the FROM of an UPDATE.
		return p.dialect.Teradata()
	case "hash", "local":
		return p.dialect.Teradata() && (p.atPair("hash", "by") || p.atPair("local", "order"))
	case "logging":
		return p.atErrorLogging()
	case "sample":
		return p.atSample()
	case "pivot", "unpivot":
		return p.atReshape()
	case "limit", "offset", "returning", "tablesample":
		return p.ahead.beginsExpr() || p.ahead.key == "all"
	case "window":
		return p.ahead.isName() && p.third().key == "as"
	}
	return false
}
