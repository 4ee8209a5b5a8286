package joinindex

import (
	"errors"
	"slices"

	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/joinindex"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// programs are an index's terms, compiled for one goroutine. A key has a byte for each table, which is 1 if a log
// stands for it. A nil term is one that the row executor cannot run.
type programs map[string]*compiledTerm

type compiledTerm struct {
	program *rowexec.Program
	reads   []*plan.PartScan // Of logs. The ID of each one's part is one more than its table's place.
}

// term visits the rows of the [joinindex.Term] that has logs in the place of some tables; the others are nil.
func (e *editor) term(logs []*rowLog, visit func([]types.Value) error) error {
	rows, err := e.termByRow(logs)
	if errors.Is(err, rowexec.ErrTooLarge) {
		return e.termAfresh(logs, visit)
	}
	for i := 0; i < len(rows) && err == nil; i++ {
		err = visit(rows[i])
	}
	return err
}

// termByRow uses a program that outlasts the transaction. It returns [rowexec.ErrTooLarge] if none suits.
func (e *editor) termByRow(logs []*rowLog) (rows [][]types.Value, err error) {
	key := make([]byte, len(logs))
	for i, log := range logs {
		if log != nil {
			if key[i] = 1; !log.small() {
				return nil, rowexec.ErrTooLarge
			}
		}
	}
	known, _ := e.index.Compiled.Get().(programs)
	if known == nil {
		known = programs{}
	}
	t, tried := known[string(key)]
	if !tried {
		if t, err = e.compile(logs); err != nil {
			return nil, err
		}
		known[string(key)] = t
	}
	if err = rowexec.ErrTooLarge; t != nil {
		rows, err = t.run(e.run, logs)
	}
	e.index.Compiled.Put(known) // Not after a panic, which may have left a program in any state.
	return rows, err
}

func (e *editor) compile(logs []*rowLog) (*compiledTerm, error) {
	deltas := make([]*joinindex.Delta, len(logs))
	for i, log := range logs {
		if log != nil {
			deltas[i] = &joinindex.Delta{Part: e.partFor(i, log)}
		}
	}
	q, err := e.Dispatcher.Keyed(e.run.Ctx, e.run.Txn, joinindex.Term(e.index, deltas))
	if q == nil {
		return nil, err
	}
	t := &compiledTerm{program: rowexec.Compile(q, e.Trees)}
	if t.program == nil {
		return nil, nil
	}
	plan.Walk(q.Input, func(n plan.Node) {
		if read, ok := n.(*plan.PartScan); ok {
			t.reads = append(t.reads, read)
		}
	})
	return t, nil
}

func (t *compiledTerm) run(run *rowexec.Run, logs []*rowLog) (rows [][]types.Value, err error) {
	for _, read := range t.reads {
		t.program.Supply(read, func(visit func([]types.Value) error) error { return logs[read.Part.ID-1].each(run.Ctx, visit) })
	}
	err = t.program.Run(run, func(row []types.Value) error {
		if rows = append(rows, slices.Clone(row)); len(rows) > tailRows {
			return rowexec.ErrTooLarge
		}
		return nil
	})
	for _, read := range t.reads {
		t.program.Supply(read, nil)
	}
	return rows, err
}

// termAfresh plans a term for the sizes of its logs.
func (e *editor) termAfresh(logs []*rowLog, visit func([]types.Value) error) error {
	deltas, parts := make([]*joinindex.Delta, len(logs)), map[*plan.Part]*spool.Spool{}
	for i, log := range logs {
		switch {
		case log == nil:
		case log.small():
			deltas[i] = &joinindex.Delta{Rows: log.tail}
		default:
			rows, err := log.finished(e.run.Ctx)
			if err != nil {
				return err
			}
			defer rows.Close()
			deltas[i] = &joinindex.Delta{Part: e.partFor(i, log)}
			parts[deltas[i].Part] = rows
		}
	}
	return e.query(e.run, joinindex.Term(e.index, deltas), parts, visit)
}

func (e *editor) partFor(table int, log *rowLog) *plan.Part {
	part := &plan.Part{ID: table + 1, Name: e.index.Tables[table].Table.Name, Query: &plan.Query{}, Read: true}
	for _, t := range log.types {
		part.Query.Columns = append(part.Query.Columns, &plan.Column{Of: t})
	}
	return part
}
