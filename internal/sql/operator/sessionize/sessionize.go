// Package sessionize declares Sessionize, which numbers the visits in each partition of some events.
package sessionize

import (
	"math"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Body names the Go body. The last column of its input is the time, in 64 bits, and the others are passed on.
const Body = "sessionize"

// Spec is what the body is told. Spans are in the unit of the time.
type Spec struct {
	TimeOut  uint64
	ClickLag uint64
	Lags     bool // The result says which events follow another within ClickLag.
}

func init() {
	operator.Register(&operator.Function{
		Name:   "Sessionize",
		Inputs: []operator.Input{{Role: "InputTable", Shape: operator.Partitioned}},
		Arguments: []operator.Argument{
			{Name: "TimeColumn", Kind: operator.Columns, Required: true},
			{Name: "TimeOut", Kind: operator.Number, Required: true, Range: operator.Above(0)},
			{Name: "ClickLag", Kind: operator.Number, Range: operator.Above(0)},
			{Name: "EmitNull", Kind: operator.Bool},
		},
		Expand: expand,
	})
}

func expand(c *operator.Call) *operator.Table {
	in := c.Input("InputTable")
	clock := c.Column("TimeColumn", in)
	ticks, perSecond := clock.SQL, 1e6
	switch t := clock.Type; {
	case t.IsInteger():
		ticks, perSecond = ticks+"::int8", 1e3
	case t.Is(types.Date):
		ticks += "::timestamp"
	case !t.Is(types.Time) && !t.Is(types.Timestamp) && !t.Is(types.Timestamptz):
		c.Mismatch("TimeColumn", clock, "a date, a time, a timestamp or a whole number of milliseconds")
	}
	if c.Has("ClickLag") && c.Float("ClickLag") >= c.Float("TimeOut") {
		c.Invalid("ClickLag", "must be less than TimeOut")
	}
	span := func(name string) uint64 { return uint64(min(math.Floor(c.Float(name)*perSecond+1e-6), math.MaxInt64)) }
	where := clock.SQL + " IS NOT NULL"
	if c.Bool("EmitNull") {
		where = "true"
	}
	body := c.Partitioned(in, append(operator.Items(in.Columns), ticks), where)
	body.Name, body.Spec = Body, Spec{TimeOut: span("TimeOut"), ClickLag: span("ClickLag"), Lags: c.Has("ClickLag")}
	body.Carried = len(in.Columns)
	body.Result = append(slices.Clone(in.Columns), operator.Column{Name: "sessionid", Type: types.Of(types.Int4)})
	if c.Has("ClickLag") {
		body.Result = append(body.Result, operator.Column{Name: "clicklag", Type: types.Of(types.Bool)})
	}
	return c.Run(body)
}
