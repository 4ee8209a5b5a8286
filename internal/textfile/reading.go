package textfile

// Reading is how each of a table's files is to be read, whatever its own layout proves to be. It survives a trip through JSON.
type Reading struct {
	Options Options `json:"options"`
	// Columns are all those that files supply, in order. Any other that is asked for is the [WholeRecord].
	Columns  []string `json:"columns"`
	Inferred bool     `json:"inferred,omitempty"` // See [Target].
}
