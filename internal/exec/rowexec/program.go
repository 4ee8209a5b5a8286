package rowexec

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/tree"
)

// batchBytes is the size at which a batch of the result is handed on.
const batchBytes = 4 << 20

// Program is a compiled query. It may be run many times, by one goroutine at a time.
type Program struct {
	query *plan.Query
	frame *Frame
	start step
	emit  func(row []types.Value) error
}

// Actual is what an operator did: the rows that it made, in all the times that it was started.
type Actual struct{ Rows, Loops int64 }

// Compile returns a program for q, or nil if q is work for a worker. The rows of the
// supplied nodes, and of each [plan.PartScan], must be given by [Program.Supply].
func Compile(q *plan.Query, trees *tree.Store, supplied ...plan.Node) *Program {
	p := &Program{query: q, frame: newProgramFrame(trees)}
	for _, n := range supplied {
		p.frame.supplyOf(n)
	}
	if attempt(p.compile) != nil {
		return nil
	}
	return p
}

func newProgramFrame(trees *tree.Store) *Frame {
	f := NewFrame(nil)
	f.trees, f.exact = trees, true
	return f
}

func (p *Program) compile() {
	f := p.frame
	if p.query.Budget > 0 {
		f.budget = p.query.Budget
	}
	columns, row := f.slotsOf(p.query.Columns), f.scratch(len(p.query.Columns))
	p.start = f.node(p.query.Input, func() error {
		columns.get(row)
		return p.emit(row)
	})
}

// Supports reports whether n itself can run here, whatever its inputs and those of its subqueries.
func Supports(n plan.Node) bool {
	f := newProgramFrame(nil)
	f.shallow = true
	return attempt(func() { f.operator(n, nothing) }) == nil
}

// Run calls emit for each row. The row is reused, but its values may be kept.
func (p *Program) Run(run *Run, emit func(row []types.Value) error) error {
	p.frame.Start(run)
	p.emit = emit
	run.Enter()
	defer p.finish()
	return p.start()
}

func (p *Program) finish() {
	p.frame.run.Leave()
	p.frame.finish()
	p.emit = nil
}

// Batches is Run for a reader of Arrow. It emits at least one batch, and the last may be empty.
func (p *Program) Batches(run *Run, emit func(arrow.RecordBatch) error) error {
	out := batch.NewBuilder(p.query.Types())
	err := p.Run(run, func(row []types.Value) error {
		if out.AppendRow(row); out.Size() >= batchBytes {
			return emit(out.Finish())
		}
		return nil
	})
	if err != nil {
		return err
	}
	return emit(out.Finish())
}

// Supply gives the rows of a node, with the columns of its Output. The program calls each
// whenever it needs them, and each must return the first error that visit does.
func (p *Program) Supply(n plan.Node, each func(visit func(row []types.Value) error) error) {
	p.frame.supplyOf(n).each = each
}

// Measure makes later runs count their rows, which a program otherwise spends no time on.
func (p *Program) Measure() {
	p.frame.actuals, p.frame.subqueries = map[plan.Node]*Actual{}, nil
	clear(p.frame.slots) // They tell an operator which columns to keep.
	p.compile()
}

// Actuals returns what each operator has done since [Program.Measure].
func (p *Program) Actuals() map[plan.Node]Actual {
	actuals := make(map[plan.Node]Actual, len(p.frame.actuals))
	for n, a := range p.frame.actuals {
		actuals[n] = *a
	}
	return actuals
}
