// Package paths declares nPath and Attribution, which read each partition as a sequence of events.
package paths

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// AttributionBody names the Go body. Its input ends with the event, as text, and the time, in 64 bits; the other columns are passed on.
const AttributionBody = "attribution"

// Attribution is what the body is told.
type Attribution struct {
	Window    string
	PerSecond float64  // The units of the time.
	Roles     []string // Of the dimensions. One of events has their text, and a model has its id and its text.
}

// The roles of the dimensions.
const (
	ConversionEvents = "ConversionEventTable"
	ExcludedEvents   = "ExcludedEventTable"
	OptionalEvents   = "OptionalEventTable"
	FirstModel       = "FirstModelTable"
	SecondModel      = "SecondModelTable"
)

const maxEventTables = 5

func eventTable(n int) string { return "InputTable" + strconv.Itoa(n) }

func init() {
	inputs := []operator.Input{{Role: "InputTable", Shape: operator.Partitioned, Optional: true}}
	for n := 1; n <= maxEventTables; n++ {
		inputs = append(inputs, operator.Input{Role: eventTable(n), Shape: operator.Partitioned, Optional: true})
	}
	for _, role := range []string{ConversionEvents, ExcludedEvents, OptionalEvents, FirstModel, SecondModel} {
		inputs = append(inputs, operator.Input{Role: role, Shape: operator.Dimension, Optional: role != ConversionEvents && role != FirstModel})
	}
	operator.Register(&operator.Function{
		Name:   "Attribution",
		Inputs: inputs,
		Arguments: []operator.Argument{
			{Name: "EventColumn", Kind: operator.Columns, Required: true},
			{Name: "TimeColumn", Formerly: "TimestampColumn", Kind: operator.Columns, Required: true},
			{Name: "WindowSize", Required: true},
		},
		Expand: attribution,
	})
}

func attribution(c *operator.Call) *operator.Table {
	in := allEvents(c)
	event, clock := c.Column("EventColumn", in), c.Column("TimeColumn", in)
	spec, ticks := Attribution{Window: c.String("WindowSize"), PerSecond: 1e6}, clock.SQL
	switch t := clock.Type; {
	case t.IsInteger():
		ticks, spec.PerSecond = ticks+"::int8", 1
	case t.Is(types.Date):
		ticks += "::timestamp"
	case !t.Is(types.Time) && !t.Is(types.Timestamp) && !t.Is(types.Timestamptz):
		c.Mismatch("TimeColumn", clock, "a date, a time, a timestamp or a whole number of seconds")
	}
	in.OrderBy = append([]operator.Order{{Column: clock}}, slices.DeleteFunc(slices.Clone(in.OrderBy), func(key operator.Order) bool { return key.Column == clock })...)
	body := c.Partitioned(in, append(operator.Items(in.Columns), eventText(c, "EventColumn", event), ticks), fmt.Sprintf("%s IS NOT NULL AND %s IS NOT NULL", event, clock))
	for _, d := range []struct{ role, column string }{{ConversionEvents, "conversion_event"}, {ExcludedEvents, "excluding_event"}, {OptionalEvents, "optional_event"}} {
		if t := c.Input(d.role); t != nil {
			listed := t.Columns[0]
			if len(t.Columns) > 1 {
				listed = c.Named(c.Name(), d.column, t)
			}
			spec.Roles = append(spec.Roles, d.role)
			body.Dimensions = append(body.Dimensions, c.Query("SELECT %s FROM %s WHERE %s IS NOT NULL", eventText(c, d.role, listed), t, listed))
		}
	}
	for _, role := range []string{FirstModel, SecondModel} {
		if t := c.Input(role); t != nil {
			id, text := c.Numeric(role, c.Named(c.Name(), "id", t)), c.Textual(role, c.Named(c.Name(), "model", t))
			spec.Roles, body.Dimensions = append(spec.Roles, role), append(body.Dimensions, c.Query("SELECT %s::int8, %s::text FROM %s", id, text, t))
		}
	}
	body.Name, body.Spec = AttributionBody, spec
	body.Result = append(slices.Clone(in.Columns), operator.Column{Name: "attribution", Type: types.Of(types.Float8)}, operator.Column{Name: "time_to_conversion", Type: types.Of(types.Float8)})
	return c.Run(body)
}

func eventText(c *operator.Call, by string, event operator.Column) string {
	if !event.Type.IsString() && !event.Type.IsInteger() {
		c.Mismatch(by, event, "text or an integer")
	}
	return event.SQL + "::text"
}

// allEvents returns the rows of all the inputs of events, with the columns of the first.
func allEvents(c *operator.Call) *operator.Table {
	tables := []*operator.Table{c.Input("InputTable")}
	for n := 1; n <= maxEventTables; n++ {
		tables = append(tables, c.Input(eventTable(n)))
	}
	switch tables = slices.DeleteFunc(tables, func(t *operator.Table) bool { return t == nil }); len(tables) {
	case 0:
		c.Fail("", sqlerr.SyntaxError, "it needs the input %s", eventTable(1))
	case 1:
		return tables[0]
	}
	first := tables[0]
	union := c.Query("%s", strings.Join(operator.Each(tables, func(t *operator.Table) string {
		if len(t.PartitionBy) != len(first.PartitionBy) || len(t.OrderBy) != len(first.OrderBy) {
			c.Fail(t.Role, sqlerr.SyntaxError, "%s must have as many keys of PARTITION BY and of ORDER BY as %s", t.Role, first.Role)
		}
		columns := operator.Each(first.Columns, func(like operator.Column) string { return c.Named(first.Role, like.Name, t).Item() })
		return fmt.Sprintf("SELECT %s FROM %s", operator.List(columns, operator.Items(keysOf(t))), t)
	}), " UNION ALL "))
	union.Role = first.Role
	return withKeys(union, len(first.Columns), first)
}

// keysOf returns the keys of PARTITION BY and then those of ORDER BY.
func keysOf(t *operator.Table) []operator.Column {
	keys := slices.Clone(t.PartitionBy)
	for _, key := range t.OrderBy {
		keys = append(keys, key.Column)
	}
	return keys
}

// withKeys makes the columns of t that follow the first few into keys, which correspond to another table's.
func withKeys(t *operator.Table, width int, like *operator.Table) *operator.Table {
	keys := t.Columns[width:]
	t.Columns, t.PartitionBy = t.Columns[:width:width], keys[:len(like.PartitionBy)]
	for i, key := range like.OrderBy {
		key.Column = keys[len(like.PartitionBy)+i]
		t.OrderBy = append(t.OrderBy, key)
	}
	return t
}
