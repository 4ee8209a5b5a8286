package catalog

import (
	"context"
	"time"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/txn"
)

// workloadRulesID, which no object has, is that of the one row of rules. Being one row, they change in turn and are checked as a whole.
const workloadRulesID schema.ID = 9

// WorkloadRules are all that have been defined. They belong to no database.
type WorkloadRules struct {
	// Workloads are in order of creation. A built-in one is here only once it has been modified.
	Workloads   []Workload   `json:"workloads,omitempty"`
	ExceptRules []ExceptRule `json:"exceptRules,omitempty"`
}

// Workload says which requests are its own, and how they are run. A resource pool is one too.
type Workload struct {
	ID       schema.ID `json:"id"`
	Name     string    `json:"name"`
	Created  time.Time `json:"created,omitzero"`
	Priority string    `json:"priority"`         // As SQL spells it.
	Filter   Action    `json:"filter,omitempty"` // If set, the workload runs nothing, and does this to what it matches.

	Order int `json:"order"`
	// Patterns has the lists of the criteria, under the names of their options.
	Patterns map[string][]string `json:"patterns,omitempty"`
	AMPs     Between             `json:"amps,omitzero"`
	Estimate Between             `json:"estimate,omitzero"` // In seconds.

	CPUShare    int  `json:"cpuShare,omitempty"`
	MemoryShare int  `json:"memoryShare,omitempty"`
	Concurrency *int `json:"concurrency,omitempty"`
	// ShortLane has keyed requests and those on the catalog count against ShortConcurrency instead.
	ShortLane        bool `json:"shortLane,omitempty"`
	ShortConcurrency *int `json:"shortConcurrency,omitempty"`
	Reject           bool `json:"reject,omitempty"` // In place of a delay.
	Queue            int  `json:"queue"`

	Limits      Thresholds  `json:"limits,omitzero"` // Passing any one is an exception.
	OnException Action      `json:"onException,omitempty"`
	Target      schema.ID   `json:"target,omitempty"` // Of Move.
	ExceptRules []schema.ID `json:"exceptRules,omitempty"`
}

// Between is a range that includes its ends. Either may be nil.
type Between struct {
	Min *float64 `json:"min,omitempty"`
	Max *float64 `json:"max,omitempty"`
}

// Holds reports whether x is in the range.
func (b Between) Holds(x float64) bool {
	return (b.Min == nil || x >= *b.Min) && (b.Max == nil || x <= *b.Max)
}

// Action is what a rule does to a request.
type Action string

// The actions.
const (
	Move   Action = "MOVE"
	Abort  Action = "ABORT"
	Reject Action = "REJECT"
	Log    Action = "LOG"
)

// Thresholds are amounts that a request may pass. One that is 0 is not set.
type Thresholds struct {
	CPU     time.Duration `json:"cpu,omitempty"`
	IO      int64         `json:"io,omitempty"`
	Spool   int64         `json:"spool,omitempty"`
	Elapsed time.Duration `json:"elapsed,omitempty"`
	Delay   time.Duration `json:"delay,omitempty"`
	Skew    float64       `json:"skew,omitempty"` // A percentage.
}

// ExceptRule is an exception that workloads share. It needs all its thresholds to be passed.
type ExceptRule struct {
	ID         schema.ID  `json:"id"`
	Name       string     `json:"name"`
	Thresholds Thresholds `json:"thresholds"`
	Penalty    bool       `json:"penalty,omitempty"` // It demotes, and does not abort.
}

// WorkloadRules returns them, even if none have been defined.
func (c *Catalog) WorkloadRules(r txn.Reader) (*WorkloadRules, error) {
	rules, err := readObject[WorkloadRules](c, r, workloadRows, workloadRulesID)
	if rules == nil {
		rules = &WorkloadRules{}
	}
	return rules, err
}

// LockWorkloadRules locks them. Whoever gives a user or a profile a resource pool shares the lock.
func (c *Catalog) LockWorkloadRules(ctx context.Context, tx *txn.Txn, mode txn.LockMode) error {
	return lockObject(ctx, tx, workloadRulesID, mode, workloadRows)
}

// PutWorkloadRules stores the rules, which the caller has locked alone.
func (c *Catalog) PutWorkloadRules(tx *txn.Txn, rules *WorkloadRules) error {
	return write(tx, idKey(workloadRows, workloadRulesID), rules)
}
