package cache

import (
	"cmp"
	"slices"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Segment describes a file of the engine that holds every row of some objects,
// deleted or not, with its row id and address. It is immutable once published.
type Segment struct {
	ID    string    `json:"-"` // A plain lower-case identifier.
	Table schema.ID `json:"table"`
	// Part is the share of the table that it was built to serve. It serves any scan of its objects.
	Part    step.Share    `json:"part,omitzero"`
	Objects []step.Object `json:"objects"` // In order of address.
	Columns []step.Column `json:"columns"`
	// Omitted are the fields that some object stores and Columns lacks, because they
	// had been dropped. Any other field that Columns lacks is NULL in all the objects.
	Omitted []schema.FieldID `json:"omitted,omitempty"`
	// Arrangement is that of its rows. Columns has the codes.
	Arrangement step.Arrangement `json:"arrangement,omitzero"`
	// Purged name the rows that it keeps apart from the others, so that a scan with the same delete files need test none.
	Purged []step.DeleteFile `json:"purged,omitempty"`
	// Transient says that it holds a user's own data, which must not outlive the process.
	Transient bool `json:"-"`
}

// Type returns the type in which s holds a field.
func (s *Segment) Type(field schema.FieldID) (types.Type, bool) {
	for _, c := range s.Columns {
		if c.Field == field {
			return c.Type, true
		}
	}
	return types.Type{}, false
}

// Serves reports whether s knows the values of all these columns.
func (s *Segment) Serves(columns []step.Column) bool {
	return !slices.ContainsFunc(columns, func(c step.Column) bool { return slices.Contains(s.Omitted, c.Field) })
}

// Matches reports whether s serves these columns without a cast.
func (s *Segment) Matches(columns []step.Column) bool {
	return s.Serves(columns) && !slices.ContainsFunc(columns, func(c step.Column) bool {
		held, ok := s.Type(c.Field)
		return ok && held != c.Type && held.Engine() != c.Type.Engine()
	})
}

// Share is the objects that one segment supplies.
type Share struct {
	Segment *Segment
	Objects []step.Object // In the segment's order.
}

// Whole reports whether the share is all of its segment.
func (s Share) Whole() bool { return len(s.Objects) == len(s.Segment.Objects) }

// Purged returns those of the segment's that concern the share.
func (s Share) Purged() []step.DeleteFile {
	if s.Whole() {
		return s.Segment.Purged
	}
	return slices.DeleteFunc(slices.Clone(s.Segment.Purged), func(d step.DeleteFile) bool {
		_, found := slices.BinarySearchFunc(s.Objects, step.Object{FirstAddress: d.Object}, byAddress)
		return !found
	})
}

// Range is the addresses from First to Last.
type Range struct{ First, Last int64 }

// Ranges returns the fewest ranges that pick the share's rows out of its segment.
func (s Share) Ranges() []Range {
	var ranges []Range
	rest, open := s.Objects, false
	for _, o := range s.Segment.Objects {
		if len(rest) == 0 || rest[0] != o {
			open = false
			continue
		}
		if !open {
			ranges = append(ranges, Range{First: o.FirstAddress})
		}
		ranges[len(ranges)-1].Last = o.FirstAddress + o.Rows - 1
		rest, open = rest[1:], true
	}
	return ranges
}

// Cover gives each object to at most one segment, and returns those that none
// holds. The segment with the most rows to offer chooses first, so that few are used.
func Cover(objects []step.Object, segments []*Segment) (shares []Share, rest []step.Object) {
	wanted := make(map[step.Object]bool, len(objects))
	for _, o := range objects {
		wanted[o] = true
	}
	unwanted := func(o step.Object) bool { return !wanted[o] }
	for {
		var best Share
		for _, s := range segments {
			offer := slices.DeleteFunc(slices.Clone(s.Objects), unwanted)
			more := Rows(offer) - Rows(best.Objects)
			if more > 0 || more == 0 && best.Segment != nil && s.outranks(best.Segment) {
				best = Share{Segment: s, Objects: offer}
			}
		}
		if best.Segment == nil {
			return shares, slices.DeleteFunc(slices.Clone(objects), unwanted)
		}
		shares = append(shares, best)
		for _, o := range best.Objects {
			delete(wanted, o)
		}
	}
}

// outranks chooses between segments that offer the same rows: the better arranged, the smaller, or else the better purged.
func (s *Segment) outranks(other *Segment) bool {
	return cmp.Or(cmp.Compare(s.Arrangement.Version, other.Arrangement.Version), len(other.Objects)-len(s.Objects), cmp.Compare(s.purgedRows(), other.purgedRows())) > 0
}

func (s *Segment) purgedRows() (n int64) {
	for _, d := range s.Purged {
		n += d.Rows
	}
	return n
}

// Rows counts those of some objects, deleted or not.
func Rows(objects []step.Object) (n int64) {
	for _, o := range objects {
		n += o.Rows
	}
	return n
}

// segmentSize estimates the file that would hold the objects: no more than their Parquet, and a few blocks.
func segmentSize(objects []step.Object) int64 {
	size := int64(1 << 20)
	for _, o := range objects {
		size += o.Size
	}
	return size
}
