package ast

import "github.com/tarn-db/tarn/internal/sql/dialect"

// Enclosure is text that states its own dialect, as in DIALECT TD $$SEL 1$$.
type Enclosure struct {
	Dialect dialect.Dialect
	Text    string
}

// Enclosed is an expression in a dialect of its own.
type Enclosed struct {
	Pos
	Enclosure
	Operand Expr
}

func (*Enclosed) expr() {}
