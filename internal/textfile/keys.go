package textfile

// ColumnOf returns the place of the column that a key of JSON, in its quotes, names, or -1.
func (m *Messages) ColumnOf(quoted string) int { return m.json.columnOf(quoted) }
