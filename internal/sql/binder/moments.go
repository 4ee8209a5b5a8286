package binder

import (
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// FixMoments returns text that is to be stored, with those constants spelled out that would mean something else
// at another time or in another zone, such as 'today' and a timestamptz without an offset. The text is a condition
// if it is over a table, a value if it has a type, and otherwise a query. Its faults are left for its own binding.
func (b *Binder) FixMoments(text string, over *schema.Relation, of types.Type) string {
	if !strings.Contains(text, "'") && !strings.Contains(text, "$") {
		return text
	}
	b.view = &viewContext{defining: true, moments: map[int]string{}}
	own := b.view
	err := attempt(func() {
		switch {
		case over != nil:
			b.expr(storedExpr(text), &scope{names: single(over.Name, tableFields(over, b.rowOf(over)))})
		case of.Kind != types.Unknown:
			b.typed(b.expr(storedExpr(text), &scope{clause: "DEFAULT"}), of)
		default:
			b.viewText(text)
		}
	})
	if err != nil {
		return text
	}
	return parser.ReplaceStrings(text, own.moments)
}

// noteMoment records, for [Binder.FixMoments], the value that an untyped literal has been given.
func (b *Binder) noteMoment(literal, typed *plan.Const) {
	if b.view == nil || b.view.moments == nil || literal.Value.IsNull() ||
		!slices.Contains([]types.Kind{types.Date, types.Time, types.Timestamp, types.Timestamptz}, typed.Of.Kind) {
		return
	}
	spell := func(c *plan.Const) string { return string(types.AppendText(nil, c.Of, c.Value, b.Env)) }
	if other := anotherEnv(b.Env); spell(typedConstant(literal, typed.Of, &other)) != spell(typed) {
		b.view.moments[literal.Position] = spell(typed)
	}
}

// anotherEnv differs from env in every field of its time, and has a zone that no place has.
func anotherEnv(env *types.Env) types.Env {
	later := env.Now.AddDate(1, 1, 1).Add(time.Hour + time.Minute + 1001001*time.Microsecond)
	return types.Env{Zone: time.FixedZone("", 13*3600+47*60), Now: later, StatementStart: later}
}
