package session

import (
	"context"
	"errors"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

var (
	errLostTransaction = sqlerr.New(sqlerr.SerializationFailure, "the session's member was lost, and its transaction has been rolled back").
				WithHint("The session has moved to another member. Run the transaction again.")
	errLostCommit = sqlerr.New(sqlerr.TransactionResolutionUnknown, "the session's member was lost, and the request may or may not have been committed").
			WithHint("The session has moved to another member. Look at the data before running the request again.")
)

// LostText is a text that a lost member was asked to run, or the name of a prepared statement. With neither it could be anything.
type LostText struct{ SQL, Prepared *string }

// LostRequest is one that a lost member did not answer in full.
type LostRequest []LostText

// Outcome is what a client is told of a lost request.
type Outcome struct {
	Failure *sqlerr.Error
	Status  byte
}

// Recover gives a resumed session the transaction that its client believes it to have, as one that can only fail,
// and judges the lost requests. It returns no outcomes if they are repeatable and cannot have left a trace.
func (s *Session) Recover(ctx context.Context, status byte, requests []LostRequest, repeatable bool) (outcomes []Outcome) {
	q := &inquest{Session: s, ctx: ctx, lostState: lostState{open: status != 'I', endsOnFail: s.lostEndsOnFail}, failed: status == 'E'}
	before := q.lostState
	var after []lostState
	for i, request := range requests {
		// In Teradata's modes an error may have ended the transaction, and left the next request to commit by itself.
		q.unguarded = i > 0 && (q.endsOnFail || q.unsure)
		for _, text := range request {
			q.examine(text)
		}
		after = append(after, q.lostState)
	}
	s.rollback()
	if len(requests) == 0 || repeatable && !q.mayCommit && !q.worked {
		if s.reopen(before); before.open {
			s.current.lost, s.current.failed = true, status == 'E'
		}
		return nil
	}
	failure := errLostTransaction
	if q.mayCommit {
		failure = errLostCommit
	}
	for _, state := range after {
		s.reopen(state)
		s.Fail(failure)
		outcomes = append(outcomes, Outcome{s.Reported(failure), s.Status()})
	}
	return outcomes
}

// lostState is a transaction as the client would have it.
type lostState struct{ open, endsOnFail bool }

func (s *Session) reopen(state lostState) {
	if s.rollback(); state.open {
		t := s.transaction()
		t.explicit, t.endsOnFail = true, state.endsOnFail
		t.Idle()
	}
}

// reportLoss is [Session.usable] in a transaction that was lost while its client was not waiting for it.
func (s *Session) reportLoss(tree ast.Statement) error {
	switch st := tree.(type) {
	case *ast.Rollback:
		if st.Savepoint == "" {
			return nil
		}
	case *ast.Commit:
		if s.current.failed {
			return nil
		}
		if !st.Nests {
			s.rollback()
			return errLostTransaction
		}
	}
	s.current.lost = false
	return errLostTransaction
}

// inquest follows lost statements as if all had run. Whatever it cannot tell, it takes to have committed.
type inquest struct {
	*Session
	ctx context.Context
	lostState
	failed    bool
	begun     bool // One of them opened a transaction.
	unguarded bool // The open transaction may have ended unasked.
	unsure    bool // One of them may have changed what later ones mean.

	mayCommit bool
	worked    bool // One ran in a transaction that they opened.
}

func (q *inquest) examine(text LostText) {
	var trees []ast.Statement
	var spoken dialect.Dialect
	err := errUnknownText
	switch {
	case text.SQL != nil:
		spoken = q.dialectOf(*text.SQL)
		trees, err = parser.ParseIn(spoken, *text.SQL)
	case text.Prepared != nil:
		trees, spoken, err = q.preparedTrees(*text.Prepared)
	}
	q.mayCommit = q.mayCommit || err != nil
	for _, tree := range trees {
		q.follow(tree, spoken)
	}
}

var errUnknownText = errors.New("what was run is not known")

func (q *inquest) preparedTrees(name string) ([]ast.Statement, dialect.Dialect, error) {
	p := q.prepared[name]
	if p == nil || q.unsure {
		return nil, 0, errUnknownText
	}
	if p.Empty() {
		return nil, 0, nil
	}
	tree, err := p.request.Tree(0)
	return []ast.Statement{tree}, p.request.Dialect(), err
}

func (q *inquest) follow(tree ast.Statement, spoken dialect.Dialect) {
	alone := !q.open || q.unguarded
	switch st := tree.(type) {
	case *ast.Begin:
		if !q.open {
			q.lostState, q.begun = lostState{true, st.Nests}, true
		}
		return
	case *ast.Commit:
		q.mayCommit = q.mayCommit || !q.failed
		q.open, q.failed = st.Chain || st.Nests && q.open, false
		return
	case *ast.Rollback:
		q.open, q.failed = q.open && (st.Chain || st.Savepoint != ""), false
		return
	case *ast.Set, *ast.Prepare, *ast.Deallocate:
		q.unsure = true
	case *ast.Show, *ast.SetTransaction, *ast.SetQueryBand, *ast.Savepoint, *ast.Release, *ast.Fetch, *ast.Close, *ast.Echo, *ast.Unlisten:
	case *ast.Query:
		q.mayCommit = q.mayCommit || alone && (q.unsure || !q.onlyReads(st, spoken))
	case *ast.Insert, *ast.Update, *ast.Delete, *ast.Merge, *ast.Copy, *ast.Declare, *ast.Explain, *ast.SetConstraints, *ast.Abort, *ast.Discard, ast.Definition:
		q.mayCommit = q.mayCommit || alone
	case *ast.Locking:
		if st.Statement != nil {
			q.follow(st.Statement, spoken)
		}
	case *ast.Execute: // Without such a statement it is a macro's call.
		q.mayCommit = q.mayCommit || alone || q.unsure || q.prepared[st.Name] == nil
	default:
		q.mayCommit = true
	}
	q.worked = q.worked || q.begun
}

// onlyReads reports whether a query is known to do nothing but read: it calls no user's function, and none that is volatile.
func (q *inquest) onlyReads(st *ast.Query, spoken dialect.Dialect) bool {
	var err error
	defer q.survive(&err)
	r := q.newRun(q.ctx, nil)
	r.tx.StartStatement()
	b := &binder.Binder{Catalog: readersNames{names{r}}, Env: r.env, Dialect: spoken, Describing: true}
	bound, _, err := b.Statement(st)
	if err != nil || len(bound.Parts) > 0 {
		return false
	}
	reads := true
	plan.Walk(bound.Input, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Scan:
			reads = reads && n.Table.Foreign == nil
		case *plan.Values, *plan.Project, *plan.Filter, *plan.Join, *plan.Aggregate, *plan.Window, *plan.Unnest, *plan.Sort, *plan.SetOp, *plan.With, *plan.CommonScan:
		default:
			reads = false
		}
		reads = reads && !slices.ContainsFunc(plan.Exprs(n), func(e plan.Expr) bool { return plan.Contains(e, plan.IsVolatile) })
	})
	return reads
}

var errMayWrite = errors.New("the query may write")

// readersNames is a catalog that fails a query as soon as it leads to a user's function, or to a write.
type readersNames struct{ binder.Catalog }

func (readersNames) Writable(*schema.Relation) error { return errMayWrite }

func (n readersNames) Functions(name []string) ([]*schema.Relation, error) {
	return withoutFunctions{n.Catalog}.Functions(name)
}

func (n readersNames) NamesFor(role schema.ID) binder.Names {
	return withoutFunctions{n.Catalog.NamesFor(role)}
}

func (n readersNames) RelationByID(id schema.ID) (*schema.Relation, error) {
	found, err := n.Catalog.RelationByID(id)
	if found != nil && found.Function != nil {
		return nil, errMayWrite
	}
	return found, err
}

type withoutFunctions struct{ binder.Names }

func (n withoutFunctions) Functions(name []string) ([]*schema.Relation, error) {
	found, err := n.Names.Functions(name)
	if len(found) > 0 {
		err = errMayWrite
	}
	return nil, err
}
