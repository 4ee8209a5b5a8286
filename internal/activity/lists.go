package activity

import (
	"time"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// Setting describes one of a session's settings.
type Setting struct {
	Name, About string
	Shown       string // As SHOW prints it.
	// These three are bare numbers if there is a unit: the value now, at RESET, and built in.
	Value, Reset, Default string
	Unit, Kind, Source    string
	Choices               []string
	ReadOnly              bool
}

// Cursor describes a cursor, or a portal of the protocol.
type Cursor struct {
	Name, Statement      string
	Hold, Binary, Scroll bool
	Created              time.Time
}

// Prepared describes a prepared statement that has a name.
type Prepared struct {
	Name, Statement string
	Params, Results []types.Type // Results is nil if it returns no rows.
	FromSQL         bool
	Created         time.Time
}
