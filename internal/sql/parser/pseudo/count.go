package pseudo

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

var mirrored = map[string]string{"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

func isRowNumber(e ast.Expr) bool { return Bare(e) == "rownum" }

// Change rewrites ROWNUM and NEXTVAL in a WHERE, which may be nil, and in what is computed from its rows.
func Change(where *ast.Expr, later ...any) *sqlerr.Error {
	if _, seen := (*where).(*ast.Selection); seen {
		return nil
	}
	s := &ast.Selection{Shared: shareNumbers(later)}
	var plain []ast.Expr
	for _, term := range ast.Conjuncts(*where) {
		mention := Find(isRowNumber, &term)
		if mention == nil {
			plain = append(plain, term)
			continue
		}
		counts := rowCounts(term)
		if counts == nil || Find(isRowNumber, counts) != nil {
			return sqlerr.Unsupported("this condition on ROWNUM").At(mention.Position()).
				WithHint("Compare ROWNUM itself with a value, or select it in a subquery and test it outside.")
		}
		s.Pos, s.Counts = ast.Pos(mention.Position()), append(s.Counts, counts...)
	}
	ast.Replace(func(e ast.Expr) ast.Expr {
		if !isRowNumber(e) {
			return nil
		}
		s.Pos, s.Numbered = ast.Pos(e.Position()), true
		return column(e, ast.PseudoTable, "rownum")
	}, later...)
	if s.Numbered || s.Counts != nil || s.Shared != nil {
		s.Condition, *where = ast.And(plain...), s
	}
	return nil
}

func rowCounts(term ast.Expr) []ast.RowCount {
	switch e := term.(type) {
	case *ast.Operator:
		if mirrored[e.Op] != "" && isRowNumber(e.Left) {
			return []ast.RowCount{{Op: e.Op, Bound: e.Right}}
		} else if mirrored[e.Op] != "" && isRowNumber(e.Right) {
			return []ast.RowCount{{Op: mirrored[e.Op], Bound: e.Left}}
		}
	case *ast.Between:
		if isRowNumber(e.Operand) && !e.Not && !e.Symmetric {
			return []ast.RowCount{{Op: ">=", Bound: e.Low}, {Op: "<=", Bound: e.High}}
		}
	}
	return nil
}

// sequenceOf returns the function and the sequence of s.NEXTVAL or s.CURRVAL, whose call starts where its argument does.
func sequenceOf(e ast.Expr) (function, sequence string) {
	if c, ok := e.(*ast.Call); ok && len(c.Args) == 1 && (c.Name.Last() == "nextval" || c.Name.Last() == "currval") {
		if name, ok := c.Args[0].(*ast.Literal); ok && name.Pos == c.Pos {
			return c.Name.Last(), name.Text
		}
	}
	return "", ""
}

// repeated returns, by sequence, the first NEXTVAL of each that is advanced and is mentioned again.
func repeated(roots []any) map[string]ast.Expr {
	mentions, advances := map[string]int{}, map[string]ast.Expr{}
	Find(func(e ast.Expr) bool {
		function, sequence := sequenceOf(e)
		if mentions[sequence]++; function == "nextval" && advances[sequence] == nil {
			advances[sequence] = e
		}
		return false
	}, roots...)
	for sequence := range advances {
		if mentions[sequence] == 1 {
			delete(advances, sequence)
		}
	}
	return advances
}

// RepeatsSequence reports whether some values both advance a sequence and mention it again.
func RepeatsSequence(roots ...any) bool { return len(repeated(roots)) > 0 }

// shareNumbers makes all of a row's mentions of a sequence read the one number that the row draws.
func shareNumbers(roots []any) (shared []ast.PseudoColumn) {
	advances, columns := repeated(roots), map[string]ast.Expr{}
	if len(advances) == 0 {
		return nil
	}
	ast.Replace(func(e ast.Expr) ast.Expr {
		_, sequence := sequenceOf(e)
		if first := advances[sequence]; first != nil && columns[sequence] == nil {
			columns[sequence] = add(&shared, first, "nextval", first)
		}
		return columns[sequence]
	}, roots...)
	return shared
}

// UsesSequence matches s.NEXTVAL and s.CURRVAL.
func UsesSequence(e ast.Expr) bool {
	function, _ := sequenceOf(e)
	return function != ""
}
