package ast

// RowSample is the SAMPLE clause of a SELECT.
type RowSample struct {
	Pos
	Replacement bool
	Strata      []Stratum
}

// Stratum is the rows that meet Condition and no earlier one. A nil Condition takes all that are left.
type Stratum struct {
	Condition Expr
	Sizes     []Expr // One for each sample: a count of rows, or a fraction of them.
}

// Pivot turns rows into columns. It groups by the columns of Input that it does not mention.
type Pivot struct {
	Pos
	Input   TableExpr
	Spreads []Spread
	Totals  []SelectItem // Aggregates across the new columns of each row.
	Alias   Alias
}

// Spread is aggregates FOR columns IN (cases). It makes a column for each case and aggregate.
type Spread struct {
	Aggregates []SelectItem // An Alias ends the names of its columns.
	For        []Expr
	Cases      []PivotCase
}

// PivotCase is an entry of the list after IN.
type PivotCase struct {
	Name   string
	Values []Expr
}

// Unpivot turns columns into rows, one for each case.
type Unpivot struct {
	Pos
	Input        TableExpr
	IncludeNulls bool
	Values, For  []Ident
	Cases        []UnpivotCase
	Alias        Alias
}

// UnpivotCase gives a column of the input for each of [Unpivot.Values], and a label for each of [Unpivot.For].
type UnpivotCase struct {
	Columns []Ident
	Labels  []Expr
}

func (*Pivot) tableExpr()   {}
func (*Unpivot) tableExpr() {}
