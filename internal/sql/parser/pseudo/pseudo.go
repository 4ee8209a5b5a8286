// Package pseudo rewrites a query block that has Oracle's pseudo-columns and marks: ROWNUM, (+), NEXTVAL, and
// LEVEL, PRIOR and the rest of CONNECT BY. They are written among expressions, but change which rows there are.
// So each moves to an [ast.ShapedFrom] or an [ast.Selection], and what mentioned it reads a column instead.
//
// The functions change the tree in place, and do nothing to a block that they have seen.
package pseudo

import (
	"slices"
	"strconv"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// The prefix operators as which the parser leaves some marks.
const (
	Optional = "(+)"
	Prior    = "prior"
	Root     = "connect_by_root"
)

// The other pseudo-columns of a hierarchy.
const (
	Path    = "sys_connect_by_path"
	IsLeaf  = "connect_by_isleaf"
	IsCycle = "connect_by_iscycle"
)

// Select rewrites a block and the ORDER BY that follows it.
func Select(s *ast.Select, orderBy []ast.OrderItem) *sqlerr.Error {
	later := []any{s.Items, s.GroupBy, &s.Having, &s.Qualify, orderBy}
	source := SourceOf(s)
	if source != nil && source.Conditions != nil {
		return nil
	}
	if source != nil {
		if err := hierarchy(source.Hierarchy, append(later, &s.Where)); err != nil {
			return err
		}
	}
	if err := Change(&s.Where, later...); err != nil {
		return err
	}
	where := &s.Where
	if selection, ok := s.Where.(*ast.Selection); ok {
		where = &selection.Condition
	}
	if source == nil && Find(isMark, where) == nil {
		return nil
	}
	if source == nil {
		source = &ast.ShapedFrom{Pos: s.Pos, From: s.From}
		s.From = []ast.TableExpr{source}
	}
	source.Conditions = []ast.MarkedCondition{}
	for _, term := range ast.Conjuncts(*where) {
		marked, err := unmark(term, source.From)
		if err != nil {
			return err
		}
		source.Conditions = append(source.Conditions, marked)
	}
	*where = nil
	return nil
}

// SourceOf returns that of a block, or nil.
func SourceOf(s *ast.Select) *ast.ShapedFrom {
	if len(s.From) == 0 {
		return nil
	}
	source, _ := s.From[0].(*ast.ShapedFrom)
	return source
}

func column(at ast.Node, table, name string) ast.Expr {
	return &ast.ColumnRef{Name: ast.Name{Pos: ast.Pos(at.Position()), Parts: []string{table, name}}}
}

// add appends a column to a list, and returns a mention of it. Its table is named for its place in the text.
func add(list *[]ast.PseudoColumn, at ast.Node, name string, args ...ast.Expr) ast.Expr {
	table := ast.PseudoTable + strconv.Itoa(at.Position())
	*list = append(*list, ast.PseudoColumn{Pos: ast.Pos(at.Position()), Table: table, Name: name, Args: args})
	return column(at, table, name)
}

func invalid(at ast.Node, message string) *sqlerr.Error {
	return sqlerr.New(sqlerr.SyntaxError, "%s", message).At(at.Position())
}

func isMark(e ast.Expr) bool {
	op, ok := e.(*ast.Operator)
	return ok && op.Op == Optional
}

func unmark(term ast.Expr, from []ast.TableExpr) (ast.MarkedCondition, *sqlerr.Error) {
	marked := ast.MarkedCondition{Condition: term}
	mark := Find(isMark, &term)
	if mark == nil {
		return marked, nil
	}
	isOr := func(e ast.Expr) bool {
		op, ok := e.(*ast.Operator)
		return ok && op.Op == "or"
	}
	switch {
	case Find(isOr, &term) != nil:
		return marked, invalid(mark, "(+) is not allowed in an operand of OR")
	case Find(HoldsQuery, &term) != nil:
		return marked, invalid(mark, "a column with (+) cannot be compared with a subquery")
	case slices.ContainsFunc(from, func(t ast.TableExpr) bool { _, is := t.(*ast.Join); return is }):
		return marked, invalid(mark, "(+) cannot be used in a query that has JOIN")
	}
	ast.Replace(func(e ast.Expr) ast.Expr {
		if !isMark(e) {
			return nil
		}
		ref := e.(*ast.Operator).Right.(*ast.ColumnRef)
		marked.Optional = append(marked.Optional, ref)
		return ref
	}, &marked.Condition)
	return marked, nil
}

func hierarchy(h *ast.Hierarchy, later []any) (err *sqlerr.Error) {
	level := func(e ast.Expr) ast.Expr {
		if Bare(e) == "level" {
			return column(e, LevelTable, "level")
		}
		return nil
	}
	ast.Replace(level, append(later, &h.StartWith, &h.ConnectBy, h.Siblings)...)
	ast.Replace(func(e ast.Expr) ast.Expr {
		if op, ok := e.(*ast.Operator); ok && op.Op == Prior {
			mention := add(&h.Computed, e, Prior, op.Right)
			h.Computed[len(h.Computed)-1].Connects = true
			return mention
		}
		return nil
	}, &h.ConnectBy)
	if h.Computed == nil { // Over one row, as in FROM dual CONNECT BY ROWNUM <= 9, each row is a level.
		ast.Replace(func(e ast.Expr) ast.Expr {
			if Bare(e) == "rownum" {
				return column(e, LevelTable, "rownum")
			}
			return nil
		}, &h.ConnectBy)
	}
	ast.Replace(func(e ast.Expr) ast.Expr {
		switch e := e.(type) {
		case *ast.Operator:
			if e.Op == Prior || e.Op == Root {
				return add(&h.Computed, e, e.Op, e.Right)
			}
		case *ast.Call:
			if e.Name.Last() == Path && len(e.Args) == 2 {
				return add(&h.Computed, e, Path, e.Args...)
			}
		}
		switch name := Bare(e); {
		case name == IsCycle && !h.NoCycle:
			err = invalid(e, "CONNECT_BY_ISCYCLE needs CONNECT BY NOCYCLE")
		case name == IsCycle, name == IsLeaf:
			return add(&h.Computed, e, name)
		}
		return nil
	}, later...)
	return err
}

// LevelTable qualifies LEVEL, and ROWNUM within CONNECT BY.
const LevelTable = ast.PseudoTable + " too"
