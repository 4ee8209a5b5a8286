package parser

import "github.com/tarn-db/tarn/internal/sql/ast"

// backupStatement parses one of these, or returns nil:
//
//	BACKUP [FULL | INCREMENTAL] [TO 'url']
//	BACKUP SCHEDULE { OFF | [TO 'url'] [EVERY 'interval'] [FULL EVERY 'interval'] [KEEP 'interval'] }
//	DROP BACKUP 'name'
//	RESTORE FROM BACKUP ['name'] [AT 'url'] TABLE name [AS name] [WITHOUT FOREIGN KEYS]
func (p *parser) backupStatement() ast.Statement {
	switch {
	case p.at("backup"):
		s := &ast.Backup{Pos: p.next(), Action: ast.TakeBackup}
		if !p.accept("schedule") {
			s.Incremental = !p.accept("full") && p.accept("incremental")
			s.Location = p.textAfter("to")
			return s
		}
		if s.Action, s.Off = ast.ScheduleBackups, p.accept("off"); !s.Off {
			if s.Location, s.Every = p.textAfter("to"), p.textAfter("every"); p.acceptPhrase("full", "every") {
				s.FullEvery = p.stringConstant()
			}
			s.Keep = p.textAfter("keep")
		}
		return s
	case p.at("drop") && p.ahead.key == "backup":
		s := &ast.Backup{Pos: p.next(), Action: ast.DropBackup}
		s.Name = p.textAfter("backup")
		return s
	case p.at("restore") && p.ahead.key == "from":
		s := &ast.Backup{Pos: p.next(), Action: ast.RestoreBackup}
		if p.expect("from", "backup"); p.tok.kind == stringToken {
			s.Name = p.stringConstant()
		}
		s.Location = p.textAfter("at")
		p.expect("table")
		if s.Table = p.name(); p.accept("as") {
			s.As = p.name()
		}
		s.NoForeignKeys = p.acceptPhrase("without", "foreign", "keys")
		return s
	}
	return nil
}

// textAfter parses a word and a string, if the word is there.
func (p *parser) textAfter(word string) string {
	if !p.accept(word) {
		return ""
	}
	return p.stringConstant()
}
