package binder

import (
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// keepToAMPs leaves, of the rows that a scan of a row table gives through node, those on the AMPs that the statement may see.
func (b *Binder) keepToAMPs(node plan.Node, scan *plan.Scan) plan.Node {
	amps := b.onlyAMPs()
	if amps == nil || !scan.Table.InBFS() {
		return node
	}
	return &plan.Filter{Input: node, Condition: plan.Apply(function.OnAMPs, b.rowID(scan), plan.Bigint(*amps))}
}

func (b *Binder) onlyAMPs() *int64 {
	caller, _ := b.Catalog.Caller() // A definition has no caller, and sees all.
	return caller.OnlyAMPs
}
