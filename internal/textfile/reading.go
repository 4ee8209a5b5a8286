package textfile

// Reading is how each of a table's files is to be read, whatever its own layout proves to be. It survives a trip through JSON.
type Reading struct {
	Options Options `json:"options"`
	// Columns are those that files supply, in order. Optional ones are only sought by name. Any other is the [WholeRecord].
	Columns  []string `json:"columns"`
	Optional []string `json:"optional,omitempty"`
	Inferred bool     `json:"inferred,omitempty"` // See [Target].
}

// InRowFormat spells an option as NOS takes it, for [Respell].
func InRowFormat(option string) string { return `the key "` + option + `" of ROWFORMAT` }
