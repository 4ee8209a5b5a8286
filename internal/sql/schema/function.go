package schema

import "github.com/tarn-db/tarn/internal/sql/types"

// Function is a function written in SQL. Its relation's name is its signature, so that overloads and tables do not clash.
type Function struct {
	Name       string          `json:"name"`
	Params     []FunctionParam `json:"params,omitempty"`
	Result     types.Type      `json:"result"` // Unless the relation has columns.
	ReturnsSet bool            `json:"returnsSet,omitempty"`
	Volatility string          `json:"volatility"` // "immutable", "stable" or "volatile".
	Strict     bool            `json:"strict,omitempty"`
	Definer    bool            `json:"definer,omitempty"` // It runs with its owner's rights.
	Body       View            `json:"body"`
}

// FunctionParam is an input of a function. Its name may be empty.
type FunctionParam struct {
	Name    string     `json:"name,omitempty"`
	Type    types.Type `json:"type"`
	Default string     `json:"default,omitempty"` // SQL text.
}
