package load

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/shell"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/textfile"
)

func (t *table) names() (names []string) {
	for _, c := range t.columns {
		names = append(names, c.name)
	}
	return names
}

// prepare checks every file against the table, or infers the table, before any row is sent.
func (r *run) prepare(ctx context.Context) error {
	depth := textfile.Depth(r.table == nil)
	for _, f := range r.files {
		if text, ok := f.source.(textSource); ok && !text.Partial { // All of it has been looked at already.
			continue
		}
		if err := r.inspect(ctx, f, depth); err != nil {
			return f.blame(err)
		}
	}
	return r.plan(ctx)
}

// plan matches the files, which have been inspected, with a table.
func (r *run) plan(ctx context.Context) error {
	if r.table == nil {
		columns, err := r.inferColumns()
		if err != nil {
			return err
		}
		if len(columns) == 0 {
			return r.files[0].blame(sqlerr.New(sqlerr.BadCopyFileFormat, "the file is empty, or has no valid record, so it shows no columns"))
		}
		r.planTable(columns)
	}
	for _, f := range r.files {
		if text, ok := f.source.(textSource); ok {
			for _, note := range text.Notes {
				r.note("Note: %s: %s.", f.name, note)
			}
		}
		if err := r.match(f); err != nil {
			return f.blame(err)
		}
		if f.source != nil && f.position.Offset > 0 {
			if err := r.compare(ctx, f); err != nil {
				return f.blame(err)
			}
		}
		if r.DryRun && r.preview == nil && f.source != nil {
			r.note("%s (%s) would fill %s.", f.name, f.format(), strings.Join(f.columns, ", "))
		}
	}
	if r.DryRun && r.table.create != "" {
		fmt.Fprintln(r.Out, shell.Harmless(r.table.create)+";")
	}
	return nil
}

func (f *file) isJSON() bool {
	text, ok := f.source.(textSource)
	return ok && text.Form != textfile.CSV
}

func (f *file) format() string {
	if text, ok := f.source.(textSource); ok {
		return text.Describe()
	}
	return "Parquet"
}

func (r *run) planTable(columns []schema.Column) {
	r.table = &table{inferred: true, create: r.server.creation(columns)}
	for _, c := range columns {
		r.table.columns = append(r.table.columns, column{name: c.Name, sqlType: c.Type.String(), optional: true})
	}
}

// match decides which field fills which column.
func (r *run) match(f *file) error {
	layout, columns := f.source.layout(), r.table.columns
	if len(layout.Fields) == 0 {
		r.note("Note: %s is empty.", f.name)
		if !f.isJSON() || len(columns) == 0 {
			f.source = nil
			return nil
		}
	}
	var extra []string
	for _, field := range layout.Fields {
		if !field.Spare {
			extra = append(extra, field.Name)
		}
	}
	matched := layout.Match(r.table.names())
	switch positional := r.ByPosition || !layout.Named(); {
	case r.table.create != "":
	case positional:
		if len(layout.Fields) < len(columns) {
			columns = slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return c.automatic })
		}
		if matched = layout.ByPosition(len(columns)); len(layout.Fields) < len(columns) || len(extra) > len(columns) && !r.IgnoreExtra {
			return sqlerr.New(sqlerr.BadCopyFileFormat, "the file has %s, and the table %s", counted(int64(len(extra)), "field"), counted(int64(len(columns)), "column")).
				WithHint("Fields are matched by position here. Give the file a header, or leave out its last fields with --ignore-extra.")
		}
	case f.isJSON() && len(columns) == 1 && columns[0].isJSON && matched[0] == "" || len(layout.Fields) == 0:
		// With no keys, whatever the file holds is reported as bad records.
		f.columns, f.fields = []string{columns[0].name}, []string{matched[0]}
		if columns[0].isJSON {
			f.fields[0] = textfile.WholeRecord
		}
		return nil
	}
	var missing []string
	for i, c := range columns {
		if matched[i] != "" {
			f.columns, f.fields = append(f.columns, c.name), append(f.fields, matched[i])
			extra = slices.DeleteFunc(extra, func(name string) bool { return name == matched[i] })
		} else if !c.automatic {
			missing = append(missing, c.name)
		}
	}
	return r.checkMatch(f, extra, missing)
}

// checkMatch judges the fields that have no column, and the columns that have no field. Where there are both, one may be the other misspelled.
func (r *run) checkMatch(f *file, extra, missing []string) error {
	if len(f.columns) == 0 || len(extra) > 0 && len(missing) > 0 && !r.IgnoreExtra {
		return sqlerr.New(sqlerr.UndefinedColumn, "the table has no column for %s, and the file has no field for %s", listed(extra), listed(missing)).
			WithHint("Rename them, match the fields in their order with --by-position, or leave them out with --ignore-extra.")
	}
	for _, c := range r.table.columns {
		if !c.optional && slices.Contains(missing, c.name) {
			return sqlerr.New(sqlerr.NotNullViolation, "the file has no field for column %s, which is NOT NULL and has no default", c.name)
		}
	}
	if len(extra) > 0 && !r.IgnoreExtra {
		r.note("Warning: %s: the table has no column for %s, so that is not loaded.", f.name, listed(extra))
	}
	if len(missing) > 0 {
		r.note("Note: %s has no field for %s; the default or NULL is used.", f.name, listed(missing))
	}
	return nil
}

func listed(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
