// Package parser turns SQL text into the syntax tree of package ast.
//
// The grammar is PostgreSQL's, with its lexical rules, precedence and classes of
// keyword, plus the warehouse's own clauses, none of which reserves a word. The
// parser descends recursively with a few tokens of lookahead and never backtracks,
// so its time is linear in the text.
//
// The first fault ends the parse with a *sqlerr.Error that has a position: 42601
// for bad syntax, 0A000 for valid PostgreSQL that the tree cannot hold, 22021 for
// bad encoding, and 54000 or 54001 past a limit. The limits bound the height of
// every tree returned, so later passes may recurse freely. Names and literals in a
// tree share memory with the text.
package parser

import (
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	maxTextBytes = 64 << 20
	// maxTokens bounds the memory of a tree, which can be many times that of its text.
	maxTokens = 10_000_000
	// maxNesting bounds parentheses, brackets, CASE and prefix operators within each other.
	maxNesting = 400
	// maxTerms bounds chains such as a+b+c, which nest in the tree though not in the text.
	maxTerms = 10_000
)

// Parse parses statements separated by semicolons. Positions count characters of sql.
func Parse(sql string) ([]ast.Statement, error) { return ParseIn(dialect.Postgres, sql) }

// ParseIn is [Parse] for any dialect.
func ParseIn(d dialect.Dialect, sql string) ([]ast.Statement, error) {
	return run(d, sql, (*parser).statements)
}

// ParseExpr parses one expression, such as a stored default or constraint.
func ParseExpr(sql string) (ast.Expr, error) { return run(dialect.Postgres, sql, (*parser).expr) }

// ParseQuery parses one query, such as a view's stored text.
func ParseQuery(sql string) (*ast.Query, error) { return run(dialect.Postgres, sql, (*parser).query) }

type parser struct {
	lexer
	tok      token // The first token not yet consumed.
	ahead    token // The one after it.
	consumed int   // The byte at which the last consumed token ends.
	tokens   int
	nesting  int
	height   int // Of the tallest tree finished in the current scope; see beginTree.

	defaultStart int // The byte at which the default of a column starts, while that is being read.
	openJoins    int // Those whose right side is being read.

	intoAllowed bool             // The next SELECT is the statement's first, and may have INTO.
	into        *ast.CreateTable // What that INTO said.
	block       blockState
	macro       macroScope
	whereTexts  map[*ast.Select]string // Collected for a join index.

	assignedTables []ast.Ident // The qualifiers of the columns that were lately given values.
	inDuplicateKey bool
	match          *ast.MatchItems // The Result or Filter of nPath that is being read.
}

// failure unwinds the parser's recursion, as a panic that run recovers.
type failure struct{ err *sqlerr.Error }

func run[T any](d dialect.Dialect, sql string, rule func(*parser) T) (result T, err error) {
	if err := checkText(sql); err != nil {
		return result, err
	}
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = r.err
		default:
			panic(r)
		}
	}()
	return whole(&parser{lexer: lexer{dialect: d, text: sql}}, rule), nil
}

// whole applies a rule to all that is left of the lexer's text.
func whole[T any](p *parser, rule func(*parser) T) T {
	p.scan(&p.ahead)
	p.next()
	tree := rule(p)
	if p.tok.kind != endToken {
		p.expected("the end of the text")
	}
	return tree
}

func checkText(sql string) error {
	if len(sql) > maxTextBytes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the statement text is longer than %d MiB", maxTextBytes>>20).
			WithHint("Load bulk data with COPY.")
	}
	if utf8.ValidString(sql) && strings.IndexByte(sql, 0) < 0 {
		return nil
	}
	for offset, position := 0, 1; ; position++ {
		r, size := utf8.DecodeRuneInString(sql[offset:])
		if r == 0 || r == utf8.RuneError && size == 1 {
			return sqlerr.New(sqlerr.CharacterNotInRepertoire, "byte 0x%02x is not valid in UTF-8 text", sql[offset]).At(position)
		}
		offset += size
	}
}

