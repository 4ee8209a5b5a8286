package binder

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

var calendarQuery = sync.OnceValue(func() *ast.Query {
	var columns strings.Builder
	for _, f := range function.CalendarFields {
		fmt.Fprintf(&columns, ", td_%s(calendar_date) AS %[1]s", f.Name)
	}
	return storedQuery("DIALECT TD $$SELECT calendar_date" + columns.String() + ` FROM (
		SELECT DATE '1900-01-01' + n AS calendar_date FROM generate_series(0, DATE '2100-12-31' - DATE '1900-01-01') AS days(n)) AS dates$$`)
})

func (b *Binder) isCalendar(ref *ast.TableRef) bool {
	return b.Dialect.Teradata() && ref.Server == "" && slices.Equal(ref.Parts, []string{"sys_calendar", "calendar"})
}

// calendar binds Sys_Calendar.CALENDAR, which has a row for each day from 1900 to 2100.
func (b *Binder) calendar(ref *ast.TableRef) (node plan.Node, fields []field) {
	refuseAsOf(ref)
	refuseSample(ref)
	defer func(view *viewContext) { b.view = view }(b.view)
	b.view = nil // Positions in this text are not the view's.
	elsewhere(ref, func() { node, fields = b.derivedTable(calendarQuery(), nil) })
	return node, fields
}
