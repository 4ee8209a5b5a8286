package parser

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

func (p *parser) namedWindow() ast.NamedWindow {
	name := p.ident()
	p.expect("as")
	return ast.NamedWindow{Name: name, Window: p.window()}
}

func (p *parser) atFrame() bool { return p.at("rows") || p.at("range") || p.at("groups") }

func (p *parser) window() *ast.Window {
	w := p.openWindow()
	p.expect(")")
	return w
}

// openWindow parses a window up to its closing parenthesis.
func (p *parser) openWindow() *ast.Window {
	w := &ast.Window{Pos: p.tok.pos}
	p.expect("(")
	if p.tok.isName() && !p.at("partition") && !p.atFrame() && !p.atPair("reset", "when") {
		w.Base = p.take()
	}
	if p.accept("partition") {
		p.expect("by")
		w.PartitionBy = commaList(p, p.expr)
	}
	if w.OrderBy = p.orderBy(); p.atPair("reset", "when") {
		if w.OrderBy == nil {
			p.invalid(p.tok.pos, "RESET WHEN needs ORDER BY")
		}
		p.next()
		w.Reset = p.condition("when")
	}
	if p.atFrame() {
		w.Frame = p.frame()
	}
	return w
}

func (p *parser) frame() *ast.Frame {
	f := &ast.Frame{Pos: p.tok.pos, End: ast.FrameBound{Kind: ast.CurrentRow}}
	f.Unit = p.take()
	between := p.accept("between")
	if f.Start = p.frameBound(); between {
		p.expect("and")
		f.End = p.frameBound()
	}
	if f.Start.Kind == ast.UnboundedFollowing || f.End.Kind == ast.UnboundedPreceding || f.Start.Kind > f.End.Kind {
		p.fail(f.Pos, sqlerr.New(sqlerr.WindowingError, "the window frame ends before it starts"))
	}
	if p.accept("exclude") {
		switch word := p.expectOne("current", "group", "ties", "no"); word {
		case "current":
			p.expect("row")
			f.Exclude = "current row"
		case "no":
			p.expect("others")
		default:
			f.Exclude = word
		}
	}
	return f
}

func (p *parser) frameBound() ast.FrameBound {
	switch {
	case p.acceptPhrase("unbounded", "preceding"):
		return ast.FrameBound{Kind: ast.UnboundedPreceding}
	case p.acceptPhrase("unbounded", "following"):
		return ast.FrameBound{Kind: ast.UnboundedFollowing}
	case p.acceptPhrase("current", "row"):
		return ast.FrameBound{Kind: ast.CurrentRow}
	}
	bound := ast.FrameBound{Kind: ast.Preceding, Offset: p.expr()}
	if p.expectOne("preceding", "following") == "following" {
		bound.Kind = ast.Following
	}
	return bound
}
