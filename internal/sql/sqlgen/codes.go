package sqlgen

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// A string column of few values may have codes: a second column of equal values that is either a string or an
// enumeration, as the node has it. Codes are several times as quick to group and to match with constants, and
// slower in any other use. So only those two read them, and nothing else meets a type that it does not expect.

// offerCodes notes the codes of a scan's columns, which must have been defined, and returns the fields that have them.
func (g *generator) offerCodes(n *plan.Scan, qualifier string) (coded []schema.FieldID) {
	for i, field := range n.Fields {
		if n.Statistics != nil && n.Statistics.Columns[field].Coded && !slices.Contains(coded, field) {
			coded, g.codes[g.operands[n.Columns[i]].SQL] = append(coded, field), qualifier+g.fieldName(field.Codes())
		}
	}
	return coded
}

// decoded returns a value as it is read from its codes, if it has them.
func (g *generator) decoded(o function.Operand) function.Operand {
	if codes, ok := g.codes[o.SQL]; ok {
		o.SQL = cast(codes, o.Type)
		g.codes[o.SQL] = codes
	}
	return o
}

// matched returns the operands of an equality or an IN. If all but the first are constants, that is read from its codes.
func (g *generator) matched(operands []function.Operand) []function.Operand {
	if !slices.ContainsFunc(operands[1:], func(o function.Operand) bool { return o.Constant == nil }) {
		operands[0] = g.decoded(operands[0])
	}
	return operands
}

// carryCodes returns the items that take the codes of values out of a subquery, and a function that finds them once columns are defined.
func (g *generator) carryCodes(columns []*plan.Column, values []function.Operand) (items []string, arrive func()) {
	var carried []*plan.Column
	for i, c := range columns {
		if codes, ok := g.codes[values[i].SQL]; ok {
			items, carried = append(items, codes+" AS "+columnName(c)+"_codes"), append(carried, c)
		}
	}
	return items, func() {
		for _, c := range carried {
			g.codes[g.operands[c].SQL] = g.operands[c].SQL + "_codes"
		}
	}
}
