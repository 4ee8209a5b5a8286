package parser

// atSetOperator reports whether a set operation is next. MINUS could also be an alias.
func (p *parser) atSetOperator() bool {
	if p.at("minus") {
		return p.ahead.key == "select" || p.ahead.key == "all" || p.ahead.key == "(" && (p.third().key == "select" || p.third().key == "(")
	}
	return p.at("union") || p.at("except") || p.at("intersect")
}

// atTeradataClause is atUnreservedClause for Teradata's clauses, and for those whose first words it does not reserve.
func (p *parser) atTeradataClause() bool {
	switch p.tok.key {
	case "minus":
		return p.atSetOperator()
	case "logging":
		return p.atErrorLogging()
	case "limit", "offset", "returning", "tablesample":
		return p.ahead.beginsExpr() || p.ahead.key == "all"
	case "window":
		return p.ahead.isName() && p.third().key == "as"
	}
	return false
}
