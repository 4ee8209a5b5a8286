package binder

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// rules say where a dialect's values differ from PostgreSQL's. The dialect's files fill them in while
// the package initialises. Rules of one sort are tried in turn, and one that returns nil has no say.
type rules struct {
	syntax   map[string][]syntaxRule
	calls    map[string][]callRule
	operands map[string][]operandRule
	casts    []castRule
	common   []commonRule
}

type (
	// A syntaxRule binds a call before its arguments are, so it can rewrite an aggregate or read a keyword.
	syntaxRule func(b *Binder, e *ast.Call, s *scope) plan.Expr
	// A callRule binds an operator or a scalar function that the user wrote. Calls that the
	// binder makes up, such as those of [Binder.apply], keep PostgreSQL's meaning.
	callRule func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr
	// An operandRule converts arguments in place before any overload is chosen, whoever made
	// the call. So one for = also serves IN, CASE, USING and subqueries.
	operandRule func(b *Binder, args []plan.Expr, at ast.Node)
	// A castRule converts a value, which may be untyped. [Binder.standardCast] is PostgreSQL's way.
	castRule func(b *Binder, e plan.Expr, to types.Type, context function.Context, at ast.Node) plan.Expr
	// A commonRule converts in place values that must share a type. what is CASE, UNION, IN and so on.
	commonRule func(b *Binder, exprs []plan.Expr, what string, at ast.Node)
)

var (
	teradata, oracle, mysql = newRules(), newRules(), newRules()
	// everywhere holds call rules for functions that PostgreSQL lacks. They apply in
	// every dialect, after its own, but see [Binder.usersOwn].
	everywhere = newRules()

	dialectRules = [...]*rules{
		dialect.Postgres: {}, dialect.TeradataBTET: teradata, dialect.TeradataANSI: teradata, dialect.Oracle: oracle, dialect.MySQL: mysql,
	}
)

func newRules() *rules {
	return &rules{syntax: map[string][]syntaxRule{}, calls: map[string][]callRule{}, operands: map[string][]operandRule{}}
}

// anyName registers a syntax or operand rule for every name. It runs before those for one name.
const anyName = "(any)"

// These take names separated by blanks.
func (r *rules) onSyntax(names string, rule syntaxRule)    { register(r.syntax, names, rule) }
func (r *rules) onCall(names string, rule callRule)        { register(r.calls, names, rule) }
func (r *rules) onOperands(names string, rule operandRule) { register(r.operands, names, rule) }

func (r *rules) onCast(rule castRule)     { r.casts = append(r.casts, rule) }
func (r *rules) onCommon(rule commonRule) { r.common = append(r.common, rule) }

func register[R any](table map[string][]R, names string, rule R) {
	for name := range strings.FieldsSeq(names) {
		table[name] = append(table[name], rule)
	}
}

// calling is the rule that a name means an entry of the function table.
func calling(entry string) callRule {
	return func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr { return b.apply(entry, at, args...) }
}

func (b *Binder) rules() *rules { return dialectRules[b.Dialect] }

// call binds a call as its dialect means it.
func (b *Binder) call(e *ast.Call, s *scope) plan.Expr {
	if own := b.usersOwn(e); own != nil {
		return b.routineValue(b.chooseRoutine(e, own, b.routineArgs(e, s)), s)
	}
	if table := b.rules().syntax; len(table) > 0 && b.recordedFunction(e) == nil {
		for _, name := range [...]string{anyName, functionName(e)} {
			for _, rule := range table[name] {
				if bound := rule(b, e, s); bound != nil {
					return bound
				}
			}
		}
	}
	return b.standardCall(e, s)
}

// usersOwn returns the stored functions that a call means, although Tarn has one of that name. In PostgreSQL's
// dialect that is so for a name that PostgreSQL lacks, but a definition keeps the meaning that it was made with.
func (b *Binder) usersOwn(e *ast.Call) []*schema.Relation {
	if b.Dialect != dialect.Postgres || b.view != nil && !b.view.defining || len(e.Name.Parts) > 1 {
		return nil
	}
	name := e.Name.Last()
	if _, known := function.Lookup(name); function.IsExtension(name) || !known && everywhere.calls[name] != nil {
		return b.functionsNamed(e)
	}
	return nil
}

func (b *Binder) firstCallRule(list []callRule, args []plan.Expr, at ast.Node) plan.Expr {
	for _, rule := range list {
		if bound := rule(b, args, at); bound != nil {
			return bound
		}
	}
	return nil
}

// ruledCall binds a scalar function for which there is a rule, or returns nil.
func (b *Binder) ruledCall(e *ast.Call, name string, args []plan.Expr) plan.Expr {
	if e.ArgNames != nil {
		return nil
	}
	bound := b.firstCallRule(b.rules().calls[name], args, e)
	if bound == nil {
		bound = b.firstCallRule(everywhere.calls[name], args, e)
	}
	if bound != nil {
		refuseAggregateSyntax(e)
	}
	return bound
}

// written is [Binder.apply] for an operator or function with the meaning that the dialect's users expect.
func (b *Binder) written(name string, at ast.Node, args ...plan.Expr) plan.Expr {
	if bound := b.firstCallRule(b.rules().calls[name], args, at); bound != nil {
		return bound
	}
	return b.apply(name, at, args...)
}

// ruledOperands returns args as the dialect converts them for a function.
func (b *Binder) ruledOperands(name string, args []plan.Expr, at ast.Node) []plan.Expr {
	table := b.rules().operands
	if len(table) == 0 {
		return args
	}
	args = append([]plan.Expr(nil), args...)
	for _, key := range [...]string{anyName, name} {
		for _, rule := range table[key] {
			rule(b, args, at)
		}
	}
	if b.Dialect.Teradata() {
		b.fitArguments(name, args, at)
	}
	return args
}

// tryCast converts e as the dialect does.
func (b *Binder) tryCast(e plan.Expr, to types.Type, context function.Context, at ast.Node) (plan.Expr, error) {
	for _, rule := range b.rules().casts {
		if converted := rule(b, e, to, context, at); converted != nil {
			return converted, nil
		}
	}
	return b.tryStandardCast(e, to, context)
}

// standardCast converts e as PostgreSQL does.
func (b *Binder) standardCast(e plan.Expr, to types.Type, context function.Context, at ast.Node) plan.Expr {
	result, err := b.tryStandardCast(e, to, context)
	check(err, at)
	return result
}

// ruledCommon brings values that must share a type as close as the dialect does.
func (b *Binder) ruledCommon(exprs []plan.Expr, what string, at ast.Node) {
	for _, rule := range b.rules().common {
		rule(b, exprs, what, at)
	}
}
