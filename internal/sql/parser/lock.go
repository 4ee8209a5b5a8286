package parser

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
)

// rowLocks parses any FOR UPDATE clauses and their like.
func (p *parser) rowLocks(q *ast.Query) {
	if pos := p.tok.pos; p.isMySQL() && p.acceptPhrase("lock", "in", "share", "mode") {
		q.Locks = append(q.Locks, ast.RowLock{Pos: pos, Strength: ast.ForShare})
	}
	for p.at("for") && !p.acceptPhrase("for", "read", "only") {
		lock := ast.RowLock{Pos: p.tok.pos}
		switch {
		case p.acceptPhrase("for", "update"):
			lock.Strength = ast.ForUpdate
		case p.acceptPhrase("for", "no", "key", "update"):
			lock.Strength = ast.ForNoKeyUpdate
		case p.acceptPhrase("for", "share"):
			lock.Strength = ast.ForShare
		case !p.acceptPhrase("for", "key", "share"):
			return
		}
		if p.isOracle() && p.accept("of") {
			lock.Of = commaList(p, func() ast.Ident { return p.lockedTable(q) })
		} else if p.accept("of") {
			lock.Of = commaList(p, p.ident)
		}
		switch {
		case p.accept("nowait"):
			lock.Wait = ast.NoWait
		case p.acceptPhrase("skip", "locked"):
			lock.Wait = ast.SkipLocked
		case p.at("wait"):
			p.refuse("a row lock with WAIT")
		}
		q.Locks = append(q.Locks, lock)
	}
}

// lockModes maps Teradata's and PostgreSQL's modes to the weakest of ours that keeps out as much.
var lockModes = map[string]string{
	"access": "access", "checksum": "access", "load committed": "access", "access share": "access",
	"read": "read", "share": "read", "row share": "read",
	"write": "write", "exclusive": "write", "row exclusive": "write", "share update exclusive": "write",
	"share row exclusive": "write", "access exclusive": "write",
}

func (p *parser) atLocking() bool { return p.at("locking") || p.at("lock") }

// locking parses LOCK TABLE, or LOCKING modifiers and the request that they govern.
func (p *parser) locking() ast.Statement {
	s := &ast.Locking{Pos: p.tok.pos}
	switch s.Locks = p.tableLocks(); {
	case p.atStatementEnd():
	case p.at("exec"), p.at("execute"):
		s.Statement = p.execute()
	case p.dialect.Teradata() && !p.macro.open && lockedDefinitions[p.tok.key]:
		p.needOnlyReading(s.Locks, "a definition")
		return p.statement()
	default:
		s.Statement = p.dataStatement()
	}
	return s
}

var lockedDefinitions = wordSet("create ct replace drop alter collect")

// viewLocks parses any LOCKING before a view's query.
func (p *parser) viewLocks() { p.needOnlyReading(p.tableLocks(), "a view") }

// needOnlyReading accepts locks FOR ACCESS. No read waits, so they change nothing.
func (p *parser) needOnlyReading(locks []ast.TableLock, holder string) {
	for _, lock := range locks {
		if lock.Mode != "access" {
			p.refuseAt(lock.Pos, holder+" with a lock other than ACCESS")
		}
	}
}

func (p *parser) tableLocks() (locks []ast.TableLock) {
	for p.atLocking() {
		lock := ast.TableLock{Pos: p.tok.pos, Kind: "table", Mode: "write"}
		modeIsOptional := p.take() == "lock"
		names := []ast.Name{{}}
		if p.at("table") || p.at("row") || (p.at("view") || p.at("database")) && p.ahead.isName() {
			lock.Kind = p.take()
		}
		if lock.Kind != "row" {
			names = commaList(p, p.tableName)
		}
		if !modeIsOptional || lock.Kind != "table" || !p.atStatementEnd() && !p.at("nowait") {
			lock.Mode = p.lockMode()
		}
		lock.NoWait = p.accept("nowait")
		for _, lock.Name = range names {
			locks = append(locks, lock)
		}
	}
	return locks
}

func (p *parser) lockMode() string {
	p.acceptOne("for", "in")
	pos := p.tok.pos
	words := p.expectOne("access", "read", "share", "write", "exclusive", "checksum", "load", "row")
	for p.at("share") || p.at("row") || p.at("exclusive") || p.at("committed") || p.atPair("update", "exclusive") && words == "share" {
		if words += " " + p.take(); lockModes[words] != "" || strings.Count(words, " ") > 1 {
			break
		}
	}
	if lockModes[words] == "" {
		p.invalid(pos, "there is no lock mode %s", strings.ToUpper(words))
	}
	if p.accept("mode"); p.at("override") {
		p.refuse("a lock with OVERRIDE")
	}
	return lockModes[words]
}
