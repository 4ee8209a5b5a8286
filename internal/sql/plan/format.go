package plan

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Printer writes plans for people.
type Printer struct {
	Env *types.Env
	// Notes returns further lines about a scan. It may be nil.
	Notes func(*Scan) []string
}

// Lines returns a line for each operator, with inputs indented under their reader.
func (p Printer) Lines(root Node) []string {
	var lines []string
	var visit func(n Node, indent string)
	visit = func(n Node, indent string) {
		if line := p.describe(n); line != "" {
			lines = append(lines, indent+line)
			indent += "  "
		}
		if scan, ok := n.(*Scan); ok && p.Notes != nil {
			for _, note := range p.Notes(scan) {
				lines = append(lines, indent+note)
			}
		}
		for _, s := range Subqueries(n) {
			lines = append(lines, indent+"subquery")
			visit(s.Input, indent+"  ")
		}
		for _, input := range Inputs(n) {
			visit(input, indent)
		}
	}
	visit(root, "")
	return lines
}

// describe returns "" for an operator that does no work.
func (p Printer) describe(n Node) string {
	switch n := n.(type) {
	case *Scan:
		return "scan " + n.Table.Name + clause(" columns", join(n.Columns, columnName)) +
			clause(" where", join(n.Conditions, p.Expr))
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
		line := map[ast.JoinKind]string{ast.LeftJoin: "left ", ast.RightJoin: "right ", ast.FullJoin: "full "}[n.Kind] + "join"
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
			" " + join(n.Measures, p.measure))
	case *Window:
		return "window " + join(n.Measures, p.measure)
	case *Unnest:
		return "unnest " + join(n.Series, func(s Series) string { return p.Expr(s.Call) })
	case *Sort:
		return p.sort(n)
	case *SetOp:
		if n.All {
			return n.Op + " all"
		}
		return n.Op
	case *With:
		return "with " + join(n.Tables, func(t *CommonTable) string { return t.Name })
	case *CommonScan:
		return "read " + n.Table.Name
	case *PartScan:
		return "read " + n.Part.Name
	}
	return ""
}

func (p Printer) sort(n *Sort) string {
	var parts []string
	if len(n.Keys) > 0 {
		parts = append(parts, clause("sort by", join(n.Keys, p.sortKey)))
	}
	if n.Limit != nil {
		parts = append(parts, "limit "+p.Expr(n.Limit))
	}
	if n.Offset != nil {
		parts = append(parts, "offset "+p.Expr(n.Offset))
	}
	return strings.Join(parts, " ")
}

func (p Printer) sortKey(k SortKey) string {
	if k.Descending {
		return p.Expr(k.Expr) + " desc"
	}
	return p.Expr(k.Expr)
}

func (p Printer) measure(m *Measure) string {
	args := join(m.Args, p.Expr)
	if m.Distinct {
		args = "distinct " + args
	}
	text := m.Call.Func.Name + "(" + args + ")"
	if m.Over != nil {
		text += clause(" per", join(m.Over.PartitionBy, p.Expr)) + clause(" by", join(m.Over.OrderBy, p.sortKey))
	}
	return text
}

// Expr returns e in a form close to SQL.
func (p Printer) Expr(e Expr) string {
	args := Args(e)
	switch e := e.(type) {
	case *Column:
		return e.Name
	case *Param:
		return fmt.Sprintf("$%d", e.Number)
	case *Const:
		if e.Value.IsNull() {
			return "null"
		}
		text := string(types.AppendText(nil, e.Of, e.Value, p.Env))
		if e.Of.IsInteger() || e.Of.Is(types.Numeric) {
			return text
		}
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	case *Call:
		name := e.Func.Name
		if len(args) == 2 && !strings.ContainsFunc(name, unicode.IsLetter) {
			return "(" + p.Expr(args[0]) + " " + name + " " + p.Expr(args[1]) + ")"
		}
		return name + "(" + join(args, p.Expr) + ")"
	case *Form:
		name := [...]string{"and", "or", "not", "is_null", "case", "coalesce", "in", "array", "let", "any"}[e.Op]
		return name + "(" + join(args, p.Expr) + ")"
	default:
		return [...]string{"subquery", "exists", "any", "array"}[e.(*Subquery).Kind] + "(" + join(args, p.Expr) + ")"
	}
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
