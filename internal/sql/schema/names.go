package schema

import (
	"slices"
	"strconv"
	"strings"
)

// MaxNameLength is the length in bytes to which the parser cuts a name.
const MaxNameLength = 63

// JoinName fits table_column_label into a name by shortening the longer of table and column.
func JoinName(table, column, label string) string {
	room, separator := MaxNameLength-len(label)-1, ""
	if column != "" {
		room, separator = room-1, "_"
	}
	for len(table)+len(column) > room {
		if len(table) > len(column) {
			table = table[:len(table)-1]
		} else {
			column = column[:len(column)-1]
		}
	}
	return strings.ToValidUTF8(table, "") + separator + strings.ToValidUTF8(column, "") + "_" + label
}

// NameNotNulls gives each of a table's NOT NULL constraints that has no name one that no other has.
func (r *Relation) NameNotNulls() {
	for i, c := range r.Columns {
		for n := 0; r.IsTable() && c.NotNull && r.Columns[i].NotNullName == ""; n++ {
			label := "not_null"
			if n > 0 {
				label += strconv.Itoa(n)
			}
			if name := JoinName(r.Name, c.Name, label); r.IndexOfNotNull(name) < 0 {
				r.Columns[i].NotNullName = name
			}
		}
	}
}

// IndexOfNotNull returns the place of the column whose NOT NULL constraint has a name, or -1.
func (r *Relation) IndexOfNotNull(name string) int {
	return slices.IndexFunc(r.Columns, func(c Column) bool { return c.NotNull && c.NotNullName == name })
}
