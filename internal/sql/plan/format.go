package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Printer writes plans for people.
type Printer struct {
	Env *types.Env
	// The rest may be nil.
	Names map[*Column]string     // For the columns whose own names would not do.
	Rows  func(*Subquery) string // Says where a subquery's rows come from.
	Notes func(Node) []string    // Returns further lines about an operator.
}

// Lines returns a line for each operator, with inputs indented under their reader.
func (p Printer) Lines(root Node) []string {
	var lines []string
	var visit func(n Node, above []Expr, indent string)
	visit = func(n Node, above []Expr, indent string) {
		if line := p.describe(n, above); line != "" {
			lines = append(lines, indent+line)
			indent += "  "
		}
		if p.Notes != nil {
			for _, note := range p.Notes(n) {
				lines = append(lines, indent+note)
			}
		}
		for _, s := range Subqueries(n) {
			lines = append(lines, indent+"subquery")
			visit(s.Input, nil, indent+"  ")
		}
		switch n.(type) {
		case *Filter, *Join:
			above = slices.Concat(above, Exprs(n))
		default:
			above = nil
		}
		for _, input := range Inputs(n) {
			visit(input, above, indent)
		}
	}
	visit(root, nil, "")
	return lines
}

// describe returns "" for an operator that does no work. The conditions above it may be what joins its inputs.
func (p Printer) describe(n Node, above []Expr) string {
	switch n := n.(type) {
	case *Scan:
		return "scan " + n.Table.Name + clause(" columns", join(n.Columns, columnName)) +
			clause(" where", p.All(n.Conditions))
	case *Values:
		return fmt.Sprintf("values rows=%d", len(n.Rows))
	case *Project:
		computed := slices.DeleteFunc(slices.Clone(n.Exprs), func(e Expr) bool {
			_, isColumn := e.(*Column)
			return isColumn
		})
		if len(computed) == 0 {
			return ""
		}
		return "compute " + join(computed, p.Expr)
	case *Filter:
		return "filter " + p.Expr(n.Condition)
	case *Join:
		line := map[ast.JoinKind]string{ast.LeftJoin: "left ", ast.RightJoin: "right ", ast.FullJoin: "full "}[n.Kind]
		if equates(n, append(Exprs(n), above...)) {
			line += "hash join"
		} else {
			line += "product join"
		}
		if n.Lateral {
			line += " lateral"
		}
		if n.On != nil {
			line += " on " + p.Expr(n.On)
		}
		return line
	case *Aggregate:
		sets := join(n.Sets, func(set []*Column) string { return "(" + join(set, columnName) + ")" })
		return strings.TrimSpace("aggregate" + clause(" by", join(n.Keys, columnName)) + clause(" sets", sets) +
			" " + join(n.Measures, p.Measure))
	case *Window:
		return "window " + join(n.Measures, p.Measure)
	case *Unnest:
		return "unnest " + join(n.Series, func(s Series) string { return p.Expr(s.Call) })
	case *Sort:
		return p.sort(n)
	case *SetOp:
		if n.All {
			return n.Op + " all"
		}
		return n.Op
	case *Operate:
		return "run " + n.Function + clause(" per", join(n.PartitionBy, columnName)) + clause(" by", join(n.OrderBy, p.SortKey))
	case *With:
		return "with " + join(n.Tables, func(t *CommonTable) string { return t.Name })
	case *CommonScan:
		return "read " + n.Table.Name
	case *PartScan:
		return "read " + cmp.Or(n.Part.Name, "rows")
	}
	return ""
}

func (p Printer) sort(n *Sort) string {
	var parts []string
	if len(n.Keys) > 0 {
		parts = append(parts, clause("sort by", join(n.Keys, p.SortKey)))
	}
	if n.Limit != nil {
		parts = append(parts, "limit "+p.Expr(n.Limit))
	}
	if n.Offset != nil {
		parts = append(parts, "offset "+p.Expr(n.Offset))
	}
	return strings.Join(parts, " ")
}

// SortKey returns a key as ORDER BY spells it.
func (p Printer) SortKey(k SortKey) string {
	if k.Descending {
		return p.Expr(k.Expr) + " desc"
	}
	return p.Expr(k.Expr)
}

// Measure returns the call of an aggregate or window function.
func (p Printer) Measure(m *Measure) string {
	args := join(m.Args, p.Expr)
	if args == "" && m.Call.Func.Name == "count" {
		args = "*"
	}
	if m.Distinct {
		args = "distinct " + args
	}
	text := m.Call.Func.Name + "(" + args + ")"
	if m.Over != nil {
		text += clause(" per", join(m.Over.PartitionBy, p.Expr)) + clause(" by", join(m.Over.OrderBy, p.SortKey))
	}
	return text
}

// Expr returns e in a form close to SQL.
func (p Printer) Expr(e Expr) string {
	text, _ := p.expr(e)
	return text
}

// All returns conditions that must all hold.
func (p Printer) All(conditions []Expr) string {
	if len(conditions) == 1 {
		return p.Expr(conditions[0])
	}
	return p.Expr(&Form{Op: And, Args: conditions})
}

