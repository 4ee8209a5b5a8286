package querylog

import (
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	// MaxText is the most bytes that are kept of a statement.
	MaxText = 64 << 10
	// maxLabel is the most characters that are kept of an error's message, or of a name that a client gave.
	maxLabel = 1024
	// maxSteps is the most steps that are kept of a statement. Its totals cover the rest too.
	maxSteps = 1000
	// maxReads is the size past which no line is added to a statement's reads.
	maxReads = 16 << 10
	// heavyTime makes a statement heavy wherever it ran.
	heavyTime = time.Second
)

// Class is a part of the log with bounds of its own, so that no flood of one kind of statement can push out another.
type Class uint8

// The classes.
const (
	Heavy Class = iota // It used a worker or ran for a second.
	Other              // A definition, a setting, a failure, or anything else that is neither heavy nor keyed.
	Keyed              // A query, a change, or the start or end of a transaction, that needed no worker and succeeded.
	classes
)

// Classes lists them all.
var Classes = [classes]Class{Heavy, Other, Keyed}

func (c Class) String() string { return [...]string{"heavy", "other", "keyed"}[c] }

// Micros is a moment, in microseconds since 1970.
type Micros = int64

// Source is what a session's statements have in common for as long as it changes no setting. It is never changed.
type Source struct {
	Session                                    int64
	UserName, Role, Account, Application       string
	Client, Database, DefaultSchema, QueryBand string
	Rule                                       Rule
}

// Entry is the record of one statement.
type Entry struct {
	*Source
	Number                    int64  // In its session, from 1.
	Text                      string // All of it when it is recorded, and what the rule keeps when it is read.
	Kind                      string // A command tag without its count; empty if the statement failed before it had one.
	Start, FirstResponse, End Micros
	Rows                      int64 // Those that were sent, or changed if it returns none.
	Prepared, Cached          bool
	Failure                   *sqlerr.Error // Only its code and message are kept.
	Work                      *Work         // Nil if no step was reported.
	Use                       Use

	// These are known only when it is read.
	ID        int64 // No entry of any member has the same.
	Member    member.ID
	Class     Class
	Collected Micros
}

func (e *Entry) classify() Class {
	switch {
	case e.End-e.Start >= heavyTime.Microseconds(), e.Work != nil && e.Work.onWorker:
		return Heavy
	case e.Failure != nil:
		return Other
	}
	switch e.Kind {
	case "SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "EXEC", "BEGIN", "COMMIT", "ROLLBACK":
		return Keyed
	}
	return Other
}

// QueryText returns as much of a text that has been read as LIMIT SQLTEXT allows.
func (e *Entry) QueryText() string { return firstCharacters(e.Text, int(e.Rule.TextLimit)) }

// kept returns what a rule keeps of a text. It is masked before it is cut, while it can still be parsed.
func (r Rule) kept(text string) string {
	limit := int(r.TextLimit)
	if r.WithSQL {
		limit = MaxText
	}
	text = strings.TrimRight(strings.TrimSpace(text[:min(len(text), MaxText)]), ";")
	start := firstCharacters(text, limit)
	if parser.MayHoldSecret(start) { // A password follows what gives it away, so the rest need not be searched.
		start = firstCharacters(parser.Redact(text), limit)
	}
	return printable(start)
}

// KeepsText is false if the rule keeps nothing that could quote a statement.
func (r Rule) KeepsText() bool { return r.TextLimit > 0 || r.WithSQL }

// keptMessage is empty if the statement could hold a password, or none of it is kept, since a message may quote any part of it.
func keptMessage(e *Entry) string {
	if !e.Rule.KeepsText() || parser.MayHoldSecret(e.Text) {
		return ""
	}
	return Rule{TextLimit: maxLabel}.kept(e.Failure.Message)
}

func firstCharacters(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for at := range text {
		if n--; n < 0 {
			return text[:at]
		}
	}
	return text
}

// printable makes a value of type text from what a client may have sent.
func printable(text string) string {
	if utf8.ValidString(text) && strings.IndexByte(text, 0) < 0 {
		return text
	}
	return strings.ReplaceAll(strings.ToValidUTF8(text, "?"), "\x00", "?")
}

// Step is what one step did, on all the nodes that ran it. Durations are in microseconds.
type Step struct {
	Kind, Group, Cluster                string
	Start, End                          Micros
	Delay                               int64
	Nodes, CPU, MaxCPU, MinCPU          int64 // Nodes is 0 if CPU was not measured.
	EstimatedRows, Rows                 int64
	SpoolBytes, MovedBytes, ObjectBytes int64
	Failed                              bool
}

// Work is the steps of a statement.
type Work struct {
	Count int64
	Steps []Step // In the order in which they ended.
	// Total has the first start, the first group and cluster, the most nodes, the last estimate, and the sums of delays, CPU and bytes.
	Total Step
	// Reads has a line for each of its first queries that a join index could have served. See package advice.
	Reads string

	adding   sync.Mutex
	onWorker bool
}

// AddReads adds a line to Reads, unless it is empty.
func (w *Work) AddReads(line string) {
	w.adding.Lock()
	defer w.adding.Unlock()
	if line != "" && len(w.Reads) < maxReads {
		w.Reads += line + "\n"
	}
}

// Add is safe for concurrent use.
func (w *Work) Add(s Step, onWorker bool) {
	w.adding.Lock()
	defer w.adding.Unlock()
	if w.Count++; w.Count <= maxSteps {
		w.Steps = append(w.Steps, s)
	}
	w.onWorker = w.onWorker || onWorker
	t := &w.Total
	if t.Start == 0 || s.Start < t.Start {
		t.Start = s.Start
	}
	if t.Group == "" {
		t.Group, t.Cluster = s.Group, s.Cluster
	}
	t.Nodes, t.EstimatedRows = max(t.Nodes, s.Nodes), s.EstimatedRows
	t.Delay += s.Delay
	t.CPU += s.CPU
	t.SpoolBytes += s.SpoolBytes
	t.MovedBytes += s.MovedBytes
	t.ObjectBytes += s.ObjectBytes
}

// Everyone stands for all users where one is asked for.
const Everyone schema.ID = 0
