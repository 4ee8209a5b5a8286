package operator

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// Unnest returns an item of a select list that gives a row for each of some values, side by side with other such items.
func Unnest(values []string) string { return "unnest(ARRAY[" + List(values) + "])" }

// Places returns the numbers from 0 that are less than n.
func Places(n int) (places []string) {
	for i := range n {
		places = append(places, strconv.Itoa(i))
	}
	return places
}

// Pick returns the value at a place, from 0.
func Pick(place string, values []string) string {
	if !slices.ContainsFunc(values, func(value string) bool { return value != values[0] }) {
		return "(" + values[0] + ")"
	}
	return "(ARRAY[" + List(values) + "])[" + place + " + 1]"
}

// GroupBy returns that clause, or nothing for no columns.
func GroupBy(columns []Column) string {
	if len(columns) == 0 {
		return ""
	}
	return "GROUP BY " + List(Each(columns, Column.String))
}

// AllKnown returns the condition that none of some columns is NULL.
func AllKnown(columns []Column) string {
	return strings.Join(Each(columns, func(c Column) string { return c.SQL + " IS NOT NULL" }), " AND ")
}

// Step returns the greatest n for which start + n * width is no more than x, which a quotient alone can miss by one.
func Step(x string, start, width float64) string {
	guess := fmt.Sprintf("floor((%s - %s) / %s + 0.5::float8)", x, Float(start), Float(width))
	return fmt.Sprintf("(%s::int4 - (%s < %s + %[1]s * %[4]s)::int4)", guess, x, Float(start), Float(width))
}

// Holds fails unless text spells a value of a type.
func Holds(t types.Type, text string) error {
	_, err := types.ParseText(t, text, &types.Env{Zone: time.UTC})
	return err
}

// Canonical returns the usual spelling of a value that a type [Holds].
func Canonical(t types.Type, text string) string {
	env := &types.Env{Zone: time.UTC}
	value, _ := types.ParseText(t, text, env)
	return string(types.AppendText(nil, t, value, env))
}

// NonEmpty returns the rows of a small table, and fails the statement if it has none. That is blamed on the input that it sums up.
func (c *Call) NonEmpty(t, of *Table) *Table {
	nulls := slices.Repeat([]string{"NULL"}, len(t.Columns))
	return c.Query("SELECT %s FROM %s UNION ALL SELECT %s FROM %[2]s HAVING NOT %[4]s", List(Items(t.Columns)), t, List(nulls), c.RequireRows("count(*)", of))
}
