package dbc

import (
	"fmt"
	"strings"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

func init() {
	relationView{
		name: "tabletuningv", covers: (*schema.Relation).InOFS, rows: tuningRow, live: true,
		columns: "roworder text, estimatedgain float8, codedcolumns text, provenkeys text, scans int4, examinedtime timestamptz",
	}.add()
}

func tuningRow(d *dictionary.Dictionary, t *schema.Relation, emit emit) error {
	if !readsAll(d, t) {
		return nil
	}
	tables, _ := d.Stores()
	tuned, err := tables.Tuning(d.Context(), d.Scope().Txn, t)
	if tuned.Examined.IsZero() || err != nil {
		return err
	}
	names := func(columns []step.Column) string {
		var fields []schema.FieldID
		for _, c := range columns {
			fields = append(fields, c.Field)
		}
		return deparse.Columns(t, fields)
	}
	var order []string
	for _, key := range tuned.Order {
		name := names([]step.Column{key.Column})
		if key.Starts != nil {
			name += fmt.Sprintf(" in %d ranges", len(key.Starts)+1)
		}
		order = append(order, name)
	}
	emit(row{strings.Join(order, ", "), max(tuned.Gain, 1), names(tuned.Coded), names(tuned.Unique), tuned.Scans, tuned.Examined})
	return nil
}
