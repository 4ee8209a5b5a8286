package parser

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

var unsupportedTableClauses = map[string]string{
	"inherits": "INHERITS", "of": "a typed table", "to": "TO GROUP",
}

// createTable parses what follows CREATE TABLE. The clauses may come in any order.
func (p *parser) createTable(s *ast.CreateTable) {
	s.IfNotExists = p.ifNotExists()
	s.Name = p.name()
	var hasElements, partitioned, versioned bool
	var copied *ast.LikeTable
	var all constraints
	for !p.atStatementEnd() {
		if p.accept(","); p.vendorTableClause(s) || p.physicalOption() || p.datalakeClause(s) {
			continue
		}
		switch p.tok.key {
		case "(":
			p.once(hasElements, "the list of columns")
			hasElements = true
			p.tableElements(s, &all)
		case "as":
			p.once(s.Query != nil, "AS")
			if p.next(); p.at("execute") {
				p.refuse("CREATE TABLE AS EXECUTE")
			}
			if p.tok.isName() && !p.at("values") && !p.atTemporal() {
				copied, s.Query = p.copiedTable()
			} else {
				start := p.tok.start
				if s.Query = p.query(); s.Materialized {
					s.ViewText = p.storedText(start)
				}
			}
		case "tablespace":
			p.tablespace()
		case "using":
			p.accessMethod(s)
		case "storage":
			p.once(s.Storage != "", "STORAGE")
			p.expect("storage", "=")
			s.Storage = strings.ToLower(p.optionValue())
		case "with":
			if p.acceptPhrase("with", "system", "versioning") {
				versioned = true
			} else {
				p.tableWith(s)
			}
		case "without":
			p.expect("without", "oids")
		case "on":
			p.once(s.OnCommit != "", "ON COMMIT")
			p.expect("on", "commit")
			if s.OnCommit = p.expectOne("preserve", "delete", "drop"); s.OnCommit != "drop" {
				s.OnCommit += " " + p.expectOne("rows")
			}
		case "primary", "no", "distribute", "unique", "index":
			if p.at("index") || p.atPair("unique", "index") {
				s.Keys = append(s.Keys, p.secondaryIndex())
				continue
			}
			p.once(s.Distribution != nil, "the distribution of rows")
			s.Distribution = p.distribution()
		case "partition":
			p.once(partitioned, "PARTITION BY")
			partitioned, s.ByColumn = true, p.partitionBy(s)
		case "enable", "disable":
			p.rowMovement()
		case "order":
			p.once(s.OrderBy != nil, "ORDER BY")
			p.expect("order", "by")
			s.OrderBy = p.sortKeys()
		default:
			p.refuseAny(unsupportedTableClauses)
			p.expected("a list of columns, AS, STORAGE, WITH, PRIMARY INDEX, INDEX, DISTRIBUTE BY, PARTITION BY or ORDER BY")
		}
	}
	s.Checks, s.Keys, s.ForeignKeys = all.checks, append(all.keys, s.Keys...), all.foreignKeys
	s.Periods = append(p.tablePeriods(s.Pos, &all, versioned), p.periodsOption(s)...)
	for _, stated := range all.notNull {
		name := stated.Column
		i := slices.IndexFunc(s.Columns, func(c ast.ColumnDef) bool { return c.Name.Name == name.Name })
		if i < 0 {
			p.fail(name.Pos, sqlerr.New(sqlerr.UndefinedColumn, "the statement defines no column named %q", name.Name))
		}
		s.Columns[i].NotNull, s.Columns[i].NotNullName = true, cmp.Or(stated.Name, s.Columns[i].NotNullName)
	}
	if s.ByColumn && s.Storage == "" && !slices.ContainsFunc(s.Options, func(o ast.Option) bool { return o.Name == "orientation" }) {
		s.Options = append(s.Options, ast.Option{Pos: s.Pos, Name: "orientation", Value: "column"})
	}
	switch defined := s.Columns != nil || s.Like != nil || s.QueryAttributes == nil && len(all.checks)+len(all.keys)+len(all.foreignKeys) > 0; {
	case s.Query == nil && (!hasElements && s.Like == nil || s.QueryColumns != nil):
		p.expected("a list of columns with their types, or AS and a query")
	case s.Query != nil && defined:
		p.invalid(s.Query.Pos, "a table made from a query takes only the names of its columns, not their definitions")
	case copied != nil && s.QueryColumns == nil:
		// As in Teradata, a statement that states any index gets none of the other table's.
		copied.Indexes = s.Distribution == nil && s.Keys == nil
		copied.Distribution, copied.Partitions, s.Like = copied.Indexes, copied.Indexes, copied
	}
}

