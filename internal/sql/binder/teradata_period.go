package binder

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/function/phrase"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// The places that a literal is written with decide the granule.
func init() {
	teradata.onOperands("period period_until_changed next prior", func(b *Binder, args []plan.Expr, at ast.Node) {
		for i, arg := range args {
			if stated := b.labels[arg].stated; phrase.IsTime(stated) {
				args[i] = b.standardCast(arg, stated, function.Assignment, at)
			}
		}
	})
}

// laidOutPeriod spells each bound by a format.
func (b *Binder) laidOutPeriod(period plan.Expr, format string, at ast.Node) plan.Expr {
	begin, end := b.periodBounds(b.unlabelled(period))
	spelled := plan.Expr(text("('"))
	for _, part := range []plan.Expr{b.laidOutBy(begin, format, false, at), text("', '"), b.laidOutBy(end, format, false, at), text("')")} {
		spelled = b.apply("||", at, spelled, part)
	}
	return spelled
}
