package session

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/exec/resultcache"
	"github.com/tarn-db/tarn/internal/querylog"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
	"github.com/tarn-db/tarn/internal/workload"
)

// logging is a session's part in the query log.
type logging struct {
	recorder *querylog.Recorder
	// source is made again when it is stale, as it is once settings are published, or when the rules or the catalog have changed.
	source  *querylog.Source
	stale   bool
	rules   *querylog.Rules
	catalog txn.Timestamp

	statements int64
	lastStart  querylog.Micros
	running    *record // That of the statement which is being executed, until it has a result.
	held       *record // That of the last statement, if it is done but for its commit.
	spare      *record
}

// record is the entry of a statement that has yet to end. It is nil if the statement is not logged.
type record struct {
	querylog.Entry
	session *Session
	began   time.Time
	result  *Result           // Closing it ends the statement.
	account *workload.Account // Until its figures are final.
}

// QueryLog returns the server's.
func (s *Session) QueryLog() *querylog.Log { return s.engine.clients.queries }

func (s *Session) beginRecord(text string, began time.Time) *record {
	l := &s.logging
	if l.held != nil {
		s.releaseHeld()
	}
	l.statements++
	if l.stale || l.rules != s.QueryLog().Rules() || l.catalog != s.engine.txns.CatalogChanged() {
		s.renewSource()
	}
	if l.source.Rule.Off {
		return nil
	}
	r := l.spare
	if l.spare = nil; r == nil {
		r = &record{}
	}
	l.lastStart = max(began.UnixMicro(), l.lastStart+1) // So that StartTime gives the order of execution.
	r.Source, r.Number, r.Text, r.Start, r.session, r.began = l.source, l.statements, text, l.lastStart, s, began
	return r
}

func (s *Session) renewSource() {
	l, b := &s.logging, s.backend
	l.stale, l.rules, l.catalog = false, s.QueryLog().Rules(), s.engine.txns.CatalogChanged()
	chosen, tx := b.Chosen(), s.engine.latest()
	defer tx.Rollback()
	source := querylog.Source{
		Session: int64(b.PID), UserName: b.UserName, Role: chosen.Role, Account: b.Account, Application: chosen.Application,
		Database: b.DatabaseName, DefaultSchema: chosen.DefaultSchema(s.engine.catalog, tx, b.Database), QueryBand: chosen.Bands.Shown(),
		Rule: l.rules.For(b.User),
	}
	if b.Client.IsValid() {
		source.Client = b.Client.Addr().String()
	}
	if l.source == nil || *l.source != source {
		l.source = &source
	}
}

// statementText is [requestText.statement], but does not split a request that has only one.
func (s *Session) statementText(request *Request) string {
	if request.Len() > 1 {
		return s.text.statement()
	}
	return s.text.sql
}

// LogRefusal records a statement that failed before it could be executed.
func (s *Session) LogRefusal(text string, cause error) {
	s.publishSettings()
	s.beginRecord(text, time.Now()).fail(cause)
}

// recordOutcome follows the execution of a statement, whose record passes to its result.
func (s *Session) recordOutcome(result *Result, err error) {
	r := s.logging.running
	if s.logging.running = nil; r == nil {
		return
	}
	if err != nil {
		r.fail(err)
		return
	}
	r.Kind, r.Rows = result.summary()
	r.Cached = result.cached
	for r.result = result; result != nil; result = result.Following {
		result.record = r
	}
}

// recordUntilClosed gives the running statement's record to a result that is not its own: a cursor's.
func (s *Session) recordUntilClosed(result *Result, kind string) {
	if r := s.logging.running; r != nil {
		r.Kind, r.result, r.account, result.record, s.logging.running = kind, result, s.ruling.account, r, nil
	}
}

