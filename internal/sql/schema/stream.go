package schema

// Stream applies the messages of a Kafka topic to a table, with its owner's rights. Its position is outside the catalog.
type Stream struct {
	Server ID     `json:"server"`
	Topic  string `json:"topic"`
	Table  ID     `json:"table"`
	// Columns are those that messages may give; nil for all that the table has at the time.
	Columns []SourceColumn `json:"columns,omitempty"`
	// Key holds those by which a change finds its row.
	Key []SourceColumn `json:"key,omitempty"`
	// Options are those of USING, but for START and KEY.
	Options map[string]string `json:"options,omitempty"`

	ErrorTable  ID     `json:"errorTable,omitempty"`
	RejectLimit *int64 `json:"rejectLimit,omitempty"` // Since it was last resumed.
	Paused      bool   `json:"paused,omitempty"`
}

// Sources returns what a stream cannot do without.
func (s *Stream) Sources() []ViewSource {
	sources := []ViewSource{{Relation: s.Server}, {Relation: s.Table, Columns: s.Columns}, {Relation: s.Table, Columns: s.Key}}
	if s.ErrorTable != 0 {
		sources = append(sources, ViewSource{Relation: s.ErrorTable})
	}
	return sources
}
