package session

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/procedure"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// This file ties an interpreted routine to transactions.
//
// PL/pgSQL runs in its caller's. In SPL a failure undoes only its own statement, and outside BT each statement
// commits by itself. Keyed statements that follow each other share a commit, but they never wait for a lock
// while they hold an earlier one's, and anything slower commits them first. So nobody is held up for long.

const (
	// maxUncommitted is how long keyed statements may wait for their commit.
	maxUncommitted = 100 * time.Millisecond
	// routineMark names the savepoints that routines set. No client can spell it.
	routineMark = "\x00"

	invalidTermination sqlerr.Code = "2D000"
)

// control is a routine's say in transactions.
type control struct {
	topmost bool // Only calls lie between it and the client.
	mayEnd  bool
	guards  int
	// Where it may not end the transaction, BT only sets a savepoint. These are how many are open, and the place of the first's.
	begun, begunAt int
}

func (f *routineFrame) takeControl(byItself, mayEnd bool) {
	t, outer := f.current, f.outer
	f.topmost = byItself && (outer == nil || outer.topmost)
	switch {
	case !f.topmost || !mayEnd:
	case outer != nil:
		f.mayEnd = outer.mayEnd && outer.guards == 0 && outer.spl == f.spl
	case f.spl:
		clients := slices.ContainsFunc(t.savepoints, func(p savepoint) bool { return p.name != requestStart })
		f.mayEnd = !f.inRequest && !clients && (!t.explicit || t.endsOnFail)
	default:
		f.mayEnd = !f.inRequest && !t.explicit
	}
}

// interpret runs the frame's program.
func (f *routineFrame) interpret(p *procedure.Program, call procedure.Call) (result procedure.Result, err error) {
	if f.ctx.Err() != nil {
		return result, context.Cause(f.ctx)
	}
	if f.startStatement(); !f.spl && f.outer != nil && f.outer.spl { // To its caller it is one statement.
		err = f.Guard(func() (err error) {
			result, err = p.Run(f.ctx, f, call)
			return err
		})
		return result, err
	}
	if result, err = p.Run(f.ctx, f, call); f.begun > 0 {
		f.endBegun(err == nil)
	}
	if err != nil && f.spl && f.mayEnd && f.outer == nil { // The statements before the one that failed stand.
		f.ctx = context.WithoutCancel(f.ctx)
		if lost := f.settle(); lost != nil {
			return result, lost
		}
		if f.inANSIMode() {
			f.leaveRequest()
		}
	}
	return result, err
}

// startStatement takes a new snapshot, unless a function has been called in the midst of a statement.
func (s *Session) startStatement() {
	if s.routine == nil || !s.routine.amid {
		s.current.StartStatement()
	}
}

// commitsEach reports whether each statement is now a transaction of its own.
func (f *routineFrame) commitsEach() bool {
	return f.spl && f.mayEnd && f.guards == 0 && !f.current.explicit && f.dialect != dialect.TeradataANSI && !f.inANSIMode()
}

// settle commits the statements that are waiting for that, if any can be.
func (f *routineFrame) settle() error {
	if !f.commitsEach() {
		return nil
	}
	if err := f.endWith(true); err != nil {
		return sqlerr.From(err).Because(procedure.Unrecoverable)
	}
	return nil
}

// endWith commits or rolls back, and starts the next transaction.
func (f *routineFrame) endWith(commit bool) (err error) {
	f.pace.Rest()
	if commit {
		err = f.commit(f.ctx)
	} else {
		f.rollback()
	}
	f.goOn()
	return err
}

// goOn starts a transaction if the last has ended.
func (f *routineFrame) goOn() {
	began := f.statementStart
	f.transaction().StartStatement()
	f.statementStart = began
}

// beforeStep keeps a long run of statements from holding its locks for long, or from taking much memory.
func (f *routineFrame) beforeStep() error {
	t := f.current
	if f.commitsEach() && (len(f.onCommit) > 0 || time.Since(t.started) > maxUncommitted) {
		return f.settle()
	}
	if !f.topmost || !t.Cluttered(t.lastMark()) {
		return nil
	}
	t.SetLockTimeout(f.lockTimeout())
	if err := f.engine.tables.Condense(f.ctx, t.Txn, t.lastMark()); err != nil {
		f.undo(&savepoint{mark: *t.lastMark(), advisory: f.backend.LockMark()})
		return sqlerr.From(err).Because(procedure.Unrecoverable)
	}
	return nil
}

