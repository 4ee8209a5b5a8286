package nos

import (
	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/ingest/reject"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// rejects reads the options by which READ_NOS tolerates bad rows.
func (o *options) rejects(inStoredText bool) (p reject.Policy) {
	if given := o.take("reject_limit"); given != nil {
		var err *sqlerr.Error
		if p.Limit, err = reject.ParseLimit(given.Value); err != nil {
			o.fail(given.Name, err)
		}
	}
	if given := o.take("log_into"); given != nil {
		e, _ := parser.ParseExpr("t." + given.Value) // After a dot, even a keyword is a name.
		switch name, ok := e.(*ast.ColumnRef); {
		case inStoredText:
			o.fail(given.Name, sqlerr.Unsupported("LOG_INTO in a view or a function").WithHint("Make a foreign table with LOG INTO."))
		case !ok:
			o.invalid(given.Name, "takes the name of a table")
		case p.Limit == 0:
			o.invalid(given.Name, "needs a REJECT_LIMIT")
		default:
			p.Table = name.Parts[1:]
		}
	}
	return p
}

// tolerate makes the table set its bad rows aside in a log.
func (t *table) tolerate(opened *external.Table, openLog func() (*reject.Log, error)) {
	rows := &external.Tolerant{Statement: t.Statement, Files: t, OpenLog: openLog}
	for _, c := range t.columns.Columns {
		if c.ID != t.LocationField {
			rows.Checked = append(rows.Checked, c.ID)
		}
	}
	opened.Files, opened.Rows = nil, rows
}
