package parser

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser/pseudo"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// bitOperators gives the order of those that share [otherLevel], loosest first.
var bitOperators = map[string]int{"|": 1, "&": 2, "<<": 3, ">>": 3}

func (p *parser) mysqlLevel() precedence {
	switch p.tok.key {
	case "or", "||", "xor":
		return orLevel
	case "&&":
		return andLevel
	case "=", "<>", "<", "<=", ">", ">=", "<=>":
		return comparisonLevel
	case "regexp", "rlike":
		return patternLevel
	case "not":
		return levelIf(p.ahead.key == "regexp" || p.ahead.key == "rlike", patternLevel)
	case "|", "&", "<<", ">>":
		return otherLevel
	case "div", "mod":
		return multiplicativeLevel
	case "collate":
		return collateLevel
	case "->", "->>":
		return castLevel
	}
	return notInfix
}

func (p *parser) mysqlInfix(left ast.Expr, level precedence) ast.Expr {
	if level == otherLevel {
		return p.bitOperation(left, 0)
	}
	pos, not := p.tok.pos, p.accept("not")
	switch op := p.operator(); op {
	case "or", "||":
		right := p.exprFrom(andLevel)
		for p.at("xor") { // It binds between OR and AND.
			right = p.mysqlInfix(right, orLevel)
			p.growTree()
		}
		return operationAt(pos, "or", left, right)
	case "&&":
		return operationAt(pos, "and", left, p.exprFrom(level+1))
	case "<=>":
		return operationAt(pos, "not", nil, operationAt(pos, "is distinct from", left, p.exprFrom(level+1)))
	case "regexp", "rlike":
		matches := call(pos, "regexp_like", left, p.exprFrom(level+1))
		if not {
			return operationAt(pos, "not", nil, matches)
		}
		return matches
	case "xor", "div", "mod":
		return call(pos, op, left, p.exprFrom(level+1))
	case "collate":
		return &ast.Collate{Pos: pos, Operand: left, Collation: mysqlCollation(p.optionValue())}
	case "->":
		return call(pos, "json_extract", left, p.primary())
	case "->>":
		return call(pos, "json_unquote", call(pos, "json_extract", left, p.primary()))
	default:
		if p.atQuantifier() {
			return p.quantified(pos, op, left)
		}
		return operationAt(pos, op, left, p.exprFrom(level+1))
	}
}

// bitOperation applies the operators that bind more tightly than some order.
func (p *parser) bitOperation(left ast.Expr, above int) ast.Expr {
	for order := bitOperators[p.tok.key]; order > above; order = bitOperators[p.tok.key] {
		pos := p.tok.pos
		left = operationAt(pos, p.operator(), left, p.bitOperation(p.exprFrom(additiveLevel), order))
		p.growTree()
	}
	return left
}

func (p *parser) mysqlPrimary() ast.Expr {
	pos := p.tok.pos
	switch word := p.tok.key; {
	case word == bytesKey:
		return call(pos, "unhex", stringLiteral(pos, p.take()))
	case p.tok.kind == stringToken:
		var text strings.Builder
		for p.tok.kind == stringToken && p.tok.key == "" {
			text.WriteString(p.take())
		}
		return stringLiteral(pos, text.String())
	case word == "!", word == "~", word == "binary":
		p.next()
		p.nest()
		defer p.unnest()
		if word == "!" {
			return operationAt(pos, "not", nil, p.exprFrom(signLevel))
		}
		if word == "binary" {
			return bytewise(pos, p.exprFrom(signLevel))
		}
		return operationAt(pos, word, nil, p.exprFrom(signLevel))
	case word == "@":
		p.refuse("a variable")
	case word == "interval":
		return p.mysqlInterval()
	case p.atPair("(", "values") && p.inDuplicateKey:
		return p.exprList()[0]
	case p.inDuplicateKey && (p.atPair("values", "(") || p.atPair("value", "(")):
		p.next()
		p.expect("(")
		defer p.expect(")")
		return &ast.ColumnRef{Name: ast.Name{Pos: pos, Parts: []string{"excluded", p.assignedColumn().Name}}}
	case p.ahead.key == "(":
		return p.mysqlCall()
	case word == "utc_timestamp", word == "utc_date", word == "utc_time":
		return call(p.next(), word)
	}
	return nil
}

