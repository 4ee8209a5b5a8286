package parser

import "github.com/tarn-db/tarn/internal/sql/ast"

func (p *parser) fromList() []ast.TableExpr {
	return commaList(p, func() ast.TableExpr {
		p.growTree() // A list is a chain of cross joins.
		return p.tableExpr()
	})
}

func (p *parser) tableExpr() ast.TableExpr {
	outer := p.beginTree()
	table := p.reshaped(p.tablePrimary())
	for p.atJoin() {
		table = p.join(table)
		p.growTree()
	}
	p.endTree(outer)
	return table
}

func (p *parser) atJoin() bool {
	switch p.tok.key {
	case "join", "inner", "left", "right", "full", "cross", "natural":
		return true
	}
	return p.isMySQL() && p.at("straight_join")
}

var outerJoins = map[string]ast.JoinKind{"left": ast.LeftJoin, "right": ast.RightJoin, "full": ast.FullJoin}

func (p *parser) join(left ast.TableExpr) ast.TableExpr {
	if j := p.looseJoin(left); j != nil {
		return j
	}
	j := &ast.Join{Pos: p.tok.pos, Left: left}
	cross := p.accept("cross")
	if !cross {
		j.Natural = p.accept("natural")
		if j.Kind = outerJoins[p.acceptOne("inner", "left", "right", "full")]; j.Kind != ast.InnerJoin {
			p.accept("outer")
		}
	}
	if p.expect("join"); cross || j.Natural {
		j.Right = p.reshaped(p.tablePrimary())
		return j
	}
	// In "a JOIN b JOIN c ON x ON y", the joins before the condition belong to the right side.
	p.nest()
	p.openJoins++
	j.Right = p.tableExpr()
	p.openJoins--
	p.unnest()
	if p.expectOne("on", "using") == "on" {
		j.On = p.expr()
	} else if j.Using = parenList(p, p.ident); p.at("as") {
		p.refuse("an alias for the columns of USING")
	}
	return j
}

func (p *parser) tablePrimary() ast.TableExpr {
	if dual := p.vendorTable(); dual != nil {
		return dual
	}
	lateral := p.accept("lateral")
	if p.at("(") {
		return p.parenTable(lateral)
	}
	if p.atPair("foreign", "table") {
		return p.passThrough()
	} else if p.atPair("table", "(") && p.dialect.Teradata() {
		return p.wrappedFunction()
	}
	if p.acceptPhrase("rows", "from") {
		calls := parenList(p, p.rowsFromCall)
		table := p.tableFunction(calls[0])
		if table.Beside = calls[1:]; table.Types != nil && len(calls) > 1 {
			p.invalid(table.Pos, "ROWS FROM with several functions takes no list of column definitions")
		}
		return table
	}
	if p.tok.class != anyName && (p.ahead.key != "(" || p.third().key != "on") {
		if c := p.specialCall(); c != nil {
			return p.tableFunction(c)
		}
	}
	if p.tok.class == functionName && p.ahead.key == "(" && !p.at("join") {
		pos := p.tok.pos
		return p.tableFunction(p.call(p.nameFrom(pos, p.take())))
	}
	if !p.tok.isName() && !p.at("only") {
		p.expectedName("a table")
	}
	only, name := p.at("only"), p.tableName()
	switch {
	case p.at("(") && len(name.Parts) == 1 && tableOperators[name.Last()]:
		return p.tableOperator(name)
	case p.atPair("(", "on"):
		return p.otherOperator(name)
	case p.at("(") || lateral:
		return p.tableFunction(p.call(name))
	}
	table := &ast.TableRef{Name: name, Only: only, Server: p.server(), Partition: p.onePartition(), AsOf: p.optionalAsOf()}
	p.tableTimes(table)
	if table.Alias = p.alias(); table.AsOf == nil {
		table.AsOf = p.optionalAsOf()
	}
	p.tableTimes(table)
	p.indexHints()
	if p.at("tablesample") {
		table.Sample = p.sample()
	}
	return table
}

