package ast

// MatchSymbols is the Symbols argument of nPath. A LAG or LEAD in a condition is over the window [MatchWindow].
type MatchSymbols struct {
	Pos
	Names      []Ident
	Conditions []Expr
	Windowed   bool // Some condition uses that window.
}

// MatchWindow names the window of a partition's rows, in order.
const MatchWindow = "the rows of nPath"

// MatchItems is the Result or the Filter of nPath. In the items, a column stands for each of the measures.
type MatchItems struct {
	Pos
	Items    []SelectItem
	Measures []MatchMeasure
}

// MatchMeasure is an aggregate over the rows of a match, such as COUNT(* OF ANY(a, b)).
type MatchMeasure struct {
	Pos
	Column    string // The name that stands for it.
	Function  string
	Distinct  string // "", "distinct" or "cdistinct".
	Args      []Expr // Nil for *.
	Nth       int
	Symbols   []Ident
	Delimiter *string
}