// next consumes the current token and returns its position.
func (p *parser) next() ast.Pos {
	pos := p.tok.pos
	switch p.tok.key {
	case "(", "[":
		p.nest()
	case ")", "]":
		p.unnest()
	}
	if p.tokens++; p.tokens > maxTokens {
		p.fail(pos, sqlerr.New(sqlerr.ProgramLimitExceeded, "the statement text has more than %d tokens", maxTokens).
			WithHint("Load bulk data with COPY."))
	}
	p.consumed = p.tok.end
	p.tok = p.ahead
	if p.tok.err != nil {
		p.fail(p.tok.pos, p.tok.err)
	}
	p.scan(&p.ahead)
	return pos
}

// third returns the token after p.ahead.
func (p *parser) third() *token { return p.peek(1) }

// peek returns the nth token after p.ahead.
func (p *parser) peek(n int) *token {
	var t token
	scout := p.lexer
	for range n {
		scout.scan(&t)
	}
	return &t
}

func (p *parser) at(key string) bool { return p.tok.key == key }

func (p *parser) atPair(first, second string) bool {
	return p.tok.key == first && p.ahead.key == second
}

func (p *parser) accept(key string) bool {
	if p.tok.key != key {
		return false
	}
	p.next()
	return true
}

// acceptPhrase consumes a phrase if its first two words are next, and then insists on the rest.
func (p *parser) acceptPhrase(first, second string, rest ...string) bool {
	if !p.atPair(first, second) {
		return false
	}
	p.next()
	p.next()
	p.expect(rest...)
	return true
}

// acceptOne consumes and returns one of keys, or returns "".
func (p *parser) acceptOne(keys ...string) string {
	for _, key := range keys {
		if p.tok.key == key {
			found := p.tok.key
			p.next()
			return found
		}
	}
	return ""
}

func (p *parser) expect(sequence ...string) {
	for _, key := range sequence {
		if !p.accept(key) {
			p.expected(describe(key))
		}
	}
}

func (p *parser) expectOne(keys ...string) string {
	key := p.acceptOne(keys...)
	if key == "" {
		p.expected(describe(keys...))
	}
	return key
}

// textFrom returns the text from a byte to the end of the last consumed token.
func (p *parser) textFrom(start int) string { return p.text[start:p.consumed] }

// storedText is textFrom for a definition that outlives the statement.
func (p *parser) storedText(start int) string {
	if p.macro.lastUse > start {
		p.refuse("a macro's parameter in a stored definition")
	}
	return Enclose(p.dialect, p.textFrom(start))
}

func (p *parser) storedExpr(level precedence) *ast.StoredExpr {
	start := p.tok.start
	e := p.exprFrom(level)
	return &ast.StoredExpr{Expr: e, Text: p.storedText(start)}
}

// exprWithText is storedExpr for an expression that only some statements store.
func (p *parser) exprWithText(level precedence) ast.StoredExpr {
	start := p.tok.start
	e := p.exprFrom(level)
	return ast.StoredExpr{Expr: e, Text: Enclose(p.dialect, p.textFrom(start))}
}

// commaList parses one or more items.
func commaList[T any](p *parser, item func() T) []T {
	var buffer [8]T // Most lists then cost one allocation, of the right size.
	items := append(buffer[:0], item())
	for p.accept(",") {
		items = append(items, item())
	}
	return append([]T(nil), items...)
}

// parenList parses one or more items in parentheses.
func parenList[T any](p *parser, item func() T) []T {
	p.expect("(")
	items := commaList(p, item)
	p.closeList()
	return items
}

func (p *parser) closeList() {
	if !p.accept(")") {
		p.expected(describe(",", ")"))
	}
}

// nest counts a level of recursion. Consuming a parenthesis or bracket does so by itself.
func (p *parser) nest() {
	if p.nesting++; p.nesting > maxNesting {
		p.fail(p.tok.pos, sqlerr.New(sqlerr.StatementTooComplex, "the statement nests more than %d levels deep", maxNesting))
	}
}

func (p *parser) unnest() { p.nesting-- }

// beginTree opens a scope for measuring a tree that a loop builds from the bottom up.
// The loop calls growTree for each node that it adds on top, and endTree closes the scope.
func (p *parser) beginTree() (outer int) {
	outer, p.height = p.height, 0
	return outer
}

func (p *parser) growTree() {
	if p.height++; p.height > maxTerms+maxNesting {
		p.fail(p.tok.pos, sqlerr.New(sqlerr.StatementTooComplex, "the statement chains more than %d terms", maxTerms).
			WithHint("Use IN or VALUES for a long list."))
	}
}

func (p *parser) endTree(outer int) { p.height = max(p.height, outer) }
