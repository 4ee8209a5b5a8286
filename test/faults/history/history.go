// Package history judges what clients saw of a database, from outside it.
//
// It does no I/O. Each checker takes a workload's calls and the state that they left, read after the
// last had ended, and returns what no correct database could have done. Every value that a workload writes
// is unique, so a read names the write that it saw.
package history

import (
	"fmt"
	"time"
)

// Outcome is what a client was told of its transaction.
type Outcome string

// The outcomes.
const (
	Committed Outcome = "committed"
	Failed    Outcome = "failed"
	Unknown   Outcome = "unknown" // It may commit at any later time, or never.
)

// Call is one transaction as its client saw it. Its times are by one clock that all clients share.
type Call struct {
	Member     int
	Start, End time.Duration
	Outcome    Outcome
	Error      string `json:",omitempty"`
}

func (c Call) String() string {
	return fmt.Sprintf("%s on member %d from %.4f to %.4f s %s", c.Outcome, c.Member, c.Start.Seconds(), c.End.Seconds(), c.Error)
}

// Kind names an anomaly. Those that start with G are Adya's.
type Kind string

// The kinds.
const (
	LostCommit       Kind = "lost commit"      // An acknowledged write is not in the final state.
	PartialCommit    Kind = "partial commit"   // Only some of a transaction's writes are.
	Garbage          Kind = "garbage"          // Nobody wrote a value, or it is there twice.
	Diverged         Kind = "diverged"         // A read shows a past that the final state does not have.
	OwnWrites        Kind = "own writes"       // A transaction does not see exactly what it has written so far.
	LostUpdate       Kind = "lost update"      // A transaction changed a version other than the one that it read.
	WriteCycle       Kind = "G0"               // Writes are in opposite orders on different keys.
	AbortedRead      Kind = "G1a"              // A write is visible that was reported as failed.
	IntermediateRead Kind = "G1b"              // A read shows a transaction half done.
	CircularFlow     Kind = "G1c"              // Transactions saw each other.
	ReadSkew         Kind = "G-single"         // A transaction both saw and missed another.
	LongFork         Kind = "G-nonadjacent"    // Readers disagree on the order of commits.
	RealTime         Kind = "real-time order"  // A transaction missed one that had ended before it began.
	NotLinearizable  Kind = "not linearizable" // No order of a register's calls explains them.
	Undecided        Kind = "undecided"        // The search for such an order ran out of time.
	Unbalanced       Kind = "unbalanced"       // A snapshot's balances do not add up.
)

// Anomaly is a breach of the database's promises, with the evidence.
type Anomaly struct {
	Kind     Kind
	Evidence string
}

func (a Anomaly) Error() string { return string(a.Kind) + ": " + a.Evidence }

// findings keeps the first few anomalies of each kind, since one fault can cause thousands.
type findings struct {
	anomalies []Anomaly
	counts    map[Kind]int
}

const maxOfKind = 3

func (f *findings) add(kind Kind, format string, args ...any) {
	if f.counts == nil {
		f.counts = map[Kind]int{}
	}
	if f.counts[kind]++; f.counts[kind] <= maxOfKind {
		f.anomalies = append(f.anomalies, Anomaly{kind, fmt.Sprintf(format, args...)})
	}
}

// checkFate compares an outcome with how many of the transaction's writes the final state has.
func (f *findings) checkFate(txn any, outcome Outcome, present, written int) {
	switch {
	case outcome == Failed && present > 0:
		f.add(AbortedRead, "the final state has writes of %v", txn)
	case present > 0 && present < written:
		f.add(PartialCommit, "the final state has %d of the %d writes of %v", present, written, txn)
	case outcome == Committed && present < written:
		f.add(LostCommit, "the final state lacks %v", txn)
	}
}