func bytewise(pos ast.Pos, e ast.Expr) ast.Expr {
	return &ast.Collate{Pos: pos, Operand: call(pos, "concat", e), Collation: types.Bytewise.String()}
}

// mysqlCall parses the calls that have a syntax of their own.
func (p *parser) mysqlCall() ast.Expr {
	c := call(p.tok.pos, p.tok.key)
	switch word := p.tok.key; word {
	case "group_concat":
		return p.groupConcat()
	case "cast", "convert":
		return p.mysqlCast()
	case "count":
		if p.third().key == "distinct" {
			return countOfRows(p.call(ast.Name{Pos: p.next(), Parts: c.Name.Parts}))
		}
		return nil
	case "timestampdiff", "timestampadd":
		p.expect(word, "(")
		unit := p.intervalUnit()
		p.expect(",")
		if c.Args = commaList(p, p.expr); word == "timestampdiff" {
			c.Name.Parts[0] += ":" + unit
		} else if len(c.Args) == 2 {
			c = call(c.Pos, "date_add", c.Args[1], call(c.Pos, "interval:"+unit, c.Args[0]))
		}
	case "extract":
		p.expect(word, "(")
		c.Name.Parts[0] = p.intervalUnit()
		p.expect("from")
		c.Args = []ast.Expr{p.expr()}
	case "char", "time", "timestamp", "isnull", "schema":
		if p.expect(word, "("); !p.at(")") {
			c.Args = commaList(p, p.expr)
		}
	case "substr", "mid":
		p.expect(word, "(")
		p.substringArguments(c)
	case "json_array", "json_arrayagg", "json_objectagg":
		return p.call(ast.Name{Pos: p.next(), Parts: c.Name.Parts})
	case "match":
		p.refuse("MATCH ... AGAINST")
	default:
		return nil
	}
	p.expect(")")
	return c
}

// countOfRows counts, for several arguments, their combinations that have no NULL.
func countOfRows(c *ast.Call) ast.Expr {
	if len(c.Args) > 1 {
		row := &ast.Row{Pos: c.Pos, Fields: c.Args}
		c.Args, c.Filter = []ast.Expr{row}, ast.And(c.Filter, &ast.Is{Pos: c.Pos, Operand: row, Test: "null", Not: true})
	}
	return c
}

var intervalUnits = strings.Fields(`microsecond second minute hour day week month quarter year
	year_month day_hour day_minute day_second hour_minute hour_second minute_second`)

func (p *parser) intervalUnit() string {
	unit := strings.TrimPrefix(p.tok.key, "sql_tsi_")
	if !slices.Contains(intervalUnits, unit) {
		p.expected("a unit, such as DAY")
	}
	p.next()
	return unit
}

func (p *parser) mysqlInterval() ast.Expr {
	pos := p.next()
	p.nest()
	count := p.expr()
	p.unnest()
	if _, isText := count.(*ast.Literal); isText && !slices.Contains(intervalUnits, p.tok.key) {
		return &ast.Cast{Pos: pos, Operand: count, Type: ast.TypeName{Pos: pos, Name: "interval"}}
	}
	return call(pos, "interval:"+p.intervalUnit(), count)
}