// How tightly a piece of text binds.
const (
	connective = iota
	test
	operation
	atom
)

// longestList is the most items of one list that are written out.
const longestList = 10

func (p Printer) expr(e Expr) (text string, binds int) {
	args := Args(e)
	switch e := e.(type) {
	case *Column:
		return cmp.Or(p.Names[e], e.Name), atom
	case *Param:
		return fmt.Sprintf("$%d", e.Number), atom
	case *Const:
		return p.constant(e.Of, e.Value), atom
	case *Call:
		name := e.Func.Name
		switch word := operatorWords[name]; {
		case name == function.CastName:
			return p.operand(args[0], atom) + "::" + e.Result.Kind.InternalName() + strings.TrimPrefix(e.Result.Name(), e.Result.Element().Name()), atom
		case len(args) != 2:
		case word != "":
			return p.operand(args[0], operation) + " " + word + " " + p.operand(args[1], operation), test
		case !strings.ContainsFunc(name, unicode.IsLetter):
			return p.operand(args[0], atom) + " " + name + " " + p.operand(args[1], atom), operation
		}
		return name + "(" + join(args, p.Expr) + ")", atom
	case *Form:
		return p.form(e)
	}
	s := e.(*Subquery)
	rows := "(subquery)"
	if p.Rows != nil {
		rows = "(" + p.Rows(s) + ")"
	}
	if s.Kind != Any {
		return [...]string{Exists: "exists ", Collect: "array "}[s.Kind] + rows, atom
	}
	if len(args) > 1 {
		return "(" + join(args, p.Expr) + ") in " + rows, test
	}
	return p.operand(args[0], operation) + " " + s.Comparison + " any " + rows, test
}

var operatorWords = map[string]string{
	"=": "=", "<>": "<>", "<": "<", "<=": "<=", ">": ">", ">=": ">=", "is distinct from": "is distinct from",
	"~~": "like", "!~~": "not like", "~~*": "ilike", "!~~*": "not ilike",
}

func (p Printer) operand(e Expr, least int) string {
	text, binds := p.expr(e)
	if binds < least {
		return "(" + text + ")"
	}
	return text
}

func (p Printer) form(e *Form) (text string, binds int) {
	switch e.Op {
	case And, Or:
		return abridged(terms(e), [...]string{And: " and ", Or: " or "}[e.Op], func(arg Expr) string { return p.operand(arg, test) }), connective
	case Not:
		if inner, ok := e.Args[0].(*Form); ok && inner.Op == IsNull {
			return p.operand(inner.Args[0], operation) + " is not null", test
		}
		return "not " + p.operand(e.Args[0], atom), test
	case IsNull:
		return p.operand(e.Args[0], operation) + " is null", test
	case In:
		return p.operand(e.Args[0], operation) + " in (" + abridged(e.Args[1:], ", ", p.Expr) + ")", test
	case Array:
		return "array[" + abridged(e.Args, ", ", p.Expr) + "]", atom
	}
	return [...]string{Case: "case", Coalesce: "coalesce", Let: "let", AnyElement: "any"}[e.Op] + "(" + join(e.Args, p.Expr) + ")", atom
}

func terms(e *Form) []Expr {
	if e.Op == And {
		return Conjuncts(e)
	}
	return e.Args
}

func (p Printer) constant(t types.Type, v types.Value) string {
	switch {
	case v.IsNull():
		return "null"
	case t.Array:
		return "array[" + abridged(v.Elements(), ", ", func(v types.Value) string { return p.constant(t.Element(), v) }) + "]"
	case t.Is(types.Bool):
		return strconv.FormatBool(v.Bool())
	}
	text := string(types.AppendText(nil, t, v, p.Env))
	if t.IsInteger() || t.Is(types.Numeric) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

func abridged[T any](items []T, separator string, text func(T) string) string {
	var parts []string
	for _, item := range items[:min(len(items), longestList)] {
		parts = append(parts, text(item))
	}
	if more := len(items) - longestList; more > 0 {
		parts = append(parts, fmt.Sprintf("%d more", more))
	}
	return strings.Join(parts, separator)
}

// equates reports whether some conditions hold an equality between the two sides of a join.
func equates(n *Join, conditions []Expr) bool {
	left, right := n.Left.Output(), n.Right.Output()
	return slices.ContainsFunc(Conjuncts(&Form{Op: And, Args: conditions}), func(e Expr) bool {
		call, ok := e.(*Call)
		return ok && call.Func.Name == "=" &&
			(Reads(call.Args[0], left) && Reads(call.Args[1], right) || Reads(call.Args[0], right) && Reads(call.Args[1], left))
	})
}

func columnName(c *Column) string { return c.Name }

func clause(label, list string) string {
	if list == "" {
		return ""
	}
	return label + "=(" + list + ")"
}

func join[T any](items []T, text func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = text(item)
	}
	return strings.Join(parts, ", ")
}
