package binder

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/function/phrase"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

func init() {
	teradata.onOperands(anyName, (*Binder).alignPeriods)
	// The places that a literal is written with decide the granule.
	teradata.onOperands("period period_until_changed next prior", func(b *Binder, args []plan.Expr, at ast.Node) {
		for i, arg := range args {
			if stated := b.labels[arg].stated; phrase.IsTime(stated) {
				args[i] = b.standardCast(arg, stated, function.Assignment, at)
			}
		}
	})
}

// alignPeriods gives periods of one kind the finest of their precisions, so that they agree on the end of time.
func (b *Binder) alignPeriods(args []plan.Expr, at ast.Node) {
	for i := range args {
		for j := 0; j < len(args) && args[i].Type().IsPeriod(); j++ {
			if own, other := args[i].Type(), args[j].Type(); other.IsPeriod() && other.Kind == own.Kind && other.Granule() < own.Granule() {
				args[i] = b.standardCast(args[i], other, function.Assignment, at)
			}
		}
	}
}

// laidOutPeriod spells each bound by a format.
func (b *Binder) laidOutPeriod(period plan.Expr, format string, at ast.Node) plan.Expr {
	begin, end := b.periodBounds(b.unlabelled(period))
	spelled := text("('")
	for _, part := range []plan.Expr{b.laidOutBy(begin, format, false, at), text("', '"), b.laidOutBy(end, format, false, at), text("')")} {
		spelled = b.apply("||", at, spelled, part)
	}
	return spelled
}
