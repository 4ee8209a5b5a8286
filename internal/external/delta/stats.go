package delta

import (
	"encoding/json"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
)

// nullFolder is how Hive spells a NULL in the name of a partition's folder.
const nullFolder = "__HIVE_DEFAULT_PARTITION__"

var utc = &types.Env{Zone: time.UTC}

// partitionValue reads one. A timestamp that states no zone is taken to be in UTC.
func partitionValue(t types.Type, text *string) (types.Value, error) {
	switch {
	case text == nil || *text == "":
		return types.Null, nil
	case t.Is(types.Bytea):
		return types.NewString(*text), nil
	case *text == nullFolder && !t.Is(types.Text):
		return types.Null, nil
	}
	return types.ParseText(t, *text, utc)
}

// statistics are a file's. Each value is left as JSON until its column is wanted.
type statistics struct {
	Rows  *int64                     `json:"numRecords"`
	Min   map[string]json.RawMessage `json:"minValues"`
	Max   map[string]json.RawMessage `json:"maxValues"`
	Nulls map[string]json.RawMessage `json:"nullCount"`
}

// parseStatistics gives none in place of those that it cannot read, since a file need not have any.
func parseStatistics(text string) (s statistics) {
	if json.Unmarshal([]byte(text), &s) != nil || s.Rows != nil && *s.Rows < 0 {
		return statistics{}
	}
	return s
}

func (s *statistics) rangeOf(c *column) bounds.Range {
	r := bounds.Range{Type: c.Type, Rows: 2, Nulls: 1, HasNaN: c.Type.IsFloat()} // Writers differ on whether a bound shows a NaN.
	if !bounds.Ordered(c.Type) {
		return r
	}
	if nulls, err := strconv.ParseInt(string(s.Nulls[c.physical()]), 10, 64); err == nil && s.Rows != nil && *s.Rows > 0 && nulls >= 0 && nulls <= *s.Rows {
		r.Rows, r.Nulls = *s.Rows, nulls
	}
	r.Min, r.Max = c.bound(s.Min[c.physical()], -1), c.bound(s.Max[c.physical()], +1)
	if !r.Min.IsNull() && !r.Max.IsNull() && types.Compare(c.Type, r.Min, r.Max) > 0 {
		r.Min, r.Max = types.Null, types.Null
	}
	return r
}

// bound reads a least or a greatest value, and moves it in that direction by as much as a writer may have lost. It is NULL if unknown.
func (c *column) bound(raw json.RawMessage, direction int64) types.Value {
	text, t := string(raw), c.Type
	quoted := strings.HasPrefix(text, `"`)
	if text == "" || text == "null" || quoted && json.Unmarshal(raw, &text) != nil {
		return types.Null
	}
	switch t.Kind {
	case types.Text:
		if !quoted || types.CheckEncoding(text) != nil {
			return types.Null
		} else if direction > 0 { // It may be only a prefix, with or without a last character that is meant to be above all others.
			text = strings.TrimRight(text, "\x7f\uFFFD") + "\U0010FFFF\U0010FFFF"
		}
		return types.NewString(text)
	case types.Numeric:
		return decimalBound(t, text, direction)
	case types.Bytea, types.Bool:
		return types.Null
	}
	v, err := types.ParseText(t, text, utc)
	switch {
	case err != nil, t.IsFloat() && (c.widened || math.IsNaN(v.Float())): // The digits of a float are not those of its double.
		return types.Null
	case t.Is(types.Timestamp), t.Is(types.Timestamptz):
		return timeBound(v.Int(), direction)
	}
	return v
}

// timeBound allows for a cut to milliseconds and, before 1973, for a zone whose offset has lost its seconds.
func timeBound(micros, direction int64) types.Value {
	const year1973, year9999 = 94_694_400_000_000, 253_370_764_800_000_000
	switch {
	case micros > year9999 || micros < -year9999:
		return types.Null
	case micros < year1973:
		return types.NewInt(micros + direction*time.Minute.Microseconds())
	}
	return types.NewInt(micros + max(direction, 0)*time.Millisecond.Microseconds())
}

// decimalBound allows for writers that pass a decimal through a float, or clamp it to 64 bits.
func decimalBound(t types.Type, text string, direction int64) types.Value {
	const exactBelow, slack = 1e13, 1e-14
	f, err := strconv.ParseFloat(text, 64)
	unscaled := f * math.Pow10(int(t.Scale))
	if math.Abs(unscaled) >= exactBelow {
		unscaled += float64(direction) * (math.Abs(unscaled)*slack + 1)
	}
	unscaled = math.Round(unscaled)
	if err != nil || math.IsNaN(f) || math.Abs(f) == 1<<63 || math.Abs(unscaled) >= math.Pow10(int(t.Precision))*(1-slack) {
		return types.Null
	}
	n, _ := big.NewFloat(unscaled).Int(nil)
	low := new(big.Int).And(n, new(big.Int).SetUint64(math.MaxUint64))
	return types.NewInt128(n.Rsh(n, 64).Int64(), low.Uint64())
}
