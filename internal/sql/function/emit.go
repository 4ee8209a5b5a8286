package function

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// EngineSettings are the statements that every worker runs first. The table's SQL relies on them.
var EngineSettings = []string{
	"SET ieee_floating_point_ops = true",
	"SET error_on_division_by_zero = true",
}

// Emit returns the engine's expression for a call.
func Emit(site *Site) Operand {
	f := site.Call.Func
	result := Operand{Type: site.Call.Result, Volatile: f.Volatility == Volatile}
	if f.SQL != nil {
		result.SQL = f.SQL(site)
	} else {
		result.SQL = site.callback()
	}
	for _, arg := range site.Args {
		result.Volatile = result.Volatile || arg.Volatile
	}
	result.Digits, result.Narrow, result.Spelling = site.Digits, site.Narrow, spellingOf(site)
	return result
}

// longestRepeated is the length of the longest operand that an expansion may copy.
// Beyond it operands are bound, so nested expansions grow by a constant for each level.
const longestRepeated = 200

// callbackPrefix starts the name of each Go body in the engine.
const callbackPrefix = "tarn_"

// Once lets build mention an operand often, yet evaluates a volatile or a costly one once and
// keeps a single copy of a long one. It may call build twice.
func Once(operands []Operand, build func(sql []string) string) string {
	sql := sqlOf(operands)
	direct := build(sql)
	if !slices.ContainsFunc(operands, func(o Operand) bool {
		costly := len(o.SQL) > longestRepeated || strings.Contains(o.SQL, callbackPrefix) // The engine shares nothing within CASE.
		return (o.Volatile || o.Constant == nil && costly) && strings.Count(direct, o.SQL) > 1
	}) {
		return direct
	}
	// The others are bound too: a lambda's body cannot hold a subquery or a window call.
	prefix := "v" + digest(strings.Join(sql, ","), 4)
	var variables, values []string
	for i, o := range operands {
		if o.Constant == nil {
			sql[i] = fmt.Sprintf("%s_%d", prefix, i)
			variables, values = append(variables, sql[i]), append(values, o.SQL)
		}
	}
	return fmt.Sprintf("invoke(lambda %s: %s, %s)", strings.Join(variables, ", "), build(sql), strings.Join(values, ", "))
}

func sqlOf(operands []Operand) []string {
	sql := make([]string, len(operands))
	for i, o := range operands {
		sql[i] = o.SQL
	}
	return sql
}

func digest(text string, bytes int) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:bytes])
}

// expand fills a template through [Once]. $1 to $9 are the arguments, $* is all of
// them, $T is the result's engine type, $GO is a call of the Go body (for the rows
// that the engine cannot do), and $$ is a dollar sign. A template must not hold
// users' text.
func (s *Site) expand(template string) string {
	return Once(s.Args, func(args []string) string {
		var out strings.Builder
		for rest := template; ; {
			before, after, found := strings.Cut(rest, "$")
			out.WriteString(before)
			if !found || after == "" {
				return out.String()
			}
			rest = after[1:]
			switch mark := after[0]; {
			case mark >= '1' && mark <= '9':
				out.WriteString(args[mark-'1'])
			case mark == '*':
				out.WriteString(strings.Join(args, ", "))
			case mark == 'T':
				out.WriteString(s.Call.Result.Engine())
			case strings.HasPrefix(after, "GO"):
				out.WriteString(s.callbackOn(args))
				rest = after[2:]
			case mark == '$':
				out.WriteByte('$')
			default:
				out.WriteString("$" + after[:1])
			}
		}
	})
}

// callback returns SQL that runs the Go body on the site's arguments.
func (s *Site) callback() string { return s.callbackOn(sqlOf(s.Args)) }

// callbackOn returns SQL that runs the Go body on args, which have the call's types.
func (s *Site) callbackOn(args []string) string {
	call := s.Call
	c := Callback{Func: call.Func.signature(), Args: call.Args, Result: call.Result, Volatile: call.Func.Volatility == Volatile}
	c.Remote = call.Func.ReadsCatalog
	c.Name = callbackPrefix + digest(fmt.Sprintf("%#v", c), 8)
	if !slices.ContainsFunc(s.Callbacks.List, func(other Callback) bool { return other.Name == c.Name }) {
		s.Callbacks.List = append(s.Callbacks.List, c)
	}
	exact := make([]string, len(args))
	for i, arg := range args {
		exact[i] = castSQL(arg, call.Args[i].Engine())
	}
	return c.Name + "(" + strings.Join(exact, ", ") + ")"
}