// copiedTable parses the name in CREATE TABLE AS name, which gives both the definition and the rows.
func (p *parser) copiedTable() (*ast.LikeTable, *ast.Query) {
	name := p.name()
	rows := &ast.Select{
		Pos: name.Pos, Items: []ast.SelectItem{{Expr: &ast.Star{Pos: name.Pos}}}, From: []ast.TableExpr{&ast.TableRef{Name: name, Temporal: ast.AllTimes()}},
	}
	if !p.at("with") {
		p.expected("WITH DATA or WITH NO DATA")
	}
	return &ast.LikeTable{Name: name, Defaults: true, Constraints: true, Storage: true}, &ast.Query{Pos: name.Pos, Body: rows}
}

func (p *parser) tableWith(s *ast.CreateTable) {
	if p.next(); s.Query == nil || p.at("(") {
		s.Options = append(s.Options, parenList(p, p.option)...)
		return
	}
	s.NoData = p.accept("no")
	if p.expect("data"); p.accept("and") { // Statistics are gathered without being asked for.
		p.accept("no")
		p.expectOne("statistics", "stats", "stat")
	}
}

func (p *parser) tableElements(s *ast.CreateTable, all *constraints) {
	if third := p.third().key; p.ahead.isName() && (third == "," || third == ")") && !p.dialect.Teradata() {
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
		case p.atPair("partial", "cluster"):
			p.once(s.OrderBy != nil, "the order of rows")
			p.expect("partial", "cluster", "key")
			s.OrderBy = parenList(p, p.sortKey)
		case p.atPair("period", "for"):
			all.periods = append(all.periods, p.periodFor())
		case p.atPair("normalize", "on"), p.atPair("normalize", "all"):
			p.refuse("NORMALIZE in a table's definition")
		case p.mysqlKey(s.Name, all):
		case p.atTableConstraint():
			p.tableConstraint(all)
		case p.queryColumn(s, all):
		default:
			s.Columns = append(s.Columns, p.columnDef(all))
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
			"indexes", "statistics", "storage", "distribution", "partition", "reloptions") {
		case "all":
			like.Defaults, like.Constraints, like.Indexes, like.Identity = including, including, including, including
			like.Distribution, like.Partitions, like.Storage, like.Comments = including, including, including, including
			like.Generated = including
		case "generated":
			like.Generated = including
		case "comments":
			like.Comments = including
		case "distribution":
			like.Distribution = including
		case "partition":
			like.Partitions = including
		case "reloptions":
			like.Storage = including
		case "defaults":
			like.Defaults = including
		case "constraints":
			like.Constraints = including
		case "indexes":
			like.Indexes = including
		case "identity":
			like.Identity = including
		}
	}
	return like
}

// sortKeys parses a list whose parentheses are optional.
func (p *parser) sortKeys() (keys []ast.SortKey) {
	if p.at("(") {
		return parenList(p, p.sortKey)
	}
	for more := true; more; more = p.accept(",") && !p.atIndexClause() {
		keys = append(keys, p.sortKey())
	}
	return keys
}

func (p *parser) sortKey() ast.SortKey {
	key := ast.SortKey{Column: p.ident(), Descending: p.acceptOne("asc", "desc") == "desc"}
	if p.at("nulls") || p.at("(") {
		p.refuse("a table's ORDER BY with more than columns, ASC and DESC")
	}
	return key
}

// accessMethod reads USING. The catalogs name the stores as access methods, and tools write back what they read there.
func (p *parser) accessMethod(s *ast.CreateTable) {
	if p.next(); p.accept("heap") { // It is PostgreSQL's default, and so asks for nothing.
		return
	}
	p.once(s.Storage != "", "STORAGE")
	switch {
	case p.accept("bfs"):
		s.Storage = "td_ndsstorage"
	case p.accept("ofs"):
		s.Storage = "td_ofsstorage"
	default:
		p.refuse("a table access method other than bfs, ofs and heap")
	}
}
