package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

var unsupportedTableClauses = map[string]string{
	"inherits": "INHERITS", "of": "a typed table", "tablespace": "TABLESPACE", "using": "a table access method (USING)",
	"unique": "a unique index", "index": "a secondary index", "to": "TO GROUP",
}

// createTable parses what follows CREATE TABLE. The clauses may come in any order.
func (p *parser) createTable(s *ast.CreateTable) ast.Statement {
	s.IfNotExists = p.ifNotExists()
	s.Name = p.name()
	hasElements, partitioned := false, false
	for !p.atStatementEnd() {
		switch p.accept(","); p.tok.key {
		case "(":
			p.once(hasElements, "the list of columns")
			hasElements = true
			p.tableElements(s)
		case "as":
			p.once(s.Query != nil, "AS")
			if p.next(); p.at("execute") {
				p.refuse("CREATE TABLE AS EXECUTE")
			}
			s.Query = p.query()
		case "storage":
			p.once(s.Storage != "", "STORAGE")
			p.expect("storage", "=")
			s.Storage = strings.ToLower(p.optionValue())
		case "with":
			p.tableWith(s)
		case "without":
			p.expect("without", "oids")
		case "on":
			p.once(s.OnCommit != "", "ON COMMIT")
			p.expect("on", "commit")
			if s.OnCommit = p.expectOne("preserve", "delete", "drop"); s.OnCommit != "drop" {
				s.OnCommit += " " + p.expectOne("rows")
			}
		case "primary", "no", "distribute":
			p.once(s.Distribution != nil, "the distribution of rows")
			s.Distribution = p.distribution()
		case "partition":
			p.once(partitioned, "PARTITION BY")
			partitioned, s.PartitionBy = true, p.partitionBy()
		case "order":
			p.once(s.OrderBy != nil, "ORDER BY")
			p.expect("order", "by")
			s.OrderBy = keyList(p, p.sortKey)
		default:
			p.refuseAny(unsupportedTableClauses)
			if p.at("map") || p.at("fallback") {
				p.refuse("the table option " + strings.ToUpper(p.tok.key))
			}
			p.expected("a list of columns, AS, STORAGE, WITH, PRIMARY INDEX, DISTRIBUTE BY, PARTITION BY or ORDER BY")
		}
	}
	switch defined := s.Columns != nil || s.Checks != nil || s.Like != nil; {
	case s.Query == nil && (!hasElements || s.QueryColumns != nil):
		p.expected("a list of columns with their types, or AS and a query")
	case s.Query != nil && defined:
		p.invalid(s.Query.Pos, "a table made from a query takes only the names of its columns, not their definitions")
	}
	return s
}

func (p *parser) tableWith(s *ast.CreateTable) {
	if p.next(); s.Query == nil || p.at("(") {
		s.Options = append(s.Options, parenList(p, p.option)...)
		return
	}
	s.NoData = p.accept("no")
	p.expect("data")
}

func (p *parser) tableElements(s *ast.CreateTable) {
	if third := p.third().key; p.ahead.isName() && (third == "," || third == ")") {
		s.QueryColumns = parenList(p, p.ident)
		return
	}
	p.expect("(")
	for more := !p.at(")"); more; more = p.accept(",") {
		switch {
		case p.at("like"):
			if s.Like != nil || s.Columns != nil {
				p.refuse("LIKE after other columns")
			}
			s.Like = p.likeTable()
		case p.atTableConstraint():
			s.Checks = append(s.Checks, p.check(p.constraintName()))
		default:
			s.Columns = append(s.Columns, p.columnDef(&s.Checks))
		}
	}
	p.closeList()
}

func (p *parser) likeTable() *ast.LikeTable {
	p.next()
	like := &ast.LikeTable{Name: p.name()}
	for p.at("including") || p.at("excluding") {
		including := p.take() == "including"
		// A table has nothing of the other kinds to copy.
		switch p.expectOne("all", "defaults", "constraints", "comments", "compression", "generated", "identity",
			"indexes", "statistics", "storage") {
		case "all":
			like.Defaults, like.Constraints = including, including
		case "defaults":
			like.Defaults = including
		case "constraints":
			like.Constraints = including
		}
	}
	return like
}

var unsupportedConstraints = map[string]string{
	"primary": "PRIMARY KEY", "unique": "UNIQUE", "references": "REFERENCES", "foreign": "FOREIGN KEY",
	"exclude": "EXCLUDE", "generated": "an identity or generated column", "deferrable": "DEFERRABLE",
	"initially": "INITIALLY", "compression": "COMPRESSION of a column", "storage": "STORAGE of a column",
}

func (p *parser) atTableConstraint() bool {
	switch p.tok.key {
	case "constraint", "check", "primary", "unique", "foreign":
		return true
	}
	return p.atPair("exclude", "(") || p.atPair("exclude", "using") || p.atPair("not", "null")
}

