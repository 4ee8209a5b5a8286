package dbql

import (
	"cmp"
	"context"
	"time"

	"github.com/tarn-db/tarn/internal/querylog"
	"github.com/tarn-db/tarn/internal/sql/advice"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

func init() {
	dictionary.AddTable(dictionary.Table{
		Schema: "dbc", Name: "joinindexadvicev", Rows: adviceRows, Live: true,
		Columns: "databasename text, indexname text, indexkind text, tablenames text[], queries int8, lastqueryid int8, " +
			"firstseen timestamptz, lastseen timestamptz, spentseconds float8, savedseconds float8, " +
			"indexrows int8, upkeepsecondsperrow float8, breakevenrows int8, ddl text",
	})
}

func adviceRows(d *dictionary.Dictionary, emit func(dictionary.Row)) error {
	var history advice.History
	err := scanVisible(d, []querylog.Class{querylog.Heavy}, func(e *querylog.Entry) error {
		// Other statements spend their time on more than their queries.
		if e.Work != nil && e.Failure == nil && (e.Kind == "SELECT" || e.Kind == "EXEC" || e.Kind == "DECLARE CURSOR") {
			history.Add(e.Work.Reads, advice.Use{Queries: 1, Seconds: workSeconds(e.Work), LastID: e.ID, First: e.Start, Last: e.Start})
		}
		return nil
	})
	if err != nil {
		return err
	}
	proposals, err := history.Advise(d.Context(), host(d).Binder(d.Context()), advised{d})
	for _, p := range proposals {
		emit(dictionary.Row{
			p.Schema, p.Name, p.Kind, p.Tables, p.Queries, p.LastID, time.UnixMicro(p.First), time.UnixMicro(p.Last),
			p.Seconds, p.Saved, int64(p.Rows), p.Upkeep, int64(p.Saved / p.Upkeep), p.DDL,
		})
	}
	return cmp.Or(err, context.Cause(d.Context()))
}

// workSeconds takes a step's CPU where that was measured, and otherwise its time.
func workSeconds(w *querylog.Work) float64 {
	var micros int64
	for _, s := range w.Steps {
		micros += cmp.Or(s.CPU, s.End-s.Start-s.Delay)
	}
	return float64(micros) / 1e6
}

// advised is the [advice.Catalog] of the role that asks.
type advised struct{ *dictionary.Dictionary }

func (a advised) SchemaName(t *schema.Relation) string { return a.Schema(t.Schema).Name }

func (a advised) Taken(home schema.ID, name string) bool { return a.Named(home, name) != nil }
