package binder

import (
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// blindToCase gives the strings of a system relation that collation, even against a literal of ANSI mode.
// Teradata's scripts seek a name in the capitals that they wrote it with, and it is kept in small letters.
func (b *Binder) blindToCase(node plan.Node, fields []field) plan.Node {
	if b.collations == nil {
		b.collations = map[plan.Expr]types.Collation{}
	}
	x := b.extend(node)
	for i, f := range fields {
		if t := f.expr.Type(); t.Is(types.Text) && !t.Array {
			fields[i].expr = x.add(f.name, b.convert(f.expr, t.Collated(types.CaseBlind), nil))
			b.collations[fields[i].expr] = types.CaseBlind
		}
	}
	return x.project
}
