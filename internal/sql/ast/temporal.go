package ast

// Dimension is one of the two times that a table can keep.
type Dimension uint8

// The dimensions.
const (
	ValidTime Dimension = iota
	TransactionTime
)

func (d Dimension) String() string { return [...]string{"VALIDTIME", "TRANSACTIONTIME"}[d] }

// TimeForm says which rows of a dimension a qualifier is for.
type TimeForm uint8

// The forms of qualifier.
const (
	Unqualified     TimeForm = iota
	Current                  // Those of now.
	AtInstant                // AS OF At.
	Sequenced                // Instant by instant, within the period At if there is one.
	Nonsequenced             // All, with the period as plain data.
	FromTo                   // Those that overlap the time from At up to Until.
	BetweenInstants          // The same, with Until included.
	ContainedIn              // Those that lie within that time.
	ForPortion               // The part of each that lies within it. Only a change has this.
)

// TimeQualifier is what a statement, a table in it, or a constraint says of one dimension.
type TimeQualifier struct {
	Pos
	Form      TimeForm
	At, Until Expr
	Period    string // The name after FOR or FOR PORTION OF, if it is not the dimension's own.
	Standard  bool   // It is in the standard's spelling, which hides no column.
}

// Temporal has a qualifier for each [Dimension].
type Temporal [2]TimeQualifier

// PeriodDef is PERIOD FOR Name (Columns), or a single column AS VALIDTIME or AS TRANSACTIONTIME, which has no Name.
type PeriodDef struct {
	Pos
	Name      string
	Columns   []Ident
	Dimension *Dimension // Nil for a period that only names two columns.
}

// Expand is EXPAND ON Period AS Name, by an Interval or an Anchor or neither.
type Expand struct {
	Pos
	Period       Expr
	Name         string
	Interval     Expr
	Anchor       Ident
	AnchorPeriod bool
	At, For      Expr
}

// Normalize is SELECT NORMALIZE.
type Normalize struct {
	Pos
	OverlapsOnly bool // Periods that only meet stay apart.
}

// AllTimes qualifies a table to be read as it is stored, whether or not it is temporal.
func AllTimes() *Temporal { return &Temporal{{Form: Nonsequenced}, {Form: Nonsequenced}} }
