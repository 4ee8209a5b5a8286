package session

import (
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/explain"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var explainColumns = []Column{textColumn("QUERY PLAN")}

// explanation is one EXPLAIN under way.
type explanation struct {
	*run
	analyze  bool
	steps    *explain.Writer
	rows     int64 // That the statement returned or changed.
	planning time.Duration
	creates  *ast.CreateTable
	recalled bool
}

func (r *run) explain(st *ast.Explain) (*Result, error) {
	began := time.Now()
	defer func(outer bool) { r.noWait = outer }(r.noWait)
	shows := func(option string) bool { return !slices.Contains(st.Omit, option) }
	x := &explanation{run: r, analyze: st.Analyze}
	x.steps = &explain.Writer{Env: r.env, Estimates: shows("costs"), Times: shows("timing"), SQL: st.Verbose}
	q, m, err := x.bind(st.Statement)
	if err != nil {
		return nil, err
	}
	x.planning = time.Since(began)
	if err := x.tell(q, m, x.analyze); err != nil {
		return nil, err
	}
	if m != nil && m.Else != nil {
		x.steps.Otherwise()
		if err := x.tell(m.Else.Source, m.Else, x.analyze && x.rows == 0); err != nil {
			return nil, err
		}
	}
	if x.creates != nil {
		x.steps.Create(x.creates)
	}
	lines := x.steps.Lines(m == nil && x.creates == nil || m != nil && m.Returning > 0)
	if x.recalled {
		lines = append(lines, "The rows came from the result cache, in place of these steps. To run them, SET result_cache = off.")
	}
	if x.analyze {
		lines = append(lines, fmt.Sprintf("Rows: %d", x.rows))
	}
	if x.analyze && shows("summary") {
		lines = append(lines,
			fmt.Sprintf("Planning Time: %.3f ms", x.planning.Seconds()*1000),
			fmt.Sprintf("Execution Time: %.3f ms", (time.Since(began)-x.planning).Seconds()*1000))
	}
	return r.lines(lines), nil
}

// bind returns a statement's query and, if it is one, its change.
func (x *explanation) bind(statement ast.Statement) (*plan.Query, *plan.Modify, error) {
	switch st := statement.(type) {
	case *ast.Locking:
		return x.bindLocking(st)
	case *ast.Execute:
		inner, err := x.supplyArguments(st)
		if err != nil {
			return nil, nil, err
		}
		return x.bind(inner)
	case *ast.CreateTable:
		if x.analyze || st.Query == nil {
			return nil, nil, sqlerr.Unsupported("EXPLAIN ANALYZE of CREATE TABLE").WithHint("Explain its query.")
		}
		x.creates = st
		return x.bind(st.Query)
	}
	return x.bindStatement(statement)
}

func (x *explanation) bindStatement(statement ast.Statement) (*plan.Query, *plan.Modify, error) {
	b := x.binder()
	q, m, err := b.Statement(statement)
	if x.steps.Discreet = b.Veiled; err == nil && b.Classified {
		err = sqlerr.New(sqlerr.InsufficientPrivilege, "the plan may show values of a fit table that the role cannot read")
	}
	return q, m, err
}

// bindLocking adds a step for each lock on whole tables, and takes the lock if the statement is to run.
func (x *explanation) bindLocking(st *ast.Locking) (*plan.Query, *plan.Modify, error) {
	if slices.ContainsFunc(st.Locks, func(l ast.TableLock) bool { return l.NoWait }) {
		x.noWait = true
		x.tx.SetLockTimeout(x.lockTimeout())
	}
	rest := &ast.Locking{Pos: st.Pos, Statement: st.Statement}
	for _, l := range st.Locks {
		if l.Kind == "row" && l.Mode != "access" && x.rowsCanBeLocked(x.ctx, l, st.Statement, x.args) {
			rest.Locks = append(rest.Locks, l)
			continue
		}
		_, err := x.tablesUnder(l, st.Statement)
		if err == nil && x.analyze {
			err = x.lockTables(x.ctx, l, st.Statement, x.args)
			x.tx.StartStatement()
		}
		if err != nil {
			return nil, nil, err
		}
		x.steps.Lock(l)
	}
	if _, isQuery := st.Statement.(*ast.Query); isQuery {
		return x.bindStatement(rest)
	}
	return x.bind(st.Statement)
}

// tell adds the steps of q's parts, of q, and of the change that applies its rows, if m is set.
func (x *explanation) tell(q *plan.Query, m *plan.Modify, running bool) error {
	began := time.Now()
	var reader dispatch.Reader
	if running && m == nil {
		reader = x.run
	}
	w, err := x.prepareWork(q, reader)
	if err != nil {
		return err
	}
	x.planning += time.Since(began)
	jobs := w.jobs
	if !running {
		defer w.close()
	} else if err := x.execute(w, m); err != nil {
		return err
	}
	for i, job := range jobs {
		if err := job.Explain(x.ctx, x.steps); err != nil {
			return err
		}
		if i == len(w.parts) {
			x.recalled = job.Recalled()
			break
		}
		p := w.parts[i]
		if p.Change != nil {
			x.steps.Change(p.Change, w.outcomes[p.Change])
		}
		if p.Read {
			x.steps.Keep(p)
		}
	}
	if m != nil {
		x.steps.Change(m, w.outcomes[m])
	}
	return nil
}

// execute runs w to its end, and applies its rows if m is set.
func (x *explanation) execute(w *work, m *plan.Modify) (err error) {
	w.measure()
	if m != nil {
		defer w.close()
		x.rows, err = w.apply(m, w.start, discardRows)
		return err
	}
	rows, err := w.start(nil)
	if err != nil {
		return err
	}
	return rows.Each(x.ctx, func(b arrow.RecordBatch) error {
		x.rows += b.NumRows()
		return nil
	})
}

func (r *run) lines(lines []string) *Result {
	rows := make([][]types.Value, len(lines))
	for i, line := range lines {
		rows[i] = []types.Value{types.NewString(line)}
	}
	return r.table("EXPLAIN", explainColumns, rows)
}
