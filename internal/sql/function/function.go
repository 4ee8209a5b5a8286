// Package function is the table of functions, operators, casts and aggregates.
//
// Each entry has a signature, the engine SQL that it becomes, and a Go body. An
// entry without SQL runs its Go body in the worker as a vectorised callback; one
// without a Go body never runs in the row executor. Both forms have PostgreSQL's
// meaning, and a property test holds them equal.
package function

import "github.com/tarn-db/tarn/internal/sql/types"

// Kind says how a function consumes and produces rows.
type Kind uint8

// The kinds of function.
const (
	Scalar       Kind = iota
	Aggregate         // Also usable over a window.
	OrderedSet        // Takes its direct arguments and then those of WITHIN GROUP.
	Window            // Needs OVER.
	SetReturning      // Its SQL is a list, of structs if it has Columns, with an element for each row.
)

// Volatility says when a function may be evaluated ahead of its rows.
type Volatility uint8

// The volatilities.
const (
	Immutable Volatility = iota
	Stable               // Depends on [types.Env], which is fixed for a statement.
	Volatile
)

// Param is what a function accepts in one place: a kind, or a pattern.
type Param struct {
	Name      string // For calls with named arguments.
	Kind      types.Kind
	Array     bool
	ArrayForm types.ArrayForm
	Pattern   Pattern
	Default   string // The text of the value that an omitted argument has; empty if it is required.
}

// Pattern matches more than one type.
type Pattern uint8

// The patterns. All Element and Array arguments of a call are cast to one element type.
const (
	Exact   Pattern = iota // The parameter's Kind. The argument keeps its modifiers.
	Any                    // Any type, as it is; an untyped literal is text.
	Element                // Any type, common to the call.
	Array                  // An array of the common type.
)

// Body computes a scalar function. It must not keep args.
type Body func(env *types.Env, args []types.Value) (types.Value, error)

// Func is one overload.
type Func struct {
	Name       string // An operator's is its symbol.
	Kind       Kind
	Params     []Param
	Variadic   bool // The last parameter repeats, zero or more times.
	Volatility Volatility
	SeesNulls  bool // Otherwise a NULL argument gives NULL, and the Go body is not called.
	NeverFails bool // No input makes it raise an error.
	// Approximate says that the Go body can differ in the last digits from the SQL, which is
	// PostgreSQL's answer. So it runs only where no worker can: in CHECK and in COPY's defaults.
	Approximate bool
	// OnCoordinator says that the Go body needs the connection, through [types.Env], so no worker can call it.
	OnCoordinator bool
	// ReadsCatalog says that the Go body needs the dictionary, so a worker asks the coordinator for its values.
	ReadsCatalog bool

	// Closure tells apart functions of one name that are made for a plan, by the state in their bodies. It compares with ==.
	Closure any

	// Result derives the result type, and may refine the types in call.Args. A
	// set-returning function's result is the type of one row's value.
	Result func(call *Call, args []Arg) (types.Type, error)
	// Columns are those of a set-returning function that has more than one, or names its one.
	Columns []Column

	// SQL returns the engine's expression, safe to use as an operand without parentheses.
	SQL func(site *Site) string
	// Go returns the body for the call's types. The body may keep state, such as its last
	// compiled pattern, and so is not shared between goroutines.
	Go func(call *Call) Body
	// Rank, if not nil, numbers a row of a window by its place in its partition.
	Rank func(Place) int64
	// Shift, if not 0, is the direction in a window of the row whose value is returned.
	Shift int

	// The forms in Go of a set-returning function and of an aggregate. Any may be nil.
	list    func(call *Call) Lister
	fold    func(call *Call) *Fold
	collect func(call *Call) Body

	// trino returns the expression in Trino's SQL, or nothing; see [EmitTrino]. It may be nil.
	trino func(site *Site) string

	id       string           // Tells apart overloads with the same name and parameters; usually empty.
	result   string           // The result as the signature names it.
	safeFor  func(*Call) bool // Refines NeverFails by a call's types; may be nil.
	unlisted bool             // Users cannot call it: it names what Tarn lacks, or serves the binder.
}

// Fold computes an aggregate from those of a group's values that are not NULL. It is not shared between goroutines.
type Fold struct {
	// Add returns a total with one more value in it. The total starts as NULL.
	Add    func(total, v types.Value) (types.Value, error)
	Finish func(total types.Value, count int64) (types.Value, error)
}

// Lister visits the rows of a set-returning call. Any argument may be NULL, and the row is reused.
type Lister func(env *types.Env, args []types.Value, visit func(row []types.Value) error) error

// Place counts from 1, in a partition: a row, the first of its peers, and their group.
type Place struct{ Row, FirstPeer, Group int64 }

// Column is a result column of a set-returning function.
type Column struct {
	Name string
	Type types.Type // If unknown, it is the call's result type.
}

// Arg is what the binder knows of an argument.
type Arg struct {
	Name     string // Set for a named argument.
	Type     types.Type
	Constant *types.Value // Nil unless the argument is a constant.
}

// Call is an overload resolved for particular arguments.
type Call struct {
	Func   *Func
	Args   []types.Type // The binder casts each argument to this type.
	Result types.Type
}

// Operand is an engine expression and what is known of it.
//
// A numeric's engine type always has the scale of its SQL type, but may have
// another precision, so that arithmetic can stay in 64 bits.
type Operand struct {
	SQL      string
	Type     types.Type
	Constant *types.Value // Nil unless the operand is a constant.
	Volatile bool
	// Digits, if not 0, proves that an integer's or a numeric's unscaled value is below
	// 10^Digits in magnitude. The proof comes from statistics.
	Digits int
	// Narrow says that a numeric's engine type has at most 18 digits.
	Narrow bool
	// Spelling is what a string is proved to lack, by statistics too.
	Spelling types.Spelling
}

// Site is one use of a function in a step's SQL.
type Site struct {
	Call      *Call
	Args      []Operand
	Env       *types.Env
	Callbacks *Callbacks // Collects the Go bodies that the step needs.

	// The clauses of an aggregate or window call, as engine SQL without their keywords.
	Distinct    bool
	OrderBy     string
	Descending  bool // The direction of WITHIN GROUP.
	NullsFirst  bool
	Filter      string
	Over        string // In parentheses; empty if the call is not over a window.
	IgnoreNulls bool

	// Digits and Narrow may be set by [Func.SQL] to describe the result, as in [Operand].
	Digits int
	Narrow bool
}

// Callback names a Go body that a step's SQL calls. It is plain data, from which
// a worker finds the body again.
type Callback struct {
	Name   string // The engine function; equal names mean equal callbacks.
	Func   string // Identifies the overload.
	Args   []types.Type
	Result types.Type

	Volatile bool // Each row needs its own call, even with equal arguments.
	Remote   bool // The coordinator runs the body.
}

// Callbacks is the set of Go bodies that a step needs.
type Callbacks struct{ List []Callback }

// Context says where a cast is asked for. Each allows the casts of those before it.
type Context uint8

// The contexts.
const (
	Implicit Context = iota
	Assignment
	Explicit
)
