package session

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/tderror"
)

// requestStart names the savepoint that ANSI mode sets at the start of a request. No client can spell it.
const requestStart = ""

// modeState is what Teradata's two modes add to a transaction. One that a driver has
// opened with BEGIN is never ended but by that driver, which expects PostgreSQL's rules.
type modeState struct {
	depth      int  // How many BT have had no ET.
	endsOnFail bool // BT or ANSI mode opened it.
	defined    bool // A definition has run since BT.
}

// Reported returns an error as the client is to see it.
func (s *Session) Reported(e *sqlerr.Error) *sqlerr.Error {
	if s.settings.Dialect().Teradata() {
		return tderror.Labeled(e)
	}
	return e
}

func (s *Session) inANSIMode() bool { return s.settings.Dialect() == dialect.TeradataANSI }

// beginNested does BT.
func (s *Session) beginNested() *Result {
	t := s.transaction()
	if t.depth++; !t.explicit {
		t.explicit, t.endsOnFail = true, true
	}
	return done("BEGIN")
}

// endNested does ET.
func (s *Session) endNested(ctx context.Context) (*Result, error) {
	t := s.transaction()
	if !t.explicit {
		return nil, sqlerr.New(sqlerr.NoActiveTransaction, "ET has no BT to end").Because(sqlerr.UnmatchedEnd).
			WithHint("An error ends the whole transaction, so one may have ended this one.")
	}
	if t.depth--; t.depth > 0 || t.depth == 0 && !t.endsOnFail {
		return done("COMMIT"), nil
	}
	return s.end(ctx, true, false)
}

// enterStatement applies the mode's rules before a client's statement, which may be given as nil unless it begins or ends a transaction.
func (s *Session) enterStatement(control ast.Statement, spoken dialect.Dialect) error {
	t := s.current
	if t == nil || !t.explicit || t.failed {
		return nil
	}
	switch control.(type) {
	case *ast.Commit, *ast.Rollback:
		return nil
	}
	if t.defined && spoken.Teradata() {
		return sqlerr.New(sqlerr.ActiveTransaction, "only ET can follow a definition in a transaction that BT opened").
			Because(sqlerr.AfterDefinition).WithHint("Open it with BEGIN to mix definitions with other statements.")
	}
	if s.inANSIMode() && t.requestSavepoint() < 0 {
		_, err := s.savepoint(requestStart)
		return err
	}
	return nil
}

// noteDefinition follows a statement that defines something.
func (s *Session) noteDefinition(st ast.Definition) {
	if _, isAnalyze := st.(*ast.Analyze); !isAnalyze && s.current.endsOnFail && s.current.depth > 0 && s.dialect.Teradata() {
		s.current.defined = true
	}
}

func (t *transaction) requestSavepoint() int {
	return slices.IndexFunc(t.savepoints, func(p savepoint) bool { return p.name == requestStart })
}

// leaveRequest keeps open, in ANSI mode, a transaction that has something to commit or a lock to release.
func (s *Session) leaveRequest() {
	t := s.current
	if t == nil {
		return
	}
	if at := t.requestSavepoint(); at >= 0 {
		t.savepoints = slices.Delete(t.savepoints, at, at+1)
	}
	if !t.explicit && s.inANSIMode() && t.LocksHeld() > 0 {
		s.openImplicitly()
	}
}

func (s *Session) openImplicitly() {
	t := s.transaction()
	t.explicit, t.endsOnFail = true, true
}

// failByMode deals with an error in an open transaction, unless PostgreSQL's rule is to apply.
func (s *Session) failByMode(cause *sqlerr.Error) (dealt bool) {
	t := s.current
	dooms := strings.HasPrefix(string(cause.Code), "40") // The class of errors that roll a transaction back.
	switch {
	case t.failed:
		return false
	case s.inANSIMode() && !dooms:
		if t.requestSavepoint() >= 0 {
			_, _ = s.rollbackTo(requestStart) // It fails only for want of the savepoint.
			s.leaveRequest()
		}
		return true
	case t.endsOnFail && (dooms || len(t.savepoints) == 0):
		s.rollback()
		return true
	}
	return false
}

// abort does ABORT with a message or a condition.
func (r *run) abort(st *ast.Abort) (*Result, error) {
	if st.When != nil {
		_, rows, err := r.query(st.When)
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		if _, err := rows.Next(r.ctx); errors.Is(err, io.EOF) {
			return done("ABORT 0"), nil
		} else if err != nil {
			return nil, err
		}
	}
	if st.Message == "" {
		return nil, sqlerr.New(sqlerr.TransactionRollback, "the request has aborted the transaction")
	}
	return nil, sqlerr.New(sqlerr.TransactionRollback, "%s", st.Message).Because(sqlerr.AbortWithMessage)
}
