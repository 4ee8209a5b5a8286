package dml

import (
	"slices"

	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs"
	"github.com/tarn-db/tarn/internal/txn"
)

// statement is the tables that one change reaches, itself or through foreign keys.
type statement struct {
	*Executor
	frame  *rowexec.Frame
	tables []*table
	nodes  ofs.Cluster // May be nil.

	run       *rowexec.Run
	bulk      bool
	stale     bool // A row has changed since the snapshot. The rest are only locked, so that the next run succeeds.
	acted     bool // Rows that the statement wrote may have been changed again.
	postponed bool // A later part of the same statement settles its keys, and ends it.
}

func (e *Executor) newStatement() statement {
	return statement{Executor: e, frame: rowexec.NewFrame(nil)}
}

// tableOf compiles a target and all that it reaches, each once.
func (s *statement) tableOf(target *plan.Target) (*table, error) {
	if at := slices.IndexFunc(s.tables, func(t *table) bool { return t.target == target }); at >= 0 {
		return s.tables[at], nil
	}
	t := &table{statement: s, target: target, def: target.Table}
	s.tables = append(s.tables, t)
	return t, t.compile()
}

func (s *statement) begin(run *rowexec.Run) {
	s.run, s.bulk, s.stale, s.acted, s.postponed = run, false, false, false, false
	s.frame.Start(run)
	for _, t := range s.tables {
		t.begin()
	}
}

// end frees what a run holds, whether or not it succeeded.
func (s *statement) end() {
	for _, t := range s.tables {
		t.end()
	}
}

// settleKeys runs the actions of foreign keys until none is left, and then tests the keys that are in doubt.
func (s *statement) settleKeys() error {
	for again := true; again; {
		again = false
		for _, t := range s.tables {
			for _, l := range t.children {
				acted, err := l.act()
				if err != nil {
					return err
				}
				again = again || acted
			}
		}
	}
	for _, t := range s.tables {
		for _, links := range [...][]*link{t.children, t.parents} {
			for _, l := range links {
				if err := l.settle(); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// postponedKey finds, in a transaction's memo, the finished parts of the statement under way.
type postponedKey struct{}

// postpone leaves the foreign keys of one part of a statement until all its parts have written.
func (s *statement) postpone() {
	tx := s.run.Txn
	stored, _ := tx.Memo().Load(postponedKey{})
	earlier, _ := stored.([]*statement)
	tx.Memo().Store(postponedKey{}, append(earlier, s))
	s.postponed = true
	// The hook must not keep s, which another connection may be running by then.
	tx.AfterEnd(func(bool) { endAll(takePostponed(tx)) })
}

func takePostponed(tx *txn.Txn) []*statement {
	stored, _ := tx.Memo().LoadAndDelete(postponedKey{})
	parts, _ := stored.([]*statement)
	return parts
}

func endAll(parts []*statement) {
	for _, part := range parts {
		part.end()
	}
}

func (s *statement) resumePostponed() error {
	earlier := takePostponed(s.run.Txn)
	defer endAll(earlier)
	s.acted = true
	for _, part := range earlier {
		part.acted = true
		if err := part.settleKeys(); err != nil {
			return err
		}
	}
	return nil
}

// inputs are the slots in which some expressions expect the values of a row.
type inputs []input

type input struct {
	place int
	slot  *types.Value
}

// compileOver returns an evaluator for each expression, or nil for a nil one, and their inputs from a row.
func (s *statement) compileOver(row []*plan.Column, exprs ...plan.Expr) (evals []rowexec.Eval, in inputs, err error) {
	evals = make([]rowexec.Eval, len(exprs))
	for i, e := range exprs {
		if e == nil {
			continue
		}
		if evals[i], err = s.frame.Compile(e); err != nil {
			return nil, nil, err
		}
	}
	return evals, s.inputsOf(row, exprs...), nil
}

func (s *statement) inputsOf(row []*plan.Column, exprs ...plan.Expr) (in inputs) {
	for _, place := range plan.PlacesRead(row, exprs...) {
		in = append(in, input{place, s.frame.Slot(row[place])})
	}
	return in
}

func (in inputs) load(row []types.Value) {
	for _, i := range in {
		*i.slot = row[i.place]
	}
}

func evalAll(evals []rowexec.Eval, into []types.Value) (err error) {
	for i, eval := range evals {
		if into[i], err = eval(); err != nil {
			return err
		}
	}
	return nil
}

// differ reports whether two rows differ at any of some places. Equal arrays may count as different.
func differ(a, b []types.Value, places []int) bool {
	for _, place := range places {
		if a[place] != b[place] {
			return true
		}
	}
	return false
}

// pick appends to dst the values at some places of a row.
func pick[T any](dst, row []T, places []int) []T {
	for _, place := range places {
		dst = append(dst, row[place])
	}
	return dst
}
