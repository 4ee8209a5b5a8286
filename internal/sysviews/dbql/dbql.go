// Package dbql shows the query log under Teradata's names, what the result cache and the adviser make of
// its queries, and the functions that read query bands.
//
// A role sees the statements of the sessions that logged in as it; a superuser, or a role with the privileges of
// pg_read_all_stats, sees all. Rows are streamed from the log's files, and only the columns that a query
// reads are computed. A figure that was not measured is NULL.
package dbql

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/exec/resultcache"
	"github.com/tarn-db/tarn/internal/querylog"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// Host is what the package needs of the session that runs a statement.
type Host interface {
	Backend() *activity.Backend
	QueryLog() *querylog.Log
	ResultCaches(context.Context) ([]member.Reply[resultcache.Status], member.Absent)
	Binder(context.Context) *binder.Binder
}

func host(d *dictionary.Dictionary) Host { return d.Host().(Host) }

func seesAll(d *dictionary.Dictionary) bool {
	return d.Rights().Superuser || d.Rights().Inherits(catalog.ReadAllStats)
}

// row is a statement and, in a table of steps, one of them.
type row struct {
	*querylog.Entry
	step   *querylog.Step
	number int64 // Of the step, from 1.

	kind, spelled string // The last kind of statement that was spelled.
}

// column has a name and a type, and a value unless it is always NULL.
type column struct {
	definition string
	value      func(*row) types.Value
}

// table has the rows that each gives for an entry.
type table struct {
	names   []string
	columns []column
	each    func(r *row, emit func() error) error
}

// guessedRows leads the planner to treat the log as large, which it soon is.
const guessedRows = 1_000_000

func (t table) add() {
	definitions := make([]string, len(t.columns))
	for i, c := range t.columns {
		definitions[i] = c.definition
	}
	for _, name := range t.names {
		dictionary.AddTable(dictionary.Table{
			Schema: "dbc", Name: name, Columns: strings.Join(definitions, ", "), Keys: []string{"logclass"},
			Stream: &dictionary.Stream{Read: t.read, Rows: guessedRows, Distinct: int64(len(querylog.Classes))},
		})
	}
}

func (t table) read(d *dictionary.Dictionary, request *types.SystemRead) error {
	type cell struct {
		value func(*row) types.Value
		into  *types.Value
	}
	var cells []cell
	for i, at := range request.Columns {
		if *request.Into[i] = types.Null; t.columns[at].value != nil {
			cells = append(cells, cell{t.columns[at].value, request.Into[i]})
		}
	}
	r := &row{}
	emit := func() error {
		for _, c := range cells {
			*c.into = c.value(r)
		}
		return request.Next()
	}
	classes := slices.DeleteFunc(slices.Clone(querylog.Classes[:]), func(class querylog.Class) bool {
		return request.Key >= 0 && request.Value.Str() != class.String()
	})
	return scanVisible(d, classes, func(e *querylog.Entry) error {
		r.Entry = e
		return t.each(r, emit)
	})
}

// scanVisible visits the entries that the role may see.
func scanVisible(d *dictionary.Dictionary, classes []querylog.Class, visit func(*querylog.Entry) error) error {
	user := d.Rights().Role
	if seesAll(d) {
		user = querylog.Everyone
	} else if user == querylog.Everyone {
		return nil
	}
	absent, err := host(d).QueryLog().ScanEverywhere(d.Context(), classes, user, visit)
	host(d).Backend().WarnLater(absent.Warning("query log"))
	return cmp.Or(err, context.Cause(d.Context()))
}
