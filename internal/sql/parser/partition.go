package parser

import (
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// partitionBy parses a table's PARTITION BY, and reports whether it asks for storage by column.
func (p *parser) partitionBy(s *ast.CreateTable) (byColumn bool) {
	if p.atPair("partition", "of") {
		p.refuse("PARTITION OF")
	}
	rows := &ast.Partitioning{Pos: p.tok.pos}
	if p.expect("partition", "by"); p.at("row") {
		p.refuse("PARTITION BY ROW")
	}
	if p.atPair("range", "(") {
		rows.Levels, s.Partitioning = []ast.Expr{p.namedRanges()}, rows
		return false
	}
	if p.atPartitionNumber(s) {
		rows.Levels, s.Partitioning = []ast.Expr{p.partitionNumber()}, rows
		return false
	}
	parenthesised := p.accept("(")
	for more := true; more; more = p.accept(",") && (parenthesised || !p.atIndexClause()) {
		switch {
		case p.accept("column"):
			byColumn = true
			p.columnPartitions()
		case p.atPartitionCall():
			rows.Levels, s.Partitioning = append(rows.Levels, p.partitionCall()), rows
			p.reservedPartitions()
		default:
			s.PartitionBy = append(s.PartitionBy, p.partitionKey())
		}
	}
	if parenthesised {
		p.closeList()
	}
	if s.Partitioning != nil && s.PartitionBy != nil {
		p.refuseAt(rows.Pos, "PARTITION BY with both RANGE_N or CASE_N and other kinds of key")
	}
	return byColumn
}

// atPartitionNumber reports whether Teradata's oldest form is next: an integer that is itself the number of the partition.
func (p *parser) atPartitionNumber(s *ast.CreateTable) bool {
	first, second := &p.tok, &p.ahead
	if p.at("(") {
		first, second = &p.ahead, p.third()
	}
	isCall := second.key == "(" && (first.key == "range_n" || first.key == "case_n" || partitionTransforms[strings.TrimSuffix(first.key, "s")])
	return p.dialect.Teradata() && s.Distribution != nil && s.Distribution.PrimaryIndex && s.Storage == "" && first.key != "column" && !isCall
}

// partitionNumber gives it as many partitions as a level can have.
func (p *parser) partitionNumber() ast.Expr {
	pos := p.tok.pos
	number := func(text string) ast.Expr { return &ast.Literal{Pos: pos, Kind: ast.NumberLiteral, Text: text} }
	return &ast.RangeN{Pos: pos, Operand: p.exprWithText(otherLevel), Ranges: []ast.RangeDef{{Pos: pos, Low: number("1"), High: number("16000"), Each: number("1")}}}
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
			WithHint("Partition by RANGE_N, CASE_N, RANGE, a column, or year(c), month(c), day(c), hour(c), bucket(n, c) or truncate(n, c)."))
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

func (p *parser) atPartitionCall() bool { return p.atPair("range_n", "(") || p.atPair("case_n", "(") }

// partitionCall parses RANGE_N or CASE_N.
func (p *parser) partitionCall() ast.Expr {
	pos := p.tok.pos
	isRange := p.take() == "range_n"
	if p.next(); isRange {
		e := &ast.RangeN{Pos: pos, Operand: p.exprWithText(otherLevel)}
		p.expect("between")
		if e.Ranges, e.Leftovers = p.ranges(); e.Ranges == nil {
			p.invalid(pos, "RANGE_N needs at least one range")
		}
		p.closeList()
		return e
	}
	e := &ast.CaseN{Pos: pos, Conditions: []ast.StoredExpr{p.exprWithText(orLevel)}}
	for p.accept(",") {
		if p.atPair("no", "case") || p.atPair("unknown", ")") {
			e.Leftovers = p.leftovers("case")
			break
		}
		e.Conditions = append(e.Conditions, p.exprWithText(orLevel))
	}
	p.closeList()
	return e
}

// ranges parses what follows BETWEEN.
func (p *parser) ranges() (ranges []ast.RangeDef, rest ast.Leftovers) {
	for !p.atPair("no", "range") && !p.at("unknown") {
		r := ast.RangeDef{Pos: p.tok.pos, Low: p.rangeBound("*")}
		if p.accept("and") {
			r.High = p.rangeBound("*")
		}
		if p.accept("each") {
			r.Each = p.exprFrom(otherLevel)
		}
		if ranges = append(ranges, r); !p.at(",") || p.ahead.key == "add" || p.ahead.key == "drop" {
			return ranges, rest
		}
		p.next()
	}
	return ranges, p.leftovers("range")
}

// rangeBound parses a value, or the word that stands for no bound.
func (p *parser) rangeBound(unbounded string) ast.Expr {
	if p.at(unbounded) {
		return &ast.Star{Pos: p.next()}
	}
	return p.exprFrom(otherLevel)
}

func (p *parser) leftovers(noun string) (rest ast.Leftovers) {
	if rest.Other = p.acceptPhrase("no", noun); !rest.Other {
		p.expect("unknown")
		return ast.Leftovers{Unknown: true}
	}
	rest.Shared = p.acceptPhrase("or", "unknown")
	rest.Unknown = rest.Shared || p.acceptPhrase(",", "unknown")
	return rest
}

// namedRanges parses RANGE (column) (PARTITION ..., ...).
func (p *parser) namedRanges() ast.Expr {
	e := &ast.RangeN{Pos: p.next()}
	p.expect("(")
	if e.Operand = p.exprWithText(orLevel); p.at(",") {
		p.refuse("PARTITION BY RANGE of several columns")
	}
	if p.expect(")"); p.at("interval") || p.at("subpartition") {
		p.refuse("PARTITION BY RANGE with " + strings.ToUpper(p.tok.key))
	}
	if !p.at("(") {
		p.fail(e.Pos, sqlerr.Unsupported("PARTITION BY RANGE without a list of partitions").
			WithHint("List them after the column: (PARTITION p1 VALUES LESS THAN (100), ...)."))
	}
	e.Ranges = parenList(p, p.namedRange)
	return e
}

func (p *parser) namedRange() ast.RangeDef {
	r := ast.RangeDef{Pos: p.tok.pos}
	p.expect("partition")
	r.Name = p.ident().Name
	bound := func(word, unbounded string) (e ast.Expr) {
		if p.accept(word) {
			p.expect("(")
			e = p.rangeBound(unbounded)
			p.expect(")")
		}
		return e
	}
	if p.acceptPhrase("values", "less") {
		r.High = bound("than", "maxvalue")
	} else if r.Low, r.High = bound("start", "minvalue"), bound("end", "maxvalue"); p.acceptPhrase("every", "(") {
		r.Each = p.expr()
		p.expect(")")
	}
	if r.Low == nil && r.High == nil {
		p.expected("VALUES LESS THAN, START or END")
	}
	p.tablespace()
	return r
}

// rowMovement accepts the one behaviour there is: a changed row moves to the partition that takes it.
func (p *parser) rowMovement() {
	if p.at("disable") {
		p.refuse("DISABLE ROW MOVEMENT")
	}
	p.expect("enable", "row", "movement")
}

// atPartitionAction tells an action on a partition from one on a column named "partition".
func (p *parser) atPartitionAction() bool {
	if p.ahead.key != "partition" {
		return p.atPair("merge", "partitions")
	}
	switch third := p.third(); p.tok.key {
	case "add":
		next := p.peek(2).key
		return third.isName() && (next == "values" || next == "start" || next == "end")
	case "drop", "rename":
		return third.key == "for" || third.isName() && third.key != "cascade" && third.key != "restrict"
	}
	return p.at("truncate") || p.at("split")
}

func (p *parser) partitionAction() ast.AlterAction {
	action := &ast.AlterPartitions{Pos: p.tok.pos, Verb: p.tok.key}
	if p.next(); action.Verb == "add" {
		action.Add = p.namedRange()
		return action
	}
	p.next()
	action.IfExists = action.Verb == "drop" && p.ifExists()
	switch action.Partition = p.partitionRef(); action.Verb {
	case "rename":
		p.expect("to")
		action.To = p.ident()
		return action
	case "merge":
		p.expect(",")
		action.Others = commaList(p, p.partitionRef)
		p.expect("into", "partition")
		action.Into = []ast.RangeDef{{Pos: p.tok.pos, Name: p.ident().Name}}
	case "split":
		action.Into = p.splitRanges()
	}
	p.acceptPhrase("update", "global", "index") // Indexes are always kept up to date.
	return action
}

// splitRanges parses AT (value) INTO (two names), or INTO (partitions).
func (p *parser) splitRanges() []ast.RangeDef {
	if !p.acceptPhrase("at", "(") {
		p.expect("into")
		return parenList(p, p.namedRange)
	}
	at := p.expr()
	p.expect(")", "into", "(", "partition")
	below := ast.RangeDef{Pos: p.tok.pos, Name: p.ident().Name, High: at}
	p.expect(",", "partition")
	above := ast.RangeDef{Pos: p.tok.pos, Name: p.ident().Name}
	p.expect(")")
	return []ast.RangeDef{below, above}
}

func (p *parser) partitionRef() ast.PartitionRef {
	ref := ast.PartitionRef{Pos: p.tok.pos}
	if p.acceptPhrase("for", "(") {
		ref.Value = p.expr()
		p.expect(")")
	} else {
		ref.Name = p.ident().Name
	}
	return ref
}

// onePartition parses the PARTITION (name) or PARTITION FOR (value) after a table in FROM, if there is one.
func (p *parser) onePartition() *ast.PartitionRef {
	switch {
	case p.acceptPhrase("partition", "("):
		name := p.ident()
		p.expect(")")
		return &ast.PartitionRef{Pos: name.Pos, Name: name.Name}
	case p.atPair("partition", "for") && p.third().key == "(":
		p.next()
		return new(p.partitionRef())
	}
	return nil
}

func (p *parser) atRangeChange() bool {
	word, suffix, found := strings.Cut(p.ahead.key, "#") // In Teradata, RANGE#L2 is one word.
	return (p.at("drop") || p.at("add")) && word == "range" && (!found || levelNumber(suffix) > 0)
}

// rangeChanges parses the DROP RANGE and ADD RANGE clauses of MODIFY. A comma moves on to the next level.
func (p *parser) rangeChanges(action *ast.AlterPartitions) ast.AlterAction {
	for level := 1; p.atRangeChange(); {
		change := ast.RangeChange{Pos: p.tok.pos, Drop: p.at("drop")}
		p.next()
		if _, suffix, found := strings.Cut(p.take(), "#"); found {
			level = levelNumber(suffix)
		} else if p.at("#") {
			level = p.levelSuffix()
		}
		change.Level = level
		switch {
		case change.Drop && p.accept("where"):
			change.Where = p.expr()
		case p.accept("between"):
			change.Ranges, change.Leftovers = p.ranges()
		default:
			change.Leftovers = p.leftovers("range")
		}
		if action.Changes = append(action.Changes, change); p.at(",") && p.third().key == "range" {
			p.next()
			level++
		}
	}
	if p.atPair("with", "insert") {
		p.refuse("saving the rows of dropped ranges (WITH INSERT)")
	}
	action.WithDelete = p.acceptPhrase("with", "delete")
	return action
}

// levelNumber reads the L2 of PARTITION#L2, or returns 0.
func levelNumber(word string) int {
	digits, found := strings.CutPrefix(word, "l")
	if n, err := strconv.ParseUint(digits, 10, 8); found && err == nil {
		return int(n)
	}
	return 0
}

func (p *parser) levelSuffix() int {
	p.next()
	level := levelNumber(p.tok.key)
	if level == 0 {
		p.expected("a level, such as L1")
	}
	p.next()
	return level
}

// joinLevel makes PARTITION#L2, written without spaces, the last part of a column's name.
func (p *parser) joinLevel(name ast.Name) {
	if p.at("#") && name.Last() == "partition" && p.tok.start == p.consumed && p.ahead.start == p.tok.end && levelNumber(p.ahead.key) > 0 {
		name.Parts[len(name.Parts)-1] += "#l" + strconv.Itoa(p.levelSuffix())
	}
}
