package parser

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

func columnKeys(columns []ast.Ident) []ast.IndexKey {
	keys := make([]ast.IndexKey, len(columns))
	for i, column := range columns {
		keys[i] = ast.IndexKey{Pos: column.Pos, Column: column}
	}
	return keys
}

// indexMethods holds those of PostgreSQL and DWS that a tree in key order can stand for.
var indexMethods = wordSet("btree hash ubtree cbtree psort")

// createIndex parses what follows CREATE [UNIQUE] INDEX. Teradata puts the columns before ON.
func (p *parser) createIndex(pos ast.Pos, unique bool) ast.Statement {
	p.accept("concurrently") // Readers never wait for an index. Writers do.
	s := &ast.CreateIndex{Pos: pos, IfNotExists: p.ifNotExists(), Key: ast.KeyDef{Pos: pos, Unique: unique}}
	key := &s.Key
	if s.IfNotExists || p.tok.isName() {
		key.Name = p.ident().Name
	}
	if !p.accept("on") {
		for p.indexColumns(key); p.accept(","); {
			s.More = append(s.More, p.secondaryIndex())
		}
		p.expect("on")
		s.Table = p.name()
		return s
	}
	if s.Table = p.tableName(); p.accept("using") {
		if method := p.ident(); !indexMethods[method.Name] {
			p.fail(method.Pos, sqlerr.Unsupported("the index method %s", QuoteIdent(method.Name)).
				WithHint("Leave USING out: every index serves both equality and ranges."))
		}
	}
	key.Keys = parenList(p, p.indexKey)
	// Either kind answers alike, and an index that spans all partitions serves as both.
	if p.acceptOne("local", "global") != "" && p.at("(") {
		p.refuse("naming the partitions of an index")
	}
	if p.accept("include") {
		key.Include = parenList(p, p.ident)
	}
	if key.NullsNotDistinct = p.nullsNotDistinct(); p.accept("with") {
		key.Options = parenList(p, p.option)
	}
	p.tablespace()
	if p.accept("where") {
		key.Where = p.storedExpr(orLevel)
	}
	return s
}

// operatorClasses holds those that order values as their type does. Strings are in the order of their bytes anyway.
var operatorClasses = wordSet(`text_pattern_ops varchar_pattern_ops bpchar_pattern_ops text_ops varchar_ops bpchar_ops
	int2_ops int4_ops int8_ops numeric_ops float4_ops float8_ops bool_ops uuid_ops bytea_ops jsonb_ops array_ops
	date_ops time_ops timestamp_ops timestamptz_ops interval_ops`)

// indexKey parses a column, a call or an expression in parentheses, with its order.
func (p *parser) indexKey() ast.IndexKey {
	key := ast.IndexKey{Pos: p.tok.pos}
	switch start := p.tok.start; {
	case p.accept("("):
		key.Expr = p.storedExpr(orLevel)
		p.expect(")")
	case p.tok.isLabel() && (p.ahead.key == "(" || p.ahead.key == "."):
		key.Expr = &ast.StoredExpr{Expr: p.primary()}
		key.Expr.Text = p.storedText(start)
	default:
		key.Column = p.ident()
	}
	if key.Expr != nil {
		if column, ok := key.Expr.Expr.(*ast.ColumnRef); ok && len(column.Parts) == 1 {
			key.Column, key.Expr = ast.Ident{Pos: column.Pos, Name: column.Last()}, nil
		}
	}
	if p.at("collate") {
		p.keyCollation(&key)
	}
	if pos := p.tok.pos; p.tok.isName() && !p.at("nulls") {
		if class := p.builtinName(); !operatorClasses[class] {
			p.refuseAt(pos, "the operator class "+QuoteIdent(class))
		}
	}
	key.Descending = p.acceptOne("asc", "desc") == "desc"
	key.NullsFirst = p.nullsFirst(key.Descending)
	return key
}

// atIndexClause reports whether one of the index clauses after a table's columns is next.
func (p *parser) atIndexClause() bool {
	return p.at("primary") || p.at("unique") || p.atPair("no", "primary") ||
		p.at("index") && (p.ahead.key == "(" || p.ahead.isName() && p.third().key == "(")
}

// secondaryIndex parses a table's [UNIQUE] INDEX clause.
func (p *parser) secondaryIndex() ast.KeyDef {
	key := ast.KeyDef{Pos: p.tok.pos}
	key.Unique = p.accept("unique")
	if p.expect("index"); p.tok.isName() {
		key.Name = p.take()
	}
	p.indexColumns(&key)
	return key
}

// indexColumns parses Teradata's (columns) [ORDER BY VALUES (column)]. Entries lie in the order
// of their keys, so the column that orders them becomes the first.
func (p *parser) indexColumns(key *ast.KeyDef) {
	p.accept("all") // It chooses only what entries hold.
	key.NullsNotDistinct = key.Unique && p.dialect.Teradata()
	columns := parenList(p, p.ident)
	if p.atIndexOrder() {
		if first, named := p.indexOrder(); named {
			columns = p.ledBy(first, columns)
		}
	}
	key.Keys = columnKeys(columns)
	if p.atPair("with", "load") || p.atPair("with", "no") && p.third().key == "load" {
		p.next()
		p.accept("no")
		p.expect("load", "identity")
	}
}