func (p *parser) groupConcat() ast.Expr {
	c := call(p.next(), "group_concat")
	p.expect("(")
	c.Distinct, c.Args, c.OrderBy = p.accept("distinct"), commaList(p, p.expr), p.orderBy()
	for i, key := range c.OrderBy {
		for place, arg := range c.Args {
			if number, ok := key.Expr.(*ast.Literal); ok && isOrdinal(number, place) {
				c.OrderBy[i].Expr = arg
			}
		}
	}
	separator := stringLiteral(c.Pos, ",")
	if p.accept("separator") {
		separator.Pos = p.tok.pos
		separator.Text = p.stringConstant()
	}
	if p.at("limit") {
		p.refuse("LIMIT in GROUP_CONCAT")
	}
	p.expect(")")
	return joinedText(c, separator)
}

func isOrdinal(number *ast.Literal, place int) bool {
	return number.Kind == ast.NumberLiteral && number.Text == strconv.Itoa(place+1)
}

// mysqlCast parses CAST and CONVERT. Those to MySQL's own targets are calls, since they take values that a cast would refuse.
func (p *parser) mysqlCast() ast.Expr {
	pos := p.next()
	p.expect("(")
	defer p.expect(")")
	operand := p.expr()
	if p.expectOne("as", ",", "using") == "using" {
		p.label()
		return call(pos, "concat", operand)
	}
	switch target := p.acceptOne("signed", "unsigned", "char", "nchar", "binary", "date"); target {
	case "signed", "unsigned":
		p.acceptOne("integer", "int")
		return call(pos, "as:"+target, operand)
	case "binary":
		return bytewise(pos, operand)
	case "date":
		return call(pos, target, operand)
	case "char", "nchar":
		text := call(pos, "concat", operand)
		if p.accept("(") {
			text = call(pos, "left", text, wholeNumber(pos, strconv.Itoa(p.integer())))
			p.expect(")")
		}
		if p.acceptPhrase("character", "set") || p.accept("charset") {
			p.label()
		}
		return text
	}
	to := p.typeName()
	switch {
	case to.Array:
	case to.Name == "timestamp":
		operand = call(pos, "timestamp", operand)
	case to.Name == "numeric", strings.HasPrefix(to.Name, "int") && to.Name != "interval", strings.HasPrefix(to.Name, "float"):
		operand = call(pos, "as:number", operand)
	}
	return &ast.Cast{Pos: pos, Operand: operand, Type: to}
}

var selectHints = wordSet(`high_priority straight_join sql_small_result sql_big_result sql_buffer_result sql_cache sql_no_cache`)

// selectModifiers parses the words after SELECT that only Oracle or MySQL has.
func (p *parser) selectModifiers() (distinct bool) {
	for p.isMySQL() && selectHints[p.tok.key] {
		p.next()
	}
	if p.isMySQL() && p.at("sql_calc_found_rows") {
		p.refuse("SQL_CALC_FOUND_ROWS")
	}
	return (p.isOracle() || p.dialect.Teradata()) && p.accept("unique") || p.isMySQL() && p.accept("distinctrow")
}

// quotedAlias parses a string as the name of a select item.
func (p *parser) quotedAlias() (name string, ok bool) {
	if p.isMySQL() && p.at("as") && p.ahead.kind == stringToken {
		p.next()
	}
	if !p.isMySQL() || p.tok.kind != stringToken {
		return "", false
	}
	return truncate(lowerASCII(p.take()), maxNameBytes), true
}

// indexHints passes advice to MySQL's planner.
func (p *parser) indexHints() {
	for p.isMySQL() && p.acceptOne("use", "force", "ignore") != "" {
		if p.expectOne("index", "key"); p.accept("for") && p.expectOne("join", "order", "group") != "join" {
			p.expect("by")
		}
		p.skipParentheses()
	}
}

// looseJoin parses an inner join in MySQL, where the condition is optional however the join is spelled.
func (p *parser) looseJoin(left ast.TableExpr) ast.TableExpr {
	j := &ast.Join{Pos: p.tok.pos, Left: left}
	if !p.isMySQL() || p.acceptOne("join", "straight_join") == "" && !p.acceptPhrase("inner", "join") && !p.acceptPhrase("cross", "join") {
		return nil
	}
	if j.Right = p.tablePrimary(); p.accept("using") {
		j.Using = parenList(p, p.ident)
	} else if !p.atPair("on", "duplicate") {
		j.On = p.condition("on")
	}
	return j
}

