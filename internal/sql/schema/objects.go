package schema

import "github.com/tarn-db/tarn/internal/sql/types"

// Sequence is a source of numbers. Its state is outside the catalog.
type Sequence struct {
	Type      types.Type `json:"type"`
	Start     int64      `json:"start"`
	Increment int64      `json:"increment"`
	Min       int64      `json:"min"`
	Max       int64      `json:"max"`
	Cycle     bool       `json:"cycle,omitempty"`
	// State names its position. A restart gives it a new one, and so is part of a transaction.
	State ID `json:"state"`
	// UsedBy holds every table with a default that names it, and perhaps some that no longer have one.
	UsedBy []ID `json:"usedBy,omitempty"`
	// Owner is the table, if any, with a column that [Column.Owns] it.
	Owner    ID   `json:"owner,omitempty"`
	Identity bool `json:"identity,omitempty"` // That is an identity column.
}

// SequenceColumns are those that a sequence has when it is read as a table.
var SequenceColumns = []Column{
	{Name: "last_value", Type: types.Of(types.Int8), NotNull: true},
	{Name: "log_cnt", Type: types.Of(types.Int8), NotNull: true},
	{Name: "is_called", Type: types.Of(types.Bool), NotNull: true},
}

// Macro is statements that run as one request.
type Macro struct {
	Params []MacroParam `json:"params,omitempty"`
	Body   string       `json:"body"` // The statements, which name parameters as :name.
	// SearchPath is the schemas that were on its maker's, in which its bare names are sought.
	SearchPath []string `json:"searchPath"`
}

// MacroParam is a parameter of a macro.
type MacroParam struct {
	Name    string     `json:"name"`
	Type    types.Type `json:"type"`
	NotNull bool       `json:"notNull,omitempty"`
	Default string     `json:"default,omitempty"` // SQL text.
	Format  string     `json:"format,omitempty"`
}
