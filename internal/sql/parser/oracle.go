package parser

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser/pseudo"
)

var zonedTime = regexp.MustCompile(`:\d\d(\.\d+)? *([-+]\d|[A-Za-z])`)

func (p *parser) oraclePrimary() ast.Expr {
	pos := p.tok.pos
	switch word := p.tok.key; {
	case p.tok.kind == stringToken && p.tok.text == "":
		return &ast.Literal{Pos: p.next(), Kind: ast.NullLiteral}
	case word == "date" && p.ahead.kind == stringToken:
		return p.typedLiteral(p.oracleType())
	case word == "timestamp" && p.ahead.kind == stringToken && zonedTime.MatchString(p.ahead.text):
		return p.typedLiteral(ast.TypeName{Pos: p.next(), Name: "timestamptz"})
	case (word == "sysdate" || word == "systimestamp") && p.ahead.key != "(":
		return call(p.next(), word)
	case (word == pseudo.Prior || word == pseudo.Root) && p.ahead.beginsExpr() && p.ahead.kind != operatorToken:
		p.next()
		p.nest()
		defer p.unnest()
		return operationAt(pos, word, nil, p.exprFrom(signLevel))
	case p.atPair("listagg", "("):
		return p.listAggregate()
	case p.atPair("ratio_to_report", "("):
		total := p.call(ast.Name{Pos: p.next(), Parts: []string{"sum"}})
		if len(total.Args) != 1 || total.Over == nil || total.Over.OrderBy != nil {
			p.invalid(pos, "RATIO_TO_REPORT takes one argument, and OVER without ORDER BY")
		}
		return operationAt(pos, "/", total.Args[0], call(pos, "nullif", total, wholeNumber(pos, "0")))
	case p.acceptPhrase("dbms_random", ".", "value"):
		if p.at("(") {
			return p.call(ast.Name{Pos: pos, Parts: []string{"dbms_random.value"}})
		}
		return call(pos, "dbms_random.value")
	case word == "rowid" && p.ahead.key != ".":
		p.refuse("ROWID")
	case p.tok.isName() && p.ahead.key == ".":
		return sequenceNumber(p.namedExpr())
	}
	return nil
}

// sequenceNumber turns s.NEXTVAL and s.CURRVAL into calls.
func sequenceNumber(e ast.Expr) ast.Expr {
	ref, ok := e.(*ast.ColumnRef)
	if !ok || ref.Last() != "nextval" && ref.Last() != "currval" {
		return e
	}
	var parts []string
	for _, part := range ref.Parts[:len(ref.Parts)-1] {
		parts = append(parts, QuoteIdent(part))
	}
	return call(ref.Pos, ref.Last(), stringLiteral(ref.Pos, strings.Join(parts, ".")))
}

func (p *parser) oracleLevel() precedence {
	if p.at("||") {
		return additiveLevel
	}
	return levelIf(p.at(pseudo.Optional) || p.atPair("keep", "("), castLevel)
}

func (p *parser) oracleInfix(left ast.Expr) ast.Expr {
	switch p.tok.key {
	case "||":
		return operationAt(p.next(), "||", left, p.exprFrom(multiplicativeLevel))
	case "keep":
		return p.keep(left)
	}
	if _, ok := left.(*ast.ColumnRef); !ok {
		p.invalid(p.tok.pos, "(+) can follow only a column")
	}
	return operationAt(p.next(), pseudo.Optional, nil, left)
}

func wholePartition(w *ast.Window, orderBy []ast.OrderItem) *ast.Window {
	w.OrderBy, w.Frame = orderBy, &ast.Frame{Pos: w.Pos, Unit: "rows", End: ast.FrameBound{Kind: ast.UnboundedFollowing}}
	return w
}

// partitionsOnly parses OVER, if it is next, for a call that states its own order.
func (p *parser) partitionsOnly() *ast.Window {
	if !p.accept("over") {
		return nil
	}
	w := p.window()
	if w.OrderBy != nil || w.Frame != nil {
		p.invalid(w.Pos, "this window takes only PARTITION BY")
	}
	return w
}

