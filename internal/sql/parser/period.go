package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// periodType parses PERIOD(DATE) and its like.
func (p *parser) periodType() ast.TypeName {
	pos := p.next()
	p.expect("(")
	t := ast.TypeName{Name: "date"}
	if !p.accept("date") {
		t = p.scalarType()
	}
	if t.Name == "timetz" {
		p.refuseAt(pos, "PERIOD(TIME WITH TIME ZONE)")
	} else if t.Name != "date" && t.Name != "time" && t.Name != "timestamp" && t.Name != "timestamptz" {
		p.invalid(t.Pos, "the bounds of a PERIOD are of type DATE, TIME or TIMESTAMP")
	}
	p.expect(")")
	return ast.TypeName{Pos: pos, Name: "period_" + t.Name, Modifiers: t.Modifiers}
}

// periodPrimary parses an operand that makes or reads a period, or returns nil.
func (p *parser) periodPrimary() ast.Expr {
	pos := p.tok.pos
	switch p.tok.key {
	case "period":
		if p.ahead.kind == stringToken {
			return p.periodLiteral()
		} else if p.ahead.key != "(" {
			return nil
		}
		c := p.call(p.nameFrom(pos, p.take()))
		if len(c.Args) == 2 {
			if end, ok := c.Args[1].(*ast.ColumnRef); ok && len(end.Parts) == 1 && types.IsEndOfTime(end.Last()) {
				return call(pos, "period_until_changed", c.Args[0])
			}
		}
		return c
	case "begin", "end":
		if p.ahead.key == "(" {
			return p.call(p.nameFrom(pos, "period_"+p.take()))
		}
	case "interval":
		if p.ahead.key == "(" && p.third().kind != numberToken {
			return p.periodLength()
		}
	case "until_changed", "until_closed", "temporal_date", "temporal_timestamp", "validtime":
		if p.tok.class == reserved { // Otherwise it is read as any name is, and the binder knows it.
			return &ast.ColumnRef{Name: p.nameFrom(pos, p.take())}
		}
	}
	return nil
}

// periodLiteral parses PERIOD '(a, b)', whose type its text decides.
func (p *parser) periodLiteral() ast.Expr {
	t := ast.TypeName{Pos: p.next(), Name: "period_date"}
	text := stringLiteral(p.tok.pos, p.tok.text)
	p.next()
	begin, end, _ := types.SplitPeriod(text.Text)
	if !strings.Contains(text.Text, ":") {
		return &ast.Cast{Pos: t.Pos, Operand: text, Type: t}
	}
	t.Name, t.Modifiers = "period_timestamp", []int{0}
	for _, bound := range []string{begin, end} {
		date, clock, _ := strings.Cut(bound, ":")
		if strings.ContainsAny(clock, "+-Z") {
			t.Name = "period_timestamptz"
		} else if len(date) <= len("23") {
			t.Name = "period_time"
		}
		_, fraction, _ := strings.Cut(clock, ".")
		t.Modifiers[0] = max(t.Modifiers[0], len(fraction)-len(strings.TrimLeft(fraction, "0123456789")))
	}
	text.Pos = t.Pos // It is then no input of a cached plan, which another text would give another type.
	return &ast.Cast{Pos: t.Pos, Operand: text, Type: t}
}

// periodLength parses INTERVAL(period) and the fields to measure it in.
func (p *parser) periodLength() ast.Expr {
	t := ast.TypeName{Pos: p.next(), Name: "interval"}
	p.expect("(")
	period := p.expr()
	p.expect(")")
	if p.intervalFields(&t); t.FromField == "" {
		p.expected("YEAR, MONTH, DAY, HOUR, MINUTE or SECOND")
	}
	return &ast.Cast{Pos: t.Pos, Type: t, Operand: call(t.Pos, "period_length", period, stringLiteral(t.Pos, t.FromField+" to "+t.ToField))}
}

