package sqlgen

import (
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// operate writes the query whose rows a table operator's body is given, and returns the names of the parts that are its dimensions.
func (g *generator) operate(n *plan.Operate) (_ source, columns []*plan.Column, dimensions []string) {
	for _, dimension := range n.Dimensions {
		g.part(dimension.Input.(*plan.PartScan))
		dimensions = append(dimensions, g.parts[len(g.parts)-1].Name)
	}
	for _, c := range n.Columns {
		g.define(c, "", storedOperand(c.Of, nil, 0))
	}
	return g.node(&plan.Sort{Input: n.Input.Input, Keys: n.Order()}), n.Streamed(), dimensions
}
