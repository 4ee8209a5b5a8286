package ofs

import (
	"cmp"
	"slices"
	"time"
)

// Policy holds a store's thresholds. A field that is zero takes its default.
// Its decisions read no clock and do no I/O.
type Policy struct {
	// A statement that inserts more than this, or updates and deletes more, writes objects and not the delta.
	BulkRows, BulkBytes int64
	// ChunkBytes of a load are spooled before they are written as objects.
	ChunkBytes int64
	// ObjectBytes is the size at which an object is closed and the next begun.
	ObjectBytes int64

	// The delta is merged when it is this large, or its oldest entry this old.
	MergeRows, MergeBytes int64
	MergeAge              time.Duration
	// Quiet is how long a table must go unwritten before work starts that can wait.
	Quiet time.Duration

	// Tick is how often tables that were written, and dropped tables, are looked at.
	Tick time.Duration
	// ExpiryInterval is how often every table is looked at.
	ExpiryInterval time.Duration
	// Manual leaves all maintenance to Vacuum and Tidy.
	Manual bool
	// Untuned keeps every table's rows as they were loaded.
	Untuned bool
	// NoAutovacuum leaves merges, compaction and analysis to statements. Files are still removed in the background.
	NoAutovacuum bool
}

const (
	// Writers are slowed once the delta is backlogFactor times what calls for a merge, by up to maxDelay a statement.
	backlogFactor = 10
	maxDelay      = 500 * time.Millisecond
	// In a crowded transaction, an insert is bulk from 1/crowdedShare of BulkBytes.
	crowdedShare = 256
	// worthwhileRows is the least change for which a quiet table is merged early or analysed.
	worthwhileRows = 1000

	// An object is small below both a share of ObjectBytes and a number of rows.
	smallShare = 8
	smallRows  = 250_000
	// compactionFanIn small objects of like size call for a compaction, as does one with 1/deletedShare of its rows deleted.
	compactionFanIn = 5
	deletedShare    = 4
	// One compaction reads up to about compactionObjects times ObjectBytes, so that a merge does not wait long.
	compactionObjects = 4
)

func (p Policy) withDefaults() Policy {
	p.BulkRows, p.BulkBytes = cmp.Or(p.BulkRows, 10_000), cmp.Or(p.BulkBytes, 4<<20)
	p.ChunkBytes, p.ObjectBytes = cmp.Or(p.ChunkBytes, 64<<20), cmp.Or(p.ObjectBytes, 64<<20)
	p.MergeRows, p.MergeBytes = cmp.Or(p.MergeRows, 20_000), cmp.Or(p.MergeBytes, 8<<20)
	p.MergeAge, p.Quiet = cmp.Or(p.MergeAge, 30*time.Second), cmp.Or(p.Quiet, 2*time.Second)
	p.Tick, p.ExpiryInterval = cmp.Or(p.Tick, 500*time.Millisecond), cmp.Or(p.ExpiryInterval, time.Minute)
	return p
}

func (p Policy) isBulk(l load) bool { return l.rows > p.BulkRows || l.bytes > p.BulkBytes }

func (p Policy) isLarge(delta load) bool {
	return delta.rows >= p.MergeRows || delta.bytes >= p.MergeBytes
}

func (p Policy) isBacklog(delta load) bool {
	return !p.NoAutovacuum && p.isLarge(load{delta.rows / backlogFactor, delta.bytes / backlogFactor})
}

// condition is what the policy needs to know of a table.
type condition struct {
	temporary   bool
	delta       load
	oldestEntry time.Time // Zero if the log is all merged.
	lastWrite   time.Time
	compactable int64 // The bytes of the objects that a routine compaction would take.

	rows, analyzedRows int64
	changed            int64 // Rows written since the analysis, as far as this process knows.
}

// chore is what a table needs next.
type chore uint8

const (
	rest chore = iota // Nothing, until it is written again.
	wait              // Nothing yet.
	mergeDelta
	compactObjects
	analyzeRows
)

func (p Policy) nextChore(now time.Time, c condition) chore {
	quiet := now.Sub(c.lastWrite) >= p.Quiet
	// No other engine reads a temporary table, and it is not worth the cost of analysis.
	unmerged := !c.oldestEntry.IsZero() && !c.temporary
	drift := max(c.changed, c.rows-c.analyzedRows, c.analyzedRows-c.rows)
	unanalyzed := drift >= worthwhileRows+c.analyzedRows/5 && !c.temporary
	switch {
	case p.NoAutovacuum:
		return rest
	case p.isLarge(c.delta),
		unmerged && (now.Sub(c.oldestEntry) >= p.MergeAge || quiet && c.delta.rows >= worthwhileRows):
		return mergeDelta
	case c.compactable > 0:
		return compactObjects
	case unanalyzed && quiet:
		return analyzeRows
	case unmerged || unanalyzed:
		return wait
	}
	return rest
}

// thoroughness is how much a compaction takes on.
type thoroughness uint8

const (
	routine  thoroughness = iota // Only what pays for itself.
	thorough                     // Every small object.
	complete                     // Every deleted row too.
)

// candidate is an object as the policy sees it.
type candidate struct {
	place                int
	bytes, rows, deleted int64
}

// pick returns the places of the objects of one partition that should be compacted together.
//
// A routine compaction takes small objects only if the largest has no more than
// twice the rows of the rest. So a row is rewritten a logarithmic number of times,
// and a logarithmic number of small objects is left.
func (p Policy) pick(objects []candidate, level thoroughness) []int {
	var picked, small []candidate
	for _, o := range objects {
		switch {
		case o.deleted > 0 && (level == complete || o.deleted*deletedShare >= o.rows):
			picked = append(picked, o)
		case o.bytes < p.ObjectBytes/smallShare && o.rows < smallRows:
			small = append(small, o)
		}
	}
	slices.SortStableFunc(small, func(a, b candidate) int { return cmp.Compare(a.rows, b.rows) })
	var take int
	var smaller int64
	for i, o := range small {
		if level == routine && i+1 >= compactionFanIn && o.rows <= 2*smaller || level != routine && i+len(picked) > 0 {
			take = i + 1
		}
		smaller += o.rows
	}
	var places []int
	var bytes int64
	for _, o := range append(picked, small[:take]...) {
		if bytes >= compactionObjects*p.ObjectBytes {
			break
		}
		places, bytes = append(places, o.place), bytes+o.bytes
	}
	slices.Sort(places)
	return places
}
