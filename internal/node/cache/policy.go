package cache

import (
	"cmp"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/node/step"
)

const (
	// tierRatio is how many rows a build may copy again for each row that it adds or
	// frees. So a row is copied a logarithmic number of times as its table grows.
	tierRatio = 4
	// smallRows take so little time to copy that they are always kept in one segment.
	smallRows = 250_000
	// settlePerRow is about a hundred times the cost of copying a row. A table that has
	// stood unchanged this long for each of its rows is made one segment, whatever its tiers.
	settlePerRow = 100 * time.Microsecond
)

// Table is what the policy knows of a table.
type Table struct {
	Objects   []step.Object // The live ones.
	Columns   []step.Column
	Segments  []*Segment
	Arranged  int64         // The version of its arrangement.
	Purge     bool          // Its deleted rows call for a new segment.
	Unchanged time.Duration // Since its objects last changed.
	Room      int64         // The most bytes that a new segment may take.
}

// Plan is the next thing to do for a table.
type Plan struct {
	Drop []*Segment // Now.
	// Build is the objects of a new segment, in order of address. Once it is
	// published, the next plan drops the segments that it replaces.
	Build []step.Object
	Purge bool // The table asked for one. It must not ask again once the segment is built.
}

// Empty reports whether there is nothing to do.
func (p Plan) Empty() bool { return len(p.Drop) == 0 && len(p.Build) == 0 }

// Decide returns the next plan for a table. Carrying plans out leads to an empty one.
func Decide(t Table) Plan {
	var plan Plan
	live := slices.DeleteFunc(slices.Clone(t.Objects), func(o step.Object) bool { return o.Rows == 0 })
	shares, uncovered := Cover(live, t.Segments)
	for _, s := range t.Segments {
		i := slices.IndexFunc(shares, func(share Share) bool { return share.Segment == s })
		if i < 0 || 2*Rows(shares[i].Objects) < Rows(s.Objects) || !s.Matches(t.Columns) {
			plan.Drop = append(plan.Drop, s)
		}
	}
	if len(plan.Drop) > 0 {
		return plan // What they free changes the room.
	}

	slices.SortFunc(uncovered, byAddress)
	plan.Build, plan.Purge = slices.Clone(uncovered), t.Purge
	settled := t.Unchanged >= SettlingTime(live)
	copied := absorbed(shares, Rows(uncovered), settled)
	if t.Purge || slices.ContainsFunc(shares, func(s Share) bool { return s.Segment.Arrangement.Version < t.Arranged }) {
		copied = shares
	}
	for _, share := range copied {
		plan.Build = append(plan.Build, share.Objects...)
	}
	slices.SortFunc(plan.Build, byAddress)
	if segmentSize(plan.Build) > t.Room {
		plan.Build = fitting(uncovered, t.Room)
	}
	return plan
}

// SettlingTime is about a hundred times what a segment of some objects takes to build.
func SettlingTime(objects []step.Object) time.Duration {
	return time.Duration(Rows(objects)) * settlePerRow
}

// absorbed returns the shares, given largest first, to copy into a segment with some new rows.
func absorbed(shares []Share, newRows int64, settled bool) []Share {
	first, smaller := len(shares), newRows
	for i, share := range slices.Backward(shares) {
		live := Rows(share.Objects)
		gain := smaller + Rows(share.Segment.Objects) - live
		if gain > 0 && (settled || live <= tierRatio*gain || live+smaller <= smallRows) {
			first = i
		}
		smaller += live
	}
	return shares[first:]
}

// fitting returns the leading objects that make a segment within room.
func fitting(objects []step.Object, room int64) []step.Object {
	room -= segmentSize(nil)
	for i, o := range objects {
		if room -= o.Size; room < 0 {
			return objects[:i]
		}
	}
	return objects
}

func byAddress(a, b step.Object) int { return cmp.Compare(a.FirstAddress, b.FirstAddress) }