func isPeriodTest(key string) bool {
	switch key {
	case "overlaps", "contains", "meets", "precedes", "succeeds", "equals":
		return true
	}
	return false
}

// periodLevel returns the precedence of an operator on periods. Without an operand after it, the word is an alias.
func (p *parser) periodLevel() precedence {
	level := patternLevel
	switch p.tok.key {
	case "not":
		return levelIf(isPeriodTest(p.ahead.key) || p.ahead.key == "immediately", level)
	case "immediately":
		return levelIf(p.ahead.key == "precedes" || p.ahead.key == "succeeds", level)
	case "p_intersect", "p_normalize", "ldiff", "rdiff":
		level = additiveLevel
	default:
		if !isPeriodTest(p.tok.key) {
			return notInfix
		}
	}
	return levelIf(p.tok.key == "overlaps" || p.ahead.beginsPeriodOperand(), level)
}

func (t *token) beginsPeriodOperand() bool {
	switch t.key {
	case "period", "begin", "end", "date", "time", "timestamp", "temporal_date", "temporal_timestamp", "until_changed", "until_closed", "validtime":
		return true
	}
	return t.beginsExpr()
}

// periodInfix parses the operator that periodLevel has found, and its right operand.
func (p *parser) periodInfix(left ast.Expr, level precedence) ast.Expr {
	pos := p.tok.pos
	if level == additiveLevel {
		return call(pos, p.take(), left, p.exprFrom(level+1))
	}
	not, name := p.accept("not"), p.take()
	if name == "immediately" {
		name += "_" + p.expectOne("precedes", "succeeds")
	}
	right := p.rightOperand(level)
	if name == "equals" {
		return negatedIf(not, &ast.Operator{Pos: pos, Op: "=", Left: left, Right: right})
	}
	return negatedIf(not, call(pos, "period_"+name, left, right))
}

func negatedIf(not bool, e ast.Expr) ast.Expr {
	if not {
		return &ast.Operator{Pos: ast.Pos(e.Position()), Op: "not", Right: e}
	}
	return e
}

// overlappingPairs parses the rest of (a, b) OVERLAPS (c, d), which binds more tightly than any operator.
func (p *parser) overlappingPairs(left ast.Expr) ast.Expr {
	if _, isRow := left.(*ast.Row); !isRow || !p.at("overlaps") {
		return left
	}
	return call(p.next(), "overlaps", append(p.period(left), p.period(p.primary())...)...)
}

// normalize parses NORMALIZE after SELECT, where it is neither the function nor a column of that name.
func (p *parser) normalize() *ast.Normalize {
	if !p.at("normalize") || p.ahead.key != "on" && p.ahead.key != "*" && (!p.ahead.isLabel() || !p.ahead.beginsPeriodOperand()) {
		return nil
	}
	n := &ast.Normalize{Pos: p.next()}
	if p.acceptPhrase("on", "overlaps") {
		n.OverlapsOnly = !p.acceptPhrase("or", "meets")
	} else if p.accept("on") {
		p.expect("meets", "or", "overlaps")
	}
	return n
}

// atExpand tells EXPAND ON from the alias of a table whose join has no condition yet.
func (p *parser) atExpand() bool { return p.atPair("expand", "on") && p.openJoins == 0 }

func (p *parser) expand() *ast.Expand {
	if !p.atPair("expand", "on") {
		return nil
	}
	e := &ast.Expand{Pos: p.next()}
	p.next()
	e.Period = p.expr()
	p.accept("as")
	e.Name = p.ident().Name
	if p.acceptPhrase("by", "anchor") {
		e.AnchorPeriod = p.accept("period")
		e.Anchor = ast.Ident{Pos: p.tok.pos, Name: p.label()}
		e.At = p.condition("at")
	} else {
		e.Interval = p.condition("by")
	}
	if p.at("for") && p.ahead.key != "update" && p.ahead.key != "share" {
		e.For = p.condition("for")
	}
	return e
}
