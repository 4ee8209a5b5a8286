package plan

import "github.com/tarn-db/tarn/internal/sql/types"

// screenOffset marks a screen by its address. To code that does not know it, a screen is OFFSET 0, which nothing passes.
var screenOffset = &Const{Of: types.Of(types.Int8), Value: types.NewInt(0)}

// Screen returns input's rows, and keeps from the rows that input rejects any expression
// above it that could tell of them: one that can fail, or that has an effect.
func Screen(input Node) Node { return &Sort{Input: input, Offset: screenOffset} }

// IsScreen reports whether [Screen] made n.
func IsScreen(n Node) bool {
	sort, ok := n.(*Sort)
	return ok && sort.Offset == Expr(screenOffset)
}
