package parser

import (
	"strconv"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

// This file spells Teradata's own aggregates and ordered functions as standard ones.

var (
	aggregateSpellings = map[string]string{"maximum": "max", "minimum": "min", "average": "avg", "ave": "avg"}
	orderedFunctions   = wordSet(`csum mavg msum mdiff mlinreg rank quantile`)
)

// atOrderedCall reports whether a function that takes its order as arguments is next.
func (p *parser) atOrderedCall() bool {
	return p.dialect.Teradata() && p.ahead.key == "(" && orderedFunctions[p.tok.key] && p.third().key != ")"
}

// orderedCall parses CSUM and its like. The GROUP BY of their SELECT will be their partitions.
func (p *parser) orderedCall() ast.Expr {
	pos, name := p.tok.pos, p.take()
	if p.block.inOrderedCall {
		p.invalid(pos, "ordered functions cannot be nested")
	}
	p.block.inOrderedCall = true
	defer func() { p.block.inOrderedCall = false }()
	p.expect("(")
	var value ast.Expr
	var width int
	if name != "rank" && name != "quantile" {
		value = p.expr()
		p.expect(",")
	}
	if name != "rank" && name != "csum" {
		at := p.tok.pos
		if width = p.integer(); width < 1 || name == "mlinreg" && width < 3 {
			p.invalid(at, "this number is too small for %s", describe(name))
		}
		p.expect(",")
	}
	order := commaList(p, func() ast.OrderItem {
		item := ast.OrderItem{Expr: p.expr()}
		// RANK counts from the greatest unless it is told ASC. QUANTILE counts from the other end than RANK.
		switch direction := p.acceptOne("asc", "desc"); name {
		case "rank":
			item.Descending = direction != "asc"
		case "quantile":
			item.Descending = direction == "asc"
		default:
			item.Descending = direction == "desc"
		}
		item.NullsFirst = !item.Descending
		return item
	})
	p.closeList()
	return p.asWindows(pos, name, value, width, order)
}

func (p *parser) asWindows(pos ast.Pos, name string, value ast.Expr, width int, order []ast.OrderItem) ast.Expr {
	over := func(name string, frame *ast.Frame, args ...ast.Expr) *ast.Call {
		c := call(pos, name, args...)
		c.Over = &ast.Window{Pos: pos, OrderBy: order, Frame: frame}
		p.block.grouped = append(p.block.grouped, c.Over)
		return c
	}
	back := func(rows int) ast.FrameBound { return ast.FrameBound{Kind: ast.Preceding, Offset: number(pos, rows)} }
	frame := &ast.Frame{Pos: pos, Unit: "rows", Start: back(width - 1), End: ast.FrameBound{Kind: ast.CurrentRow}}
	switch name {
	case "csum":
		frame.Start = ast.FrameBound{Kind: ast.UnboundedPreceding}
		return over("sum", frame, value)
	case "msum", "mavg":
		return over(name[1:], frame, value)
	case "mdiff":
		return operation("-", value, over("lag", nil, value, number(pos, width)))
	case "mlinreg": // The line through the rows before this one, at this one's place.
		x := castTo(order[0].Expr, "float8")
		frame.End = back(1)
		return operation("+", over("regr_intercept", frame, value, x), operation("*", over("regr_slope", frame, value, x), x))
	case "quantile":
		below := operation("-", castTo(over("rank", nil), "int8"), one(pos))
		return castTo(operation("/", operation("*", below, number(pos, width)), over("count", nil, one(pos))), "int4")
	}
	return over("rank", nil)
}

func number(pos ast.Pos, n int) *ast.Literal {
	return &ast.Literal{Pos: pos, Kind: ast.NumberLiteral, Text: strconv.Itoa(n)}
}

func operation(op string, left, right ast.Expr) ast.Expr {
	return &ast.Operator{Pos: ast.Pos(left.Position()), Op: op, Left: left, Right: right}
}

func castTo(e ast.Expr, typeName string) ast.Expr {
	pos := ast.Pos(e.Position())
	return &ast.Cast{Pos: pos, Operand: e, Type: ast.TypeName{Pos: pos, Name: typeName}}
}

// partitionByGroups makes the GROUP BY of s the partitions of its ordered functions, if it has any.
func (p *parser) partitionByGroups(s *ast.Select) {
	if p.block.grouped == nil {
		return
	}
	var keys []ast.Expr
	for _, item := range s.GroupBy {
		if item.Kind != ast.GroupExprs {
			p.invalid(item.Pos, "ordered functions take only a plain GROUP BY")
		}
		for _, key := range item.Exprs {
			if ordinal, ok := key.(*ast.Literal); ok {
				n, err := strconv.Atoi(ordinal.Text)
				if err != nil || n < 1 || n > len(s.Items) {
					p.invalid(ordinal.Pos, "a constant in GROUP BY must be the position of an output column")
				}
				key = s.Items[n-1].Expr
			}
			keys = append(keys, key)
		}
	}
	ast.Inspect(keys, func(n ast.Node) bool { // Such a key would come to hold itself.
		switch n.(type) {
		case *ast.Window, *ast.Query:
			p.invalid(ast.Pos(n.Position()), "a window or a subquery cannot partition an ordered function")
		}
		return true
	})
	for _, w := range p.block.grouped {
		w.PartitionBy = keys
	}
	s.GroupBy = nil
}

// rankTies parses RANK's WITH TIES at the end of its window, and changes c to the call that has that meaning.
func (p *parser) rankTies(c *ast.Call) {
	if c.Name.Last() == "rank" && p.acceptPhrase("with", "ties") {
		switch p.expectOne("low", "high", "avg", "dense") {
		case "dense":
			c.Name.Parts = []string{"dense_rank"}
		case "high":
			countThroughPeers(c)
		case "avg":
			c.Name.Parts = []string{averageRank}
		}
	}
}

// averageRank marks a call that only [averagingTies] can spell out, as it takes two.
const averageRank = "rank with ties avg"

// averagingTies returns c, or for RANK WITH TIES AVG the mean of the lowest and the highest rank of a row's peers.
func averagingTies(c *ast.Call) ast.Expr {
	if c.Name.Last() != averageRank || c.Over == nil {
		return c
	}
	high, peers := *c, *c.Over
	c.Name.Parts, high.Over = []string{"rank"}, &peers
	countThroughPeers(&high)
	return operation("/", operation("+", castTo(c, "float8"), &high), number(c.Pos, 2))
}

func countThroughPeers(c *ast.Call) {
	c.Name.Parts, c.Star = []string{"count"}, true
	c.Over.Frame = &ast.Frame{Pos: c.Pos, Unit: "range", End: ast.FrameBound{Kind: ast.CurrentRow}}
}
