package schema

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// Function is a function or a procedure. Its relation's name is its [Function.Signature], so that overloads
// and tables do not clash, and its relation's columns are its OUT parameters or those of RETURNS TABLE.
type Function struct {
	Name         string          `json:"name"`
	Params       []FunctionParam `json:"params,omitempty"`
	Result       types.Type      `json:"result"`          // Unknown if it returns rows of several columns, or of RowOf.
	RowOf        ID              `json:"rowOf,omitempty"` // The table or view whose rows it returns. It is among Body's sources.
	ReturnsSet   bool            `json:"returnsSet,omitempty"`
	ReturnsTable bool            `json:"returnsTable,omitempty"` // The columns were written as RETURNS TABLE.
	Volatility   string          `json:"volatility"`             // "immutable", "stable" or "volatile".
	Variadic     bool            `json:"variadic,omitempty"`     // The last of Params is an array that a call may spell out.
	Procedure    bool            `json:"procedure,omitempty"`    // It is run by CALL, and its Result is void.
	Strict       bool            `json:"strict,omitempty"`
	Parallel     string          `json:"parallel,omitempty"` // "safe", "restricted", or empty for unsafe. It steers nothing.

	// Language is that of a routine which is interpreted, or empty for SQL. The Body of one in SPL starts with its parameters.
	Language   string `json:"language,omitempty"`
	ResultSets int    `json:"resultSets,omitempty"` // The most that a procedure returns.

	// Body is statements, or RETURN and an expression. It is Invoker unless the function is SECURITY DEFINER.
	Body View `json:"body"`
	// FormerName is the name by which Body qualifies its parameters, if the function has been renamed since.
	FormerName string `json:"formerName,omitempty"`
	// Quoted says that Body was given as a string. Its names are then resolved at each call, and it depends on nothing.
	Quoted bool `json:"quoted,omitempty"`
	// SearchPath is that of SET search_path, or nil.
	SearchPath []string `json:"searchPath,omitzero"`
	// MakersPath is the search path when the function was made, and its own schema. Without SearchPath it serves
	// a call from a stored definition or with another's rights, whose names the caller must not be able to steer.
	MakersPath []string `json:"makersPath,omitempty"`
}

// FunctionParam is what takes an argument of a call. Its name may be empty.
type FunctionParam struct {
	Name    string     `json:"name,omitempty"`
	Type    types.Type `json:"type"`
	Default string     `json:"default,omitempty"` // SQL text.
	InOut   bool       `json:"inOut,omitempty"`   // It is one of the relation's columns too.
	Out     bool       `json:"out,omitempty"`     // It is only that, but a procedure's, and so has a place in CALL.
}

// Signature spells the name and the types of the inputs, as in f(integer,text).
func (f *Function) Signature() string {
	var names []string
	for _, p := range f.Params {
		if !p.Out {
			names = append(names, p.Type.Name())
		}
	}
	return f.Name + "(" + strings.Join(names, ",") + ")"
}
