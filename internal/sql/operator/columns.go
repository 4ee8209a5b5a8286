package operator

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Columns returns the columns of t that an argument lists. An entry is a name, a place such as [2], or a
// range such as a:c, [1:5], [:3] or [:], which includes its ends and counts from 0. One that starts with - is left out.
func (c *Call) Columns(argument string, t *Table) (columns []Column) {
	var left []Column
	entries := c.Strings(argument)
	for _, entry := range entries {
		if _, named := t.Find(entry); !named && strings.HasPrefix(entry, "-") {
			left = append(left, c.entry(argument, entry[1:], t)...)
			continue
		}
		for _, column := range c.entry(argument, entry, t) {
			if slices.Contains(columns, column) {
				c.Fail(argument, sqlerr.DuplicateColumn, "%s has column %q more than once", argument, column.Name)
			}
			columns = append(columns, column)
		}
	}
	if columns == nil && left != nil {
		columns = t.Columns
	}
	if columns = Without(columns, left...); len(columns) == 0 && len(entries) > 0 {
		c.Invalid(argument, "leaves no columns")
	}
	return columns
}

func (c *Call) entry(argument, entry string, t *Table) []Column {
	if column, named := t.Find(entry); named {
		return []Column{c.Named(argument, column.Name, t)}
	}
	place := func(name string) int { return slices.Index(t.Columns, c.Named(argument, unquoted(name), t)) }
	ends := strings.TrimSpace(entry)
	if len(ends) > 2 && ends[0] == '[' && ends[len(ends)-1] == ']' {
		ends = ends[1 : len(ends)-1]
		place = func(number string) int {
			n, err := strconv.Atoi(number)
			if err != nil || n < 0 || n >= len(t.Columns) {
				c.Fail(argument, sqlerr.InvalidColumnReference, "%s has %q, but the columns of %s are numbered from 0 to %d", argument, entry, t.Role, len(t.Columns)-1)
			}
			return n
		}
	}
	from, to, isRange := cutRange(ends)
	if !isRange {
		return []Column{t.Columns[place(ends)]}
	}
	first, last := 0, len(t.Columns)-1
	if from = strings.TrimSpace(from); from != "" {
		first = place(from)
	}
	if to = strings.TrimSpace(to); to != "" {
		last = place(to)
	}
	if first > last {
		c.Invalid(argument, "has the range %q, which runs backwards", entry)
	}
	return t.Columns[first : last+1]
}

// cutRange parts an entry at its first colon that is not in double quotes.
func cutRange(entry string) (from, to string, isRange bool) {
	quoted := false
	for i, r := range entry {
		if quoted = quoted != (r == '"'); r == ':' && !quoted {
			return entry[:i], entry[i+1:], true
		}
	}
	return entry, "", false
}

// unquoted returns a name without any double quotes around it, which Teradata needs for one that is not a plain word.
func unquoted(name string) string {
	if len(name) > 2 && name[0] == '"' && name[len(name)-1] == '"' {
		return strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
	}
	return name
}

// Named returns a column of t that an argument, or a fit table, names.
func (c *Call) Named(by, name string, t *Table) Column {
	column, found := t.Find(name)
	if !found {
		c.Fail(by, sqlerr.UndefinedColumn, "%s names the column %q, which %s lacks", by, name, t.Role)
	} else if slices.ContainsFunc(t.Columns, func(other Column) bool { return other != column && other.Name == column.Name }) {
		c.Fail(by, sqlerr.AmbiguousColumn, "%s names the column %q, which %s has more than once", by, name, t.Role)
	}
	return column
}

// Column returns the one column of t that an argument names.
func (c *Call) Column(argument string, t *Table) Column {
	c.Need(argument)
	columns := c.Columns(argument, t)
	if len(columns) != 1 {
		c.Invalid(argument, "takes one column, and has %d", len(columns))
	}
	return columns[0]
}

// Numbers is [Call.Columns] for columns that must be numeric.
func (c *Call) Numbers(argument string, t *Table) []Column {
	columns := c.Columns(argument, t)
	for _, column := range columns {
		c.Numeric(argument, column)
	}
	return columns
}

// Numeric returns a column that an argument or a fit table names, and fails unless it holds numbers.
func (c *Call) Numeric(by string, column Column) Column {
	if !column.IsNumeric() {
		c.Mismatch(by, column, "numeric")
	}
	return column
}

// Textual is [Call.Numeric] for strings.
func (c *Call) Textual(by string, column Column) Column {
	if !column.Type.IsString() {
		c.Mismatch(by, column, "text")
	}
	return column
}

// Mismatch fails because a column is not of the sort that is wanted.
func (c *Call) Mismatch(by string, column Column, wanted string) {
	c.Fail(by, sqlerr.DatatypeMismatch, "column %q of %s is of type %s, and must be %s", column.Name, by, column.Type.Name(), wanted)
}

// Without returns the columns that are not among some others.
func Without(columns []Column, others ...Column) []Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return slices.Contains(others, c) })
}
