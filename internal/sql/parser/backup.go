package parser

import "github.com/tarn-db/tarn/internal/sql/ast"

// backupStatement parses one of these, or returns nil:
//
//	BACKUP [FULL | INCREMENTAL] [TO 'url']
//	BACKUP SCHEDULE { OFF | [TO 'url'] [EVERY 'interval'] [FULL EVERY 'interval'] [KEEP 'interval'] }
//	DROP BACKUP 'name'
//	RESTORE FROM BACKUP ['name'] [AT 'url'] TABLE name [AS name] [WITHOUT FOREIGN KEYS]
func (p *parser) backupStatement() ast.Statement {
	textAfter := func(words ...string) string {
		if !p.acceptPhrase(words...) {
			return ""
		}
		return p.stringConstant()
	}
	switch {
	case p.at("backup"):
		s := &ast.Backup{Pos: p.next(), Action: ast.TakeBackup}
		if !p.accept("schedule") {
			s.Incremental = !p.accept("full") && p.accept("incremental")
			s.Location = textAfter("to")
			return s
		}
		if s.Action, s.Off = ast.ScheduleBackups, p.accept("off"); !s.Off {
			s.Location, s.Every, s.FullEvery, s.Keep = textAfter("to"), textAfter("every"), textAfter("full", "every"), textAfter("keep")
		}
		return s
	case p.at("drop") && p.ahead.key == "backup":
		s := &ast.Backup{Pos: p.next(), Action: ast.DropBackup}
		s.Name = textAfter("backup")
		return s
	case p.at("restore") && p.ahead.key == "from":
		s := &ast.Backup{Pos: p.next(), Action: ast.RestoreBackup}
		if p.expect("from", "backup"); p.tok.kind == stringToken {
			s.Name = p.stringConstant()
		}
		s.Location = textAfter("at")
		p.expect("table")
		if s.Table = p.name(); p.accept("as") {
			s.As = p.name()
		}
		s.NoForeignKeys = p.acceptPhrase("without", "foreign", "keys")
		return s
	}
	return nil
}