func (p *parser) withRollup(s *ast.Select) {
	if p.isMySQL() && p.acceptPhrase("with", "rollup") {
		if slices.ContainsFunc(s.GroupBy, func(g ast.GroupItem) bool { return g.Kind != ast.GroupExprs }) {
			p.invalid(s.GroupBy[0].Pos, "WITH ROLLUP follows only plain expressions")
		}
		s.GroupBy = []ast.GroupItem{{Pos: s.GroupBy[0].Pos, Kind: ast.GroupRollup, Items: s.GroupBy}}
	}
}

var mysqlAggregates = wordSet(`any_value array_agg avg bit_and bit_or bit_xor count json_arrayagg json_objectagg max min std stddev stddev_pop
	stddev_samp string_agg sum var_pop var_samp variance`)

func isMySQLAggregate(e ast.Expr) bool {
	c, ok := e.(*ast.Call)
	return ok && c.Over == nil && mysqlAggregates[c.Name.Last()]
}

// groupedValue returns what a key of GROUP BY stands for, which may be the position or the alias of an item.
func groupedValue(key ast.Expr, items []ast.SelectItem) ast.Expr {
	number, _ := key.(*ast.Literal)
	for place, item := range items {
		isOwnName := func(e ast.Expr) bool { return pseudo.Bare(e) == item.Alias }
		if number != nil && isOrdinal(number, place) || item.Alias != "" && isOwnName(key) && pseudo.Find(isOwnName, item.Expr) == nil {
			return item.Expr
		}
	}
	return key
}

// finishMySQLBlock lets HAVING read the select list, and puts the totals of WITH ROLLUP after their rows.
func finishMySQLBlock(s *ast.Select, q *ast.Query) {
	q.OrderBy = withoutConstants(q.OrderBy, ast.NullLiteral)
	if len(s.GroupBy) == 1 && s.GroupBy[0].Kind == ast.GroupRollup && q.OrderBy == nil && !s.Distinct {
		for _, group := range s.GroupBy[0].Items {
			for _, key := range group.Exprs {
				isTotal := call(s.Pos, "grouping", groupedValue(key, s.Items))
				q.OrderBy = append(q.OrderBy, ast.OrderItem{Expr: isTotal}, ast.OrderItem{Expr: key, NullsFirst: true})
			}
		}
	}
	if _, seen := s.Having.(*ast.Is); s.Having == nil || seen && s.Having.Position() == s.Position() {
		return
	}
	aliased := map[string]ast.Expr{}
	for _, item := range s.Items {
		// A column of GROUP BY comes before an alias that is computed from it.
		isOwnName := func(e ast.Expr) bool { return pseudo.Bare(e) == item.Alias }
		if item.Alias != "" && (pseudo.Find(isOwnName, item.Expr) == nil || pseudo.Find(isOwnName, s.GroupBy) == nil) {
			aliased[item.Alias] = item.Expr
		}
	}
	ast.Replace(func(e ast.Expr) ast.Expr {
		if isMySQLAggregate(e) {
			return e
		}
		return aliased[pseudo.Bare(e)]
	}, &s.Having)
	if s.GroupBy == nil && pseudo.Find(isMySQLAggregate, s.Items, &s.Having, q.OrderBy) == nil {
		s.Where, s.Having = ast.And(s.Where, s.Having), nil
	} else {
		s.Having = &ast.Is{Pos: s.Pos, Operand: s.Having, Test: "true"} // Its position shows that the names have been replaced.
	}
}

// mysqlRowCount parses the count of LIMIT a, b. It returns nil for the greatest, which is how MySQL says all the rest.
func (p *parser) mysqlRowCount() ast.Expr {
	if p.tok.kind == numberToken && p.tok.text == "18446744073709551615" {
		p.next()
		return nil
	}
	return p.expr()
}
