package schema

import "strings"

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
