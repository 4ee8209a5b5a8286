package deparse

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// keywordCalls are the functions that are spelled as keywords, and whether each needs arguments.
var keywordCalls = map[string]bool{
	"coalesce": true, "nullif": true, "greatest": true, "least": true, "grouping": true,
	"current_date": false, "current_timestamp": false, "localtime": false, "localtimestamp": false,
	"current_user": false, "session_user": false, "system_user": false, "current_schema": false,
}

func (w *writer) call(e *ast.Call) term {
	name, args := e.Name.Last(), w.exprs(e.Args...)
	head := joined(e.Name.Parts, ".", Ident)
	builtIn := len(e.Name.Parts) == 1 || e.Name.Parts[0] == "pg_catalog"
	var of types.Type
	needsArgs, isKeyword := keywordCalls[name]
	switch _, defined := w.recorded(e); {
	case defined != nil && defined.Function != nil:
		head = w.Name(defined)
	case !builtIn:
	case name == "extract" && len(args) == 2 && args[0].untyped():
		field := args[0].text
		if word := strings.ToLower(args[0].literal.Text); Ident(word) == word {
			field = word
		}
		return atom("EXTRACT("+field+" FROM "+args[1].text+")", types.Of(types.Numeric))
	case isKeyword && !needsArgs:
		return atom(strings.ToUpper(name)+when(len(args) > 0, "("+texts(args)+")"), w.resolve(name, nil))
	case isKeyword:
		head, of = strings.ToUpper(name), w.unify(args)
	case e.ArgNames == nil && e.WithinGroup == nil:
		of = w.resolve(name, args)
	}
	for i, argName := range e.ArgNames {
		args[i].text = when(argName != "", Ident(argName)+" => ") + args[i].text
	}
	text := head + "(" + when(e.Distinct, "DISTINCT ") + when(e.Star, "*") + texts(args) + w.ordering(" ", e.OrderBy) + ")"
	if e.WithinGroup != nil {
		text += " WITHIN GROUP (" + w.ordering("", e.WithinGroup) + ")"
	}
	if e.Filter != nil {
		text += " FILTER (WHERE " + w.text(e.Filter) + ")"
	}
	if text += when(e.IgnoreNulls, " IGNORE NULLS"); e.Over != nil {
		text += " OVER " + w.window(e.Over)
	}
	return term{text: text, level: atomLevel, of: of, isCall: true}
}

func (w *writer) ordering(lead string, items []ast.OrderItem) string {
	return when(len(items) > 0, lead+"ORDER BY ") + list(items, func(item ast.OrderItem) string {
		return w.text(item.Expr) + direction(item.Descending, item.NullsFirst)
	})
}

func (w *writer) window(over *ast.Window) string {
	if over.Bare {
		return Ident(over.Base)
	}
	w.unprintable = w.unprintable || over.Reset != nil
	text := when(over.Base != "", " "+Ident(over.Base)) +
		when(len(over.PartitionBy) > 0, " PARTITION BY ") + list(over.PartitionBy, w.text) + w.ordering(" ", over.OrderBy)
	if f := over.Frame; f != nil {
		text += " " + strings.ToUpper(f.Unit) + " BETWEEN " + w.bound(f.Start) + " AND " + w.bound(f.End) +
			when(f.Exclude != "", " EXCLUDE "+strings.ToUpper(f.Exclude))
	}
	return "(" + strings.TrimPrefix(text, " ") + ")"
}

var boundWords = [...]string{
	ast.UnboundedPreceding: "UNBOUNDED PRECEDING", ast.Preceding: " PRECEDING", ast.CurrentRow: "CURRENT ROW",
	ast.Following: " FOLLOWING", ast.UnboundedFollowing: "UNBOUNDED FOLLOWING",
}

func (w *writer) bound(b ast.FrameBound) string {
	if b.Offset == nil {
		return boundWords[b.Kind]
	}
	return w.expr(b.Offset).within(castLevel) + boundWords[b.Kind]
}
