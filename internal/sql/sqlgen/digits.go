package sqlgen

import (
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// narrowDigits is the most that the engine holds in 64 bits.
const narrowDigits = 18

// digitsOf returns the length of an integer or of a numeric's unscaled value, or 0 if that is not known.
func digitsOf(t types.Type, v types.Value) int {
	high, _ := v.Int128()
	if v.IsNull() || !t.IsInteger() && !t.Is(types.Numeric) || high != v.Int()>>63 {
		return 0
	}
	return len(strings.TrimPrefix(strconv.FormatInt(v.Int(), 10), "-"))
}

// storedOperand describes a value whose engine type is exactly t. The statistics may be nil.
func storedOperand(t types.Type, statistics *schema.Statistics, field schema.FieldID) function.Operand {
	o := function.Operand{Narrow: t.Is(types.Numeric) && t.Precision <= narrowDigits}
	if statistics != nil {
		bounds := statistics.Columns[field]
		o.Spelling = bounds.Spelling
		if low, high := digitsOf(t, bounds.Min), digitsOf(t, bounds.Max); low > 0 && high > 0 {
			o.Digits = max(low, high)
		}
	}
	return o
}

// constant writes a numeric in no more digits than it has, so that it does not widen what it meets.
func constant(c *plan.Const) function.Operand {
	digits, written := digitsOf(c.Of, c.Value), c.Of
	if c.Value.IsNull() {
		digits = 1
	}
	if c.Of.Is(types.Numeric) && digits > 0 {
		written.Precision = uint8(max(digits, int(c.Of.Scale)))
	}
	o := storedOperand(written, nil, 0)
	o.SQL, o.Type, o.Constant, o.Digits = types.Literal(written, c.Value), c.Of, &c.Value, digits
	if c.Of.IsCollated() && !c.Of.Array {
		o.Spelling = types.SpellingOf(c.Value.Str())
	}
	return o
}

// oneOf describes a value that is any one of values, which have one scale.
func oneOf(values []function.Operand) function.Operand {
	result, known := function.Operand{Narrow: true, Spelling: types.NoStrings}, true
	for _, v := range values {
		known, result.Spelling = known && v.Digits > 0, result.Spelling&v.Spelling
		result.Digits, result.Narrow = max(result.Digits, v.Digits), result.Narrow && v.Narrow
	}
	if !known {
		result.Digits = 0
	}
	return result
}
