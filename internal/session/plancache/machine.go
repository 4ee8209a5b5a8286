package plancache

import (
	"errors"

	"github.com/tarn-db/tarn/internal/exec/dml"
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/txn"
)

// maxPartBytes bounds the rows that a run holds for the tables of a WITH clause.
const maxPartBytes = 1 << 20

// step is a query for the row executor, and what becomes of its rows. A plan has one for each part
// of a WITH clause that changes data, then the statement's own, and then any for an upsert's insert.
type step struct {
	query  *plan.Query
	change *plan.Modify // Nil if it only reads.
	part   *plan.Part
}

// machine is a plan's steps, compiled for one goroutine.
type machine struct {
	parts, own []*stage
	heldBytes  int
}

type stage struct {
	program *rowexec.Program
	change  *dml.Change

	// A part's rows lie end to end.
	rows   int
	values []types.Value
	keep   func(row []types.Value) error
}

// Run hands the rows of the result to emit, and counts those that a change applies. After
// [rowexec.ErrTooLarge] nothing stays written, and the caller discards the rows and plans afresh.
func (c *Cache) Run(p *Plan, call *Call, emit func(row []types.Value) error) (count int64, err error) {
	start := call.Txn.Savepoint()
	if len(p.names.written) == 0 {
		return c.run(p, call, start, emit)
	}
	err = call.Txn.Presuming(func() error {
		count, err = c.run(p, call, start, emit)
		return err
	})
	return count, err
}

func (c *Cache) run(p *Plan, call *Call, start txn.Savepoint, emit func(row []types.Value) error) (count int64, err error) {
	for _, table := range p.names.written {
		if err := call.Catalog.Writable(table); err != nil {
			return 0, err
		}
	}
	m, _ := p.idle.Get().(*machine)
	if m == nil {
		if m = c.assemble(p.steps); m == nil {
			return 0, rowexec.ErrTooLarge
		}
	}
	// A part's change may wait for a later one to end it, so after an error its machine is not at rest.
	if count, err = m.run(&call.Run, emit); err == nil || m.parts == nil {
		p.idle.Put(m)
	}
	if err != nil && errors.Is(err, rowexec.ErrTooLarge) {
		call.Txn.RollbackTo(start)
		c.forget(p)
		p.entry.backOff()
	}
	return count, err
}

func (m *machine) run(run *rowexec.Run, emit func(row []types.Value) error) (count int64, err error) {
	for _, s := range m.parts {
		if _, err := s.run(run, s.keep); err != nil {
			return 0, err
		}
	}
	for i := 0; i < len(m.own) && count == 0 && err == nil; i++ {
		count, err = m.own[i].run(run, emit)
	}
	for _, s := range m.parts {
		s.rows, s.values, m.heldBytes = 0, nil, 0
	}
	return count, err
}

func (s *stage) run(run *rowexec.Run, emit func(row []types.Value) error) (int64, error) {
	if s.change == nil {
		return 0, s.program.Run(run, emit)
	}
	return s.change.Run(run, s.program, emit)
}

func (s *stage) each(visit func(row []types.Value) error) error {
	for i := range s.rows {
		width := len(s.values) / s.rows
		if err := visit(s.values[i*width:][:width]); err != nil {
			return err
		}
	}
	return nil
}

// assemble returns nil if the row executor cannot run the steps.
func (c *Cache) assemble(steps []step) *machine {
	m, made := &machine{}, map[*plan.Part]*stage{}
	for _, st := range steps {
		s := &stage{program: rowexec.Compile(st.query, c.dispatcher.Trees)}
		if st.change != nil {
			s.change, _ = c.writer.Compile(st.change)
		}
		if s.program == nil || st.change != nil && s.change == nil {
			return nil
		}
		plan.Walk(st.query.Input, func(n plan.Node) {
			if scan, ok := n.(*plan.PartScan); ok {
				s.program.Supply(scan, made[scan.Part].each)
			}
		})
		if st.part == nil {
			m.own = append(m.own, s)
			continue
		}
		m.parts, made[st.part] = append(m.parts, s), s
		s.keep = func(row []types.Value) error {
			s.rows, s.values = s.rows+1, append(s.values, row...)
			if m.heldBytes += types.RowBytes(row); m.heldBytes > maxPartBytes {
				return rowexec.ErrTooLarge
			}
			return nil
		}
	}
	return m
}
