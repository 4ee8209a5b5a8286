package pattern

import (
	"context"
	"math"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Matcher finds a pattern's matches in one partition after another.
type Matcher struct {
	pattern     *Pattern
	overlapping bool
	maxSteps    int

	steps       []step
	starts      []int32 // For each row, the step with which its match begins.
	here, after []int32 // For each place, the step of this row and of the next.
	symbols     []uint8
}

// step is a row that stands at a place in the pattern, from which a match can be completed. Step 0 stands for none.
type step struct {
	next   int32
	length int32 // Of the longest completion, with this row.
	symbol uint8
}

// NewMatcher returns a matcher that keeps within some bytes of memory. If it is overlapping a match is sought
// from every row, and otherwise from the row after the last match.
func NewMatcher(p *Pattern, overlapping bool, memory int64) *Matcher {
	const bytesForStep = 32 // With room to grow.
	return &Matcher{
		pattern: p, overlapping: overlapping, maxSteps: int(min(memory/bytesForStep, math.MaxInt32/2)),
		here: make([]int32, len(p.places)), after: make([]int32, len(p.places)),
	}
}

// Match reports each match, as its first row and the symbol of each of its rows. A row has a bit for each symbol that it satisfies.
// A match has at least one row.
func (m *Matcher) Match(ctx context.Context, rows []int64, report func(first int, symbols []uint8) error) error {
	if err := m.survey(ctx, rows); err != nil {
		return err
	}
	for row := 0; row < len(rows); row++ {
		m.symbols = m.symbols[:0]
		for at := m.starts[row]; at != 0; at = m.steps[at].next {
			m.symbols = append(m.symbols, m.steps[at].symbol)
		}
		if len(m.symbols) == 0 {
			continue
		}
		if err := report(row, m.symbols); err != nil {
			return err
		}
		if !m.overlapping {
			row += len(m.symbols) - 1
		}
	}
	return nil
}

// survey goes backwards, so that the best way on from each row and place is worked out once, and nothing is ever retried.
func (m *Matcher) survey(ctx context.Context, rows []int64) error {
	m.steps, m.starts = append(m.steps[:0], step{}), slices.Grow(m.starts[:0], len(rows))[:len(rows)]
	clear(m.after)
	for row, satisfied := range slices.Backward(rows) {
		for i := range m.pattern.places {
			at := &m.pattern.places[i]
			if m.here[i] = 0; satisfied>>at.symbol&1 == 0 {
				continue
			}
			if next := m.longest(at.follow, m.after); next != 0 || at.ends || at.closes && row == len(rows)-1 {
				m.here[i] = int32(len(m.steps))
				m.steps = append(m.steps, step{next, m.steps[next].length + 1, uint8(at.symbol)})
			}
		}
		first := m.pattern.otherwise
		if row == 0 {
			first = m.pattern.opening
		}
		m.starts[row] = m.longest(first, m.here)
		m.here, m.after = m.after, m.here
		if len(m.steps) > m.maxSteps {
			return sqlerr.New(sqlerr.OutOfMemory, "there is not enough memory to match this Pattern in a partition of %d rows", len(rows))
		}
		if row%1024 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// longest returns the step, of those at some places, that has the longest completion: the first of equals.
func (m *Matcher) longest(places, steps []int32) (best int32) {
	for _, at := range places {
		if m.steps[steps[at]].length > m.steps[best].length {
			best = steps[at]
		}
	}
	return best
}