func (p *parser) constraintName() string {
	if !p.accept("constraint") {
		return ""
	}
	return p.ident().Name
}

func (p *parser) check(name string) ast.CheckDef {
	if p.refuseAny(unsupportedConstraints); p.atPair("not", "null") {
		p.refuse("NOT NULL as a table constraint")
	}
	p.expect("check", "(")
	check := ast.CheckDef{Name: name, Condition: *p.storedExpr(orLevel)}
	p.expect(")")
	p.acceptPhrase("no", "inherit")
	if p.atPair("not", "valid") || p.atPair("not", "enforced") {
		p.refuse("NOT " + strings.ToUpper(p.ahead.key))
	}
	p.accept("enforced")
	return check
}

func (p *parser) storedExpr(level precedence) *ast.StoredExpr {
	start := p.tok.start
	e := p.exprFrom(level)
	return &ast.StoredExpr{Expr: e, Text: p.textFrom(start)}
}

// columnDef parses a column, and adds its CHECK constraints to checks.
func (p *parser) columnDef(checks *[]ast.CheckDef) ast.ColumnDef {
	column := ast.ColumnDef{Name: p.ident(), Type: p.typeName()}
	nullable := false
	for {
		switch name := p.constraintName(); p.tok.key {
		case "not":
			p.expect("not", "null")
			column.NotNull = true
		case "null":
			p.next()
			nullable = true
		case "default":
			p.once(column.Default != nil, "DEFAULT")
			p.next()
			column.Default = p.storedExpr(isLevel)
		case "check":
			*checks = append(*checks, p.check(name))
		case "collate":
			p.columnCollation()
		default:
			if p.refuseAny(unsupportedConstraints); name != "" {
				p.expected("CHECK, NOT NULL or DEFAULT")
			}
			if nullable && column.NotNull {
				p.invalid(column.Name.Pos, "column %q is declared both NULL and NOT NULL", column.Name.Name)
			}
			return column
		}
	}
}

// columnCollation accepts the names of the bytewise collation, which every column has.
func (p *parser) columnCollation() {
	pos := p.next()
	switch name := p.builtinName(); name {
	case "default", "C", "POSIX", "ucs_basic":
	default:
		p.refuseAt(pos, "the collation "+QuoteIdent(name))
	}
}

func (p *parser) distribution() *ast.Distribution {
	d := &ast.Distribution{Pos: p.tok.pos, Kind: "hash"}
	switch p.take() {
	case "no":
		p.expect("primary", "index")
		d.Kind = "roundrobin"
	case "primary":
		if p.expect("index"); p.tok.isName() {
			p.refuse("a name for the primary index")
		}
	default:
		p.expect("by")
		d.Kind = p.expectOne("hash", "replication", "roundrobin")
	}
	if d.Kind == "hash" {
		d.Columns = parenList(p, p.ident)
	}
	return d
}

// keyList parses a list whose parentheses are optional.
func keyList[T any](p *parser, key func() T) []T {
	if p.at("(") {
		return parenList(p, key)
	}
	return commaList(p, key)
}

func (p *parser) sortKey() ast.SortKey {
	key := ast.SortKey{Column: p.ident(), Descending: p.acceptOne("asc", "desc") == "desc"}
	if p.at("nulls") || p.at("(") {
		p.refuse("a table's ORDER BY with more than columns, ASC and DESC")
	}
	return key
}

func (p *parser) partitionBy() []ast.PartitionKey {
	if p.atPair("partition", "of") {
		p.refuse("PARTITION OF")
	}
	if p.expect("partition", "by"); p.at("row") {
		p.refuse("PARTITION BY ROW")
	}
	if p.accept("column") || p.acceptPhrase("(", "column", ")") { // Every table is stored by column.
		return nil
	}
	return keyList(p, p.partitionKey)
}

var partitionTransforms = wordSet("identity year month day hour bucket truncate")

func (p *parser) partitionKey() ast.PartitionKey {
	first := p.ident()
	if !p.at("(") {
		return ast.PartitionKey{Transform: "identity", Column: first}
	}
	key := ast.PartitionKey{Transform: strings.TrimSuffix(first.Name, "s")} // Spark writes months(column).
	if !partitionTransforms[key.Transform] {
		p.fail(first.Pos, sqlerr.Unsupported("PARTITION BY %s", strings.ToUpper(first.Name)).
			WithHint("Partition by a column, or by year(c), month(c), day(c), hour(c), bucket(n, c) or truncate(n, c)."))
	}
	p.next()
	switch {
	case key.Transform != "bucket" && key.Transform != "truncate":
		key.Column = p.ident()
	case p.tok.isName(): // Trino puts the column first.
		key.Column = p.ident()
		p.expect(",")
		key.Width = p.integer()
	default:
		key.Width = p.integer()
		p.expect(",")
		key.Column = p.ident()
	}
	p.expect(")")
	return key
}
