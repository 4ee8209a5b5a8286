package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// withRowDigests adds that index to a target. A scan's paths never have it.
func withRowDigests(target plan.Target) plan.Target {
	if target.Table.RowDigests == nil {
		return target
	}
	if target.Paths == nil {
		target.Paths = &plan.Paths{Row: slices.Clone(target.Row)}
	}
	target.Paths.Indexes = append(target.Paths.Indexes, &plan.Index{Index: target.Table.RowDigests, Exprs: asExprs(target.Row)})
	return target
}

// dropsDuplicates reports whether an insert leaves out, with no error, the rows that its table refuses as duplicates.
func (b *Binder) dropsDuplicates(st *ast.Insert) bool {
	return b.Dialect == dialect.TeradataBTET && st.Source != nil && plainValues(st.Source) == nil && st.OnConflict == nil
}
