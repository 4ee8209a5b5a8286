package parser

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
)

func (p *parser) checkpointLoad() ast.Statement {
	s := &ast.CheckpointLoad{Pos: p.next()}
	if p.expect("load"); p.at("into") {
		s.Reset = true
	} else {
		s.Name = p.stringConstant()
	}
	p.expect("into")
	if s.Table = (&ast.TableRef{Name: p.name()}); s.Reset {
		p.expect("reset")
	} else if p.accept("at") {
		s.At = p.stringConstant()
	}
	return s
}

func (p *parser) atRejectClause() bool { return p.at("log") || p.at("per") || p.at("reject") }

// rejectClauses parses LOG INTO and [PER NODE] REJECT LIMIT, as the options log_into and reject_limit.
func (p *parser) rejectClauses() (options []ast.Option) {
	for p.atRejectClause() {
		o := ast.Option{Pos: p.tok.pos}
		if p.accept("log") {
			if p.at("errors") {
				p.refuse("LOG ERRORS, for LOG INTO a table,")
			}
			p.expect("into")
			o.Name, o.List = "log_into", p.name().Parts
		} else {
			p.acceptPhrase("per", "node")
			p.expect("reject", "limit")
			o.Name, o.Value = "reject_limit", p.optionValue()
		}
		options = append(options, o)
	}
	return options
}

// positionedColumn parses a column of a foreign table. The POSITIONs of the fixed format become one option.
func (p *parser) positionedColumn(s *ast.CreateForeignTable) ast.ColumnDef {
	column := p.foreignColumn()
	if at := p.tok.pos; p.acceptPhrase("position", "(") {
		offset := p.optionValue()
		p.expect(",")
		if position := offset + ":" + p.optionValue(); s.Options == nil {
			s.Options = []ast.UsingOption{{Pos: at, Name: "positions", Value: position}}
		} else {
			s.Options[0].Value += "," + position
		}
		p.expect(")")
	}
	return column
}

// gdsClauses parses a foreign table's SERVER and what follows it.
func (p *parser) gdsClauses(s *ast.CreateForeignTable) *ast.CreateForeignTable {
	if s.Kind = "gsfs"; !p.acceptPhrase("server", "gsmpp_server") {
		p.refuse("a foreign table of any SERVER but gsmpp_server or nos")
	}
	if p.liftOptions(p.serverOptions(s)); !p.acceptPhrase("read", "only") && p.acceptPhrase("write", "only") {
		s.WriteOnly = true
	}
	if at := p.tok.pos; p.accept("with") {
		s.Rejects = append(s.Rejects, ast.Option{Pos: at, Name: "log_into", List: p.name().Parts})
	}
	if s.Rejects = append(s.Rejects, p.rejectClauses()...); p.at("remote") {
		p.refuse("REMOTE LOG, for LOG INTO a table,")
	}
	return s
}

// liftOptions takes out the options that stand for clauses, as a dump writes them.
func (p *parser) liftOptions(s *ast.CreateForeignTable) *ast.CreateForeignTable {
	s.Options = slices.DeleteFunc(s.Options, func(o ast.UsingOption) bool {
		lifted := ast.Option{Pos: o.Pos, Name: o.Name, Value: o.Value}
		switch {
		case o.Name == "write_only" && s.Kind == "gsfs":
			s.WriteOnly = p.isOn(lifted)
			return true
		case o.Name == "log_into":
			name, err := run(dialect.Postgres, o.Value, (*parser).name)
			if lifted.List = name.Parts; err != nil {
				p.invalid(o.Pos, "option log_into takes the name of a table")
			}
		case o.Name != "reject_limit":
			return false
		}
		s.Rejects = append(s.Rejects, lifted)
		return true
	})
	return s
}
