package analytics

import "github.com/tarn-db/tarn/internal/sql/sqlerr"

// Span is some rows of a batch.
type Span struct {
	*Batch
	From, To int
}

// EachSpan visits the input in order, in spans that each lie in one partition, and says which begin one.
// Without PARTITION BY, all the rows are one partition.
func (r *Run) EachSpan(visit func(s Span, begins bool) error) error {
	begins := true
	return r.Each(func(b *Batch) error {
		from := 0
		for _, start := range b.Starts {
			if start > from {
				if err := visit(Span{b, from, start}, begins); err != nil {
					return err
				}
			}
			from, begins = start, true
		}
		err := visit(Span{b, from, b.Rows}, begins)
		begins = false
		return err
	})
}

// EachPartition visits the partitions of the input, each whole. One may take half of the body's memory, counting some more bytes for each row.
func (r *Run) EachPartition(bytesForRow int, visit func([]Span) error) error {
	var spans []Span
	var size int64
	err := r.EachSpan(func(s Span, begins bool) error {
		if begins && spans != nil {
			if err := visit(spans); err != nil {
				return err
			}
			clear(spans)
			spans, size = spans[:0], 0
		}
		width := bytesForRow
		for i := range s.Columns {
			width += s.Columns[i].Size() / s.Rows
		}
		if spans, size = append(spans, s), size+int64(width*(s.To-s.From)); size > r.Memory/2 {
			return r.Errorf(sqlerr.OutOfMemory, "a partition needs more than the %d MiB that it can be given", r.Memory>>21)
		}
		return nil
	})
	if err != nil || spans == nil {
		return err
	}
	return visit(spans)
}