// with returns a site for another call in the same step.
func (s *Site) with(call *Call, args ...Operand) *Site {
	return &Site{Call: call, Args: args, Env: s.Env, Callbacks: s.Callbacks}
}

// apply emits another scalar entry, for an expansion that is built on it. The
// operands have the types of one of its overloads; it panics otherwise.
func (s *Site) apply(name string, operands ...Operand) Operand {
	args := make([]Arg, len(operands))
	for i, o := range operands {
		args[i] = Arg{Type: o.Type, Constant: o.Constant}
	}
	call, err := Resolve(name, args)
	if err != nil {
		panic(err)
	}
	return Emit(s.with(call, operands...))
}

// aggregate calls the engine's aggregate or window function with the site's
// DISTINCT, ORDER BY, IGNORE NULLS, FILTER and OVER.
func (s *Site) aggregate(name string, args ...string) string {
	return name + "(" + when(s.Distinct, "DISTINCT ") + strings.Join(args, ", ") +
		when(s.OrderBy != "", " ORDER BY "+s.OrderBy) + when(s.IgnoreNulls, " IGNORE NULLS") + ")" +
		when(s.Filter != "", " FILTER (WHERE "+s.Filter+")") + when(s.Over != "", " OVER "+s.Over)
}

func when(condition bool, sql string) string {
	if condition {
		return sql
	}
	return ""
}

func castSQL(sql, engineType string) string { return "CAST(" + sql + " AS " + engineType + ")" }

// Raise returns SQL that fails with code and a fixed message. It fits a CASE branch of any type.
func Raise(code sqlerr.Code, message string) string {
	return raiseWith(code, "'"+strings.ReplaceAll(message, "'", "''")+"'")
}

// raiseWith is Raise for a message that SQL computes. The marker is written in
// pieces so that an error which quotes the statement is not taken for one of ours.
func raiseWith(code sqlerr.Code, messageSQL string) string {
	return fmt.Sprintf("error('TARN' || '%s' || ': ' || %s)", code, messageSQL)
}

// Body returns the Go body that c names, with its handling of NULL.
func (c Callback) Body() (Body, error) {
	f := bySignature[c.Func]
	if f == nil || f.Go == nil {
		return nil, sqlerr.New(sqlerr.InternalError, "this worker has no body for %s", c.Func)
	}
	return (&Call{Func: f, Args: c.Args, Result: c.Result}).Body(), nil
}

// IsMutable reports whether the callback may give another value for the same arguments.
func (c Callback) IsMutable() bool {
	f := bySignature[c.Func]
	return f == nil || f.Volatility != Immutable || f.ReadsCatalog
}

// Body returns a new Go body, with its handling of NULL, or nil if the function has none.
func (c *Call) Body() Body {
	if c.Func.Go == nil {
		return nil
	}
	body := c.Func.Go(c)
	if c.Func.SeesNulls || body == nil {
		return body
	}
	return func(env *types.Env, args []types.Value) (types.Value, error) {
		for i := range args {
			if args[i].IsNull() {
				return types.Null, nil
			}
		}
		return body(env, args)
	}
}

// Fold returns an aggregate's form in Go, or nil if it has none.
func (c *Call) Fold() *Fold {
	if c.Func.fold == nil {
		return nil
	}
	return c.Func.fold(c)
}

// Collector returns the form in Go of an aggregate that needs all its rows, or nil. It takes
// the arguments of each row of a group, one row after another. With no rows the result is NULL.
func (c *Call) Collector() Body {
	if c.Func.collect == nil {
		return nil
	}
	return c.Func.collect(c)
}

// Lister returns a set-returning function's form in Go, or nil if it has none.
func (c *Call) Lister() Lister {
	if c.Func.list == nil {
		return nil
	}
	return c.Func.list(c)
}

// CanFail reports whether some input makes the call raise an error.
func (c *Call) CanFail() bool {
	return !c.Func.NeverFails && (c.Func.safeFor == nil || !c.Func.safeFor(c))
}
