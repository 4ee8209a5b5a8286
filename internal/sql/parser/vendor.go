package parser

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"slices"
)

// The common grammar offers each of these places to Oracle's and to MySQL's. One that has nothing of its own
// there consumes nothing, and returns nil or false.

func (l *lexer) isOracle() bool { return l.dialect == dialect.Oracle }
func (l *lexer) isMySQL() bool  { return l.dialect == dialect.MySQL }
func (l *lexer) isVendor() bool { return l.isOracle() || l.isMySQL() }

// byVendor applies the rule of the parser's dialect.
func byVendor[T any](p *parser, oracle, mysql func(*parser) T) (none T) {
	switch p.dialect {
	case dialect.Oracle:
		return oracle(p)
	case dialect.MySQL:
		return mysql(p)
	}
	return none
}

func (p *parser) vendorStatement() ast.Statement {
	return byVendor(p, (*parser).oracleStatement, (*parser).mysqlStatement)
}

func (p *parser) vendorPrimary() ast.Expr {
	return byVendor(p, (*parser).oraclePrimary, (*parser).mysqlPrimary)
}

func (p *parser) vendorLevel() precedence {
	return byVendor(p, (*parser).oracleLevel, (*parser).mysqlLevel)
}

// vendorInfix parses an operator to which vendorLevel gave a level.
func (p *parser) vendorInfix(left ast.Expr, level precedence) ast.Expr {
	if p.isOracle() {
		return p.oracleInfix(left)
	}
	return p.mysqlInfix(left, level)
}

// vendorType has no name if the type is the common grammar's.
func (p *parser) vendorType() ast.TypeName {
	return byVendor(p, (*parser).oracleType, (*parser).mysqlType)
}

func (p *parser) vendorChange(with *ast.With) ast.Statement {
	switch p.dialect {
	case dialect.Oracle:
		return p.oracleChange(with)
	case dialect.MySQL:
		return p.mysqlChange(with)
	}
	return nil
}

// finishQuery rewrites a query's blocks, now that their ORDER BY is known.
func (p *parser) finishQuery(body ast.QueryBody, q *ast.Query) {
	if !p.isVendor() {
		return
	}
	switch body := body.(type) {
	case *ast.SetOp:
		p.finishQuery(body.Left, &ast.Query{})
		p.finishQuery(body.Right, &ast.Query{})
	case *ast.Select:
		if p.isOracle() {
			p.finishOracleBlock(body, q)
		} else {
			finishMySQLBlock(body, q)
		}
	}
}

// vendorTable parses DUAL, which has one row.
func (p *parser) vendorTable() ast.TableExpr {
	if !p.isVendor() {
		return nil
	}
	if p.atPair("sys", ".") && p.third().text == "dual" {
		p.expect("sys", ".")
	}
	if p.tok.text != "dual" || !p.tok.isLabel() || p.ahead.key == "." {
		return nil
	}
	pos := p.next()
	row := &ast.Select{Pos: pos, Items: []ast.SelectItem{{Expr: stringLiteral(pos, "X"), Alias: "dummy"}}}
	table := &ast.DerivedTable{Pos: pos, Query: &ast.Query{Pos: pos, Body: row}, Alias: p.alias()}
	if table.Alias.Name == "" {
		table.Alias.Name = "dual"
	}
	return table
}

// assignedColumn parses a column that is given a value. Oracle and MySQL let its table come first.
func (p *parser) assignedColumn() ast.Ident {
	column := p.ident()
	if !p.isVendor() || !p.at(".") {
		return column
	}
	name := p.nameFrom(column.Pos, column.Name)
	p.assignedTables = append(p.assignedTables, ast.Ident{Pos: name.Pos, Name: name.Parts[len(name.Parts)-2]})
	return ast.Ident{Pos: name.Pos, Name: name.Last()}
}

// checkAssignedTables insists that the columns assigned since the last call were those of one table.
func (p *parser) checkAssignedTables(table *ast.TableRef) {
	for _, named := range p.assignedTables {
		if named.Name != visibleName(table) {
			p.invalid(named.Pos, "only the columns of %q can be assigned here", visibleName(table))
		}
	}
	p.assignedTables = nil
}

func visibleName(table *ast.TableRef) string {
	if table.Alias.Name != "" {
		return table.Alias.Name
	}
	return table.Last()
}

// vendorTableClause parses a clause that follows the columns of CREATE TABLE.
func (p *parser) vendorTableClause(s *ast.CreateTable) bool {
	return p.isOracle() && p.oracleStorage() || p.isMySQL() && p.mysqlTableOption(s)
}

func (p *parser) vendorColumnAttribute(column *ast.ColumnDef, all *constraints) bool {
	return p.isOracle() && p.oracleColumnAttribute(column) || p.isMySQL() && p.mysqlColumnAttribute(column, all)
}

// tableActions parses what follows ALTER TABLE and its name.
func (p *parser) tableActions(table ast.Name) (all []ast.AlterAction) {
	for more := true; more; more = p.accept(",") || p.isOracle() && (p.at("add") || p.at("modify")) {
		var own []ast.AlterAction
		if p.isOracle() {
			own = p.oracleActions()
		} else if p.isMySQL() {
			own = p.mysqlActions(table)
		}
		if own == nil {
			own = append(own, p.tableAction())
		}
		all = append(all, own...)
	}
	return all
}

// skipParentheses passes a list that has no bearing on any result.
func (p *parser) skipParentheses() {
	outside := p.nesting
	for p.expect("("); p.nesting > outside; p.next() {
		if p.tok.kind == endToken || p.at(";") {
			p.expected(`")"`)
		}
	}
}

// noEffect is a statement that does nothing but record, as a setting, what it asked for.
func noEffect(pos ast.Pos, name, value string) ast.Statement {
	return &ast.Set{Pos: pos, Name: name, Values: []string{value}}
}

func operationAt(pos ast.Pos, op string, left, right ast.Expr) ast.Expr {
	return &ast.Operator{Pos: pos, Op: op, Left: left, Right: right}
}

func wholeNumber(pos ast.Pos, digits string) ast.Expr {
	return &ast.Literal{Pos: pos, Kind: ast.NumberLiteral, Text: digits}
}

// joinedText is the aggregate that lists values in an order.
func joinedText(c *ast.Call, separator ast.Expr) ast.Expr {
	value := ast.Expr(call(c.Pos, "concat", c.Args...))
	if !c.Distinct {
		list := call(c.Pos, "string_agg", value, separator)
		list.OrderBy, list.Over = c.OrderBy, c.Over
		return list
	}
	if len(c.Args) == 1 { // They are told apart and ordered as what they are, not as text.
		value = c.Args[0]
	}
	list := call(c.Pos, "array_agg", value)
	list.Distinct, list.OrderBy, list.Over = true, c.OrderBy, c.Over
	list.Filter = &ast.Is{Pos: c.Pos, Operand: value, Test: "null", Not: true}
	if list.OrderBy == nil {
		list.OrderBy = []ast.OrderItem{{Expr: value}}
	}
	return call(c.Pos, "array_to_string", list, separator)
}

// withoutConstants drops the keys that are literals of some kinds, and so sort nothing.
func withoutConstants(keys []ast.OrderItem, kinds ...ast.LiteralKind) (kept []ast.OrderItem) {
	for _, key := range keys {
		if constant, ok := key.Expr.(*ast.Literal); !ok || !slices.Contains(kinds, constant.Kind) {
			kept = append(kept, key)
		}
	}
	return kept
}