func (p *parser) listAggregate() ast.Expr {
	c := call(p.next(), "listagg")
	p.expect("(")
	mode := p.acceptOne("distinct", "unique", "all")
	c.Distinct, c.Args = mode != "" && mode != "all", []ast.Expr{p.expr()}
	separator := ast.Expr(stringLiteral(c.Pos, ""))
	if p.accept(",") {
		separator = call(c.Pos, "concat", p.expr())
	}
	// No list is too long, so none is cut.
	if p.acceptPhrase("on", "overflow") && p.expectOne("error", "truncate") == "truncate" {
		if p.tok.kind == stringToken {
			p.next()
		}
		if p.acceptOne("with", "without") != "" {
			p.expect("count")
		}
	}
	if p.expect(")"); p.acceptPhrase("within", "group", "(") {
		c.OrderBy = withoutConstants(p.orderBy(), ast.NullLiteral, ast.NumberLiteral, ast.StringLiteral)
		p.expect(")")
	}
	if c.Over = p.partitionsOnly(); c.Over != nil && !c.Distinct {
		c.Over, c.OrderBy = wholePartition(c.Over, c.OrderBy), nil
	}
	return joinedText(c, separator)
}

// keep parses KEEP (DENSE_RANK FIRST ...). The least value of the rows that rank first is
// the first value when the rows are ordered by rank and then by value.
func (p *parser) keep(aggregate ast.Expr) ast.Expr {
	c, ok := aggregate.(*ast.Call)
	if !ok || len(c.Args) != 1 || c.Over != nil || c.Filter != nil || c.Name.Last() != "min" && c.Name.Last() != "max" {
		p.refuse("KEEP after anything but MIN or MAX")
	}
	p.expect("keep", "(", "dense_rank")
	last := p.expectOne("first", "last") == "last"
	p.expect("order", "by")
	keys := commaList(p, p.orderItem)
	p.expect(")")
	for i, key := range keys {
		keys[i].Descending, keys[i].NullsFirst = key.Descending != last, key.NullsFirst != last
	}
	keys = append(keys, ast.OrderItem{Expr: c.Args[0], Descending: c.Name.Last() == "max"})
	if over := p.partitionsOnly(); over != nil {
		first := call(c.Pos, "first_value", c.Args...)
		first.Over = wholePartition(over, keys)
		return first
	}
	all := call(c.Pos, "array_agg", c.Args...)
	all.OrderBy = keys
	return &ast.Subscript{Pos: c.Pos, Operand: all, Low: one(c.Pos)}
}

// hierarchy parses CONNECT BY and START WITH, in either order.
func (p *parser) hierarchy(s *ast.Select) {
	if !p.isOracle() || !p.at("connect") && !p.at("start") {
		return
	}
	h := &ast.Hierarchy{Pos: p.tok.pos}
	if p.acceptPhrase("start", "with") {
		h.StartWith = p.expr()
	}
	p.expect("connect", "by")
	h.NoCycle, h.ConnectBy = p.accept("nocycle"), p.expr()
	if h.StartWith == nil && p.acceptPhrase("start", "with") {
		h.StartWith = p.expr()
	}
	if p.acceptPhrase("order", "siblings", "by") {
		h.Siblings = commaList(p, p.orderItem)
	}
	for i, key := range h.Siblings {
		for place, item := range s.Items {
			number, _ := key.Expr.(*ast.Literal)
			if item.Alias != "" && item.Alias == pseudo.Bare(key.Expr) || number != nil && isOrdinal(number, place) {
				h.Siblings[i].Expr = item.Expr
			}
		}
	}
	s.From = []ast.TableExpr{&ast.ShapedFrom{Pos: h.Pos, From: s.From, Hierarchy: h}}
}

func (p *parser) finishOracleBlock(s *ast.Select, q *ast.Query) {
	if err := pseudo.Select(s, q.OrderBy); err != nil {
		panic(failure{err})
	}
	liftOuterAggregates(s, q)
}

var oracleAggregates = wordSet("avg count max median min stddev string_agg sum variance")

func isOracleAggregate(e ast.Expr) bool {
	c, ok := e.(*ast.Call)
	return ok && c.Over == nil && oracleAggregates[c.Name.Last()]
}

