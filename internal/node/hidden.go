package node

import (
	"fmt"
	"slices"

	"github.com/tarn-db/tarn/internal/node/cache"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/node/workproto"
)

// purgedTable is the table, in a segment's file, of the rows that [cache.Segment.Purged] names.
func purgedTable(alias string) string { return alias + ".purged_rows" }

// hiding is rows of its files that a scan leaves out.
type hiding struct {
	by   step.Column
	ids  workproto.IDSet
	rows int64
}

// hidings returns the deleted rows and the superseded ones, if there are any to test for.
func (s *source) hidings() (all []hiding) {
	if len(s.deleteFiles) > 0 {
		h := hiding{by: addressColumn}
		for _, d := range s.deletes {
			h.rows += d.Rows
		}
		h.ids.Query = "SELECT deleted." + step.ColumnName(step.AddressField) + " FROM " + readParquet(s.deleteFiles, h.rows, []step.Column{addressColumn}) + " deleted"
		all = append(all, h)
	}
	if superseded, ok := s.superseded(); ok && len(s.scan.Objects) > 0 {
		all = append(all, hiding{rowIDColumn, workproto.IDSet{Input: superseded.Name}, superseded.Spool.Rows()})
	}
	return all
}

// spares returns a condition that is true of the other rows of a relation named stored.
func (h hiding) spares() string {
	id, listed := "stored."+step.ColumnName(h.by.Field), h.ids.Query
	if h.rows <= workproto.MaxSetIDs {
		return h.ids.Lacks(id)
	}
	if listed == "" {
		listed = "SELECT c0 FROM " + h.ids.Input
	}
	// As an anti join, this would take part in the search for a join order, and lead it far astray.
	return fmt.Sprintf("((%s IN (%s)) IS NOT TRUE)", id, listed)
}

// sets returns those that the conditions of an attempt's scans test.
func (a *attempt) sets() (sets []workproto.IDSet) {
	for _, s := range a.sources {
		for _, h := range s.hidings() {
			if h.rows <= workproto.MaxSetIDs && !slices.Contains(sets, h.ids) {
				sets = append(sets, h.ids)
			}
		}
	}
	return sets
}

// usePurges drops the delete files that a source's segments have already applied, and notes the
// segments whose purged rows it must read all the same: it has other delete files for them, or none.
func (s *source) usePurges() {
	for _, share := range s.shares {
		switch purged := share.Purged(); {
		case len(purged) == 0:
		case len(without(purged, s.deletes)) == 0:
			s.deletes = without(s.deletes, purged)
		default:
			s.unpurged = append(s.unpurged, share.Segment)
		}
	}
}

func without(files, others []step.DeleteFile) []step.DeleteFile {
	drop := make(map[step.DeleteFile]bool, len(others))
	for _, d := range others {
		drop[d] = true
	}
	return slices.DeleteFunc(slices.Clone(files), func(d step.DeleteFile) bool { return drop[d] })
}

// tablesOf returns the tables of a segment that hold a source's rows.
func (s *source) tablesOf(segment *cache.Segment) []string {
	if slices.Contains(s.unpurged, segment) {
		return []string{segmentTable(segment.ID), purgedTable(segment.ID)}
	}
	return []string{segmentTable(segment.ID)}
}