// createHashIndex parses what follows CREATE HASH INDEX, as an index that holds the listed columns.
func (p *parser) createHashIndex(pos ast.Pos) ast.Statement {
	s := &ast.CreateIndex{Pos: pos, Key: ast.KeyDef{Pos: pos, Name: p.name().Last()}}
	p.physicalOptions()
	held := parenList(p, p.ident)
	p.expect("on")
	s.Table = p.name()
	keys := held
	if p.accept("by") {
		keys = parenList(p, p.ident)
	}
	if p.acceptPhrase("order", "by") { // Entries lie in the order of their keys.
		p.acceptOne("values", "hash")
		p.optionalIdents()
	}
	s.Key.Keys = columnKeys(keys)
	for _, column := range held {
		if !slices.ContainsFunc(keys, func(key ast.Ident) bool { return key.Name == column.Name }) {
			s.Key.Include = append(s.Key.Include, column)
		}
	}
	return s
}

func (p *parser) physicalOptions() {
	for p.accept(",") {
		if !p.physicalOption() {
			p.expected("an option, such as NO FALLBACK")
		}
	}
}

func (p *parser) atIndexOrder() bool {
	return p.atPair("order", "by") && (p.third().key == "values" || p.third().key == "hash" || p.third().key == "(" && p.dialect.Teradata())
}

// indexOrder parses ORDER BY VALUES or HASH, and returns its column if it names one.
func (p *parser) indexOrder() (column ast.Ident, named bool) {
	p.expect("order", "by")
	if p.acceptOne("values", "hash"); !p.accept("(") {
		return column, false
	}
	column = p.ident()
	p.expect(")")
	return column, true
}

// ledBy moves the column that orders an index to the front.
func (p *parser) ledBy(first ast.Ident, columns []ast.Ident) []ast.Ident {
	i := slices.IndexFunc(columns, func(c ast.Ident) bool { return c.Name == first.Name })
	if i < 0 {
		p.fail(first.Pos, sqlerr.New(sqlerr.InvalidTableDefinition, "column %q orders the index but is not one of its columns", first.Name))
	}
	return slices.Concat(columns[i:i+1], columns[:i], columns[i+1:])
}

// joinIndexOrder applies ORDER BY VALUES, which can only choose among the columns of the primary index, or give one.
func (p *parser) joinIndexOrder(s *ast.CreateJoinIndex) {
	switch column, named := p.indexOrder(); {
	case !named:
	case s.Distribution == nil:
		s.Distribution = &ast.Distribution{Pos: column.Pos, Kind: "hash", PrimaryIndex: true, Columns: []ast.Ident{column}}
	case slices.ContainsFunc(s.Distribution.Columns, func(c ast.Ident) bool { return c.Name == column.Name }):
		s.Distribution.Columns = p.ledBy(column, s.Distribution.Columns)
	default:
		p.fail(column.Pos, sqlerr.Unsupported("ordering a join index by a column outside its primary index").
			WithHint("Entries lie in the order of the primary index, which serves ranges too."))
	}
}

// distribution parses [UNIQUE | NO] PRIMARY INDEX or DISTRIBUTE BY.
func (p *parser) distribution() *ast.Distribution {
	d := p.distributionKind()
	if d.Kind == "hash" {
		d.Columns = parenList(p, p.ident)
	}
	return d
}

func (p *parser) distributionKind() *ast.Distribution {
	d := &ast.Distribution{Pos: p.tok.pos, Kind: "hash"}
	switch {
	case p.acceptPhrase("no", "primary", "index"):
		d.Kind = "roundrobin"
	case p.acceptPhrase("distribute", "by"):
		if p.at("range") || p.at("list") || p.at("modulo") {
			p.refuse("DISTRIBUTE BY " + strings.ToUpper(p.tok.key))
		}
		d.Kind = p.expectOne("hash", "replication", "roundrobin")
	default:
		d.PrimaryIndex, d.Unique = true, p.accept("unique")
		if p.expect("primary"); p.accept("amp") { // It spreads the rows alike.
			p.accept("index")
		} else {
			p.expect("index")
		}
		if p.tok.isName() && p.ahead.key == "(" {
			d.Name = p.take()
		}
	}
	return d
}

func (p *parser) createJoinIndex(pos ast.Pos) ast.Statement {
	s := &ast.CreateJoinIndex{Pos: pos, Name: p.name()}
	p.physicalOptions()
	p.expect("as")
	start := p.tok.start
	p.whereTexts = map[*ast.Select]string{}
	s.Query = p.query()
	s.Text = p.storedText(start)
	if block, ok := s.Query.Body.(*ast.Select); ok && block.Where != nil {
		s.Where = &ast.StoredExpr{Expr: block.Where, Text: p.whereTexts[block]}
	}
	if p.at("primary") || p.atPair("unique", "primary") || p.at("no") || p.at("distribute") {
		s.Distribution = p.distribution()
	}
	if p.accept(","); p.atIndexOrder() {
		p.joinIndexOrder(s)
	}
	switch {
	case p.at("partition"):
		p.refuse("a partitioned join index")
	case p.at("order"):
		p.refuse("a join index with ORDER BY")
	case p.atIndexClause():
		p.refuse("a further index on a join index")
	}
	return s
}

// dropIndexOn parses Teradata's DROP INDEX, if that is what follows those words, or returns nil.
func (p *parser) dropIndexOn(pos ast.Pos) ast.Statement {
	s := &ast.DropIndexOn{Pos: pos}
	switch p.accept("concurrently"); {
	case p.at("("):
		s.Columns = parenList(p, p.ident)
	case p.ahead.key == "on":
		s.Name = p.ident()
	default:
		return nil
	}
	p.expect("on")
	s.Table = p.name()
	return s
}
