package deparse

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
)

// Text in an enclosure is printed as it was written, but for the names that would no longer mean the same.

// enclosedText returns stored text, whose tree is given, with today's names.
func (w *writer) enclosedText(stored string, tree ast.Node) string {
	d, _ := parser.Disclose(stored)
	return parser.ReplaceNames(stored, w.newNames(d, tree))
}

// enclosedBody does the same for that of a function, whose positions count from the inside of the enclosure.
func (w *writer) enclosedBody(stored string) string {
	d, body := parser.Disclose(stored)
	statements, _ := parser.ParseFunctionBody(stored)
	opening, names := (len(stored)-len(body)+strings.IndexByte(stored, '$'))/2, map[int]string{}
	for position, name := range w.newNames(d, statements) {
		names[opening+position] = name
	}
	return parser.ReplaceNames(stored, names)
}

// newNames returns, by position, the spellings that are to replace some names in a tree.
func (w *writer) newNames(d dialect.Dialect, tree any) map[int]string {
	names := map[int]string{}
	ast.Inspect(tree, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.TableRef:
			if now := w.currentName(n, n.Name); now != nil {
				renamed := now[len(now)-1] != n.Last() && n.Alias.Name == ""
				names[n.Position()] = dotted(d, now) + when(renamed, " "+parser.QuoteIdentIn(d, n.Last()))
			}
		case *ast.Call:
			if source, _ := w.recorded(n); source != nil && source.Function {
				if now := w.currentName(n, n.Name); now != nil {
					names[n.Position()] = dotted(d, now)
				}
			}
		}
		return true
	})
	if w.scope != nil {
		w.renameColumns(d, tree, names)
	}
	return names
}

// currentName returns the parts of the name that a mention now needs, or nil if it can stay as it is.
func (w *writer) currentName(at ast.Node, written ast.Name) (parts []string) {
	switch source, found := w.recorded(at); {
	case source == nil || source.Outside:
	case source.Name != nil:
		parts = source.Name
	case found != nil && !found.Temporary:
		if parts = []string{found.Name}; found.Function != nil {
			parts[0] = found.Function.Name
		}
		if home := w.Qualifier(found); home != "" {
			parts = []string{home, parts[0]}
		}
	}
	if slices.Equal(parts, written.Parts) {
		return nil
	}
	return parts
}

// renameColumns covers those of the one table that an expression is over. A subquery's may be another's.
func (w *writer) renameColumns(d dialect.Dialect, tree any, names map[int]string) {
	ast.Inspect(tree, func(n ast.Node) bool {
		if column, ok := n.(*ast.ColumnRef); ok {
			for _, f := range w.scope.fields {
				if f.name == column.Last() && (f.printed != f.name || len(column.Parts) > 1) {
					names[column.Position()] = parser.QuoteIdentIn(d, f.printed)
				}
			}
		}
		_, isQuery := n.(*ast.Query)
		return !isQuery
	})
}

func dotted(d dialect.Dialect, parts []string) string {
	return joined(parts, ".", func(part string) string { return parser.QuoteIdentIn(d, part) })
}

// forReader returns stored text as it is to be written in the reader's dialect.
func (p Printer) forReader(stored string) string {
	switch d, body := parser.Disclose(stored); {
	case p.Reader == dialect.Postgres:
		return stored
	case d == p.Reader:
		return body + when(strings.Contains(body[strings.LastIndexByte(body, '\n')+1:], "--"), "\n")
	case d != dialect.Postgres || meansTheSameEverywhere(stored):
		return stored
	}
	e, _ := parser.ParseExpr(stored)
	if text, ok := typedString(e); ok {
		return String(text)
	}
	return parser.EncloseAlways(dialect.Postgres, stored)
}

// typedString returns the constant in 'x'::text and its like, which is how a dump leaves a default.
func typedString(e ast.Expr) (text string, ok bool) {
	cast, ok := e.(*ast.Cast)
	if !ok || cast.Type.Modifiers != nil || !slices.Contains([]string{"text", "varchar", "bpchar"}, cast.Type.Name) {
		return "", false
	}
	literal, ok := cast.Operand.(*ast.Literal)
	if !ok || literal.Kind != ast.StringLiteral {
		return "", false
	}
	return literal.Text, true
}

func meansTheSameEverywhere(text string) bool {
	switch e, _ := parser.ParseExpr(text); e := e.(type) {
	case *ast.Literal, *ast.ColumnRef:
		return true
	case *ast.Call:
		return len(e.Args) == 0
	}
	return false
}