func (f *routineFrame) Pause() error {
	if f.ctx.Err() != nil {
		return context.Cause(f.ctx)
	}
	if clear(f.admitted[:]); f.amid { // Its statement takes the turns.
		return nil
	}
	if err := f.beforeStep(); err != nil {
		return err
	}
	return f.pace.Step(f.ctx)
}

// briskly runs a keyed statement, beside the earlier ones that have yet to commit if it need not wait.
func (f *routineFrame) briskly(statement func() error) error {
	if !f.commitsEach() || f.current.LocksHeld() == 0 {
		return f.undoing(statement)
	}
	f.noWait = true
	err := f.undoing(statement)
	f.noWait = false
	if err == nil || !sqlerr.Is(err, sqlerr.LockNotAvailable) && !rollsBack(err) {
		return err
	}
	return f.alone(statement)
}

// alone runs a statement that may take long.
func (f *routineFrame) alone(statement func() error) error {
	if err := f.settle(); err != nil {
		return err
	}
	err := f.undoing(statement)
	if err == nil && f.commitsEach() {
		err = f.endWith(true)
	}
	return err
}

func rollsBack(err error) bool { return strings.HasPrefix(string(sqlerr.From(err).Code), "40") }

// undoing runs a statement, and undoes as much as SPL does if it fails.
func (f *routineFrame) undoing(statement func() error) error {
	if !f.spl {
		return statement()
	}
	t := f.current
	mark := t.Savepoint()
	err := statement()
	switch {
	case err == nil:
	case f.begun > 0 && f.dialect.Teradata() && f.guards == 0:
		f.endBegun(false)
	case f.mayEnd && !f.commitsEach() && (t.explicit || f.guards == 0) && (rollsBack(err) || t.depth > 0):
		_ = f.endWith(false) // Only a commit can fail.
	default:
		t.RollbackTo(mark)
		t.Unlock(mark)
	}
	return err
}

func (f *routineFrame) Guard(body func() error) error {
	if f.readOnly {
		return body()
	}
	if err := f.beforeStep(); err != nil {
		return err
	}
	at, ended := f.addSavepoint(routineMark), f.ended
	f.guards++
	err := body()
	if f.guards--; f.ended != ended {
		return err
	}
	if err != nil {
		f.returnTo(at)
	}
	f.current.savepoints = f.current.savepoints[:at]
	return err
}

func (f *routineFrame) endBegun(keep bool) {
	if !keep {
		f.returnTo(f.begunAt)
	}
	f.begun, f.current.savepoints = 0, f.current.savepoints[:f.begunAt]
}

// transactionStatement runs one that begins or ends a transaction.
func (f *routineFrame) transactionStatement(tree ast.Statement) error {
	begin, begins := tree.(*ast.Begin)
	commit, commits := tree.(*ast.Commit)
	rollback, rolls := tree.(*ast.Rollback)
	switch {
	case begins && (!f.spl || begin.Modes != ast.TransactionModes{}), commits && commit.Chain, rolls && (rollback.Chain || rollback.Savepoint != ""):
		return sqlerr.Unsupported("this statement about transactions in a routine")
	case f.guards > 0 || f.readOnly:
		return sqlerr.New(invalidTermination, "a transaction cannot begin or end in a block that has EXCEPTION, in BEGIN REQUEST or in a function")
	case f.mayEnd:
		return f.ownTransaction(begin, commit)
	case begins:
		if f.begun++; f.begun == 1 {
			f.begunAt = f.addSavepoint(routineMark)
		}
	case f.begun == 0:
		return sqlerr.New(invalidTermination, "invalid transaction termination").
			WithHint("A procedure can end a transaction only if the client has sent its CALL alone, outside BEGIN, and not through a function.")
	case commits && commit.Nests && f.begun > 1:
		f.begun--
	default:
		f.endBegun(commits)
	}
	return nil
}

// ownTransaction begins or commits if it is given such a statement, and otherwise rolls back.
func (f *routineFrame) ownTransaction(begin *ast.Begin, commit *ast.Commit) error {
	if err := f.settle(); err != nil {
		return err
	}
	switch {
	case begin != nil && begin.Nests:
		f.beginNested()
	case begin != nil:
		f.openImplicitly()
	case commit != nil && commit.Nests:
		_, err := f.endNested(f.ctx)
		f.goOn()
		return err
	default:
		return f.endWith(commit != nil)
	}
	return nil
}