// summary returns the command tag without its count, and the count unless it is that of rows to be sent.
func (r *Result) summary() (kind string, count int64) {
	switch {
	case r.Following != nil && r.tag != "CALL":
		return "EXEC", 0
	case r.tag == "" && r.verb == "":
		return "SELECT", 0
	case r.tag == "" && r.Columns != nil:
		return strings.TrimSuffix(r.verb, " 0"), 0
	case r.tag == "":
		return strings.TrimSuffix(r.verb, " 0"), r.count
	}
	kind = strings.TrimRight(r.tag, "0123456789")
	if kind == r.tag {
		return kind, 0
	}
	count, _ = strconv.ParseInt(r.tag[len(kind):], 10, 64)
	if kind = strings.TrimSpace(kind); kind == "SELECT" { // It counts the rows of a new table.
		kind = "CREATE AS"
	}
	return kind, count
}

// Sent says how a sending of some of the result's rows went.
func (r *Result) Sent(rows int64, ended bool, err error) {
	if r.record != nil {
		if r.record.Rows += rows; !ended {
			r.record.progress(err)
		}
	}
}

func (r *record) now() querylog.Micros { return r.Start + time.Since(r.began).Microseconds() }

// progress notes that the statement has something for its client: rows, or the failure that is not nil.
func (r *record) progress(failure error) {
	if r == nil {
		return
	}
	if r.FirstResponse == 0 {
		r.FirstResponse = r.now()
	}
	if failure != nil && r.Failure == nil {
		r.Failure = sqlerr.From(failure)
	}
}

func (r *record) fail(cause error) {
	if r != nil {
		r.Failure, r.End = sqlerr.From(cause), r.now()
		r.write()
	}
}

// end follows the statement's last row. If a commit may come next, its time and its failure are the statement's too.
func (r *record) end() {
	s := r.session
	r.End = r.now()
	onlyRead := r.Cached && r.Kind == "SELECT"
	if !onlyRead && r.Failure == nil && r.Number == s.logging.statements && s.current != nil && !s.current.explicit {
		s.logging.held = r
	} else {
		r.write()
	}
}

func (r *record) write() {
	if r.FirstResponse == 0 {
		r.FirstResponse = r.End
	}
	r.noteUse()
	l := &r.session.logging
	l.recorder.Record(&r.Entry)
	*r, l.spare = record{}, r
}

func (s *Session) releaseHeld() {
	if r := s.logging.held; r != nil {
		s.logging.held = nil
		r.write()
	}
}

// recordCommit follows the end of a request.
func (s *Session) recordCommit(err error) {
	switch r := s.logging.held; {
	case r != nil:
		if r.End = r.now(); err != nil {
			r.progress(err)
		}
		s.releaseHeld()
	case err != nil:
		s.LogRefusal("", err)
	}
}

// stepObserver returns what takes the reports of the statement's steps, or nil if none are wanted.
func (r *run) stepObserver() func(dispatch.StepReport) {
	running := r.logging.running
	if running == nil {
		return nil
	}
	work := running.work()
	return func(report dispatch.StepReport) {
		work.Add(loggedStep(report), report.Kind != "row" && report.Kind != resultcache.StepKind)
	}
}

func (r *record) work() *querylog.Work {
	if r.Work == nil {
		r.Work = &querylog.Work{}
	}
	return r.Work
}

func loggedStep(r dispatch.StepReport) querylog.Step {
	s := querylog.Step{
		Kind: r.Kind, Group: r.Group, Cluster: r.Cluster, Start: r.Began.UnixMicro(), End: r.Ended.UnixMicro(),
		Delay: r.Delay.Microseconds(), Nodes: int64(len(r.CPU)), EstimatedRows: r.EstimatedRows, Rows: r.Rows,
		SpoolBytes: r.SpoolBytes, MovedBytes: r.MovedBytes, ObjectBytes: r.ObjectBytes, Failed: r.Failed,
	}
	for _, cpu := range r.CPU {
		s.CPU += cpu.Microseconds()
	}
	if s.Nodes > 0 {
		s.MaxCPU, s.MinCPU = slices.Max(r.CPU).Microseconds(), slices.Min(r.CPU).Microseconds()
	}
	return s
}