func (p *parser) sample() *ast.Sample {
	sample := &ast.Sample{Pos: p.next(), Method: p.ident().Name}
	p.expect("(")
	sample.Percent = p.expr()
	if p.expect(")"); p.at("repeatable") {
		p.refuse("REPEATABLE in TABLESAMPLE")
	}
	return sample
}

func (p *parser) rowsFromCall() *ast.Call {
	pos := p.tok.pos
	c, ok := p.primary().(*ast.Call)
	if !ok {
		p.invalid(pos, "ROWS FROM takes calls of functions")
	}
	if p.at("as") {
		p.refuse("a list of column definitions inside ROWS FROM")
	}
	return c
}

func (p *parser) tableFunction(c *ast.Call) *ast.TableFunction {
	table := &ast.TableFunction{Pos: c.Pos, Call: c, Ordinality: p.acceptPhrase("with", "ordinality")}
	if p.atPair("as", "(") {
		p.next()
	} else if table.Alias.Name = p.aliasName(); table.Alias.Name == "" || !p.at("(") {
		return table
	}
	pos := p.tok.pos
	table.Alias.Columns = parenList(p, func() ast.Ident {
		name := p.ident()
		if !p.at(",") && !p.at(")") {
			table.Types = append(table.Types, p.typeName())
		}
		return name
	})
	if len(table.Types) != len(table.Alias.Columns) && (table.Types != nil || table.Alias.Name == "") {
		p.invalid(pos, "each column of a definition list needs a type")
	}
	return table
}

// parenTable parses a subquery or a join in parentheses. Only the token after "((SELECT 1)"
// tells which, so that much is read as a table and then continued as a query.
func (p *parser) parenTable(lateral bool) ast.TableExpr {
	pos := p.next()
	if p.tok.kind == wordToken && p.ahead.key == "=" {
		return p.shortRead(pos)
	}
	var query *ast.Query
	if lateral || p.atQuery() {
		query = p.query()
	} else {
		switch inner := p.tableExpr().(type) {
		case *ast.DerivedTable:
			if inner.Alias.Name == "" && !inner.Lateral {
				query = p.queryFrom(inner.Query)
			}
		case *ast.Join:
			if inner.Alias.Name == "" {
				p.expect(")")
				inner.Alias = p.alias()
				return inner
			}
		}
	}
	if query == nil {
		p.expected("JOIN")
	}
	p.expect(")")
	return &ast.DerivedTable{Pos: pos, Query: query, Lateral: lateral, Alias: p.alias()}
}

// aliasName is empty if no alias follows.
func (p *parser) aliasName() string {
	if p.atAsOf() || !p.accept("as") && (!p.tok.isName() || p.atUnreservedClause()) {
		return ""
	}
	return p.ident().Name
}

func (p *parser) alias() ast.Alias {
	alias := ast.Alias{Name: p.aliasName()}
	if alias.Name != "" && p.at("(") {
		alias.Columns = parenList(p, p.ident)
	}
	return alias
}

// atAsOf tells time travel from the alias in "FROM t AS of".
func (p *parser) atAsOf() bool {
	return p.atPair("as", "of") && p.third().beginsExpr()
}

func (p *parser) optionalAsOf() *ast.AsOf {
	if p.atPair("for", "snapshot") {
		return p.snapshotAsOf()
	}
	if !p.atAsOf() {
		return nil
	}
	return p.asOf()
}

func (p *parser) asOf() *ast.AsOf {
	asOf := &ast.AsOf{Pos: p.tok.pos}
	p.expect("as", "of")
	switch pos := p.tok.pos; {
	case p.at("timestamptz"), p.atPair("timestamp", "with"), p.atPair("timestamp", "without"):
		asOf.Timestamp = p.exprFrom(otherLevel)
	case !p.accept("timestamp"):
		asOf.Version = p.exprFrom(otherLevel)
	case p.tok.kind == stringToken:
		// The literal keeps its offset from UTC, which the type named TIMESTAMP would drop.
		asOf.Timestamp = p.infixes(p.typedLiteral(ast.TypeName{Pos: pos, Name: "timestamptz"}), otherLevel)
	default:
		asOf.Timestamp = p.exprFrom(otherLevel)
	}
	return asOf
}
