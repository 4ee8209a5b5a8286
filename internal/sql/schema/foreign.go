package schema

import "encoding/json"

// Foreign marks a relation whose rows are outside Tarn. The catalog stores one that CREATE FOREIGN TABLE
// made. Any other, such as a table of a data lake or the rows of READ_NOS, lasts for one statement and has no id.
type Foreign struct {
	Kind string `json:"kind"` // Names the kind of source that opens it.
	// Definition is the kind's own. It holds no secret.
	Definition json.RawMessage `json:"definition,omitempty"`
	// Clauses are what follows the columns in the statement that would make it again.
	Clauses string   `json:"clauses,omitempty"`
	Options []string `json:"options,omitempty"` // The same, each as name=value.
	// Needs are the relations, such as an authorization, that cannot be dropped while it exists.
	Needs []ID `json:"needs,omitempty"`
	// Trust is "definer" or "invoker", if EXTERNAL SECURITY said so.
	Trust string `json:"trust,omitempty"`

	// Opened is set in the copy that a statement binds.
	Opened *Opened `json:"-"`
}

// Opened is a foreign relation as one statement found it.
type Opened struct {
	Source any    // For the executors.
	Where  string // Ends the phrase "a scan of t in" in EXPLAIN.
	// Fed says that its rows come through the primary. Otherwise nodes read its files.
	Fed bool
	// Private says that only the primary can reach its files.
	Private bool
	// Hidden counts the last columns, which * leaves out.
	Hidden int
	// Declared reports whether a user gave a column its type. A string that was only found compares as its reader's do.
	Declared func(FieldID) bool
	// LeftOut is the share of its rows, from 0 to 1, that a table operator drops at random.
	LeftOut float64
	// Writes are the changes that it takes: some of Insert, Update and Delete.
	Writes Privileges
}

// Opened returns nil unless r is a foreign relation that a statement has opened.
func (r *Relation) Opened() *Opened {
	if r.Foreign == nil {
		return nil
	}
	return r.Foreign.Opened
}

// IsFed reports whether r's rows reach a worker from the primary, and not from files.
func (r *Relation) IsFed() bool {
	return r.InBFS() || r.System || r.Foreign != nil && r.Foreign.Opened.Fed
}

// IsPrivate reports whether r's files are out of a compute cluster's reach.
func (r *Relation) IsPrivate() bool {
	return r.LocalDisk || r.Foreign != nil && r.Foreign.Opened.Private
}
