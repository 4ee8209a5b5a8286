package ast

import "github.com/tarn-db/tarn/internal/sql/dialect"

// The languages of routines that are interpreted, as LANGUAGE and pg_language name them.
const (
	SPL     = "spl"
	PLpgSQL = "plpgsql"
)

// Precedence says what a name means if both a column and a variable have it.
type Precedence uint8

// The precedences.
const (
	NeitherWins Precedence = iota // It is an error.
	ColumnWins
	VariableWins
)

// Variable says that a [ColumnRef] may mean a routine's variable, whose value is an argument of the statement.
type Variable struct {
	Number int // 0 for a field that its record lacks.
	Wins   Precedence
}

// Routine is the text of a procedure, a function or a DO block. Positions in it count characters of Text.
type Routine struct {
	Language   string
	Dialect    dialect.Dialect
	Text       string
	Params     []FunctionParam // Those that the text itself lists, as PL/pgSQL's does not.
	ResultSets int
	Invoker    bool // The text asks for its caller's rights.
	Wins       Precedence
	Body       *Block
}

// Do runs a block of PL/pgSQL.
type Do struct {
	Pos
	Body string
}

func (*Do) statement() {}

// Fragment is a statement of SQL in a routine. An expression is SELECT and that expression.
type Fragment struct {
	Pos
	Statement Statement
	Text      string
	Offset    int   // How many of the routine's characters are before Text.
	Marked    []Pos // The names that had a colon before them.
	CurrentOf Ident // The cursor of a WHERE CURRENT OF, which Text lacks.
}

// Target is a variable or a field that is assigned, or an element of one.
type Target struct {
	Name
	Index *Fragment
}

// Source is a statement to run, or rows to read. One of the first four is set.
type Source struct {
	Static   *Fragment
	Dynamic  *Fragment // An expression that gives its text.
	Prepared string
	Cursor   string
	Using    []*Fragment // The values of its parameters.
	Names    []string    // For each of a cursor's arguments, its name or "".
}

// Condition is what a handler takes, or a signal raises. Either is set.
type Condition struct {
	Pos
	Name  string // Also "sqlexception", "sqlwarning", "not found" or "others".
	State string
}

// Handler is a DECLARE HANDLER, or a WHEN of EXCEPTION.
type Handler struct {
	Pos
	Continues  bool
	Conditions []Condition
	Body       []Step
}

// Arm is a branch of [If].
type Arm struct {
	Condition *Fragment
	Body      []Step
}

// Setting is a named value of RAISE or SIGNAL.
type Setting struct {
	Ident
	Value *Fragment
}

// Reading is an assignment of GET DIAGNOSTICS.
type Reading struct {
	Target Target
	Item   Ident
}

// CaseOperand is the name by which the arms of an [If] read its operand.
const CaseOperand = "case operand"

// Step is a declaration or a statement of a routine.
type Step interface{ Node }

type (
	// Block is BEGIN ... END.
	Block struct {
		Pos
		Label        string
		Declarations []Step
		Body         []Step
		Handlers     []Handler
	}
	// DeclareVariable has the type of a variable or a column if Type.OfColumn, and the fields of a table if RowOf.
	DeclareVariable struct {
		Pos
		Names                    []Ident
		Type                     TypeName
		RowOf, Constant, NotNull bool
		Default                  *Fragment
	}
	// DeclareAlias gives a variable another name.
	DeclareAlias struct {
		Ident
		For Name
	}
	// DeclareCondition names a SQLSTATE or, without one, a condition of the routine's own.
	DeclareCondition struct {
		Ident
		State string
	}
	// DeclareCursor names a query. If it Returns, its rows are a result of the call if it is left open.
	DeclareCursor struct {
		Ident
		Params  []*DeclareVariable
		Source  Source
		Returns bool
		ToTop   bool // They go to the client, even from a procedure that another has called.
	}
	// Assign sets a variable.
	Assign struct {
		Target
		Value *Fragment
	}
	// If is IF or CASE. With MustMatch it is an error if no arm is taken.
	If struct {
		Pos
		Operand   *Fragment
		Arms      []Arm
		Else      []Step
		MustMatch bool
	}
	// Loop repeats its body: over one of Range, Rows and Array, or as While and Until say, which may be nil.
	Loop struct {
		Pos
		Label        string
		While, Until *Fragment
		Range        *Range
		Rows         *Source
		Cursor       Ident // A name that the loop gives to its query, if any.
		Array        *Fragment
		Targets      []Target
		Declares     bool // The one target is a new variable.
		Body         []Step
	}
	// Range is the integers of a FOR loop, in the order of counting.
	Range struct {
		From, To, By *Fragment
		Reverse      bool
	}
	// Jump leaves a loop or a block, or Continues a loop.
	Jump struct {
		Pos
		Label     string
		Continues bool
		When      *Fragment
	}
	// Return ends a routine or, with Next or Rows, adds to its result.
	Return struct {
		Pos
		Value *Fragment
		Next  bool
		Rows  *Source
	}
	// Run runs a statement of SQL.
	Run struct {
		Pos
		Source
		Into            []Target
		Strict, Discard bool
	}
	// PrepareText gives a name to the text that an expression gives. Without Text it forgets the name.
	PrepareText struct {
		Ident
		Text *Fragment
	}
	// OpenCursor starts a cursor's own query, or that of Source if it has one.
	OpenCursor struct {
		Ident
		Source Source
	}
	// FetchCursor moves a cursor as [Fetch] does, by Count times Amount if that is set.
	FetchCursor struct {
		Fetch
		Amount *Fragment
		Into   []Target
	}
	// CloseCursor ends a cursor.
	CloseCursor struct{ Ident }
	// Raise is RAISE, SIGNAL or RESIGNAL. Again raises the condition that is being handled.
	Raise struct {
		Pos
		Level     string // Empty for an exception.
		Condition Condition
		Format    *string
		Args      []*Fragment
		Settings  []Setting
		Again     bool
	}
	// Diagnostics is GET DIAGNOSTICS, of the condition that is being handled if Stacked.
	Diagnostics struct {
		Pos
		Stacked  bool
		Number   *Fragment
		Readings []Reading
	}
	// Group is BEGIN REQUEST, whose statements succeed or fail together.
	Group struct {
		Pos
		Body []Step
	}
)
