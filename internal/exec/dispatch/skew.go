package dispatch

import (
	"slices"

	"github.com/tarn-db/tarn/internal/fabric"
)

// A slot is skewed if it was sent skewedRows more than the others were on average, and skewFactor times as many.
const (
	skewedRows = 100_000
	skewFactor = 2
)

// evenOut replaces the task of a slot to which a frequent key has sent most rows. Each node that made
// some of those rows then joins them where they lie, with a copy of the slot's other inputs.
func evenOut(s *clusterStep, tasks []*assignment) (even []*assignment) {
	s.divided = 0
	for _, t := range tasks {
		at := skewedInput(s, t, tasks)
		if at < 0 {
			even = append(even, t)
			continue
		}
		s.divided++
		for _, piece := range t.Pulled[at].Pieces {
			part := &assignment{Task: t.Task, node: piece.Node}
			part.Pulled = slices.Clone(t.Pulled)
			part.Pulled[at].Pieces = []fabric.Piece{piece}
			even = append(even, part)
		}
	}
	return even
}

// skewedInput returns the place among a task's inputs of the largest that is skewed and may be divided, or -1.
func skewedInput(s *clusterStep, t *assignment, all []*assignment) int {
	found, most := -1, int64(0)
	for _, read := range s.plan.Reads {
		if !read.Divisible {
			continue
		}
		at := slices.IndexFunc(t.Pulled, func(p fabric.Pulled) bool { return p.Name == s.nameOf(read) })
		own, others := rowsOf(t.Pulled[at]), int64(0)
		for _, other := range all {
			others += rowsOf(other.Pulled[at])
		}
		usual := (others - own) / int64(len(all)-1)
		if own > usual+skewedRows && own > usual*skewFactor && own > most && len(t.Pulled[at].Pieces) > 1 {
			found, most = at, own
		}
	}
	return found
}

func rowsOf(input fabric.Pulled) (rows int64) {
	for _, piece := range input.Pieces {
		rows += piece.Rows
	}
	return rows
}
