package binder

import (
	"slices"
	"strings"
	"sync"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// formula is the rule that a call means an expression in PostgreSQL's dialect, which names the arguments a, b, c and so on.
// So it runs wherever the functions that it is made of do. The text is parsed when it is first needed.
func formula(text string) callRule {
	parsed := sync.OnceValues(func() (ast.Expr, error) { return parser.ParseExpr(text) })
	return func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		e, err := parsed()
		check(err, nil)
		return formulaBinder(b).overArguments(e, args, at)
	}
}

// formulaBinder lets the binder keep formulas in variables, which would otherwise depend on themselves.
type formulaBinder interface {
	overArguments(e ast.Expr, args []plan.Expr, at ast.Node) plan.Expr
}

func (b *Binder) overArguments(e ast.Expr, args []plan.Expr, at ast.Node) plan.Expr {
	typed := make([]plan.Expr, len(args))
	for i, arg := range args {
		typed[i] = b.typed(arg, textType)
	}
	return b.letAll(typed, func(values []plan.Expr) (result plan.Expr) {
		named := make([]field, len(values))
		for i, value := range values {
			named[i] = field{name: string(rune('a' + i)), expr: value}
		}
		defer b.speak(dialect.Postgres)()
		defer func(outer *viewContext) { b.view = outer }(b.view)
		b.view = &viewContext{} // No function that a user has made can stand in it.
		elsewhere(at, func() { result = b.expr(e, &scope{names: single("", named), clause: "a function"}) })
		return result
	})
}

// letAll is [Binder.let] for several values.
func (b *Binder) letAll(values []plan.Expr, build func([]plan.Expr) plan.Expr) plan.Expr {
	named := make([]plan.Expr, len(values))
	var from func(i int) plan.Expr
	from = func(i int) plan.Expr {
		if i == len(values) {
			return build(named)
		}
		return b.let(values[i], func(value plan.Expr) plan.Expr {
			named[i] = value
			return from(i + 1)
		})
	}
	return from(0)
}

// conversion brings an argument to the sort of value that a function takes. It leaves alone one that it cannot.
type conversion func(b *Binder, e plan.Expr, at ast.Node) plan.Expr

// conversions are those that a dialect makes unasked, by the letters that stand for them in signatures.
type conversions map[rune]conversion

// convertFor converts, in place, the arguments of some functions. The last letter serves any further arguments.
func (c conversions) convertFor(r *rules, names, letters string) {
	r.onCall(names, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		c.apply(b, letters, args, at)
		return nil
	})
}

func (c conversions) apply(b *Binder, letters string, args []plan.Expr, at ast.Node) {
	for i, arg := range args {
		if convert := c[rune(letters[min(i, len(letters)-1)])]; convert != nil {
			args[i] = convert(b, arg, at)
		}
	}
}

// define registers a function for each line of a table, which is written as "name, alias(letters) formula".
func (c conversions) define(r *rules, table string) {
	for line := range strings.Lines(strings.TrimSpace(table)) {
		names, rest, _ := strings.Cut(line, "(")
		letters, text, _ := strings.Cut(rest, ")")
		rule := formula(text)
		r.onCall(strings.ReplaceAll(names, ",", ""), taking(len(letters), len(letters), func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
			args = slices.Clone(args)
			c.apply(b, letters, args, at)
			return rule(b, args, at)
		}))
	}
}
