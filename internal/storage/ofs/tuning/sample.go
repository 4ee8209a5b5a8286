package tuning

import (
	"slices"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const (
	// SampleRows is about how many rows a sample should have.
	SampleRows = 1 << 14
	// fewestMatches is how many sampled rows must meet some conditions to show the range of all that do.
	fewestMatches = 8
)

// Sample is rows taken evenly from a table, in the order in which they were loaded.
type Sample struct {
	tableRows int64
	rows      int
	columns   map[schema.FieldID]*column
}

// A rank stands for a value. Those of a sample are odd, and any other has the even one between its neighbours'.
type rank int32

const (
	nullRank   rank = 1 << 30 // NULL sorts last.
	beyondRank      = nullRank - 1
)

type column struct {
	step.Column
	values []types.Value // Distinct, in order, and not NULL.
	ranks  []rank        // One for each row.
	nulls  int
}

// NewSample takes the values of some columns, by column, from a table of so many rows.
func NewSample(tableRows int64, columns []step.Column, values [][]types.Value) *Sample {
	s := &Sample{tableRows: tableRows, columns: map[schema.FieldID]*column{}}
	for i, stored := range columns {
		c := &column{Column: stored, values: slices.DeleteFunc(slices.Clone(values[i]), types.Value.IsNull)}
		s.rows, c.nulls = len(values[i]), len(values[i])-len(c.values)
		slices.SortFunc(c.values, c.compare)
		c.values = slices.CompactFunc(c.values, func(a, b types.Value) bool { return c.compare(a, b) == 0 })
		for _, v := range values[i] {
			c.ranks = append(c.ranks, c.rankOf(v))
		}
		s.columns[c.Field] = c
	}
	return s
}

func (c *column) compare(a, b types.Value) int { return types.Compare(c.Type, a, b) }

func (c *column) rankOf(v types.Value) rank {
	if v.IsNull() {
		return nullRank
	}
	at, found := slices.BinarySearchFunc(c.values, v, c.compare)
	if found {
		return rank(2*at + 1)
	}
	return rank(2 * at)
}

// Repeats reports whether a column may have a value twice. It surely has, if it was sampled.
func (s *Sample) Repeats(field schema.FieldID) bool {
	c := s.columns[field]
	return c == nil || len(c.values)+c.nulls < s.rows
}

// span is the ranks from low to high.
type span struct{ low, high rank }

// filter passes the rows whose column is in one of some spans.
type filter struct {
	column *column
	spans  []span
}

func (f filter) meets(s span) bool {
	return slices.ContainsFunc(f.spans, func(wanted span) bool { return wanted.low <= s.high && s.low <= wanted.high })
}

// filters returns those of some conditions that the sample can test.
func (s *Sample) filters(where []step.Condition) (filters []filter) {
	for _, condition := range where {
		c := s.columns[condition.Field]
		p, err := condition.Predicate()
		if c == nil || c.Type != condition.Type || err != nil || len(p.Values) == 0 {
			continue
		}
		f := filter{column: c}
		for _, v := range p.Values {
			at := c.rankOf(v)
			wanted, held := span{at, at}, at%2
			switch p.Comparison {
			case schema.Less:
				wanted = span{0, at - held}
			case schema.LessOrEqual:
				wanted.low = 0
			case schema.Greater:
				wanted = span{at + held, beyondRank}
			case schema.GreaterOrEqual:
				wanted.high = beyondRank
			}
			f.spans = append(f.spans, wanted)
		}
		filters = append(filters, f)
	}
	return filters
}

// matches returns the rows that pass every filter.
func (s *Sample) matches(filters []filter) (rows []int) {
	for row := range s.rows {
		if !slices.ContainsFunc(filters, func(f filter) bool { return !f.meets(span{f.column.ranks[row], f.column.ranks[row]}) }) {
			rows = append(rows, row)
		}
	}
	return rows
}

// joinFilter returns the range to which a join confines a column, given a sample of its partner's table.
func (c *column) joinFilter(p *Partner, of *Sample) (_ filter, ok bool) {
	if of == nil {
		return filter{}, false
	}
	other := of.columns[p.Field]
	if other == nil || other.Type != c.Type && (!other.Type.IsInteger() || !c.Type.IsInteger()) {
		return filter{}, false
	}
	rows := of.matches(of.filters(p.Where))
	joined := other.spanOf(rows)
	if joined.low > joined.high || len(rows) < fewestMatches && int64(of.rows) < of.tableRows {
		return filter{}, false
	}
	return filter{c, []span{{c.rankOf(other.values[joined.low/2]), c.rankOf(other.values[joined.high/2])}}}, true
}

// spanOf bounds the values of some rows. If all are NULL, it meets no other span.
func (c *column) spanOf(rows []int) span {
	s := span{nullRank, -1}
	for _, row := range rows {
		if r := c.ranks[row]; r != nullRank {
			s = span{min(s.low, r), max(s.high, r)}
		}
	}
	return s
}