// liftOuterAggregates makes two blocks of one that has an aggregate of aggregates, such as MAX(SUM(x)).
func liftOuterAggregates(s *ast.Select, q *ast.Query) {
	nests := func(e ast.Expr) bool {
		return isOracleAggregate(e) && pseudo.Find(isOracleAggregate, e.(*ast.Call).Args) != nil
	}
	if s.GroupBy == nil || q.OrderBy != nil || pseudo.Find(nests, s.Items) == nil {
		return
	}
	groups := *s
	groups.Items, groups.Distinct = nil, false
	*s = ast.Select{Pos: s.Pos, Items: s.Items, From: []ast.TableExpr{&ast.DerivedTable{Pos: s.Pos, Query: &ast.Query{Pos: s.Pos, Body: &groups}}}}
	lower := func(e *ast.Expr) {
		name := strconv.Itoa(len(groups.Items))
		groups.Items = append(groups.Items, ast.SelectItem{Expr: *e, Alias: name})
		*e = &ast.ColumnRef{Name: ast.Name{Pos: ast.Pos((*e).Position()), Parts: []string{name}}}
	}
	ast.Replace(func(e ast.Expr) ast.Expr {
		if !isOracleAggregate(e) {
			return nil
		}
		c := e.(*ast.Call)
		if len(c.Args) > 0 {
			lower(&c.Args[0])
		}
		for i := range c.OrderBy {
			lower(&c.OrderBy[i].Expr)
		}
		return e
	}, s.Items)
}

// lockedTable parses an entry of FOR UPDATE OF, which is a column, and returns its table.
func (p *parser) lockedTable(q *ast.Query) ast.Ident {
	name := p.name()
	if len(name.Parts) > 1 {
		return ast.Ident{Pos: name.Pos, Name: name.Parts[len(name.Parts)-2]}
	}
	if s, ok := q.Body.(*ast.Select); ok && len(s.From) == 1 {
		if table, ok := s.From[0].(*ast.TableRef); ok {
			return ast.Ident{Pos: name.Pos, Name: visibleName(table)}
		}
	}
	p.refuseAt(name.Pos, "FOR UPDATE OF a column without its table, in a join,")
	return ast.Ident{}
}

// oracleTypes maps the names that take no modifiers, or whose modifiers bound nothing here.
var oracleTypes = map[string]string{
	"integer": "int8", "int": "int8", "smallint": "int8", "pls_integer": "int4", "binary_integer": "int4",
	"binary_double": "float8", "binary_float": "float4", "float": "float8", "real": "float8",
	"clob": "text", "nclob": "text", "long": "text", "blob": "bytea", "raw": "bytea",
}

func (p *parser) oracleType() ast.TypeName {
	t, word := ast.TypeName{Pos: p.tok.pos}, p.tok.key
	switch {
	case p.acceptPhrase("long", "raw"):
		t.Name = "bytea"
	case oracleTypes[word] != "":
		p.next()
		t.Name = oracleTypes[word]
		p.typeModifiers()
	case word == "interval" && (p.ahead.key == "day" || p.ahead.key == "year"):
		t.Name = p.take()
		p.next()
		p.typeModifiers()
		p.expect("to")
		p.expectOne("second", "month")
		p.typeModifiers()
	case p.accept("date"):
		t.Name, t.Modifiers = "timestamp", []int{0}
	case word == "timestamp":
		const usualPlaces = 6 // They also tell it from a DATE.
		if t.Name, t.Modifiers = p.take(), p.typeModifiers(); t.Modifiers == nil {
			t.Modifiers = []int{usualPlaces}
		}
		if !p.acceptPhrase("without", "time", "zone") && (p.acceptPhrase("with", "time", "zone") || p.acceptPhrase("with", "local", "time", "zone")) {
			t.Name = "timestamptz"
		}
	case p.accept("number"):
		if t.Name = "numeric"; p.accept("(") {
			const widest = 38
			if t.Modifiers = []int{widest}; !p.accept("*") {
				t.Modifiers[0] = p.integer()
			} else if p.at(")") {
				t.Modifiers = nil
			}
			if p.accept(",") {
				t.Modifiers = append(t.Modifiers, p.integer())
			}
			p.expect(")")
		}
	case word == "varchar2", word == "nvarchar2", p.ahead.key == "(" && (word == "varchar" || word == "char" || word == "nchar"):
		if t.Name = "bpchar"; strings.Contains(p.take(), "var") {
			t.Name = "varchar"
		}
		if p.accept("(") {
			t.Modifiers = []int{p.integer()}
			p.acceptOne("byte", "char")
			p.expect(")")
		}
	}
	return t
}

// mayRecur reports whether a WITH that does not say RECURSIVE can be. Oracle has no such word, but asks for a list of columns.
func (p *parser) mayRecur(with *ast.With) bool {
	return p.isOracle() && slices.ContainsFunc(with.Tables, func(t ast.CommonTable) bool { return t.Columns != nil })
}
