package parser

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"slices"
)

// modifiers are the words between CREATE and the kind of object.
type modifiers struct {
	temporary, volatile, global bool
	duplicates                  ast.DuplicateRows
}

func (m modifiers) isTemporary() bool { return m.temporary || m.global }

// modifiers parses them. Every table is at least as durable as UNLOGGED asks.
func (p *parser) modifiers() (m modifiers) {
	for {
		switch word := p.acceptOne("global", "local", "temp", "temporary", "volatile", "unlogged", "multiset", "set"); word {
		case "":
			return m
		case "global", "local":
			p.expectOne("temp", "temporary")
			m.global = word == "global" && (p.dialect.Teradata() || p.dialect == dialect.Oracle || m.duplicates != ast.DuplicatesUnstated) // PostgreSQL ignores the word.
			m.temporary = !m.global
		case "temp", "temporary", "volatile":
			m.temporary, m.volatile = true, word == "volatile"
		case "multiset":
			m.duplicates = ast.DuplicatesAllowed
		case "set":
			m.duplicates = ast.DuplicatesRefused
		}
	}
}

// modifiedTable parses what follows CREATE TABLE, and states the defaults that differ from PostgreSQL's.
func (p *parser) modifiedTable(pos ast.Pos, m modifiers) ast.Statement {
	s := &ast.CreateTable{Pos: pos, Temporary: m.temporary, PerSession: m.global, Duplicates: m.duplicates}
	if p.createTable(s); (m.volatile || m.global) && s.OnCommit == "" {
		s.OnCommit = "delete rows"
	}
	// This is how a dump says GLOBAL TEMPORARY.
	if at := slices.IndexFunc(s.Options, func(o ast.Option) bool { return o.Name == "session_rows" }); at >= 0 {
		if value := s.Options[at].Value; value != "delete" && value != "preserve" {
			p.invalid(s.Options[at].Pos, "the option session_rows is delete or preserve")
		}
		s.PerSession, s.OnCommit = true, s.Options[at].Value+" rows"
		s.Options = slices.Delete(s.Options, at, at+1)
	}
	if !p.dialect.Teradata() {
		return s
	}
	s.Volatile = m.volatile
	copies := s.Like != nil && s.Query != nil
	unindexed := s.Distribution != nil && s.Distribution.Kind == "roundrobin" || s.Distribution == nil && s.ByColumn
	switch s.ImpliesPrimaryIndex = s.Distribution == nil && !s.ByColumn && (!copies || !s.Like.Distribution); {
	case s.Duplicates != ast.DuplicatesUnstated:
	case unindexed, slices.ContainsFunc(s.Periods, func(def ast.PeriodDef) bool { return def.Dimension != nil }),
		slices.ContainsFunc(s.Keys, func(key ast.KeyDef) bool { return key.WithoutOverlaps }):
		s.Duplicates = ast.DuplicatesAllowed
	case p.dialect == dialect.TeradataBTET && !copies:
		s.Duplicates = ast.DuplicatesRefused
	}
	return s
}

// physicalOption parses one of the options that Teradata puts after the name of a table, an index or a database,
// and reports whether there was one. They place blocks and keep spare copies, so none can change a result.
func (p *parser) physicalOption() bool {
	switch {
	case p.accept("fallback"), p.acceptPhrase("no", "fallback"):
		p.accept("protection")
	case p.accept("log"), p.acceptPhrase("no", "log"): // Every table's changes can be rolled back.
	case p.acceptPhrase("with", "journal", "table", "="), p.acceptPhrase("default", "journal", "table", "="):
		p.name()
	case p.atJournal():
		for !p.accept("journal") {
			p.expectOne("no", "dual", "not", "local", "before", "after")
		}
	case p.acceptPhrase("default", "mergeblockratio"), p.acceptPhrase("no", "mergeblockratio"), p.acceptPhrase("default", "freespace"):
	case p.ahead.key == "datablocksize" && p.acceptOne("default", "minimum", "min", "maximum", "max") != "":
		p.next()
	case p.acceptPhrase("checksum", "="):
		p.expectOne("default", "on", "off", "none", "low", "medium", "high", "all")
	case p.acceptPhrase("blockcompression", "="):
		p.expectOne("default", "autotemp", "manual", "always", "never")
		if p.at("(") && p.third().key == "=" { // A column's name has no equals sign after it.
			parenList(p, p.option)
		}
	case p.acceptPhrase("blockcompressionalgorithm", "="), p.acceptPhrase("blockcompressionlevel", "="):
		p.optionValue()
	case p.acceptPhrase("mergeblockratio", "="), p.acceptPhrase("freespace", "="):
		p.integer()
		p.accept("percent")
	case p.acceptPhrase("datablocksize", "="):
		p.optionValue()
		p.acceptOne("bytes", "kbytes", "kilobytes")
	case p.acceptPhrase("map", "="), p.acceptPhrase("default", "map", "="):
		if p.optionValue(); p.acceptPhrase("colocate", "using") {
			p.name()
		}
	case p.atIsolatedLoading():
		if p.isolatedLoading(); p.accept("for") {
			p.expectOne("all", "insert", "none")
		}
	case p.at("queue"):
		p.refuse("a queue table")
	default:
		return false
	}
	p.accept("immediate")
	return true
}

func (p *parser) atJournal() bool {
	switch p.tok.key {
	case "no", "dual", "not", "local", "before", "after":
		return p.ahead.key == "journal" || p.ahead.key == "before" || p.ahead.key == "after" || p.ahead.key == "local"
	}
	return p.at("journal")
}

func (p *parser) atIsolatedLoading() bool {
	word := p.ahead.key
	if word == "no" {
		word = p.third().key
	}
	return p.at("with") && (word == "concurrent" || word == "isolated")
}

// columnPartitions parses what may follow PARTITION BY COLUMN. Each column is stored and compressed by itself.
func (p *parser) columnPartitions() {
	p.autoCompress()
	if p.acceptPhrase("all", "but") || p.at("(") {
		p.columnGroups()
	}
	p.reservedPartitions()
}

func (p *parser) columnGroups() {
	parenList(p, func() (none struct{}) {
		if p.ahead.key == "(" || p.at("column") {
			p.acceptOne("row", "column")
		}
		if p.at("(") {
			parenList(p, p.ident)
		} else {
			p.ident()
		}
		p.autoCompress()
		return none
	})
}

func (p *parser) autoCompress() {
	_ = p.acceptPhrase("auto", "compress") || p.acceptPhrase("no", "auto", "compress")
}

// reservedPartitions parses ADD n. A level may grow without being given room.
func (p *parser) reservedPartitions() {
	if p.at("add") && p.ahead.kind == numberToken {
		p.next()
		p.next()
	}
}
