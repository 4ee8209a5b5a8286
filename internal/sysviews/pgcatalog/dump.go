package pgcatalog

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// This file gives what PostgreSQL's catalogs have no place for a form that pg_dump writes out, and that Tarn reads back.

func tableOptions(t *schema.Relation) (options []string) {
	if t.NoDuplicates {
		options = append(options, "duplicate_rows=false")
	}
	if t.PerSession {
		options = append(options, "session_rows="+choose(t.EmptiedOnCommit, "delete", "preserve"))
	}
	return options
}

// columnOptions are written out as they are, so they carry their own quotes.
func columnOptions(c schema.Column) (options []string) {
	add := func(applies bool, option string) {
		if applies {
			options = append(options, option)
		}
	}
	add(c.Format != "", "format="+deparse.String(c.Format))
	add(c.Title != "", "title="+deparse.String(c.Title))
	add(c.Type.Uppercase, "uppercase=true")
	add(c.Type.OneByte, "byteint=true")
	add(c.Touched, "touched=true")
	add(c.Declared != "", "declared="+deparse.String(c.Declared))
	return options
}

// namesAfter returns the names of a view's columns, if they must follow its text because that is in an enclosure.
func namesAfter(r *schema.Relation) string {
	if r.View == nil || !r.View.Renames {
		return ""
	}
	if _, body := parser.Disclose(r.View.SQL); body == r.View.SQL {
		return ""
	}
	return " AS (" + strings.Join(mapped(r.Columns, func(c schema.Column) string { return deparse.Ident(c.Name) }), ", ") + ")"
}

// currentSources returns sources in which each that follows a name is of what has that name today, or is left out.
func currentSources(d *dict, sources []schema.ViewSource) (current []schema.ViewSource) {
	for _, s := range sources {
		if s.Name != nil {
			r := relationNamed(d, s.Name)
			if r == nil {
				continue
			}
			s.Relation, s.Columns = r.ID, slices.DeleteFunc(slices.Clone(s.Columns), func(c schema.SourceColumn) bool { return r.IndexOf(c.Name) < 0 })
			for i, c := range s.Columns {
				s.Columns[i].ID = r.Columns[r.IndexOf(c.Name)].ID
			}
		}
		current = append(current, s)
	}
	return current
}

func relationNamed(d *dict, name []string) *schema.Relation {
	for _, home := range d.Schemas() {
		if home.Name == name[0] {
			return d.Named(home.ID, name[1])
		}
	}
	return nil
}
