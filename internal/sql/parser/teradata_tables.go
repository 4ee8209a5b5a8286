package parser

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

// This file has Teradata's table functions, and those of its table operators that read no outside data.

// wrappedFunction parses TABLE (call [RETURNS (columns)]) and its alias.
func (p *parser) wrappedFunction() ast.TableExpr {
	t := &ast.TableFunction{Pos: p.next()}
	p.expect("(")
	t.Call = p.call(p.functionName())
	var returned []ast.Ident
	if p.accept("returns") {
		if !p.at("(") {
			p.refuse("RETURNS with the name of a table")
		}
		returned = parenList(p, func() ast.Ident {
			name := p.ident()
			of := p.typeName()
			p.caseAttribute(&of)
			t.Types = append(t.Types, of)
			return name
		})
	}
	if p.at("hash") || p.at("local") {
		p.refuse("HASH BY or LOCAL ORDER BY on the input of a table function")
	}
	p.expect(")")
	if t.Alias = p.alias(); t.Alias.Columns == nil {
		t.Alias.Columns = returned
	} else if returned != nil && len(returned) != len(t.Alias.Columns) {
		p.invalid(t.Pos, "the alias names %s, but RETURNS has %d", counted(len(t.Alias.Columns), "column"), len(returned))
	}
	return t
}

// otherOperator parses name (ON input ...), which is none of tableOperators.
func (p *parser) otherOperator(name ast.Name) ast.TableExpr {
	if name.Last() != "td_unpivot" {
		return p.analyticCall(name)
	}
	var op ast.TableOperator
	p.expect("(", "on")
	p.operatorInput(&op)
	t := &ast.Unpivot{Pos: name.Pos, Input: &ast.DerivedTable{Pos: op.On.Pos, Query: op.On}}
	p.expect("using")
	clauses := map[string][]ast.Ident{}
	for !p.at(")") {
		p.once(clauses[p.tok.key] != nil, strings.ToUpper(p.tok.key))
		clause := p.expectOne("value_columns", "unpivot_column", "column_list", "column_alias_list", "include_nulls")
		clauses[clause] = parenList(p, func() ast.Ident {
			pos := p.tok.pos
			return ast.Ident{Pos: pos, Name: p.stringConstant()}
		})
	}
	p.next()
	p.unpivotBy(t, clauses)
	t.Alias = p.alias()
	return t
}

// unpivotBy fills in t from the strings of TD_UNPIVOT's clauses.
func (p *parser) unpivotBy(t *ast.Unpivot, clauses map[string][]ast.Ident) {
	lists, labels := clauses["column_list"], clauses["column_alias_list"]
	for _, clause := range clauses["value_columns"] {
		t.Values = append(t.Values, namesIn(clause)...)
	}
	for _, clause := range clauses["unpivot_column"] {
		t.For = append(t.For, namesIn(clause)...)
	}
	if t.Values == nil || len(t.For) != 1 || lists == nil || labels != nil && len(labels) != len(lists) {
		p.invalid(t.Pos, "TD_UNPIVOT needs VALUE_COLUMNS, one UNPIVOT_COLUMN, a COLUMN_LIST, and as many aliases as that has entries or none")
	}
	for _, answer := range clauses["include_nulls"] {
		if !slices.Contains([]string{"yes", "no"}, foldName(answer.Name)) {
			p.invalid(answer.Pos, "INCLUDE_NULLS takes 'Yes' or 'No'")
		}
		t.IncludeNulls = foldName(answer.Name) == "yes"
	}
	for i, list := range lists {
		label := strings.Join(splitNames(list.Name), "_")
		if labels != nil {
			label = labels[i].Name
		}
		// At the operator's position, since a cached plan must not take the label for the string that it came from.
		c := ast.UnpivotCase{Columns: namesIn(list), Labels: []ast.Expr{stringLiteral(t.Pos, label)}}
		if t.Cases = append(t.Cases, c); len(c.Columns) != len(t.Values) {
			p.invalid(list.Pos, "each entry of COLUMN_LIST needs %s", counted(len(t.Values), "column"))
		}
	}
}

func splitNames(list string) []string {
	names := strings.Split(list, ",")
	for i, name := range names {
		names[i] = strings.Trim(strings.TrimSpace(name), `"`)
	}
	return names
}

func namesIn(list ast.Ident) (names []ast.Ident) {
	for _, name := range splitNames(list.Name) {
		names = append(names, ast.Ident{Pos: list.Pos, Name: truncate(foldName(name), maxNameBytes)})
	}
	return names
}
