package session

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// Drivers and tools read the catalogs in PostgreSQL's SQL, whatever the session's dialect, and count on its meaning.

const informationSchema = "information_schema"

// dialectOf returns that in which to read a client's text.
func (s *Session) dialectOf(sql string) dialect.Dialect {
	spoken := s.settings.Dialect()
	if spoken != dialect.Postgres && mayNameCatalog(sql) && isCatalogQuery(sql) || spoken == dialect.MySQL && quotesOwnName(sql) {
		return dialect.Postgres
	}
	return spoken
}

var housekeepingVerbs = []string{"savepoint", "release", "rollback", "deallocate"}

// quotesOwnName reports whether a text only tends a driver's savepoints or statements, whose double quotes MySQL would take for a string's.
func quotesOwnName(sql string) bool {
	verb, rest, _ := strings.Cut(sql, " ")
	if !slices.ContainsFunc(housekeepingVerbs, func(v string) bool { return strings.EqualFold(v, verb) }) || !strings.Contains(rest, `"`) {
		return false
	}
	statements, err := parser.Parse(sql)
	return err == nil && !slices.ContainsFunc(statements, func(st ast.Statement) bool {
		switch st.(type) {
		case *ast.Savepoint, *ast.Release, *ast.Rollback, *ast.Deallocate:
			return false
		}
		return true
	})
}

// mayNameCatalog spares other texts a second parse.
func mayNameCatalog(sql string) bool {
	endsIn := func(text, end string) bool {
		return len(text) >= len(end) && strings.EqualFold(text[len(text)-len(end):], end)
	}
	for {
		before, after, found := strings.Cut(sql, "_")
		if !found {
			return false
		}
		if endsIn(before, "pg") || endsIn(before, "information") {
			return true
		}
		sql = after
	}
}

// isCatalogQuery reports whether a text is valid in PostgreSQL, changes nothing, and reads that system's catalogs alone.
func isCatalogQuery(sql string) bool {
	statements, err := parser.Parse(sql)
	if err != nil || slices.ContainsFunc(statements, func(st ast.Statement) bool { return !onlyReads(st) }) {
		return false
	}
	var own, standard, other bool
	var common []string
	var bare []string
	ast.Inspect(statements, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.Insert, *ast.Update, *ast.Delete, *ast.Merge:
			other = true
		case *ast.Query:
			common = append(common, commonNames(n)...)
		case *ast.Call:
			own = own || len(n.Name.Parts) == 2 && n.Name.Parts[0] == catalog.SystemSchema
		case *ast.TableRef:
			switch home := n.Parts[max(len(n.Parts)-2, 0)]; {
			case len(n.Parts) == 1 && dictionary.BuiltIn(catalog.SystemSchema, home) == nil:
				bare = append(bare, home)
			case len(n.Parts) == 1, home == catalog.SystemSchema:
				own = true
			case home == informationSchema:
				standard = true
			default:
				other = true
			}
		}
		return true
	})
	if other || slices.ContainsFunc(bare, func(name string) bool { return !slices.Contains(common, name) }) {
		return false
	}
	// People read the standard's views too, with their own dialect's functions.
	return own || standard && !slices.ContainsFunc(statements, dictionary.UsesUnknownNames)
}

func commonNames(q *ast.Query) (names []string) {
	for i := 0; q.With != nil && i < len(q.With.Tables); i++ {
		names = append(names, q.With.Tables[i].Name.Name)
	}
	return names
}

func onlyReads(st ast.Statement) bool {
	switch st.(type) {
	case *ast.Query, *ast.Prepare, *ast.Declare, *ast.Fetch, *ast.Close, *ast.Set, *ast.Show, *ast.SetTransaction, *ast.Begin, *ast.Savepoint, *ast.Release:
		return true
	}
	return false
}

// followTool puts a session in PostgreSQL's dialect once it has emptied its search path by set_config in that dialect.
// So do pg_dump, pg_restore and every script that they write, before SQL that must keep PostgreSQL's meaning.
func (s *Session) followTool(name, value types.Value) error {
	if name.Str() != "search_path" || value.IsNull() || value.Str() != "" || s.dialect != dialect.Postgres || s.settings.Dialect() == dialect.Postgres {
		return nil
	}
	return s.set("dialect", []string{dialect.Postgres.String()}, false)
}
