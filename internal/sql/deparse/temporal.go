package deparse

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/schema"
)

const systemTime = "system_time"

// Periods prints a table's periods as the option of that name takes them. It is empty if there are none.
func Periods(t *schema.Relation) string {
	return list(t.Periods, func(p schema.Period) string {
		if p.Name == "" {
			return Columns(t, p.Columns) + dimension(p)
		}
		return periodFor(t, p)
	})
}

func dimension(p schema.Period) string {
	return when(p.Dimension != "" && p.Name != systemTime, " AS "+strings.ToUpper(string(p.Dimension)))
}

func periodFor(t *schema.Relation, p schema.Period) string {
	return "PERIOD FOR " + Ident(p.Name) + " (" + Columns(t, p.Columns) + ")" + dimension(p)
}

// periodRole prints what a column's definition says of its part in a period.
func periodRole(t *schema.Relation, c schema.Column) string {
	for _, p := range t.Periods {
		switch at := slices.Index(p.Columns, c.ID); {
		case at >= 0 && p.Name == "":
			return dimension(p)
		case at >= 0 && p.Name == systemTime:
			return " GENERATED ALWAYS AS ROW " + [...]string{"START", "END"}[at]
		}
	}
	return ""
}

// namedPeriods prints the elements of CREATE TABLE for the periods that have two columns.
func namedPeriods(t *schema.Relation) (elements []string) {
	for _, p := range t.Periods {
		if p.Name != "" {
			elements = append(elements, periodFor(t, p))
		}
	}
	return elements
}

func versioning(t *schema.Relation) []string {
	if slices.ContainsFunc(t.Periods, func(p schema.Period) bool { return p.Name == systemTime }) {
		return []string{"WITH SYSTEM VERSIONING"}
	}
	return nil
}

// keyTime prints the qualifier of a key. The index may be nil.
func keyTime(t *schema.Relation, index *schema.Index) string {
	if index == nil || index.Over == nil || t.Time(schema.ValidTime) == nil {
		return ""
	}
	return strings.ToUpper(string(index.Over.Span)) + " VALIDTIME "
}
